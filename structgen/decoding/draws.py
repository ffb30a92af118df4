"""The random numbers by which a sample draws its tokens."""

from __future__ import annotations

import collections

import numpy as np

from structgen.decoding.samplers import Multinomial, Sampler


class Draws:
    """Each choice uses the next number, so a draft can know it beforehand and changes no draw."""

    def __init__(self, generator: np.random.Generator) -> None:
        self._generator = generator
        self._coming: collections.deque[float] = collections.deque()

    def peek(self, index: int) -> float:
        """The number that `take` will return after `index` other calls."""
        while len(self._coming) <= index:
            self._coming.append(self._generator.random())
        return self._coming[index]

    def take(self) -> float:
        return self._coming.popleft() if self._coming else self._generator.random()


def draws_for(sampler: Sampler, count: int) -> list[Draws]:
    """Each sample has a generator of its own, so that no other request changes its draws."""
    if not isinstance(sampler, Multinomial):
        return []
    return list(map(Draws, np.random.default_rng(sampler.seed).spawn(count)))

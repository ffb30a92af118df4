"""The few numbers of a row of logits that have been read from its device."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen.decoding.logits import Logits
from structgen.decoding.samplers import Multinomial, Penalties


class Summary:
    """It implements `Logits`. What it doesn't know, it looks up in the whole row, which `compute` makes."""

    def __init__(
        self,
        compute: Callable[[], Logits],
        scores: Mapping[int, float],
        best: Sequence[int],
        drawn: Mapping[float, int],
    ) -> None:
        """`best` has the row's best tokens, and `drawn` has the token that each random number picks."""
        self._compute, self._scores, self._best, self._drawn = compute, scores, best, drawn

    @functools.cached_property
    def _whole(self) -> Logits:
        return self._compute()

    @functools.cached_property
    def _ranked(self) -> list[tuple[int, float]]:
        # Of equal scores the lowest id wins, as with `argmax`.
        scored = [(token, self._scores[token]) for token in self._best]
        return sorted(scored, key=lambda entry: (-entry[1], entry[0]))

    @property
    def values(self) -> Any:
        return self._whole.values

    def masked(self, mask: NDArray[np.int32]) -> Logits:
        return self._whole.masked(mask)

    def penalized(self, tokens: Sequence[int], penalties: Penalties) -> Logits:
        return self._whole.penalized(tokens, penalties)

    def normalized(self) -> Logits:
        return self._whole.normalized()

    def sampled(self, sampler: Multinomial) -> Logits:
        return self._whole.sampled(sampler)

    def without(self, tokens: Sequence[int]) -> Logits:
        scores = {**self._scores, **dict.fromkeys(tokens, -math.inf)}
        best = [token for token in self._best if token not in tokens]
        return Summary(lambda: self._whole.without(tokens), scores, best, {})

    def score_of(self, token: int) -> float:
        return self._scores[token] if token in self._scores else self._whole.score_of(token)

    def best_score(self) -> float:
        return self.top(1)[0][1]

    def best_token(self) -> int:
        return self.top(1)[0][0]

    def top(self, count: int) -> list[tuple[int, float]]:
        return self._ranked[:count] if count <= len(self._best) else self._whole.top(count)

    def draw(self, uniform: float) -> int:
        token = self._drawn.get(uniform)
        # A device adds up probabilities in parallel, and its rounding could land on a banned token.
        if token is None or self._scores[token] == -math.inf:
            return self._whole.draw(uniform)
        return token

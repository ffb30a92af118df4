"""A row of logits in a numpy array, for a backend that has no need of torch."""

from __future__ import annotations

import collections
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from structgen.decoding.samplers import TINY, Multinomial, Penalties
from structgen.guides.logits import apply_mask


class NumpyLogits:
    """It implements `Logits`."""

    __slots__ = ("values",)

    def __init__(self, values: NDArray[np.float32]) -> None:
        self.values = values

    def masked(self, mask: NDArray[np.int32]) -> NumpyLogits:
        values = self.values.copy()
        apply_mask(values, mask)
        return NumpyLogits(values)

    def without(self, tokens: Sequence[int]) -> NumpyLogits:
        values = self.values.copy()
        values[list(tokens)] = -math.inf
        return NumpyLogits(values)

    def penalized(self, tokens: Sequence[int], penalties: Penalties) -> NumpyLogits:
        counts = collections.Counter(tokens)
        values, scores = self.values.copy(), self.values[list(counts)]
        scores = np.where(scores > 0, scores / penalties.repetition, scores * penalties.repetition)
        values[list(counts)] = (
            scores - penalties.presence - penalties.frequency * np.array([*counts.values()])
        )
        return NumpyLogits(values)

    def normalized(self) -> NumpyLogits:
        if (best := self.values.max()) == -math.inf:
            return self
        scores = self.values - best
        return NumpyLogits(scores - np.log(np.exp(scores).sum()))

    def sampled(self, sampler: Multinomial) -> NumpyLogits:
        if (best := self.values.max()) == -math.inf:
            return self
        with np.errstate(over="ignore"):
            scores = (self.values - best) / np.float32(max(sampler.temperature, TINY))
        if sampler.top_k and sampler.top_k < len(scores):
            scores[scores < np.partition(scores, -sampler.top_k)[-sampler.top_k]] = -math.inf
        if sampler.top_p < 1:
            live = np.flatnonzero(scores > -math.inf)
            order = live[np.argsort(-scores[live])]
            ranked = np.exp(NumpyLogits(scores[order]).normalized().values)
            scores[order[ranked.cumsum() - ranked >= max(sampler.top_p, TINY)]] = -math.inf
        if sampler.min_p:
            scores[scores < math.log(sampler.min_p)] = -math.inf
        return NumpyLogits(scores).normalized()

    def score_of(self, token: int) -> float:
        return float(self.values[token])

    def best_score(self) -> float:
        return float(self.values.max())

    def best_token(self) -> int:
        return int(self.values.argmax())

    def top(self, count: int) -> list[tuple[int, float]]:
        count = min(count, len(self.values))
        best = np.argpartition(self.values, -count)[len(self.values) - count :]
        return sorted(((token, self.score_of(token)) for token in best.tolist()), key=lambda pair: -pair[1])

    def draw(self, uniform: float) -> int:
        totals = np.exp(self.values).cumsum(dtype=np.float64)
        return int(totals.searchsorted(uniform * totals[-1], side="right"))

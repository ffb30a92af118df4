"""A row of logits in a torch tensor, on any device."""

from __future__ import annotations

import collections
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from structgen.decoding.samplers import TINY, MinPFirst, Multinomial, Penalties
from structgen.guides.logits import apply_mask

if TYPE_CHECKING:
    from torch import Tensor


def cut_for_sampling(logits: Tensor, sampler: Multinomial) -> Tensor:
    """One row or several, after the sampler's temperature and cuts. They are not normalized."""
    # The best score becomes zero, so that a tiny temperature can't overflow.
    scores = (logits - logits.detach().amax(-1, keepdim=True)) / max(sampler.temperature, TINY)
    if sampler.top_k and sampler.top_k < scores.shape[-1]:
        scores = scores.masked_fill(scores < scores.topk(sampler.top_k).values[..., -1:], -math.inf)
    if sampler.min_p and isinstance(sampler, MinPFirst):
        scores = scores.masked_fill(scores < math.log(sampler.min_p), -math.inf)
    if sampler.top_p < 1:
        ranked, order = scores.softmax(-1).sort(descending=True)
        beyond = ranked.cumsum(-1) - ranked >= max(sampler.top_p, TINY)
        scores = scores.masked_fill(beyond.scatter(-1, order, beyond), -math.inf)
    if sampler.min_p:
        scores = scores.masked_fill(scores < math.log(sampler.min_p), -math.inf)
    return scores


class TorchLogits:
    """It implements `Logits`. The rows that it returns keep their gradients, which the RL policy needs."""

    __slots__ = ("values",)

    def __init__(self, values: Tensor) -> None:
        self.values = values

    def masked(self, mask: NDArray[np.int32]) -> TorchLogits:
        values = self.values.clone()
        # A vocabulary may list special tokens beyond the model's last logit.
        apply_mask(values, mask[: (len(values) + 31) // 32])
        return TorchLogits(values)

    def without(self, tokens: Sequence[int]) -> TorchLogits:
        values = self.values.clone()
        values[list(tokens)] = -math.inf
        return TorchLogits(values)

    def penalized(self, tokens: Sequence[int], penalties: Penalties) -> TorchLogits:
        counts = collections.Counter(tokens)
        values, scores = self.values.clone(), self.values[list(counts)]
        scores = (scores / penalties.repetition).where(scores > 0, scores * penalties.repetition)
        times = scores.new_tensor(list(counts.values()))
        values[list(counts)] = scores - penalties.presence - penalties.frequency * times
        return TorchLogits(values)

    def normalized(self) -> TorchLogits:
        return TorchLogits(self.values.log_softmax(-1))

    def sampled(self, sampler: Multinomial) -> TorchLogits:
        return TorchLogits(cut_for_sampling(self.values, sampler).log_softmax(-1))

    def score_of(self, token: int) -> float:
        return float(self.values.detach()[token])

    def best_score(self) -> float:
        return float(self.values.detach().max())

    def best_token(self) -> int:
        # On a CPU, numpy's argmax is several times quicker than torch's.
        values = self.values.detach()
        return int(values.numpy().argmax() if values.is_cpu else values.argmax())

    def top(self, count: int) -> list[tuple[int, float]]:
        best = self.values.topk(min(count, len(self.values)))
        return list(zip(best.indices.tolist(), best.values.tolist(), strict=True))

    def draw(self, uniform: float) -> int:
        totals = self.values.exp().cpu().numpy().cumsum(dtype=np.float64)
        return int(totals.searchsorted(uniform * totals[-1], side="right"))

"""How the next token is chosen among those that the mask allows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from structgen.compilers.base import check_count
from structgen.errors import UsageError

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Greedy:
    """Takes the likeliest token."""


@dataclass(frozen=True)
class Multinomial:
    """Draws a token. The mask applies first, then the settings in this order."""

    temperature: float = 1.0
    top_k: int | None = None
    top_p: float = 1.0
    min_p: float = 0.0
    seed: int | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.temperature, int | float) and 0 < self.temperature < math.inf):
            raise UsageError(f"temperature must be above 0 to sample, not {self.temperature!r}")
        for name, share in (("top_p", self.top_p), ("min_p", self.min_p)):
            if not (isinstance(share, int | float) and 0 <= share <= 1):
                raise UsageError(f"{name} must be from 0 to 1, not {share!r}")
        if self.top_k is not None:
            check_count("top_k", self.top_k, 1)
        if self.seed is not None:
            check_count("seed", self.seed, 0)


@dataclass(frozen=True)
class BeamSearch:
    """Keeps the `beams` likeliest sequences, by their probability under the mask."""

    beams: int = 4

    def __post_init__(self) -> None:
        check_count("beams", self.beams, 1)


Sampler: TypeAlias = Greedy | Multinomial | BeamSearch


def sampled_distribution(sampler: Sampler, logprobs: Tensor) -> Tensor:
    """The log-probabilities that a sampler draws from, given those under the mask."""
    if not isinstance(sampler, Multinomial):
        return logprobs
    # From the best token, so that a tiny temperature can't overflow.
    scores = (logprobs - logprobs.amax(-1, keepdim=True).detach()) / max(sampler.temperature, 1e-30)
    if sampler.top_k and sampler.top_k < scores.shape[-1]:
        scores = scores.masked_fill(scores < scores.topk(sampler.top_k).values[..., -1:], -math.inf)
    if sampler.top_p < 1:
        ranked, order = scores.softmax(-1).sort(descending=True)
        beyond = ranked.cumsum(-1) - ranked >= max(sampler.top_p, 1e-30)
        scores = scores.masked_fill(beyond.scatter(-1, order, beyond), -math.inf)
    if sampler.min_p:
        scores = scores.masked_fill(scores < math.log(sampler.min_p), -math.inf)
    return scores.log_softmax(-1)

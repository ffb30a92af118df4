"""The settings for choosing the next token among those that the mask allows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from structgen.compilers.base import check_count
from structgen.errors import UsageError

# This stands in for a temperature or a `top_p` that is zero, or nearly so.
TINY = 1e-30


@dataclass(frozen=True)
class Greedy:
    """Takes the likeliest token."""


@dataclass(frozen=True)
class Multinomial:
    """Draws a token. The mask applies first, and then the settings in the order of these fields."""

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
class MinPFirst(Multinomial):
    """Samples as vLLM does, which applies `min_p` before `top_p`."""


@dataclass(frozen=True)
class BeamSearch:
    """Keeps the `beams` likeliest sequences, by their probability under the mask."""

    beams: int = 4

    def __post_init__(self) -> None:
        check_count("beams", self.beams, 1)


class Penalties(NamedTuple):
    """How much less likely a token gets once it has been written. They apply in the order of these fields."""

    # The token's logit is divided by this, or multiplied if it is negative.
    repetition: float = 1.0
    # This is subtracted from the logit once, and that for each time that the token was written.
    presence: float = 0.0
    frequency: float = 0.0


NO_PENALTIES = Penalties()

Sampler: TypeAlias = Greedy | Multinomial | BeamSearch

"""What the decoding loop needs of a row of logits, so that it depends on no tensor library."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from structgen.decoding.samplers import Multinomial, Penalties
from structgen.guides.interface import vocabulary_of, without_budget
from structgen.guides.matcher import Matcher


class Logits(Protocol):
    """A score for each token. No method changes the row. `TorchLogits` and `NumpyLogits` implement it."""

    @property
    def values(self) -> Any:
        """The array or tensor itself."""

    def masked(self, mask: NDArray[np.int32]) -> Logits:
        """A copy in which each token that the mask forbids has minus infinity."""

    def without(self, tokens: Sequence[int]) -> Logits:
        """A copy in which these tokens have minus infinity."""

    def penalized(self, tokens: Sequence[int], penalties: Penalties) -> Logits:
        """A copy with lower scores for these tokens, each of which is listed as often as it was written."""

    def normalized(self) -> Logits:
        """The row as log-probabilities."""

    def sampled(self, sampler: Multinomial) -> Logits:
        """The log-probabilities that remain after the sampler's temperature and cuts."""

    def score_of(self, token: int) -> float: ...

    def best_score(self) -> float: ...

    def best_token(self) -> int: ...

    def top(self, count: int) -> list[tuple[int, float]]:
        """The best tokens with their scores, best first."""

    def draw(self, uniform: float) -> int:
        """The token that a number from 0 up to 1 picks, for a row of log-probabilities."""


def budget_overrules(matcher: Matcher, logits: Logits, masked: Logits) -> bool:
    """Whether the budget bans the token that the model likes best among those that the constraint allows."""
    mask = vocabulary_of(matcher).new_mask()
    without_budget(matcher).fill_mask(mask)
    return logits.masked(mask).best_score() > masked.best_score()

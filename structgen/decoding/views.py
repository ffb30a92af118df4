"""Describes what the loop needs from a row of logits, before the row exists.

A backend can then work it out for a whole batch on its device, and read back only the few numbers that
matter.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from structgen.decoding.logits import Logits
from structgen.decoding.samplers import NO_PENALTIES, Multinomial, Penalties

T = TypeVar("T")
U = TypeVar("U")


class View(NamedTuple):
    """One way to turn logits into log-probabilities. Its parts apply in the order of these fields."""

    mask: NDArray[np.int32] | None = None
    penalized: Sequence[int] = ()
    penalties: Penalties = NO_PENALTIES
    sampler: Multinomial | None = None

    def of(self, logits: Logits) -> Logits:
        if self.mask is not None:
            logits = logits.masked(self.mask)
        if self.penalized:
            logits = logits.penalized(self.penalized, self.penalties)
        return logits.sampled(self.sampler) if self.sampler else logits.normalized()


@dataclass(frozen=True, slots=True)
class Views(Generic[T]):
    """The views of one place, or their scores. Views that are alike are one object."""

    # The model's own scores.
    raw: T
    # The scores under the constraint alone, whatever the budget.
    allowed: T
    # The scores under the mask, which also keeps the budget and `min_tokens`.
    constrained: T
    # The scores under the mask, the penalties and the sampler's settings.
    sampled: T
    # The same without the budget. It is `sampled` itself unless the budget bans a token here.
    unbudgeted: T

    def distinct(self) -> list[T]:
        """Each view once, with `raw` first."""
        views = self.raw, self.allowed, self.constrained, self.sampled, self.unbudgeted
        return list({id(view): view for view in views}.values())

    def replaced(self, replacements: Sequence[U]) -> Views[U]:
        """Puts one of these in the place of each view, in the order of `distinct`."""
        new = dict(zip(map(id, self.distinct()), replacements, strict=True))
        views = self.raw, self.allowed, self.constrained, self.sampled, self.unbudgeted
        return Views(*(new[id(view)] for view in views))

    def map(self, function: Callable[[T], U]) -> Views[U]:
        return self.replaced([function(view) for view in self.distinct()])


class Question(NamedTuple):
    """What the loop expects to look up in one row. Anything else is still answered, but more slowly."""

    views: Views[View]
    # The number of best tokens of each view.
    top: int = 1
    # Further tokens whose scores are wanted.
    tokens: Sequence[int] = ()
    # The random numbers by which a token will be drawn.
    uniforms: Sequence[float] = ()


_RAW = View()
# This asks only whether the row is finite.
NO_QUESTION = Question(Views(_RAW, _RAW, _RAW, _RAW, _RAW))

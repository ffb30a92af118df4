"""What `amounts` and `dates` find in a text."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Reading(NamedTuple):
    """A span of the source, and the value that it reads as."""

    start: int
    end: int
    value: Any
    ambiguous: bool = False
    # A model may leave out the sign of a negative amount. It then writes this narrower span, which still
    # stands for the whole one.
    written: tuple[int, int] | None = None


def agreed(evidence: Iterable[T]) -> T | None:
    """The habit that a document's values show, if they show one and only one."""
    habits = set(evidence)
    return habits.pop() if len(habits) == 1 else None

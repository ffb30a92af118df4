"""Counts the places where a table differs from its records, so that one warning can report them all."""

from __future__ import annotations

from typing import Any

from structgen.errors import warn


class Tally:
    """The count of one sort of difference, and the first example of it."""

    def __init__(self, what: str, advice: str) -> None:
        self._what, self._advice = what, advice
        self._total, self._first = 0, ""

    def add(self, place: str, row_id: Any) -> None:
        self._total += 1
        self._first = self._first or f"{place or 'the value'}, for the id {row_id!r:.80}"

    def report(self) -> None:
        if self._total:
            warn(UserWarning(f"{self._what}: {self._total:,}. The first is {self._first}.\n{self._advice}"))

"""Compares a value that was extracted with the expected one, by what they mean and not by their spelling."""

from __future__ import annotations

import contextlib
import re
from datetime import datetime
from decimal import Decimal
from typing import Any

from structgen.compilers.json_cursor import Path
from structgen.compilers.schema.drafts import QUOTE
from structgen.compilers.schema.outline import Outline

# A field is "missing" if a value was expected and none was found, and "invented" the other way round.
OUTCOMES = ("right", "wrong", "missing", "invented")

_NUMERAL = re.compile(r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,4})?\s*")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_NUMBER_KINDS = ("integer", "number", "decimal")


def _number(value: Any) -> Decimal | None:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return (
        Decimal(str(value)) if is_number or (isinstance(value, str) and _NUMERAL.fullmatch(value)) else None
    )


def _moment(value: Any) -> datetime | None:
    if isinstance(value, str) and _MOMENT.match(value):
        with contextlib.suppress(ValueError):
            # Before Python 3.11, `fromisoformat` does not know the letter for UTC.
            return datetime.fromisoformat(value.replace("Z", "+00:00"))
    return None


def _is_empty(value: Any) -> bool:
    return value in (None, "", [], {})


class Comparer:
    """The schema's `outline` tells an amount from a code such as "007", and a set from a list."""

    def __init__(self, outline: Outline | None = None) -> None:
        self._outline = outline

    def outcome(self, found: Any, wanted: Any, name: str) -> str:
        """One of `OUTCOMES`, for the field with this dotted name."""
        if self._same(found, wanted, self._path_of(name)):
            return "right"
        if _is_empty(found) == _is_empty(wanted):
            return "wrong"
        return "missing" if _is_empty(found) else "invented"

    def _parts(self, path: Path) -> list[dict[str, Any]]:
        return self._outline.at(path) if self._outline else []

    def _path_of(self, name: str) -> Path:
        """A key may have a dot of its own, and an output that is no object is one field named "value"."""
        paths: list[Path] = [[*name.split(".")], [name]]
        return next((path for path in paths if self._parts(path)), [] if name == "value" else paths[0])

    def _is_numeric(self, path: Path) -> bool:
        names = [name for part in self._parts(path) for name in (part.get("type"), part.get(QUOTE))]
        return any(
            kind in (name if isinstance(name, list) else [name]) for name in names for kind in _NUMBER_KINDS
        )

    def _same(self, left: Any, right: Any, path: Path) -> bool:
        if isinstance(left, list) and isinstance(right, list):
            return len(left) == len(right) and self._same_items(left, right, path)
        if isinstance(left, dict) and isinstance(right, dict):
            return all(self._same(left.get(key), right.get(key), [*path, key]) for key in left | right)
        if None not in (numbers := [_number(left), _number(right)]) and (
            self._is_numeric(path) or type(left) is not type(right)
        ):
            return numbers[0] == numbers[1]
        if None not in (moments := [_moment(left), _moment(right)]):
            return moments[0] == moments[1]
        return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)

    def _same_items(self, left: list[Any], right: list[Any], path: Path) -> bool:
        if not any(part.get("uniqueItems") is True for part in self._parts(path)):
            return all(
                self._same(*pair, [*path, at]) for at, pair in enumerate(zip(left, right, strict=True))
            )
        return all(any(self._same(one, other, [*path, 0]) for one in left) for other in right)

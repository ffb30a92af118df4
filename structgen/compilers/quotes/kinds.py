"""The kinds of quote: plain text, or one of the types that a text can be read as."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

# These are the values of "x-quote" that name a type. `datetime` comes first, because it is a `date` too.
TYPES: dict[str, type] = {
    "date-time": datetime,
    "date": date,
    "integer": int,
    "number": float,
    "decimal": Decimal,
}
# This is the kind of a quote that is not converted. Each key of `TYPES` is another kind.
TEXT = "text"
# These are the attributes of a `Quoted`, and the keys of its dump.
QUOTED_FIELDS = ("value", "text", "start", "end", "ambiguous", "page")
_FROM_JSON: dict[str, Callable[[Any], Any]] = {
    "date-time": datetime.fromisoformat,
    "date": date.fromisoformat,
}


def fields_of(quoted: Any) -> dict[str, Any]:
    return {name: getattr(quoted, name) for name in QUOTED_FIELDS}


def to_json(value: Any) -> Any:
    """A value of one of `TYPES` as JSON data. A decimal is a string, which keeps all of its digits."""
    if isinstance(value, date):
        return value.isoformat()
    return format(value, "f") if isinstance(value, Decimal) else value


def from_json(kind: str, data: Any) -> Any:
    """The inverse of `to_json`."""
    return _FROM_JSON.get(kind, TYPES[kind])(data)

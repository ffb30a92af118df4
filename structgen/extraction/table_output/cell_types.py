"""The types of a table's cells, and how two of them combine.

Any cell may be null, so a type does not say whether it allows null. "json" is the widest kind, and stands for
whatever no other kind describes. "null" is the narrowest.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

# An "instant" is a date and time with a zone, and a "datetime" is one that may lack it. A "label" is any
# value as text: a string as it is, and anything else as JSON.
Kind: TypeAlias = Literal[
    "json", "null", "boolean", "integer", "number", "decimal", "text", "label",
    "date", "time", "datetime", "instant", "list", "map", "struct",
]  # fmt: skip

# A record holds a value of each of these kinds as a string.
_STRINGS = {"text", "decimal", "date", "time", "datetime", "instant"}
# Polars and DuckDB read decimals of at most this many digits.
_MAX_DIGITS = 38
_DEFAULT_PLACES = 10
# Parquet stores a column for each leaf, and a few shared definitions can unfold into millions of those.
_MAX_LEAVES = 5000
# Readers of Parquet limit the nesting, some to 64 levels, of which a list takes two.
_MAX_DEPTH = 16


@dataclass(frozen=True)
class CellType:
    """The type of a column, or of a part of its cells."""

    kind: Kind
    # This is the type of a list's items, or of a map's values.
    item: CellType | None = None
    fields: Mapping[str, CellType] = field(default_factory=dict)
    # A decimal has this many digits in all, and this many of them after the point.
    digits: int = _MAX_DIGITS
    places: int = _DEFAULT_PLACES
    is_quote: bool = False
    # This is true for a quote that is read as a number or a date.
    is_converted: bool = False

    @functools.cached_property
    def leaves(self) -> int:
        return self.item.leaves if self.item else sum(part.leaves for part in self.fields.values()) or 1


JSON, NULL, TEXT, LABEL = CellType("json"), CellType("null"), CellType("text"), CellType("label")
BOOLEAN, INTEGER, NUMBER = CellType("boolean"), CellType("integer"), CellType("number")


def decimal(max_digits: int | None, decimal_places: int | None) -> CellType:
    """The narrowest decimal that holds all values within Pydantic's two bounds, as far as one can."""
    if decimal_places is not None:
        digits = min(max(max_digits or _MAX_DIGITS, decimal_places), _MAX_DIGITS)
        return CellType("decimal", digits=digits, places=min(decimal_places, digits))
    if max_digits and 2 * max_digits <= _MAX_DIGITS:
        # All of the digits may stand before the point, or all after it.
        return CellType("decimal", digits=2 * max_digits, places=max_digits)
    return CellType("decimal")


def struct(fields: Mapping[str, CellType]) -> CellType:
    """The type of an object with these keys. If it would be too large, its nested values are JSON."""
    if sum(part.leaves for part in fields.values()) > _MAX_LEAVES:
        fields = {key: JSON if part.leaves > 1 else part for key, part in fields.items()}
    return CellType("struct", fields=fields)


def _part_by_part(
    one: CellType, other: CellType, combine: Callable[[CellType, CellType], CellType]
) -> CellType:
    """Combines two lists, two maps or two structs. A key that only one struct has keeps its type."""
    if one.item and other.item:
        return CellType(one.kind, combine(one.item, other.item))
    shared = {
        key: combine(part, other.fields[key]) for key, part in one.fields.items() if key in other.fields
    }
    return struct({**one.fields, **other.fields, **shared})


def _with_quotes_of(result: CellType, one: CellType, other: CellType) -> CellType:
    return replace(
        result, is_quote=one.is_quote or other.is_quote, is_converted=one.is_converted or other.is_converted
    )


def either(one: CellType, other: CellType) -> CellType:
    """The type of a value that has one of two types."""
    kinds = {one.kind, other.kind}
    if "null" in kinds:
        result = other if one.kind == "null" else one
    elif kinds in ({"list"}, {"map"}, {"struct"}):
        result = _part_by_part(one, other, either)
    elif kinds == {"decimal"}:
        places = max(one.places, other.places)
        result = decimal(max(one.digits - one.places, other.digits - other.places) + places, places)
    elif len(kinds) == 1:
        result = one
    elif kinds == {"integer", "number"}:
        result = NUMBER
    elif kinds == {"integer", "decimal"}:
        result = CellType("decimal")
    elif kinds == {"datetime", "instant"}:
        result = CellType("datetime")
    else:
        result = TEXT if kinds <= _STRINGS else JSON
    return _with_quotes_of(result, one, other)


def any_of(types: Iterable[CellType]) -> CellType:
    return functools.reduce(either, types, NULL)


def both(one: CellType, other: CellType) -> CellType:
    """The type of a value that has two types, which is the one that says more."""
    if one.kind == other.kind and one.kind in ("list", "map", "struct"):
        return _part_by_part(one, other, both)
    says_less = (
        one.kind == "json"
        or (one.kind == "text" and (other.kind in _STRINGS or other.is_converted))
        or (one.kind, other.kind) in (("number", "integer"), ("map", "struct"))
    )
    return _with_quotes_of(other if says_less else one, one, other)


def storable(cell_type: CellType, depth: int = 0) -> CellType:
    """The type with JSON for each part that Parquet can't store, or that would gain nothing by its type."""
    if cell_type.kind == "null" or (depth == _MAX_DEPTH and (cell_type.item or cell_type.fields)):
        return JSON
    if cell_type.item:
        item = storable(cell_type.item, depth + 1)
        return JSON if item.kind == "json" else replace(cell_type, item=item)
    if cell_type.kind == "struct":
        # DuckDB needs a name for each field, and ignores letter case in it.
        names = {key.casefold() for key in cell_type.fields if key}
        if not names or len(names) < len(cell_type.fields):
            return JSON
        return struct({key: storable(part, depth + 1) for key, part in cell_type.fields.items()})
    return cell_type

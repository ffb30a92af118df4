"""The columns of an extraction's table.

They follow from the constraint and the options, and never from the values. So every run of one schema gives
the same columns with the same types, and the tables of several runs can be read together.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from structgen.compilers import interface, sourcing
from structgen.compilers.base import Constraint
from structgen.compilers.constraints import JsonSchema
from structgen.compilers.json_cursor import pointer_of
from structgen.compilers.reasoning import answer_of
from structgen.errors import warn
from structgen.extraction import log_format
from structgen.extraction.table_output.cell_types import (
    BOOLEAN,
    INTEGER,
    JSON,
    LABEL,
    NUMBER,
    TEXT,
    CellType,
    storable,
)
from structgen.extraction.table_output.schema_types import value_type

# If the schema has more keys than this, each value stays in one column.
MAX_COLUMNS = 1000
# These columns follow that of a quote.
SIDE_COLUMNS = {"text": TEXT, "start": INTEGER, "end": INTEGER, "page": INTEGER, "ambiguous": BOOLEAN}
_SIDES_OF_PLAIN_QUOTE = ("start", "end", "page")
# This column has the parts of a value that have no cell, or don't fit it. Only kept columns follow it.
OVERFLOW = "overflow"
OWN_PREFIX = "structgen."

# Any other key of a record, such as "id" or "error", has a column of the type `LABEL`.
_OWN_TYPES = {
    "forced": CellType("list", TEXT),
    **dict.fromkeys(("rejected", "quotes", "conflicts", "settings"), JSON),
}
# Our other columns keep their names beside a key that differs only in letter case, as programs know them so.
_GIVE_WAY_IN_ANY_CASE = ("settings", OVERFLOW)

_LOSSES = {
    "secret": "is a secret, and is written as asterisks. To write it in the clear, make it a plain type, or "
    "give it a serializer that returns get_secret_value().",
    "exclude": "has exclude=True, and is left out. To keep it, remove that.",
    "exclude_if": "has exclude_if, and is left out where that holds. To keep it, remove that.",
}


class Column(NamedTuple):
    """One column. `get` takes its cell from a record, as JSON data."""

    name: str
    type: CellType
    get: Callable[[dict[str, Any]], Any]
    # For a column of the value, this says which part of the value it holds.
    pointer: str = ""


def _value_column(name: str, key: str | None, cell_type: CellType) -> Column:
    """The column for a key of the value or, for None, for all of it."""
    if key is None:
        return Column(name, cell_type, operator.itemgetter("value"))

    def get(record: dict[str, Any]) -> Any:
        return record["value"].get(key) if isinstance(record["value"], dict) else None

    return Column(name, cell_type, get, pointer_of([key]))


def _member_column(name: str, cell_type: CellType, record_key: str, member: str) -> Column:
    return Column(name, cell_type, lambda record: record[record_key].get(member))


def _side_column(quote: Column, side: str) -> Column:
    def get(record: dict[str, Any]) -> Any:
        return record["quotes"].get(quote.pointer, {}).get(side)

    return Column(f"{quote.name}.{side}", SIDE_COLUMNS[side], get)


def _least_confidences(by_leaf: dict[str, float]) -> dict[str, float]:
    """The confidence of the whole value and of each of its keys, which is that of the least sure leaf."""
    least: dict[str, float] = {}
    for leaf, share in by_leaf.items():
        for pointer in ("", "/".join(leaf.split("/", 2)[:2])):
            least[pointer] = min(share, least.get(pointer, share))
    return least


class Layout:
    """The columns for the values of one constraint, with these input fields kept."""

    def __init__(
        self, constraint: Constraint, kept: Sequence[str] = (), has_confidence: bool = False
    ) -> None:
        self.constraint, self.has_confidence = constraint, has_confidence
        whole = value_type(constraint)
        # Each of these keys has a column. If there are none, one column has the whole value.
        self._keys = whole.fields if len(whole.fields) <= MAX_COLUMNS else {}
        self._value_columns = self._columns_of_keys() or [_value_column("value", None, storable(whole))]
        self._names = {column.name for column in self._value_columns}
        self._folded_names = {name.casefold() for name in self._names}
        self.columns: list[Column] = []
        for key in log_format.record_keys(log_format.current_version()):
            self._add_columns_for(key)
        self.overflow_column = self._add(Column(OVERFLOW, JSON, lambda record: None))
        for name in dict.fromkeys(kept):
            self._add(_member_column(name, LABEL, "kept", name), is_kept=True)

    def _columns_of_keys(self) -> list[Column]:
        names_clash = any(key != "value" and key in log_format.record_keys(1) for key in self._keys)
        prefix = "value." if names_clash else ""
        return [_value_column(prefix + key, key, storable(part)) for key, part in self._keys.items()]

    def _add_columns_for(self, record_key: str) -> None:
        if record_key == "value":
            for column in self._value_columns:
                self.columns.append(column)
                if column.type.is_quote:
                    for side in SIDE_COLUMNS if column.type.is_converted else _SIDES_OF_PLAIN_QUOTE:
                        self._add(_side_column(column, side))
        elif record_key == "confidence":
            pointers = {f"confidence.{key}": pointer_of([key]) for key in self._keys} or {"confidence": ""}
            for name, pointer in pointers.items() if self.has_confidence else ():
                self._add(_member_column(name, NUMBER, "confidence", pointer))
        elif record_key != "kept" and (record_key != "quotes" or sourcing.has_quotes(self.constraint)):
            self._add(Column(record_key, _OWN_TYPES.get(record_key, LABEL), operator.itemgetter(record_key)))

    def _add(self, column: Column, is_kept: bool = False) -> Column:
        """Adds a column that is not the value's, with a prefix for as long as its name is taken."""
        name = column.name
        # DuckDB and Excel take two names that differ only in letter case for the same.
        ignores_case = is_kept or name in _GIVE_WAY_IN_ANY_CASE
        while name in self._names or (ignores_case and name.casefold() in self._folded_names):
            name = ("kept." if is_kept else OWN_PREFIX) + name
        self._names.add(name)
        self._folded_names.add(name.casefold())
        self.columns.append(column._replace(name=name))
        return self.columns[-1]

    def cells(self, record: dict[str, Any]) -> list[Any]:
        """A record's cell in each column, as JSON data. That of the overflow is left to the writer."""
        if self.has_confidence:
            record = record | {"confidence": _least_confidences(record["confidence"] or {})}
        return [column.get(record) for column in self.columns]

    def without_column(self, value: Any) -> dict[str, Any]:
        """The parts of a value that no column is for, by their JSON Pointers."""
        if not self._keys or value is None:
            return {}
        if not isinstance(value, dict):
            return {"": value}
        return {pointer_of([key]): part for key, part in value.items() if key not in self._keys}


def warn_of_lost_values(constraint: Constraint) -> None:
    """Gives one warning that names each field which the model extracts, but a record does not have."""
    answer = answer_of(constraint)
    if isinstance(answer, JsonSchema) and (lost := interface.lost_fields(answer)):
        lines = [f"  {name} {_LOSSES[reason]}" for name, reason in lost.items()]
        warn(UserWarning("\n".join(["the output will lack some of the extracted values:", *lines])))

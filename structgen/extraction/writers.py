"""Writes an extraction's records as a CSV or Parquet table, with a column for each key of their values.

The columns are known only when every record has been seen, so a writer reads the records more than once,
and never holds them all in memory.
"""

from __future__ import annotations

import codecs
import collections
import contextlib
import csv
import itertools
import json
import operator
from collections.abc import Callable, Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import IO, Any, TypeAlias

from structgen.compilers.json_cursor import lies_within, pointer_of
from structgen.compilers.quotes import kinds as quote_kinds
from structgen.extraction import log_format
from structgen.extraction.layout import Layout
from structgen.extras import require

# Each call of a `Records` function starts again at the first record.
Records: TypeAlias = Callable[[], Iterable[dict[str, Any]]]
Writer: TypeAlias = Callable[[Records, IO[bytes]], None]
# A `Getter` takes one column's cell from a record.
Getter: TypeAlias = Callable[[dict[str, Any]], Any]

# If the values have more keys than this, as a `dict[str, int]` may, each value stays in one column.
MAX_COLUMNS = 1000

# These columns follow that of a quote. A plain quote is its own text, so it has no "text".
SIDE_COLUMNS = ("text", "start", "end", "page", "ambiguous")
# These keys of a record get a column only if some record has something under them.
_ONLY_IF_USED = ("quotes", "conflicts")

# A spreadsheet takes a cell that starts with one of these, or its full-width form, for a formula.
FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_ROWS_PER_GROUP = 4096
# Each Arrow type is listed with the kinds of value (see `_kinds`) that it holds without loss.
_ARROW_TYPES = {
    "string": {"str"},
    "bool_": {"bool"},
    "int64": {"int", "long"},
    "float64": {"int", "float"},
    "date32": {"date"},
}
# Parquet's decimals have at most this many digits. A column has this many of them after the point.
_DECIMAL_DIGITS, _DECIMAL_PLACES = 38, 10


def _value_keys(records: Records) -> list[str]:
    """The keys of all values, in order of first appearance, or none if the values stay in one column."""
    keys: dict[str, None] = {}
    for record in records():
        if record["error"] is None:
            if not isinstance(record["value"], dict) or len(keys) > MAX_COLUMNS:
                return []
            keys.update(dict.fromkeys(record["value"]))
    return list(keys)


def _value_getter(key: str | None) -> Getter:
    """Takes a key of the value, or all of it for None. A converted quote gets its own type back."""
    pointer = pointer_of([] if key is None else [key])

    def get(record: dict[str, Any]) -> Any:
        value = record["value"] if key is None else (record["value"] or {}).get(key)
        if kind := record["quotes"].get(pointer, {}).get("type"):
            # A serializer of the user's may have made something else of the value.
            with contextlib.suppress(ValueError, TypeError, ArithmeticError):
                return quote_kinds.from_json(kind, value)
        return value

    return get


def _place_getter(pointer: str, side: str) -> Getter:
    return lambda record: record["quotes"].get(pointer, {}).get(side)


def _value_columns(name: str, key: str | None, sides: dict[str, set[str]]) -> dict[str, Getter]:
    """A value's column and, for a quote, the columns of its place."""
    pointer = pointer_of([] if key is None else [key])
    own_sides = [side for side in SIDE_COLUMNS if side in sides.get(pointer, ())]
    return {name: _value_getter(key)} | {f"{name}.{side}": _place_getter(pointer, side) for side in own_sides}


def _sides(records: Records) -> dict[str, set[str]]:
    """What the places of the quotes at each pointer have to say, beyond their value."""
    sides: dict[str, set[str]] = collections.defaultdict(set)
    for record in records():
        for pointer, place in record["quotes"].items():
            if pointer.count("/") <= 1:
                known = {side for side, cell in place.items() if cell is not None}
                sides[pointer] |= known if "type" in place else known - {"text"}
    return sides


def _confidence_getter(pointer: str) -> Getter:
    """A column that holds a list or an object has the confidence of its least sure leaf."""

    def least(record: dict[str, Any]) -> float | None:
        leaves = (record["confidence"] or {}).items()
        return min((share for leaf, share in leaves if lies_within(leaf, pointer)), default=None)

    return least


def _confidence_columns(records: Records, value_keys: list[str]) -> dict[str, Getter]:
    if all(record["confidence"] is None for record in records()):
        return {}
    by_key = {f"confidence.{key}": _confidence_getter(pointer_of([key])) for key in value_keys}
    return by_key or {"confidence": _confidence_getter("")}


def _columns(records: Records) -> dict[str, Getter]:
    """The table's columns: the keys of a record, with the value's own keys in place of "value"."""
    first_keys, value_keys = log_format.record_keys(1), _value_keys(records)
    names_clash = any(key != "value" and key in first_keys for key in value_keys)
    prefix = "value." if names_clash else ""
    keys: dict[str, str | None] = {prefix + key: key for key in value_keys} or {"value": None}
    sides = _sides(records)
    columns: dict[str, Getter] = {}

    def add(own: dict[str, Getter]) -> None:
        for column, getter in own.items():
            # Our columns give way to the value's, which keep the names that programs know them by.
            while column in columns or column in keys:
                column = f"structgen.{column}"
            columns[column] = getter

    for name in log_format.record_keys(log_format.current_version()):
        if name == "value":
            for column, key in keys.items():
                value, *place = _value_columns(column, key, sides).items()
                columns.update([value])
                add(dict(place))
        elif name == "confidence":
            add(_confidence_columns(records, value_keys))
        elif name not in _ONLY_IF_USED or any(record[name] for record in records()):
            add({name: operator.itemgetter(name)})
    return columns


def _text(value: Any) -> str:
    """A string as it is, and any other value as JSON. A lone surrogate, which UTF-8 lacks, is escaped."""
    value = quote_kinds.to_json(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()


def _csv_cell(value: Any) -> str:
    """A cell's text. An apostrophe in front keeps a spreadsheet from running a text as a formula."""
    if isinstance(value, str) and (
        value.startswith(("\t", "\r")) or value.lstrip().startswith(FORMULA_STARTS)
    ):
        return "'" + _text(value)
    return "" if value is None else _text(value)


def _write_csv(records: Records, file: IO[bytes]) -> None:
    columns = _columns(records)
    writer = csv.writer(codecs.getwriter("utf-8")(file))
    writer.writerow(map(_csv_cell, columns))
    writer.writerows([_csv_cell(get(record)) for get in columns.values()] for record in records())


def _kinds(value: Any) -> set[str]:
    """Names the kinds of data in a value, such as {"list", "list of str"}. A null has none."""
    if value is None:
        return set()
    if isinstance(value, list):
        return {"list", *[f"list of {kind}" for item in value for kind in _kinds(item)]}
    if isinstance(value, int) and not isinstance(value, bool):
        if abs(value) <= 2**53:  # A float holds such an integer exactly.
            return {"int"}
        return {"long"} if abs(value) < 2**63 else {"huge"}
    if isinstance(value, Decimal):
        fits = (
            int(value.as_tuple().exponent) >= -_DECIMAL_PLACES
            and value.adjusted() < _DECIMAL_DIGITS - _DECIMAL_PLACES
        )
        return {"decimal" if fits else "huge"}
    if isinstance(value, datetime):
        return {"instant" if value.tzinfo else "datetime"}
    return {type(value).__name__}


def _arrow_type(arrow: Any, kinds: set[str]) -> Any:
    """The Arrow type that holds all of these kinds, or None if the column has to be written as JSON."""
    if "list" in kinds:
        item_kinds = {kind.removeprefix("list of ") for kind in kinds if kind.startswith("list of ")}
        if len(item_kinds) != len(kinds) - 1:  # Some values of the column are not lists.
            return None
        item_type = _arrow_type(arrow, item_kinds)
        return None if item_type is None else arrow.list_(item_type)
    for name, held in _ARROW_TYPES.items():
        if kinds <= held:
            return getattr(arrow, name)()
    if kinds == {"decimal"}:
        return arrow.decimal128(_DECIMAL_DIGITS, _DECIMAL_PLACES)
    if kinds in ({"datetime"}, {"instant"}):
        return arrow.timestamp("us", "UTC" if "instant" in kinds else None)
    return None


def _parquet_cell(column: str, arrow_type: Any, value: Any) -> Any:
    """A value as its column stores it. A column without a type holds JSON, but an id gets no quotes."""
    if value is None:
        return None
    if arrow_type is not None:
        return _text(value) if isinstance(value, str) else value
    return _text(
        value
        if column == "id" or isinstance(value, Decimal | date)
        else json.dumps(value, ensure_ascii=False)
    )


def _parquet_writer() -> Writer:
    arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")

    def write(records: Records, file: IO[bytes]) -> None:
        columns = _columns(records)
        kinds: dict[str, set[str]] = {name: set() for name in columns}
        for record in records():
            for name, get in columns.items():
                kinds[name] |= _kinds(get(record))
        types = {name: _arrow_type(arrow, found) for name, found in kinds.items()}
        schema = arrow.schema(
            {name: arrow.string() if found is None else found for name, found in types.items()}
        )
        with parquet.ParquetWriter(file, schema) as writer:
            rows = iter(records())
            while group := list(itertools.islice(rows, _ROWS_PER_GROUP)):
                cells = {
                    name: [_parquet_cell(name, types[name], get(record)) for record in group]
                    for name, get in columns.items()
                }
                writer.write_table(arrow.table(cells, schema))

    return write


TABLE_SUFFIXES = (".csv", ".parquet")


def table_writer(suffix: str, layout: Layout) -> Writer:
    """A writer is made before the run, so that a missing package shows at once."""
    return _write_csv if suffix == ".csv" else _parquet_writer()

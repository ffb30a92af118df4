"""Writes an extraction's records as a CSV or Parquet table, with a column for each key of their values.

The columns are known only when every record has been seen, so a writer reads the records more than once,
and never holds them all in memory.
"""

from __future__ import annotations

import codecs
import csv
import itertools
import json
import operator
from collections.abc import Callable, Iterable
from typing import IO, Any, TypeAlias

from structgen.compilers.json_cursor import pointer_of
from structgen.extraction import log_format
from structgen.extras import require

# Each call of a `Records` function starts again at the first record.
Records: TypeAlias = Callable[[], Iterable[dict[str, Any]]]
Writer: TypeAlias = Callable[[Records, IO[bytes]], None]
# A `Getter` takes one column's cell from a record.
Getter: TypeAlias = Callable[[dict[str, Any]], Any]

# If the values have more keys than this, as a `dict[str, int]` may, each value stays in one column.
MAX_COLUMNS = 1000

# A spreadsheet takes a cell that starts with one of these, or its full-width form, for a formula.
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_ROWS_PER_GROUP = 4096
# Each Arrow type is listed with the kinds of value (see `_kinds`) that it holds without loss.
_ARROW_TYPES = {
    "string": {"str"},
    "bool_": {"bool"},
    "int64": {"int", "long"},
    "float64": {"int", "float"},
}


def _value_keys(records: Records) -> list[str]:
    """The keys of all values, in order of first appearance, or none if the values stay in one column."""
    keys: dict[str, None] = {}
    for record in records():
        if record["error"] is None:
            if not isinstance(record["value"], dict) or len(keys) > MAX_COLUMNS:
                return []
            keys.update(dict.fromkeys(record["value"]))
    return list(keys)


def _value_getter(key: str) -> Getter:
    return lambda record: (record["value"] or {}).get(key)


def _confidence_getter(pointer: str) -> Getter:
    """A column that holds a list or an object has the confidence of its least sure leaf."""

    def least(record: dict[str, Any]) -> float | None:
        leaves = (record["confidence"] or {}).items()
        return min((share for leaf, share in leaves if f"{leaf}/".startswith(f"{pointer}/")), default=None)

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
    columns: dict[str, Getter] = {}
    for name in log_format.record_keys(log_format.current_version()):
        if name == "value" and value_keys:
            added = {prefix + key: _value_getter(key) for key in value_keys}
        elif name == "confidence":
            added = _confidence_columns(records, value_keys)
        else:
            added = {name: operator.itemgetter(name)}
        for column, getter in added.items():
            # Our later columns give way to the value's, which keep the names that programs know them by.
            while column in columns:
                column = f"structgen.{column}"
            columns[column] = getter
    return columns


def _text(value: Any) -> str:
    """A string as it is, and any other value as JSON. A lone surrogate, which UTF-8 lacks, is escaped."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()


def _csv_cell(value: Any) -> str:
    """A cell's text. An apostrophe in front keeps a spreadsheet from running a text as a formula."""
    if isinstance(value, str) and (
        value.startswith(("\t", "\r")) or value.lstrip().startswith(_FORMULA_STARTS)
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
    return None


def _parquet_cell(column: str, arrow_type: Any, value: Any) -> Any:
    """A value as its column stores it. A column without a type holds JSON, but an id gets no quotes."""
    if value is None:
        return None
    if arrow_type is not None:
        return _text(value) if isinstance(value, str) else value
    return _text(value if column == "id" else json.dumps(value, ensure_ascii=False))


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


# Each suffix has a function that makes its writer. A writer is made before the run, so that a missing
# package shows at once.
WRITERS: dict[str, Callable[[], Writer]] = {".csv": lambda: _write_csv, ".parquet": _parquet_writer}

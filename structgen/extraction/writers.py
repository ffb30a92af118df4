"""Writes records as a table, with a column for each key of their values."""

from __future__ import annotations

import codecs
import csv
import itertools
import json
from collections.abc import Callable, Iterable
from typing import IO, Any, TypeAlias

from structgen.extras import require

# It gives the records anew each time: once for the columns, and once to write them.
Records: TypeAlias = Callable[[], Iterable[dict[str, Any]]]
Writer: TypeAlias = Callable[[Records, IO[bytes]], None]

# With more keys, as of a `dict[str, int]`, the value stays one column.
MAX_COLUMNS = 1000

_OWN = ("id", "error", "finish_reason")
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_ROWS_PER_GROUP = 4096


def _columns(records: Records) -> dict[str, Callable[[dict[str, Any]], Any]]:
    keys: dict[str, None] = {}
    for record in records():
        if record["error"] is None:
            if not isinstance(record["value"], dict) or len(keys) > MAX_COLUMNS:
                keys = {}
                break
            keys.update(dict.fromkeys(record["value"]))
    prefix = "value." * (not keys.keys().isdisjoint(_OWN))

    def own(name: str) -> Callable[[dict[str, Any]], Any]:
        return lambda record: record[name]

    def inner(key: str) -> Callable[[dict[str, Any]], Any]:
        return lambda record: (record["value"] or {}).get(key)

    values = {prefix + key: inner(key) for key in keys} or {"value": own("value")}
    return {"id": own("id"), **values, "error": own("error"), "finish_reason": own("finish_reason")}


def _text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()


def _cell(value: Any) -> str:
    """An apostrophe keeps a spreadsheet from running a text as a formula."""
    if isinstance(value, str) and (
        value.startswith(("\t", "\r")) or value.lstrip().startswith(_FORMULA_STARTS)
    ):
        return "'" + _text(value)
    return "" if value is None else _text(value)


def _write_csv(records: Records, file: IO[bytes]) -> None:
    columns, writer = _columns(records), csv.writer(codecs.getwriter("utf-8")(file))
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(get(record)) for get in columns.values()] for record in records())


def _kinds(value: Any) -> set[str]:
    if isinstance(value, list):
        return {"list", *[f"list of {kind}" for item in value for kind in _kinds(item)]}
    if isinstance(value, int) and not isinstance(value, bool):
        return {"int" if abs(value) <= 2**53 else "long" if abs(value) < 2**63 else "huge"}
    return set() if value is None else {type(value).__name__}


def _arrow_type(arrow: Any, kinds: set[str]) -> Any:
    """None where values differ in kind or nest, and are written as JSON."""
    if "list" in kinds:
        inner = {kind.removeprefix("list of ") for kind in kinds - {"list"} if kind.startswith("list of ")}
        item = _arrow_type(arrow, inner) if len(inner) == len(kinds) - 1 else None
        return None if item is None else arrow.list_(item)
    types = [
        ({"str"}, "string"),
        ({"bool"}, "bool_"),
        ({"int", "long"}, "int64"),
        ({"int", "float"}, "float64"),
    ]
    return next((getattr(arrow, name)() for fitting, name in types if kinds <= fitting), None)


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
            {name: arrow.string() if kind is None else kind for name, kind in types.items()}
        )

        def cell(name: str, value: Any) -> Any:
            if value is None or (types[name] is not None and not isinstance(value, str)):
                return value
            return _text(
                value if types[name] is not None or name == "id" else json.dumps(value, ensure_ascii=False)
            )

        with parquet.ParquetWriter(file, schema) as writer:
            rows = iter(records())
            while group := list(itertools.islice(rows, _ROWS_PER_GROUP)):
                cells = {name: [cell(name, get(record)) for record in group] for name, get in columns.items()}
                writer.write_table(arrow.table(cells, schema))

    return write


# Each is made before the run, so that a missing package shows at once.
WRITERS: dict[str, Callable[[], Writer]] = {".csv": lambda: _write_csv, ".parquet": _parquet_writer}

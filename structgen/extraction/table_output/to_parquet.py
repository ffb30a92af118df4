"""Writes a table as Parquet. A part of a value that its type can't hold is null, and is in the overflow."""

from __future__ import annotations

import decimal
import functools
import itertools
from collections.abc import Iterable
from datetime import timezone
from typing import IO, Any

from structgen.compilers.json_cursor import pointer_of
from structgen.extraction.layout import Column, Layout
from structgen.extraction.table_output.cell_types import CellType
from structgen.extraction.table_output.cells import MISFIT, READERS, as_text, checked
from structgen.extraction.table_output.rows import Overflow, Rows
from structgen.extras import require

# A field of strings has this metadata if it holds JSON, so that `structgen review` need not guess.
JSON_METADATA = {b"structgen": b"json"}
# Only this many rows are in memory at a time.
_ROWS_PER_GROUP = 4096


def _arrow_field(arrow: Any, name: str, cell_type: CellType) -> Any:
    metadata = JSON_METADATA if cell_type.kind == "json" else None
    return arrow.field(name, _arrow_type(arrow, cell_type), metadata=metadata)


def _arrow_type(arrow: Any, cell_type: CellType) -> Any:
    if cell_type.item:
        item = _arrow_type(arrow, cell_type.item)
        return arrow.list_(item) if cell_type.kind == "list" else arrow.map_(arrow.string(), item)
    if cell_type.fields:
        return arrow.struct([_arrow_field(arrow, key, part) for key, part in cell_type.fields.items()])
    return {
        "boolean": arrow.bool_(),
        "integer": arrow.int64(),
        "number": arrow.float64(),
        "decimal": arrow.decimal128(cell_type.digits, cell_type.places),
        "date": arrow.date32(),
        "time": arrow.time64("us"),
        "datetime": arrow.timestamp("us"),
        "instant": arrow.timestamp("us", "UTC"),
    }.get(cell_type.kind, arrow.string())


@functools.cache
def _exact_arithmetic(digits: int) -> decimal.Context:
    return decimal.Context(digits, traps=[decimal.Inexact, decimal.InvalidOperation])


def _scalar(cell_type: CellType, value: Any, pointer: str, overflow: Overflow) -> Any:
    kind = cell_type.kind
    cell = READERS[kind](value)
    if kind == "integer" and not -(2**63) <= cell < 2**63:
        raise ValueError("the integer has more than 64 bits")
    if kind == "decimal":
        return _exact_arithmetic(cell_type.digits).quantize(cell, decimal.Decimal(f"1e-{cell_type.places}"))
    if kind == "instant":
        if not cell.tzinfo:
            raise ValueError("the time has no zone")
        return cell.astimezone(timezone.utc)
    if kind in ("datetime", "time") and cell.tzinfo:
        # A plain `datetime` may have a zone or not. A model often adds one, and a null for each of those
        # would leave the column empty. So the cell has the clock's time, as it has for all other rows.
        overflow[pointer] = value
        return cell.replace(tzinfo=None)
    return cell


def _stored(cell_type: CellType, value: Any, pointer: str, overflow: Overflow) -> Any:
    """A part of a value as Arrow takes it."""
    if value is None:
        return None
    try:
        if cell_type.item and cell_type.kind == "list":
            items = enumerate(checked(value, list))
            return [_stored(cell_type.item, item, f"{pointer}/{index}", overflow) for index, item in items]
        if not cell_type.item and not cell_type.fields:
            return _scalar(cell_type, value, pointer, overflow)
        members = {}
        for key, member in checked(value, dict).items():
            if member_type := cell_type.item or cell_type.fields.get(key):
                members[as_text(key)] = _stored(member_type, member, pointer + pointer_of([key]), overflow)
            else:
                overflow[pointer + pointer_of([key])] = member
        return list(members.items()) if cell_type.item else members
    except MISFIT:
        overflow[pointer] = value
        return None


def _cell(column: Column, value: Any, overflow: Overflow) -> Any:
    return _stored(column.type, value, column.pointer, overflow)


def write(layout: Layout, records: Iterable[dict[str, Any]], file: IO[bytes]) -> None:
    arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
    schema = arrow.schema([_arrow_field(arrow, as_text(each.name), each.type) for each in layout.columns])
    rows = Rows(layout)
    remaining = rows.of(records, _cell)
    with parquet.ParquetWriter(file, schema) as writer:
        while group := list(itertools.islice(remaining, _ROWS_PER_GROUP)):
            columns = zip(zip(*group, strict=True), schema.types, strict=True)
            writer.write_table(arrow.table([arrow.array(*column) for column in columns], schema=schema))
    rows.report()

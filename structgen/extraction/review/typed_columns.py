"""Reads the columns of a Parquet table or of a workbook, with each cell as a record's value would have it.

Dates, times and decimals keep their own types, which `fields` knows how to show.
"""

from __future__ import annotations

import json
import re
from decimal import Decimal
from pathlib import Path
from typing import IO, Any, TypeAlias

from structgen.errors import UsageError
from structgen.extraction.table_output import to_xlsx
from structgen.extraction.table_output.to_parquet import JSON_METADATA
from structgen.extras import require

# A table is held as the cells of each column, by the column's name. An empty cell is None.
Columns: TypeAlias = dict[str, list[Any]]

NOT_JSON = object()
# The cells of these columns are text, whatever they look like.
TEXT_COLUMNS = ("id", "error")

_RECORDS_SHEET = re.compile(rf"{to_xlsx.RECORDS_SHEET}( \d+)?")
_CONTINUED = re.compile(re.escape(to_xlsx.CONTINUED).replace(r"\{\}", r"(\d+)") + r"\Z")
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")


def parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return NOT_JSON


def of_parquet(file: IO[bytes], path: Path) -> Columns:
    arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
    try:
        table = parquet.ParquetFile(file).read()
    except (arrow.ArrowException, OSError) as error:
        raise UsageError(f"can't read {path} as Parquet: {error}") from None
    marks_json = any(field.metadata == JSON_METADATA for field in table.schema)
    columns: Columns = {}
    for field, column in zip(table.schema, table.columns, strict=True):
        cells = [_from_arrow(arrow, field, cell) for cell in column.to_pylist()]
        columns[field.name] = cells if marks_json or field.name in TEXT_COLUMNS else _guessed(cells)
    return columns


def _from_arrow(arrow: Any, field: Any, cell: Any) -> Any:
    if cell is None:
        return None
    if arrow.types.is_map(field.type):
        return {key: _from_arrow(arrow, field.type.item_field, item) for key, item in cell}
    if arrow.types.is_struct(field.type):
        return {inner.name: _from_arrow(arrow, inner, cell[inner.name]) for inner in field.type}
    if isinstance(cell, list):
        return [_from_arrow(arrow, field.type.value_field, item) for item in cell]
    value = parsed(cell) if field.metadata == JSON_METADATA else cell
    return cell if value is NOT_JSON else value


def _guessed(cells: list[Any]) -> list[Any]:
    """Reads a column of a table that does not mark its JSON, as those of release 0.1.0 don't.

    There, a column of strings holds JSON only if its values are nested or of mixed kinds.
    """
    if not all(isinstance(cell, str | None) for cell in cells):
        return cells
    values = [None if cell is None else parsed(cell) for cell in cells]
    if any(value is NOT_JSON for value in values):
        return cells
    kinds = {int if isinstance(value, float) else type(value) for value in values if value is not None}
    return values if len(kinds) > 1 or kinds & {dict, list} else cells


def of_workbook(file: IO[bytes], path: Path) -> Columns:
    openpyxl = require("openpyxl", "xlsx")
    try:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = {
            sheet.title: [list(map(_from_excel, row)) for row in sheet.rows] for sheet in book.worksheets
        }
    except Exception as error:  # openpyxl passes on the errors of its ZIP and XML readers, and has its own.
        raise UsageError(f"can't read {path} as XLSX: {error}") from None
    rests = ["".join(map(str, filter(None, row))) for row in sheets.get(to_xlsx.LONG_TEXTS_SHEET, [])]
    rest_by_row = {str(number): rest for number, rest in enumerate(rests, 1)}
    # Someone may have renamed the one sheet.
    titles = list(filter(_RECORDS_SHEET.fullmatch, sheets)) or list(sheets)[:1]
    columns: Columns = {}
    for header, *rows in filter(None, map(sheets.get, titles)):
        for row in rows:
            if any(cell is not None for cell in row):
                for name, cell in zip(map(str, header), row + [None] * len(header), strict=False):
                    whole = _whole_text(name, cell, rest_by_row) if isinstance(cell, str) else cell
                    columns.setdefault(name, []).append(whole)
    return columns


def _from_excel(cell: Any) -> Any:
    """A cell's value. Its format tells a decimal from a float, and a date from a midnight."""
    if isinstance(cell.value, str):
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), cell.value)
    if type(cell.value) in (int, float) and (places := re.fullmatch(r"0\.(0+)", cell.number_format)):
        return Decimal(f"{Decimal(str(cell.value)):.{len(places[1])}f}")
    is_day = hasattr(cell.value, "date") and "h" not in cell.number_format.lower()
    return cell.value.date() if is_day else cell.value


def _whole_text(column: str, text: str, rest_by_row: dict[str, str]) -> Any:
    """A text with its rest from the sheet of long texts, or the list, object or long integer it spells."""
    text = _CONTINUED.sub(lambda note: rest_by_row.get(note[1], note[0]), text)
    value = text if column in TEXT_COLUMNS else parsed(text)
    is_long_integer = isinstance(value, int) and abs(value) >= 10**to_xlsx.MAX_DIGITS
    return value if is_long_integer or isinstance(value, dict | list) else text

"""Writes a table as an Excel workbook.

Each cell has a type of its own, so a number or a date that Excel would change is written as text instead.
openpyxl by itself would round numbers, cut long texts, and take some texts for formulas or error codes.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from datetime import date, datetime, time
from decimal import Decimal
from typing import IO, Any

from structgen.extraction.layout import Column, Layout
from structgen.extraction.table_output.cells import MISFIT, READERS, as_text
from structgen.extraction.table_output.rows import Rows
from structgen.extraction.table_output.tally import Tally
from structgen.extraction.table_output.to_csv import FORMULA_STARTS
from structgen.extras import require

RECORDS_SHEET, LONG_TEXTS_SHEET = "records", "long texts"
# The cell of a text that is too long ends with this note, which has the number of a row.
CONTINUED = f' [continued in the sheet "{LONG_TEXTS_SHEET}", row {{}}]'

# These are Excel's limits. A sheet's rows include its header.
MAX_ROWS = 1_048_576
_MAX_CHARACTERS = 32_767
MAX_DIGITS = 15
_MAX_PLACES = 30
# Excel has no day before 1900, and counts a 29th of February in that year.
_FIRST_DAY = date(1900, 3, 1).toordinal()

# A piece of a long text fits a cell even if each character needs an escape, which has seven.
_PIECE_CHARACTERS = 4000
# XML can't hold these characters, or reads them as others. An underscore that would begin an escape needs
# one itself.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_TYPED_KINDS = {"boolean", "integer", "number", "decimal", "date", "time", "datetime"}


def _escaped(text: str) -> str:
    return _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _is_held_exactly(value: float | Decimal | date | time) -> bool:
    """Whether Excel can hold this boolean, number, date or time."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int):
        return abs(value) < 10**MAX_DIGITS
    if isinstance(value, Decimal):
        significant = "".join(map(str, value.as_tuple().digits)).rstrip("0")
        return len(significant) <= MAX_DIGITS and -MAX_DIGITS <= value.adjusted() < MAX_DIGITS
    if isinstance(value, datetime | time) and (value.tzinfo or value.microsecond % 1000):
        return False
    return isinstance(value, time) or value.toordinal() >= _FIRST_DAY


class _Workbook:
    """A workbook that is being written. openpyxl keeps its rows in temporary files, and not in memory."""

    def __init__(self, columns: list[Column]) -> None:
        self._openpyxl = require("openpyxl", "xlsx")
        self._book = self._openpyxl.Workbook(write_only=True)
        self._columns = columns
        self._sheet_count, self._row_count, self._row_id = 0, 0, None
        self._long_texts: Any = None
        self._long_text_count = 0
        self._written_as_text = Tally(
            "values that Excel can't hold as the numbers or dates of their columns",
            "Their cells have them exactly, as text, which a formula such as SUM skips.",
        )
        self._continued = Tally(
            "texts that are too long for a cell of Excel", f'The sheet "{LONG_TEXTS_SHEET}" has their rest.'
        )
        self._moved = Tally(
            "rows past Excel's limit for one sheet", f'They are in the sheets from "{RECORDS_SHEET} 2" on.'
        )
        self._begin_sheet()

    def _begin_sheet(self) -> None:
        self._sheet_count += 1
        number = f" {self._sheet_count}" if self._sheet_count > 1 else ""
        self._sheet = self._book.create_sheet(RECORDS_SHEET + number)
        self._sheet.freeze_panes = "A2"
        for index, column in enumerate(self._columns, 1):
            # Excel shows #### for a date or a decimal that is wider than its column.
            if column.type.kind in ("decimal", "date", "time", "datetime"):
                self._sheet.column_dimensions[self._openpyxl.utils.get_column_letter(index)].width = 20
        self._sheet.append([self._text(column.name, column) for column in self._columns])
        self._row_count = 1

    def add(self, cells: list[Any]) -> None:
        self._row_id = cells[0]
        if self._row_count == MAX_ROWS:
            self._begin_sheet()
        if self._sheet_count > 1:
            self._moved.add("the row", self._row_id)
        self._sheet.append([self._cell(*pair) for pair in zip(cells, self._columns, strict=True)])
        self._row_count += 1

    def _cell(self, value: Any, column: Column) -> Any:
        if value is None:
            return None
        if column.type.kind in _TYPED_KINDS:
            try:
                typed = READERS[column.type.kind](value)
            except MISFIT:
                typed = None
            if typed is not None and _is_held_exactly(typed):
                return self._number(typed) if isinstance(typed, float | Decimal) else typed
            self._written_as_text.add(column.name, self._row_id)
        return self._text(as_text(value), column)

    def _number(self, number: float | Decimal) -> Any:
        if isinstance(number, float) and float(f"{number:.16g}") == number:
            return number
        # openpyxl writes a number with 16 digits, but leaves the digits alone if it gets them as a string.
        cell = self._openpyxl.cell.WriteOnlyCell(self._sheet, str(number))
        cell.data_type = "n"
        if isinstance(number, Decimal) and (places := -int(number.as_tuple().exponent)) > 0:
            cell.number_format = "0." + "0" * min(places, _MAX_PLACES)
        return cell

    def _text(self, text: str, column: Column) -> Any:
        escaped = _escaped(as_text(text))
        # Excel counts a character such as an emoji twice.
        if len(escaped.encode("utf-16-le")) // 2 <= _MAX_CHARACTERS:
            return self._literal(escaped)
        starts = range(0, len(text), _PIECE_CHARACTERS)
        first, *rest = (_escaped(text[start : start + _PIECE_CHARACTERS]) for start in starts)
        if self._long_texts is None:
            self._long_texts = self._book.create_sheet(LONG_TEXTS_SHEET)
        self._long_texts.append([self._literal(piece) for piece in rest])
        self._long_text_count += 1
        self._continued.add(column.name, self._row_id)
        return self._literal(first + CONTINUED.format(self._long_text_count))

    def _literal(self, text: str) -> Any:
        """A cell that stays text, even after someone edits it."""
        if not text.startswith((*FORMULA_STARTS, "#")):
            return text
        cell = self._openpyxl.cell.WriteOnlyCell(self._sheet, text)
        cell.data_type, cell.quotePrefix = "s", True
        return cell

    def save(self, file: IO[bytes]) -> None:
        self._book.save(file)
        for tally in (self._written_as_text, self._continued, self._moved):
            tally.report()


def write(layout: Layout, records: Iterable[dict[str, Any]], file: IO[bytes]) -> None:
    rows, workbook = Rows(layout), _Workbook(layout.columns)
    for cells in rows.of(records):
        workbook.add(cells)
    workbook.save(file)
    rows.report()

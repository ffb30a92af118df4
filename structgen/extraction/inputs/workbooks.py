"""Reads an extraction's rows from an Excel workbook, with openpyxl.

Each visible sheet whose header names the text's column gives rows. A formula gives the result that the
spreadsheet stored with it, and is never computed here.
"""

from __future__ import annotations

import contextlib
import itertools
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

from structgen.errors import StructgenError, UsageError
from structgen.extraction.inputs import limits
from structgen.extraction.inputs.columns import NoTextError, used_columns
from structgen.extraction.inputs.headers import HEADER_LINES, Record, Top
from structgen.extraction.rows import ID_FIELD, BadRow, plain_name
from structgen.extras import require

_ROWS_PER_READ = 256


def is_workbook(file: IO[bytes], suffix: str) -> bool:
    """Whether a ZIP archive is a workbook."""
    try:
        with zipfile.ZipFile(file) as archive:
            return "xl/workbook.xml" in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return suffix in (".xlsx", ".xlsm")  # The archive is damaged, so only its name can tell.


def read_workbook(
    file: IO[bytes], wanted: Sequence[str], name: str, warn: Callable[[str], None]
) -> Iterator[Any]:
    with _parsing(name):
        _check_size(file, name)
    tables, left_out, refusals = [], [], []
    for sheet in _sheets(file, name, with_formulas=False):
        place = f"sheet {sheet.title!r} of {name}"
        rows = _rows_of(sheet, name)
        start = list(itertools.islice(rows, HEADER_LINES))
        records = [Record(line, _texts(cells)) for line, cells in start]
        if not any(record.filled for record in records) and not any(any(_texts(cells)) for _, cells in rows):
            continue
        if sheet.sheet_state != "visible":
            left_out.append(f"{place} is hidden, and was not read.")
            continue
        try:
            header = Top(records, wanted).header(place)
        except NoTextError as error:
            refusals.append(error)
            left_out.append(f"{place} has no header with {wanted[0]!r}, and was not read.")
            continue
        below = itertools.chain(start[header.line :], rows)
        tables.append(_table(below, header.cells, wanted, sheet.title, _Formulas(file, name, sheet.title)))
    if not tables:
        raise refusals[0] if refusals else UsageError(f"{name} has no visible sheet with anything in it")
    for message in left_out:
        warn(message)
    yield from itertools.chain(*tables)


@contextlib.contextmanager
def _parsing(name: str) -> Iterator[None]:
    """openpyxl raises errors of every kind on a damaged file, and warns of styles that it would not save."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")
            yield
    except StructgenError:
        raise
    except Exception as error:
        raise UsageError(
            f"{name} is a damaged Excel workbook ({error!s:.200}). Get a new copy, or save it again."
        ) from None


def _check_size(file: IO[bytes], name: str) -> None:
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.filelist) > limits.MAX_WORKBOOK_BYTES:
            raise UsageError(
                f"{name} exceeds the limit of {limits.MAX_WORKBOOK_BYTES:,} bytes after decompression. "
                "Save its sheets as CSV."
            )
        # XLSX allows only these two methods, and `zipfile` can't unpack the others piece by piece.
        if {member.compress_type for member in archive.filelist} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise zipfile.BadZipFile("it is compressed in a way that Excel does not use")
        # This also finds a part that understates its size.
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"its part {damaged} is corrupt")


def _sheets(file: IO[bytes], name: str, with_formulas: bool) -> list[Any]:
    load = require("openpyxl", "xlsx").load_workbook
    with _parsing(name):
        return list(load(file, read_only=True, data_only=not with_formulas, keep_links=False).worksheets)


def _rows_of(sheet: Any, name: str) -> Iterator[tuple[int, Sequence[Any]]]:
    # Some programs state a sheet's size wrongly, and openpyxl would stop there.
    sheet.reset_dimensions()
    rows = enumerate(sheet.iter_rows(), 1)
    while True:
        # The rows are yielded outside of the block, so that its filter does not reach the caller's warnings.
        with _parsing(name):
            batch = list(itertools.islice(rows, _ROWS_PER_READ))
        if not batch:
            return
        yield from batch


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        # Excel stores a control character, such as a carriage return, as "_x000D_".
        text = require("openpyxl.utils.escape", "xlsx").unescape(value) if "_x00" in value else value
        return text.replace("\r\n", "\n").replace("\r", "\n").strip()
    if type(value) is int and set(cell.number_format) == {"0"}:
        # A format such as "00000" shows the zeros in front of a postal code or an article's number.
        shown = f"{value:0{len(cell.number_format)}}"
        return value if shown == str(value) else shown
    if hasattr(value, "date") and not any(value.timetuple()[3:6]) and "h" not in cell.number_format.lower():
        return value.date()
    return value


def _texts(cells: Sequence[Any]) -> list[str]:
    return ["" if cell.value is None else str(_value(cell)) for cell in cells]


class _Formulas:
    """Tells an empty cell from a formula with no stored result, which takes a second reading of the sheet."""

    def __init__(self, file: IO[bytes], name: str, title: str) -> None:
        def rows() -> Iterator[tuple[int, Sequence[Any]]]:
            (sheet,) = (sheet for sheet in _sheets(file, name, with_formulas=True) if sheet.title == title)
            yield from _rows_of(sheet, name)

        self._rows = rows()
        self._row: tuple[int, Sequence[Any]] = (0, ())

    def lacks_result(self, cell: Any) -> bool:
        """Cells must be asked about from the top down."""
        # A cell that the file does not have at all has no row, and a result that is an empty text has a type.
        if cell.value is not None or not hasattr(cell, "row") or cell.data_type != "n":
            return False
        while self._row[0] < cell.row:
            self._row = next(self._rows)
        return bool(self._row[1][cell.column - 1].data_type == "f")


def _table(
    rows: Iterator[tuple[int, Sequence[Any]]],
    header: list[str],
    wanted: Sequence[str],
    title: str,
    formulas: _Formulas,
) -> Iterator[dict[str, Any] | BadRow]:
    used = used_columns(header, wanted)
    (text_column,) = (column for column in header if plain_name(column) == plain_name(wanted[0]))
    id_column = next((column for column in header if plain_name(column) == ID_FIELD), ID_FIELD)
    for _, cells in rows:
        by_column = {column: cell for column, cell in zip(header, cells, strict=False) if column in used}
        row = dict.fromkeys(used) | {column: _value(cell) for column, cell in by_column.items()}
        if unsaved := next(filter(formulas.lacks_result, by_column.values()), None):
            problem = "has a formula with no stored result. Open the workbook in a spreadsheet, and save it"
            yield BadRow(f"cell {unsaved.coordinate} of sheet {title!r} {problem}", row.get(id_column))
        elif (cell := by_column.get(text_column)) and cell.data_type == "e":
            yield BadRow(
                f"cell {cell.coordinate} of sheet {title!r} has the error {cell.value}", row.get(id_column)
            )
        elif (filled := [*filter(None, _texts(cells))]) and filled != [*filter(None, header)]:
            yield row

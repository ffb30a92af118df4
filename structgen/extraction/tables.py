"""Reads CSV and TSV as spreadsheets save them."""

from __future__ import annotations

import collections
import csv
import itertools
from collections.abc import Iterator, Sequence

from structgen.errors import UsageError
from structgen.extraction.rows import ID_FIELD, BadRow, plain_name

# The header is looked for in so many lines, below any title.
HEADER_LINES = 50
MAX_CELL_CHARACTERS = 1 << 26

_DELIMITERS = ",;\t|"
# For a table of one column, where a comma is only text.
_NO_DELIMITER = "\x1f"


def _records(lines: Iterator[str], delimiter: str) -> Iterator[tuple[int, list[str] | str]]:
    """Each with its line's number. A stray quote leaves one line unsplit, and those after it unharmed."""
    again: collections.deque[str] = collections.deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(lines, None)) is not None:
            taken.append(line)
            yield line

    number, reader = 1, csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=True)
    while True:
        try:
            if (cells := next(reader, None)) is None:
                return
            tabs = {line.count("\t") for line in taken}
            if delimiter == "\t" and len(taken) > 1 and tabs == {len(cells) - 1} != {0}:
                raise csv.Error  # whole rows, between two quotes that are only text
            yield number, cells
        except csv.Error:
            # Plain TSV has no quoting, so there a quote is text.
            yield number, taken[0].rstrip("\n").split("\t") if delimiter == "\t" else taken[0]
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
            reader = csv.reader(feed(), reader.dialect)
        number += len(taken)
        taken.clear()


def _header(lines: list[str], wanted: Sequence[str], name: str) -> tuple[str, int, list[str]]:
    """The delimiter, and the number and cells of the first line that names the wanted columns."""
    rows = [
        (delimiter, number, [cell.strip() for cell in cells])
        for delimiter in _DELIMITERS
        for number, cells in _records(iter(lines), delimiter)
        if isinstance(cells, list)
    ]
    rows.sort(key=lambda row: (row[1], -len(row[2])))
    for delimiter, number, cells in rows:
        names = [plain_name(cell) for cell in cells]
        if twice := [field for field in wanted if names.count(plain_name(field)) > 1]:
            raise UsageError(f"{name} has two columns {twice[0]!r}, in line {number}. Rename one.")
        if all(plain_name(field) in names for field in wanted):
            return delimiter if len(cells) > 1 else _NO_DELIMITER, number, cells
    first = next((line.strip() for line in lines if line.strip()), "")
    raise UsageError(
        f"{name} has no header with {' and '.join(map(repr, wanted))} in its first {HEADER_LINES} lines. "
        f"It starts with {first!r:.150}.\nName the column with --text-field, or add a header."
    )


def read_table(lines: Iterator[str], wanted: Sequence[str], name: str) -> Iterator[dict[str, str] | BadRow]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    start = list(itertools.islice(lines, HEADER_LINES))
    delimiter, header_line, header = _header(start, wanted, name)
    for number, cells in _records(itertools.chain(start[header_line - 1 :], lines), delimiter):
        place = f"line {number + header_line - 1}"
        # In a malformed row, only the first cell is surely where it belongs.
        own_id = next(iter(cells.split(delimiter) if isinstance(cells, str) else cells), "").strip(' "')
        bad_id = own_id if own_id and plain_name(header[0]) == ID_FIELD else None
        if isinstance(cells, str):
            yield BadRow(f"{place} has a quote that is not closed, or text after one", bad_id)
            continue
        cells = [cell.strip() for cell in cells]
        if any(cells[len(header) :]):
            problem = f"{place} has {len(cells)} cells, and the header {len(header)}"
            yield BadRow(f"{problem}. Quote a {delimiter!r}.", bad_id)
        elif any(cells) and cells != header:
            yield dict(itertools.zip_longest(header, cells[: len(header)], fillvalue=""))

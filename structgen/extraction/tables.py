"""Reads an extraction's rows from CSV and TSV, as spreadsheets save them.

The header is found by the names of the wanted columns, and the delimiter by the header. A malformed line
becomes a `BadRow`, and the lines after it are still read.
"""

from __future__ import annotations

import collections
import csv
import itertools
from collections.abc import Iterator, Sequence

from structgen.errors import UsageError
from structgen.extraction.rows import ID_FIELD, BadRow, plain_name

# The header is looked for in this many lines, because a title may stand above it.
HEADER_LINES = 50
MAX_CELL_CHARACTERS = 1 << 26

_DELIMITERS = ",;\t|"
# A table of one column is read with this control character as its delimiter, so that a comma is only text.
_NO_DELIMITER = "\x1f"


def _records(lines: Iterator[str], delimiter: str) -> Iterator[tuple[int, list[str] | str]]:
    """Yields the number of each record's first line, and the record's cells.

    A line with a stray quote is yielded as one string. The lines that the quote swallowed are read again.
    """
    lines_to_reread: collections.deque[str] = collections.deque()
    record_lines: list[str] = []

    def feed() -> Iterator[str]:
        while (line := lines_to_reread.popleft() if lines_to_reread else next(lines, None)) is not None:
            record_lines.append(line)
            yield line

    is_tsv = delimiter == "\t"
    number = 1
    reader = csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=True)
    while True:
        try:
            if (cells := next(reader, None)) is None:
                return
            if is_tsv and _are_whole_rows(record_lines, len(cells)):
                raise csv.Error("the quotes around these lines are only text")
            yield number, cells
        except csv.Error:
            if is_tsv:
                # Plain TSV has no quoting, so there a quote is text.
                yield number, record_lines[0].rstrip("\n").split("\t")
            else:
                yield number, record_lines[0]
            lines_to_reread.extendleft(reversed(record_lines[1:]))
            del record_lines[1:]
            reader = csv.reader(feed(), reader.dialect)
        number += len(record_lines)
        record_lines.clear()


def _are_whole_rows(lines: list[str], cell_count: int) -> bool:
    """Whether the lines that quotes joined into one record of TSV each have the tabs of a whole row."""
    return len(lines) > 1 and cell_count > 1 and all(line.count("\t") == cell_count - 1 for line in lines)


def _header(lines: list[str], wanted: Sequence[str], name: str) -> tuple[str, int, list[str]]:
    """Finds the first line that names the wanted columns, and returns its delimiter, number and cells."""
    rows = [
        (delimiter, number, [cell.strip() for cell in cells])
        for delimiter in _DELIMITERS
        for number, cells in _records(iter(lines), delimiter)
        if isinstance(cells, list)
    ]
    # Earlier lines come first and, for one line, the delimiter that splits it into the most cells.
    rows.sort(key=lambda row: (row[1], -len(row[2])))
    for delimiter, number, cells in rows:
        names = [plain_name(cell) for cell in cells]
        if twice := [field for field in wanted if names.count(plain_name(field)) > 1]:
            raise UsageError(f"{name} has two columns {twice[0]!r}, in line {number}. Rename one.")
        if all(plain_name(field) in names for field in wanted):
            return (delimiter if len(cells) > 1 else _NO_DELIMITER), number, cells
    first = next((line.strip() for line in lines if line.strip()), "")
    raise UsageError(
        f"{name} has no header with {' and '.join(map(repr, wanted))} in its first {HEADER_LINES} lines. "
        f"It starts with {first!r:.150}.\nName the column with --text-field, or add a header."
    )


def read_table(lines: Iterator[str], wanted: Sequence[str], name: str) -> Iterator[dict[str, str] | BadRow]:
    """Yields each row by its columns' names. Empty rows and repeats of the header are left out."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    start = list(itertools.islice(lines, HEADER_LINES))
    delimiter, header_line, header = _header(start, wanted, name)
    for number, cells in _records(itertools.chain(start[header_line - 1 :], lines), delimiter):
        place = f"line {number + header_line - 1}"
        if isinstance(cells, str):
            problem = f"{place} has a quote that is not closed, or text after one"
            yield BadRow(problem, _id_of_malformed(cells.split(delimiter), header))
            continue
        stripped = [cell.strip() for cell in cells]
        if any(stripped[len(header) :]):
            problem = f"{place} has {len(cells)} cells, and the header {len(header)}. Quote a {delimiter!r}."
            yield BadRow(problem, _id_of_malformed(cells, header))
        elif any(stripped) and stripped != header:
            yield dict(itertools.zip_longest(header, stripped[: len(header)], fillvalue=""))


def _id_of_malformed(cells: list[str], header: list[str]) -> str | None:
    """A malformed row's id, if that is the first column. No other cell is surely where it belongs."""
    if plain_name(header[0]) != ID_FIELD:
        return None
    return cells[0].strip(' "') or None

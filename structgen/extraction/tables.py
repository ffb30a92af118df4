"""Reads an extraction's rows from CSV and TSV, as spreadsheets save them.

The header is found by the name of the text's column, and the delimiter by the header. A malformed line
becomes a `BadRow`, and the lines after it are still read.
"""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence

from structgen.extraction.inputs.delimited import (
    DELIMITERS,
    NO_DELIMITER,
    EndlessRecordError,
    Malformed,
    records,
)
from structgen.extraction.inputs.headers import HEADER_LINES, Record, Top
from structgen.extraction.rows import ID_FIELD, BadRow, plain_name

# The search for the header ends early after this many characters, since it parses them once per delimiter.
_TOP_CHARACTERS = 1 << 20


def _first_lines(lines: Iterator[str]) -> list[str]:
    start, length = [], 0
    for line in itertools.islice(lines, HEADER_LINES):
        start.append(line)
        length += len(line)
        if length > _TOP_CHARACTERS:
            break
    return start


def _top(start: list[str], wanted: Sequence[str]) -> Top:
    found = []
    for delimiter in DELIMITERS:
        mark = re.escape(delimiter)
        # The reading of the rows reports an endless record, with the delimiter that the table really has.
        with contextlib.suppress(EndlessRecordError):
            for number, cells in records(iter(start), delimiter, ""):
                if isinstance(cells, list):
                    is_tight = delimiter == "\t" or re.search(rf"{mark}[^\s{mark}]", start[number - 1])
                    is_prose = len(cells) > 1 and not is_tight
                    found.append(Record(number, [cell.strip() for cell in cells], delimiter, is_prose))
    return Top(found, wanted)


def is_table(lines: Iterator[str], wanted: Sequence[str]) -> bool:
    """Whether a text whose name does not tell is a table, rather than a letter or the like."""
    return _top(_first_lines(lines), wanted).is_table()


def read_table(lines: Iterator[str], wanted: Sequence[str], name: str) -> Iterator[dict[str, str] | BadRow]:
    """Yields each row by its columns' names. Empty rows and repeats of the header are left out."""
    start = _first_lines(lines)
    header = _top(start, wanted).header(name)
    delimiter = header.delimiter if len(header.cells) > 1 else NO_DELIMITER
    from_header = itertools.chain(start[header.line - 1 :], lines)
    yield from rows_under(header.cells, records(from_header, delimiter, name, header.line), delimiter)


def rows_under(
    header: list[str], numbered: Iterator[tuple[int, list[str] | Malformed]], delimiter: str
) -> Iterator[dict[str, str] | BadRow]:
    for number, cells in numbered:
        if isinstance(cells, Malformed):
            own_id = _id_of_malformed(cells.first_line.split(delimiter), header)
            yield BadRow(f"line {number} {cells.problem}", own_id)
            continue
        stripped = [cell.strip() for cell in cells]
        if any(stripped[len(header) :]):
            problem = f"line {number} has {len(cells)} cells, and the header {len(header)}."
            yield BadRow(f"{problem} Quote a {delimiter!r}.", _id_of_malformed(cells, header))
        elif any(stripped) and stripped != header:
            yield dict(itertools.zip_longest(header, stripped[: len(header)], fillvalue=""))


def _id_of_malformed(cells: list[str], header: list[str]) -> str | None:
    """A malformed row's id, if that is the first column. No other cell is surely where it belongs."""
    if plain_name(header[0]) != ID_FIELD:
        return None
    return cells[0].strip(' "') or None

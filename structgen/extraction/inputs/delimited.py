"""Splits the lines of CSV or TSV into records, so that a malformed line harms none of the others."""

from __future__ import annotations

import collections
import csv
from collections.abc import Callable, Iterator
from typing import NamedTuple

from structgen.errors import UsageError
from structgen.extraction.inputs import limits
from structgen.extraction.inputs.lines import LongLine, too_long

DELIMITERS = ",;\t|"
# A table of one column is read with this control character as its delimiter, so that a comma is only text.
NO_DELIMITER = "\x1f"

# This says whether lines of TSV that quotes would join are rows of their own, or None if that is unclear.
RowTest = Callable[[list[str], list[str]], bool | None]


class Malformed(NamedTuple):
    """A record that can't be split. `problem` follows the words "line 7"."""

    first_line: str
    problem: str


class EndlessRecordError(UsageError):
    """A quoted cell exceeds the limit on a row, so the start of the next row can't be found."""


def have_tabs_of_rows(lines: list[str], cells: list[str]) -> bool:
    """Whether the lines that quotes joined into one record of TSV each have the tabs of a whole row."""
    return len(lines) > 1 and len(cells) > 1 and all(line.count("\t") == len(cells) - 1 for line in lines)


def _are_rows(lines: list[str], cells: list[str]) -> bool | None:
    """Plain TSV has no quoting, so one row may start with a quote, and a later one end with an inch mark.

    Those rows have keys of one kind in another column, which the lines of a quoted cell don't.
    """
    if not have_tabs_of_rows(lines, cells):
        return False
    column = 1 if "\n" in cells[0] else 0
    keys = [line.split("\t")[column].strip() for line in lines]
    kinds = {(bool(key), any(map(str.isdigit, key))) for key in keys}
    if len(kinds) > 1:
        return False
    return True if kinds == {(True, True)} else None


def records(
    lines: Iterator[str], delimiter: str, name: str, first_line: int = 1, are_rows: RowTest = _are_rows
) -> Iterator[tuple[int, list[str] | Malformed]]:
    """Yields the number of each record's first line, and the record's cells.

    The lines that a stray quote swallowed are read again.
    """
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_CHARACTERS))
    lines_to_reread: collections.deque[str] = collections.deque()
    record_lines: list[str] = []
    number, length = first_line, 0

    def feed() -> Iterator[str]:
        nonlocal length
        while (line := lines_to_reread.popleft() if lines_to_reread else next(lines, None)) is not None:
            record_lines.append(line)
            length += len(line)
            if isinstance(line, LongLine) and len(record_lines) == 1 and line.quotes % 2 == 0:
                yield "\n"  # The line is a whole record, which is reported below.
            elif isinstance(line, LongLine) or length > limits.MAX_ROW_CHARACTERS:
                place = f"the row that starts in line {number} of {name}"
                raise EndlessRecordError(f"{too_long(place)}, or close its quote.")
            else:
                yield line

    reader = csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=True)
    while True:
        try:
            if (cells := next(reader, None)) is None:
                return
            verdict = are_rows(record_lines, cells) if delimiter == "\t" else False
            if verdict:
                raise csv.Error("the quotes around these lines are only text")
            if isinstance(record_lines[0], LongLine):
                yield number, Malformed(record_lines[0], too_long("").strip())
            elif verdict is None:
                problem = (
                    f"starts a quoted cell that ends in line {number + len(record_lines) - 1}, or those "
                    "lines are rows with stray quotes. Save the table as CSV"
                )
                yield number, Malformed(record_lines[0], problem)
            else:
                yield number, cells
        except csv.Error:
            if delimiter == "\t":
                # Plain TSV has no quoting, so there a quote is text.
                yield number, record_lines[0].rstrip("\n").split("\t")
            else:
                yield number, Malformed(record_lines[0], "has a quote that is not closed, or text after one")
            lines_to_reread.extendleft(reversed(record_lines[1:]))
            del record_lines[1:]
            reader = csv.reader(feed(), reader.dialect)
        number += len(record_lines)
        record_lines.clear()
        length = 0

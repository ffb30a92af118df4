"""Finds a table's header among its first records, for CSV, TSV and XLSX alike.

The header names the text's column, but so may a title above it, or a data row of a table whose real header
has other names. Those are told apart by what stands around them. Where that leaves doubt, no header is found,
because a wrong one would lose rows and mix up columns in silence.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from structgen.extraction.inputs.columns import NoTextError, check_columns, check_distinct
from structgen.extraction.rows import ID_FIELD, plain_name
from structgen.files import NOT_TEXT, is_readable

# The header is looked for in this many lines, because a title may stand above it.
HEADER_LINES = 50
# Without a blank line below it, a title of more lines than this is as likely to be data.
_TITLE_LINES = 3
# A real table may have a few malformed rows.
_REGULAR_SHARE = 0.8
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d\s.,:/-]*")


class Record(NamedTuple):
    """A row's stripped cells, as one delimiter splits it. It is prose if a blank follows each delimiter."""

    line: int
    cells: list[str]
    delimiter: str = ""
    is_prose: bool = False

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


class Top:
    """The first records of a table, once for each delimiter that it may have."""

    def __init__(self, records: Sequence[Record], wanted: Sequence[str]) -> None:
        self._wanted = wanted
        self._known_names = set(map(plain_name, [ID_FIELD, *wanted]))
        self._blank_lines = {record.line for record in records if not record.filled}
        # Earlier lines come first and, for one line, the delimiter that splits it into the most cells.
        filled = [record for record in records if record.filled]
        self._records = sorted(filled, key=lambda record: (record.line, -len(record.cells)))

    def header(self, name: str) -> Record:
        """The header, which has each wanted column once."""
        if header := self._header():
            check_distinct(header.cells, self._wanted, f"the header of {name}")
            check_columns(header.cells, self._wanted, name)
            return header
        raise NoTextError(self._why_no_header(name))

    def _why_no_header(self, name: str) -> str:
        text = self._wanted[0]
        first = self._records[0].delimiter.join(self._records[0].cells) if self._records else ""
        if not is_readable(first):
            return f"{name} {NOT_TEXT}."
        others = [record for record in self._records if self._starts_table(record)]
        other = min(others, key=lambda record: not self._heads_all_below(record), default=None)
        if other and not self._names_text(other):
            problem = f"{name} has no column {text!r}, only {other.filled!r:.300}."
        else:
            problem = f"{name} has no header with {text!r} in its first {HEADER_LINES} lines."
            problem += f" It starts with {first!r:.150}."
        cure = "Name the text's column with --text-field, or add a header."
        if doubtful := next(filter(self._names_text, self._records), None):
            problem += f" Line {doubtful.line} has the word, but seems to be data or a title."
            cure += " If that line is the header, delete any lines above it."
        return f"{problem}\n{cure}"

    def is_table(self) -> bool:
        """Whether a file that may just as well be a letter is a table, with or without the wanted columns."""
        if header := self._header():
            if len(header.cells) == 1:
                # A letter may have the heading "Text".
                return header.line == self._records[0].line or header.cells[0] == self._wanted[0]
            widths = [len(record.cells) for record in self._below(header)]
            fitting = [
                width for width in widths if width == len(header.cells) or (width > 1 and not header.is_prose)
            ]
            if self._known(header) > 1 or 2 * len(fitting) >= max(len(widths), 1):
                return True
        return any(
            self._heads_all_below(record) for record in self._records if record.line <= _TITLE_LINES + 2
        )

    def _header(self) -> Record | None:
        # Of several, the one that names the most known columns wins, and then the first.
        return max(filter(self._may_be_header, self._records), key=self._known, default=None)

    def _may_be_header(self, record: Record) -> bool:
        if not self._names_text(record):
            return False
        if self._known(record) > 1:
            return True
        return not (self._has_values(record) or self._is_inside_table(record) or self._is_title(record))

    def _names_text(self, record: Record) -> bool:
        return plain_name(self._wanted[0]) in map(plain_name, record.cells)

    def _known(self, record: Record) -> int:
        return len(self._known_names.intersection(map(plain_name, record.cells)))

    def _below(self, record: Record) -> list[Record]:
        return [
            other
            for other in self._records
            if other.delimiter == record.delimiter and other.line > record.line
        ]

    def _has_values(self, record: Record) -> bool:
        """Whether the record is like the rows below it, as the first row of a table with no header is."""
        below = [other for other in self._below(record) if other.cells != record.cells]
        if all(_NUMBER_OR_DATE.fullmatch(other.cells[0]) for other in [record, *below[:1]]):
            return True
        # The word recurs in a column of kinds, such as "text" and "image", and a sentence stands beside it.
        column = [*map(plain_name, record.cells)].index(plain_name(self._wanted[0]))
        word = record.cells[column]
        recurs = any(other.cells[column : column + 1] == [word] for other in below)
        return recurs and any(" " in cell for cell in record.cells if cell != word)

    def _starts_table(self, record: Record) -> bool:
        """Whether the record could be the header of several columns, whatever their names."""
        names = [cell for cell in record.filled if not _NUMBER_OR_DATE.fullmatch(cell)]
        if len(names) < 2 or 2 * len(names) <= len(record.filled):
            return False
        # Lines such as "Author:,Ann" and "# Exported,today" belong to a title.
        if names[0].endswith(":") or names[0].startswith("#"):
            return False
        return any(len(other.cells) == len(record.cells) for other in self._below(record)[:_TITLE_LINES])

    def _heads_all_below(self, record: Record) -> bool:
        # The last record may be a footer, or be cut off by the end of the lines that were looked at.
        fits = [len(other.cells) == len(record.cells) for other in self._below(record)[:-1]]
        is_regular = sum(fits) >= _REGULAR_SHARE * len(fits)
        return is_regular and not record.is_prose and self._starts_table(record)

    def _is_inside_table(self, record: Record) -> bool:
        above = [other for other in self._records if other.line < record.line]
        # In a double-spaced file, a blank line sets nothing apart.
        is_set_apart = record.line - 1 in self._blank_lines and record.line + 1 not in self._blank_lines
        lines_above = {other.line for other in above}
        for other in filter(self._starts_table, above):
            if other.is_prose and not (record.is_prose and other.delimiter == record.delimiter):
                continue
            if is_set_apart and len(lines_above) == 1:
                continue
            if other.delimiter != record.delimiter or len(other.filled) >= len(record.filled):
                return True
        if len(record.filled) > 1 or not above or is_set_apart:
            return False
        # In a table of one column, a single word on the first line is the real header.
        first_line = above[0].delimiter.join(above[0].filled)
        return len(lines_above) > _TITLE_LINES or first_line.isidentifier()

    def _is_title(self, record: Record) -> bool:
        """Whether a likelier header stands just below the record."""
        for other in self._records:
            if not record.line < other.line <= record.line + _TITLE_LINES + 1 or not self._starts_table(
                other
            ):
                continue
            if plain_name(other.cells[0]) == ID_FIELD:
                return True
            is_likelier = record.is_prose or len(other.filled) > len(record.filled)
            if is_likelier and self._names_text(other) and not other.is_prose:
                return True
            if len(record.cells) == 1 and self._heads_all_below(other) and all(map(_is_word, other.filled)):
                return True
        return False


def _is_word(cell: str) -> bool:
    return len(cell.split()) == 1

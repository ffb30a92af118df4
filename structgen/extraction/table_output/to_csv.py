"""Writes a table as CSV. A cell is text, so it holds any value exactly."""

from __future__ import annotations

import codecs
import csv
import re
from collections.abc import Iterable
from typing import IO, Any

from structgen.extraction.layout import Layout
from structgen.extraction.table_output.cells import as_text
from structgen.extraction.table_output.rows import Rows

# A spreadsheet takes a cell that starts with one of these, or its full-width form, for a formula.
FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
# A record holds a decimal as a string. A spreadsheet reads such a cell as a number, and runs nothing.
_NEGATIVE_NUMBER = re.compile(r"-(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def _cell(value: Any) -> str:
    """A cell's text. An apostrophe in front keeps a spreadsheet from running a text as a formula."""
    if value is None:
        return ""
    text = as_text(value)
    may_run = text.startswith(("\t", "\r")) or text.lstrip().startswith(FORMULA_STARTS)
    return "'" + text if may_run and not _NEGATIVE_NUMBER.fullmatch(text) else text


def write(layout: Layout, records: Iterable[dict[str, Any]], file: IO[bytes]) -> None:
    rows = Rows(layout)
    writer = csv.writer(codecs.getwriter("utf-8")(file))
    writer.writerow(_cell(column.name) for column in layout.columns)
    writer.writerows(map(_cell, cells) for cells in rows.of(records))
    rows.report()

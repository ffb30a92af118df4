"""Reads an input by the rules from before `log_format.FIRST_WITH_DATA_SETS`, for a run that began then.

Such a log holds the digests of its rows as they were read, so these rules are frozen, faults included. Each
file of a folder is one row, links to folders are not followed, nothing is unpacked, the header is the first
line that names the columns, and a line that is not UTF-8 is Windows-1252 unless it looks foreign.
"""

from __future__ import annotations

import contextlib
import io
import itertools
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from structgen.errors import UsageError
from structgen.extraction.documents.formats import format_of
from structgen.extraction.documents.reading import DocumentError, Reading
from structgen.extraction.inputs import delimited
from structgen.extraction.inputs.headers import HEADER_LINES
from structgen.extraction.inputs.lines import bounded_lines
from structgen.extraction.inputs.parquet import read_parquet
from structgen.extraction.inputs.whole_files import Row, document_row
from structgen.extraction.json_rows import JSON_SUFFIXES, first_lines_of, read_json
from structgen.extraction.rows import ID_FIELD, BadRow, plain_name
from structgen.extraction.signatures import (
    GZIP_START,
    OLE_START,
    PARQUET_START,
    PDF_START,
    ZIP_START,
    start_of,
)
from structgen.extraction.tables import rows_under
from structgen.files import as_western, decoded_pieces, is_readable, unicode_encoding

_BINARY_STARTS = (ZIP_START, OLE_START, GZIP_START, PDF_START)
_FOREIGN_RUN = re.compile("[\udcc0-\udcff]{4}|[\udc80-\udcff]{6}")
# The text of an e-mail may quote this, so it is part of a digest.
_NOT_TEXT = "the file is not text in UTF-8, UTF-16 or Windows-1252"


def _pieces(file: IO[bytes]) -> Iterator[str]:
    for piece in decoded_pieces(file, unicode_encoding(file)):
        yield piece if _FOREIGN_RUN.search(piece) else as_western(piece)


def _plain_text(data: bytes) -> str:
    text = "".join(_pieces(io.BytesIO(data))).replace("\0", "")
    if not is_readable(text):
        raise DocumentError(_NOT_TEXT)
    return text


@dataclass(frozen=True)
class LegacyReader:
    """Without `with_documents`, PDF and DOCX files are errors, and HTML and e-mail are plain text."""

    wanted: Sequence[str]
    with_documents: bool
    warn: Callable[[str], None]

    def folder_rows(self, folder: Path, skipped: Collection[Path]) -> Iterator[Row]:
        left_out = (".", "~$") if self.with_documents else (".",)
        for parent, folders, files in os.walk(folder):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for name in sorted(files):
                path = Path(parent, name)
                if not name.startswith(left_out) and path.resolve() not in skipped:
                    yield self._row_of(path, path.relative_to(folder).as_posix())

    def file_rows(self, file: IO[bytes], name: str, row_id: str | None) -> Iterator[Any]:
        if row := self._document(file, name, row_id):
            return iter([row])
        suffix = Path(name).suffix.lower()
        if start_of(file) == PARQUET_START:
            return read_parquet(file, self.wanted, name)
        first_lines = first_lines_of(_pieces(file))
        if not first_lines or start_of(file).startswith(_BINARY_STARTS):
            raise _other_input(name)
        if suffix in JSON_SUFFIXES or (suffix not in (".csv", ".tsv") and first_lines[0][0] in "{["):
            return read_json(lambda: _pieces(file), suffix, self.wanted[0], name)
        return self._table_rows(bounded_lines(_pieces(file)), name)

    def _row_of(self, path: Path, row_id: str) -> Row:
        with contextlib.suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    if row := self._document(file, str(path), row_id):
                        return row
                    if start_of(file).startswith(_BINARY_STARTS):
                        return BadRow(_NOT_TEXT, row_id)
                    return {ID_FIELD: row_id, self.wanted[0]: "".join(_pieces(file))}
        return BadRow("can't read the file", row_id)

    def _document(self, file: IO[bytes], name: str, row_id: str | None) -> Row | None:
        if name.lower().endswith(".gz") and not format_of(file, name):
            return None
        if self.with_documents:
            return document_row(file, row_id, self.wanted[0], Reading([name], _plain_text), self.warn)
        if format_of(file, name):
            self.warn(
                "this run was begun before structgen could read documents, and goes on in the same way. "
                "To get the text of PDF, DOCX, HTML and e-mail files, choose another name for the output."
            )
        return None

    def _table_rows(self, lines: Iterator[str], name: str) -> Iterator[Any]:
        start = list(itertools.islice(lines, HEADER_LINES))
        candidates = [
            (number, delimiter, [cell.strip() for cell in cells])
            for delimiter in delimited.DELIMITERS
            for number, cells in delimited.records(
                iter(start), delimiter, name, 1, delimited.have_tabs_of_rows
            )
            if isinstance(cells, list) and {*map(plain_name, self.wanted)} <= {*map(plain_name, cells)}
        ]
        if not candidates:
            raise _other_input(name)
        number, delimiter, header = min(candidates, key=lambda candidate: (candidate[0], -len(candidate[2])))
        delimiter = delimiter if len(header) > 1 else delimited.NO_DELIMITER
        rest = itertools.chain(start[number - 1 :], lines)
        records = delimited.records(rest, delimiter, name, number, delimited.have_tabs_of_rows)
        return rows_under(header, records, delimiter)


def _other_input(name: str) -> UsageError:
    return UsageError(
        f"{name} is not the input that this run was begun with, or lacks a column that is asked for.\n"
        "Give that input and its --text-field, or choose another name for the output."
    )

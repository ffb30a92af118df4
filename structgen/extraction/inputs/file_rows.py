"""Tells one file's format, and hands the file to that format's reader.

The format is told from the content as well as the name, because files are often saved under the wrong suffix.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

from structgen.errors import UsageError
from structgen.extraction.documents.characters import plain_text
from structgen.extraction.documents.reading import Reading
from structgen.extraction.inputs.lines import bounded_lines
from structgen.extraction.inputs.opening import suffix_of
from structgen.extraction.inputs.parquet import read_parquet
from structgen.extraction.inputs.whole_files import Row, document_row, text_row
from structgen.extraction.inputs.workbooks import is_workbook, read_workbook
from structgen.extraction.json_rows import JSON_SUFFIXES, first_lines_of, read_json
from structgen.extraction.signatures import (
    GZIP_START,
    OLE_LOCKED_MARK,
    OLE_START,
    PARQUET_START,
    ZIP_START,
    start_of,
)
from structgen.extraction.tables import is_table, read_table
from structgen.files import TextFile

# Each call gives the rows again from the first.
Read = Callable[[], Iterator[Any]]

TABLE_SUFFIXES = (".csv", ".tsv")
# A letter or a log may start with a bracket too, as in "[Draft]" or "[2031-05-01]".
_JSON_START = re.compile(r'\{\s*["}]|\[\s*[\[\]{"]')
# These are gzip within gzip, bzip2, xz, 7-Zip and Zstandard.
_OTHER_ARCHIVES = (GZIP_START, b"BZh9", b"\xfd7zX", b"7z\xbc\xaf", b"\x28\xb5\x2f\xfd")


class EmptyFileError(UsageError):
    """A file has nothing but blanks in it."""


@dataclass(frozen=True)
class FileReader:
    """Reads the files of one input. `wanted` names the needed columns, with the text's column first."""

    wanted: Sequence[str]
    encoding: str | None
    warn: Callable[[str], None]

    def document(self, file: IO[bytes], name: str, row_id: str | None) -> Row | None:
        reading = Reading([name], functools.partial(plain_text, encoding=self.encoding))
        return document_row(file, row_id, self.wanted[0], reading, self.warn)

    def whole(self, file: IO[bytes], name: str, row_id: str | None) -> Row:
        """The file as one row, whatever it holds."""
        return self.document(file, name, row_id) or text_row(file, row_id, self.wanted[0], self.encoding)

    def rows(self, file: IO[bytes], name: str) -> Read | None:
        """Reads a file that is no document, or gives None if it is one plain text."""
        start, suffix = start_of(file), suffix_of(name)
        if start == ZIP_START and is_workbook(file, suffix):
            return lambda: read_workbook(file, self.wanted, name, self.warn)
        _refuse_other_binary(file, name)
        if start == PARQUET_START or suffix == ".parquet":
            return lambda: read_parquet(file, self.wanted, name)
        text = TextFile(file, self.encoding)
        first_lines = first_lines_of(text.pieces())
        if not first_lines:
            raise EmptyFileError(f"{name} is empty")
        is_json = suffix in JSON_SUFFIXES or (
            suffix not in TABLE_SUFFIXES and _JSON_START.match("".join(first_lines))
        )
        if not is_json and suffix not in TABLE_SUFFIXES and not is_table(text.pieces(), self.wanted):
            return None
        if text.is_foreign:
            raise UsageError(f"{name} {text.problem()}.")
        if is_json:
            return lambda: read_json(text.pieces, suffix, self.wanted[0], name)
        return lambda: read_table(bounded_lines(text.pieces()), self.wanted, name)


def _refuse_other_binary(file: IO[bytes], name: str) -> None:
    start = start_of(file)
    if start == ZIP_START:
        raise UsageError(
            f"{name} is a ZIP archive, or a broken Excel workbook. Unpack it, or save it as XLSX or CSV."
        )
    if start == OLE_START:
        pieces = iter(lambda: file.read(1 << 20), b"")
        file.seek(0)
        if any(OLE_LOCKED_MARK in piece for piece in pieces):
            raise UsageError(f"{name} is locked with a password. Save a copy without the password.")
        raise UsageError(f"{name} is an old Office document. Save the sheet as XLSX or CSV.")
    if start.startswith(_OTHER_ARCHIVES):
        raise UsageError(f"{name} is compressed in another way than once with gzip. Unpack it first.")

"""Makes one row of a whole file, which is a document or plain text."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from typing import IO, Any

from structgen.errors import UsageError
from structgen.extraction.documents import limits
from structgen.extraction.documents.formats import format_of, read_document
from structgen.extraction.documents.reading import DocumentError, Reading, check_characters, too_large
from structgen.extraction.inputs.opening import name_unpacked
from structgen.extraction.rows import ID_FIELD, BadRow, plain_name
from structgen.extraction.signatures import OLE_START, ZIP_START, start_of
from structgen.files import TextFile, is_readable

Row = dict[str, Any] | BadRow


def check_fields_of_documents(wanted: Sequence[str], name: str) -> None:
    for field in wanted[1:]:
        if plain_name(field) not in (ID_FIELD, plain_name(wanted[0])):
            raise UsageError(
                f"{name} has no column {field!r}. A file that is read as one document has only "
                f"{[ID_FIELD, wanted[0]]!r}.\nLeave that column out, or give a table that has it."
            )


def document_row(
    file: IO[bytes], row_id: str | None, text_field: str, reading: Reading, warn: Callable[[str], None]
) -> Row | None:
    """The row of a PDF, a Word document, a web page or an e-mail, or None if the file is none of these."""
    kind = format_of(file, name_unpacked(reading.names[0]))
    if kind is None:
        return None
    try:
        text = read_document(file, kind, reading)
    except DocumentError as error:
        return BadRow(str(error), row_id)
    for message in reading.warnings:
        warn(message)
    return {ID_FIELD: row_id, text_field: text}


def text_row(file: IO[bytes], row_id: str | None, text_field: str, encoding: str | None) -> Row:
    try:
        return {ID_FIELD: row_id, text_field: _text(file, encoding)}
    except DocumentError as error:
        return BadRow(str(error), row_id)


def _text(file: IO[bytes], encoding: str | None) -> str:
    if start_of(file) in (OLE_START, ZIP_START):
        raise DocumentError("the file is not text, but a ZIP archive or an Office file")
    if file.seek(0, io.SEEK_END) > limits.MAX_FILE_BYTES:
        raise too_large(limits.MAX_FILE_BYTES, "bytes")
    source = TextFile(file, encoding)
    pieces, length = [], 0
    for piece in source.pieces():
        pieces.append(piece)
        length += len(piece)
        check_characters(length)
    text = "".join(pieces)
    # Some programs pad a file with NULs.
    if not is_readable(text.rstrip("\0")):
        is_binary = "\0" in text
        raise DocumentError(
            "the file is not text, but binary data" if is_binary else f"the file {source.problem()}"
        )
    return text

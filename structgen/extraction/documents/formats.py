"""The table of document formats, and how a file's format is told.

To add a format, write a module with a `read` function, and enter it in `_BY_SUFFIX`.
"""

from __future__ import annotations

import io
import zipfile
from collections.abc import Callable
from pathlib import PurePath
from typing import IO, NamedTuple

from structgen.extraction.documents import html, limits, mail, pdf, word
from structgen.extraction.documents.reading import (
    DocumentError,
    Reading,
    check_characters,
    damaged,
    locked,
    too_large,
)
from structgen.extraction.signatures import (
    GZIP_START,
    OLE_LOCKED_MARK,
    OLE_START,
    PDF_START,
    RTF_START,
    ZIP_START,
    start_of,
)


class Format(NamedTuple):
    """A format's name in error messages, and the function that takes the text out of a file's bytes."""

    name: str
    read: Callable[[bytes, Reading], str]


def _read_mail(data: bytes, reading: Reading) -> str:
    return mail.read(data, reading, _read_attachment)


def _read_attachment(data: bytes, name: str, reading: Reading) -> str | None:
    file = io.BytesIO(data)
    found = format_of(file, name)
    return read_document(file, found, reading) if found else None


def _refuse_old_word(data: bytes, reading: Reading) -> str:
    if OLE_LOCKED_MARK in data:
        raise locked("Word document")
    raise DocumentError("the file is in an old Word format. Save it as .docx")


def _refuse_outlook(data: bytes, reading: Reading) -> str:
    raise DocumentError("the file is an Outlook message. Save it as .eml")


_PDF = Format("PDF", pdf.read)
_WORD = Format("Word document", word.read)
_HTML = Format("HTML file", html.read)
_MAIL = Format("e-mail", _read_mail)
_OLD_WORD = Format("Word document", _refuse_old_word)
_OUTLOOK = Format("e-mail", _refuse_outlook)

_BY_SUFFIX = {".pdf": _PDF, ".docx": _WORD, ".html": _HTML, ".htm": _HTML, ".eml": _MAIL}
_OLE_BY_SUFFIX = {".doc": _OLD_WORD, ".docx": _OLD_WORD, ".msg": _OUTLOOK, ".eml": _OUTLOOK}


def format_of(file: IO[bytes], name: str) -> Format | None:
    """The file's format, or None if it is not a document. Its content counts for more than its name."""
    suffix = PurePath(name).suffix.lower()
    start = start_of(file)
    if start == PDF_START:
        return _PDF
    if start == ZIP_START:
        return _WORD if _is_word_archive(file, suffix) else None
    if start == OLE_START:
        return _OLE_BY_SUFFIX.get(suffix)
    if start == RTF_START and suffix in (".doc", ".docx"):
        return _OLD_WORD
    return None if start.startswith(GZIP_START) else _BY_SUFFIX.get(suffix)


def _is_word_archive(file: IO[bytes], suffix: str) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return any(name.lower().startswith(("word/", "word\\")) for name in archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return suffix == ".docx"  # The archive is damaged, so only its name can tell.


def read_document(file: IO[bytes], kind: Format, reading: Reading) -> str:
    """The document's text. If there is none to be had, a `DocumentError` says why."""
    size = file.seek(0, io.SEEK_END)
    if size > limits.MAX_FILE_BYTES:
        raise too_large(limits.MAX_FILE_BYTES, "bytes")
    if size == 0:
        raise DocumentError("the file is empty")
    file.seek(0)
    data = file.read(size)
    try:
        text = kind.read(data, reading)
    except DocumentError:
        raise
    except RecursionError:
        raise damaged(kind.name, "it is nested too deeply") from None
    except Exception as error:
        # The parsers raise errors of every kind on a damaged file, and one file must not end the run.
        raise damaged(kind.name, str(error) or type(error).__name__) from None
    if not text.strip():
        raise DocumentError(f"the {kind.name} has no text. If it holds only images, they need OCR")
    check_characters(len(text))
    return text

"""Reads the files that users name, as their editors save them."""

from __future__ import annotations

import codecs
import io
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from structgen.errors import UsageError

NOT_TEXT = "is not text in UTF-8, UTF-16 or Windows-1252"

_STRAY_BYTE = re.compile("[\udc80-\udcff]")
# Western text has no such runs. Other code pages do, and would turn to nonsense.
_FOREIGN_RUN = re.compile("[\udcc0-\udcff]{4}|[\udc80-\udcff]{6}")
_UNREADABLE = re.compile("[\0\ud800-\udfff]")
_PIECE_CHARACTERS = 1 << 20


def _encoding(start: bytes) -> str:
    is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in start[:2]
    return json.detect_encoding(start) if is_wide else "utf-8-sig"


def _western(text: str) -> str:
    """Bytes that are no UTF-8 are read as Windows-1252, if all that is beyond ASCII is such bytes."""
    if text.isascii() or not _STRAY_BYTE.sub("", text).isascii() or _FOREIGN_RUN.search(text):
        return text
    return text.encode(errors="surrogateescape").decode("cp1252", "surrogateescape")


def is_readable(text: str) -> bool:
    return not _UNREADABLE.search(text)


def lines_of(file: IO[bytes], whole: bool = True) -> Iterator[str]:
    """Each ends in "\\n" whatever the file has, and fails `is_readable` if it could not be decoded.

    Unless `whole`, a very long line comes in pieces. The file must be able to seek.
    """
    file.seek(0)
    encoding = _encoding(file.read(4))
    file.seek(0)
    errors = "surrogateescape" if encoding == "utf-8-sig" else "surrogatepass"
    text = io.TextIOWrapper(file, encoding, errors)
    try:
        while line := text.readline(-1 if whole else _PIECE_CHARACTERS):
            yield _western(line).removeprefix("\ufeff")  # files that were joined have more marks
    except UnicodeDecodeError:  # it ends in half a character
        yield "\udcff"
    finally:
        if not file.closed:
            text.detach()


def read_text(name: str) -> str:
    """A file's text, or with "-" that of standard input."""
    try:
        data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    except OSError as error:
        raise UsageError(f"can't read {name}: {error.strerror}") from None
    encoding = _encoding(data[:4])
    try:
        text = _western(data.decode(encoding, "surrogateescape"))
        text.encode()
    except UnicodeError:
        raise UsageError(f"can't read {name}: it {NOT_TEXT}. Save it as UTF-8.") from None
    return text

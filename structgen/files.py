"""Reads the text files that users name, in the encodings that their editors save them in.

Those are UTF-8, UTF-16 and Windows-1252. A byte that can't be decoded is kept as a lone surrogate, so that a
caller can refuse one row of a file and keep the others.
"""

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

# The "surrogateescape" handler turns each byte that is not UTF-8 into one of these characters.
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
# Western text has no such runs of stray bytes. Text in other code pages does, and would turn to nonsense.
_FOREIGN_RUN = re.compile("[\udcc0-\udcff]{4}|[\udc80-\udcff]{6}")
_UNREADABLE = re.compile("[\0\ud800-\udfff]")
_PIECE_CHARACTERS = 1 << 20


def _encoding(start: bytes) -> str:
    """The Unicode encoding that a file's first four bytes suggest."""
    is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in start[:2]
    return json.detect_encoding(start) if is_wide else "utf-8-sig"


def _western(text: str) -> str:
    """Decodes the text again as Windows-1252, if everything in it beyond ASCII is a stray byte."""
    if text.isascii() or not _STRAY_BYTE.sub("", text).isascii() or _FOREIGN_RUN.search(text):
        return text
    return text.encode(errors="surrogateescape").decode("cp1252", "surrogateescape")


def is_readable(text: str) -> bool:
    """Whether the text was decoded in full, and has no NUL, which would be a sign of binary data."""
    return not _UNREADABLE.search(text)


def lines_of(file: IO[bytes], whole: bool = True) -> Iterator[str]:
    """Yields a file's lines from its start, with each kind of line break turned into "\\n".

    A line that could not be decoded fails `is_readable`. If `whole` is false, a very long line comes in
    pieces. The file must be able to seek, and is left open.
    """
    file.seek(0)
    encoding = _encoding(file.read(4))
    file.seek(0)
    errors = "surrogateescape" if encoding == "utf-8-sig" else "surrogatepass"
    text = io.TextIOWrapper(file, encoding, errors)
    try:
        while line := text.readline(-1 if whole else _PIECE_CHARACTERS):
            # Files that were joined have a byte-order mark where each of them starts.
            yield _western(line).removeprefix("\ufeff")
    except UnicodeDecodeError:
        # The file ends in half a character, which counts as one more unreadable line.
        yield "\udcff"
    finally:
        if not file.closed:
            text.detach()


def read_text(name: str) -> str:
    """The text of a file, or of standard input if the name is "-"."""
    try:
        data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    except OSError as error:
        raise UsageError(f"can't read {name}: {error.strerror}") from None
    encoding = _encoding(data[:4])
    try:
        text = _western(data.decode(encoding, "surrogateescape"))
        text.encode()  # This fails if a stray byte is left.
    except UnicodeError:
        raise UsageError(f"can't read {name}: it {NOT_TEXT}. Save it as UTF-8.") from None
    return text

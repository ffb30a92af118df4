"""Turns the bytes of the text files that users name into text.

Unicode needs no guess. For other bytes, the user names the encoding, or chardet confirms that they are
Windows-1252. Any other finding of chardet's only goes into the error message, because on a short text it is
often wrong. A byte that can't be decoded becomes a lone surrogate, so that a caller can refuse one row of a
file and keep the others.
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

_NAME_THE_ENCODING = "Name its encoding with --encoding"
NOT_TEXT = f"is not text in UTF-8, or in the encoding that was expected. {_NAME_THE_ENCODING}"

_WESTERN = "cp1252"
# chardet chooses among these. With more of them, it takes more short Western texts for something else.
_CODE_PAGES = (_WESTERN, "cp1250", "cp1251", "cp932")
_SAMPLE_BYTES = 200_000
_ASCII = bytes(range(128))
# chardet takes a sample with these bytes for binary data. Old exports have a few, such as an end mark.
_CONTROLS = bytes(range(32)).replace(b"\n", b"")

_BYTE_ORDER_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_UNREADABLE = re.compile("[\0\ud800-\udfff]")
_PIECE_CHARACTERS = 1 << 20

# Python's own "surrogateescape" gives up on an error that includes an ASCII byte, as one in Shift-JIS may.
_MARK_ERRORS = "structgen.mark"
codecs.register_error(_MARK_ERRORS, lambda error: ("\udcff", error.end))


def check_encoding(encoding: object) -> None:
    try:
        "a".encode(encoding).decode(encoding, _MARK_ERRORS)  # type: ignore[arg-type]
    except (LookupError, TypeError, ValueError):
        raise UsageError(
            f"{encoding!r} is not a text encoding. Give one of Python's names, such as utf-8, cp1250, cp1251 "
            "or cp932."
        ) from None


def is_readable(text: str) -> bool:
    """Whether the text was decoded in full, and has no NUL, which would be a sign of binary data."""
    return not _UNREADABLE.search(text)


def unicode_encoding(file: IO[bytes]) -> str:
    """The Unicode encoding that a file's first four bytes suggest."""
    file.seek(0)
    start = file.read(4)
    is_wide = start.startswith(_BYTE_ORDER_MARKS) or b"\0" in start[:2]
    return json.detect_encoding(start) if is_wide else "utf-8-sig"


def decoded_pieces(file: IO[bytes], encoding: str, newline: str | None = None) -> Iterator[str]:
    """Yields a file's lines from its start, and a very long line in pieces. The file is left open."""
    file.seek(0)
    errors = "surrogateescape" if encoding == "utf-8-sig" else _MARK_ERRORS
    text = io.TextIOWrapper(file, encoding, errors, newline)
    try:
        while piece := text.readline(_PIECE_CHARACTERS):
            # Files that were joined have a byte-order mark where each of them starts.
            yield piece.removeprefix("\ufeff")
    except UnicodeError:
        # Python's "utf-16" and "utf-32" refuse a file without a byte-order mark.
        yield "\udcff"
    finally:
        if not file.closed:
            text.detach()


def as_western(line: str) -> str:
    """Decodes a line of a UTF-8 file again as Windows-1252, unless it has real UTF-8 beyond ASCII."""
    if line.isascii() or not line.encode(errors="ignore").isascii():
        return line
    return line.encode(errors="surrogateescape").decode(_WESTERN, "surrogateescape")


def _foreign_encoding(sample: bytes) -> str | None:
    """The encoding that chardet finds for bytes that are not UTF-8, or None if they read as Windows-1252."""
    import chardet  # Loading its models takes 0.1 s, which files in Unicode are spared.

    sample = sample.translate(None, _CONTROLS)
    found = chardet.detect(sample, include_encodings=_CODE_PAGES, compat_names=False)["encoding"]
    # Code pages share many letters, so another one may give the very same text.
    if found and sample.decode(found, "replace") == sample.decode(_WESTERN, "replace"):
        return None
    return found or "binary data"


class TextFile:
    """A file with its encoding settled. It must be able to seek.

    `encoding` is for a file that is not Unicode, so that a folder may hold files of both kinds.
    """

    def __init__(self, file: IO[bytes], encoding: str | None = None) -> None:
        self._file = file
        self._encoding = unicode_encoding(file)
        self._has_western_lines = False
        # If some lines can't be decoded, this is what their encoding seems to be.
        self.likely_encoding: str | None = None
        # One line that can't be decoded, or a few among lines of UTF-8, may only be damaged.
        self.is_foreign = False
        file.seek(0)
        start = file.read(4)
        if start.startswith(_BYTE_ORDER_MARKS) or (self._encoding != "utf-8-sig" and not encoding):
            return
        utf8_lines, other_lines, sample = self._survey()
        if encoding:
            is_utf8 = start.startswith(codecs.BOM_UTF8) or (utf8_lines and not other_lines)
            self._encoding = "utf-8-sig" if is_utf8 else encoding
        elif other_lines:
            self.likely_encoding = _foreign_encoding(sample)
            self._has_western_lines = self.likely_encoding is None
            self.is_foreign = not self._has_western_lines and other_lines > max(utf8_lines, 1)

    def _survey(self) -> tuple[int, int, bytes]:
        """Counts the lines beyond ASCII that are UTF-8 and those that are not, and samples the latter."""
        utf8_lines = other_lines = 0
        sample, sampled = bytearray(), set()
        for line in decoded_pieces(self._file, "utf-8-sig"):
            if line.isascii():
                continue
            try:
                line.encode()
                utf8_lines += 1
            except UnicodeEncodeError:
                other_lines += 1
                data = line.encode(errors="surrogateescape")
                # Many English lines with the same curly apostrophe must not drown a few Russian ones.
                if len(sample) < _SAMPLE_BYTES and (special := data.translate(None, _ASCII)) not in sampled:
                    sampled.add(special)
                    sample += data
        return utf8_lines, other_lines, bytes(sample)

    def pieces(self, newline: str | None = None) -> Iterator[str]:
        """Yields the lines from the start, and a very long line in pieces.

        Each kind of line break becomes "\\n", unless `newline` is empty. A line that could not be decoded
        fails `is_readable`.
        """
        for piece in decoded_pieces(self._file, self._encoding, newline):
            yield as_western(piece) if self._has_western_lines else piece

    def problem(self) -> str:
        """What to say, after the file's name, if its text is not readable."""
        if not self.likely_encoding:
            return NOT_TEXT
        return (
            f"is not text in UTF-8 or Windows-1252, and may be {self.likely_encoding}. {_NAME_THE_ENCODING}"
        )


def lines_of(file: IO[bytes]) -> Iterator[str]:
    """Yields a file's whole lines, however long they are."""
    unfinished: list[str] = []
    for piece in TextFile(file).pieces():
        unfinished.append(piece)
        if piece.endswith("\n"):
            yield "".join(unfinished)
            unfinished.clear()
    if unfinished:
        yield "".join(unfinished)


def read_text(name: str, encoding: str | None = None) -> str:
    """The text of a file, or of standard input if the name is "-". Its line breaks stay as they are."""
    try:
        data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    except OSError as error:
        raise UsageError(f"can't read {name}: {error.strerror}") from None
    file = TextFile(io.BytesIO(data), encoding)
    text = "".join(file.pieces(newline=""))
    try:
        text.encode()
    except UnicodeEncodeError:
        expected = encoding or "UTF-8, UTF-16 or Windows-1252"
        likely = f", and may be {file.likely_encoding}" if file.likely_encoding else ""
        raise UsageError(
            f"can't read {name}: it is not text in {expected}{likely}. Save it as UTF-8."
        ) from None
    return text

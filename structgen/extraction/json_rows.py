"""Reads an extraction's rows from JSON Lines or JSON, one at a time, so that a file may exceed memory."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from structgen.errors import UsageError
from structgen.extraction.rows import BadRow

# A raw line break in a string is not JSON, but it can mean only one thing, so it is accepted.
_DECODER = json.JSONDecoder(strict=False)
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_LEAST_CHARACTERS_PER_READ = 1 << 16


def read_lines(lines: Iterator[str]) -> Iterator[Any]:
    """Yields the value of each line that is not blank, or a `BadRow` if the line is not JSON."""
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield _DECODER.decode(line.strip())
            except json.JSONDecodeError as error:
                yield BadRow(f"line {number} is not JSON at column {error.colno}: {error.msg}")
            except (ValueError, RecursionError):
                yield BadRow(f"line {number} is not JSON")


def read_values(pieces: Iterator[str], name: str) -> Iterator[Any]:
    """Yields the items of an array, or values that follow each other.

    Bad syntax is an error for the whole file, because no later row could be found after it.
    """
    # `text` is a window on the file, `position` is an index into it, and `lines_before` precede it.
    text, position, lines_before = "", 0, 0
    in_array = False

    def read_more() -> bool:
        """Moves the window on, and returns False at the end of the file.

        The unread text at least doubles, so that a long value is not parsed over and over.
        """
        nonlocal text, position, lines_before
        parts = []
        wanted = max(len(text) - position, _LEAST_CHARACTERS_PER_READ)
        while wanted > 0 and (piece := next(pieces, None)) is not None:
            parts.append(piece)
            wanted -= len(piece)
        if parts:
            lines_before += text.count("\n", 0, position)
            text = text[position:] + "".join(parts)
            position = 0
        return bool(parts)

    while True:
        position = _BETWEEN_VALUES.match(text, position).end()  # type: ignore[union-attr]
        if position == len(text):
            if read_more():
                continue
            if in_array:
                raise UsageError(f"{name} ends before its array does, so it may be cut short")
            return
        if text[position] == ("]" if in_array else "["):
            in_array = not in_array
            position += 1
            continue
        try:
            value, end = _DECODER.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            # The value may only be cut off by the end of the window.
            if read_more():
                continue
            line = lines_before + getattr(error, "lineno", text.count("\n", 0, position) + 1)
            raise UsageError(f"{name} is not JSON, at line {line}: {getattr(error, 'msg', error)}") from None
        # A number that ends with the window may have more digits, so it is parsed again with more text.
        if end < len(text) or not read_more():
            position = end
            yield value

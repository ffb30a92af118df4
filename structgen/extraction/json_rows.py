"""Reads JSON Lines, and JSON a value at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from structgen.errors import UsageError
from structgen.extraction.rows import BadRow

# A line break in a string is not JSON, but means only one thing.
_DECODER = json.JSONDecoder(strict=False)
_BETWEEN = re.compile(r"[\s,]*")


def read_lines(lines: Iterator[str]) -> Iterator[Any]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield _DECODER.decode(line.strip())
            except (ValueError, RecursionError) as error:
                place = (
                    f" at column {error.colno}: {error.msg}"
                    if isinstance(error, json.JSONDecodeError)
                    else ""
                )
                yield BadRow(f"line {number} is not JSON{place}")


def read_values(pieces: Iterator[str], name: str) -> Iterator[Any]:
    """The items of an array, or values that follow each other. After a fault, no later row can be found."""
    text, at, lines_before = "", 0, 0
    in_array: bool | None = None

    def read_more() -> bool:
        """At least doubles what is left, so that a long value is not parsed over and over."""
        nonlocal text, at, lines_before
        parts, wanted = [], max(len(text) - at, 1 << 16)
        while wanted > 0 and (piece := next(pieces, None)) is not None:
            parts.append(piece)
            wanted -= len(piece)
        if parts:
            lines_before += text.count("\n", 0, at)
            text, at = text[at:] + "".join(parts), 0
        return bool(parts)

    while True:
        at = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        if at == len(text):
            if read_more():
                continue
            if in_array:
                raise UsageError(f"{name} ends before its array does, so it may be cut short")
            return
        if text[at] == ("]" if in_array else "["):
            in_array, at = not in_array, at + 1
            continue
        try:
            value, end = _DECODER.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            if read_more():
                continue
            line = lines_before + getattr(error, "lineno", text.count("\n", 0, at) + 1)
            raise UsageError(f"{name} is not JSON, at line {line}: {getattr(error, 'msg', error)}") from None
        if end < len(text) or not read_more():
            at = end
            yield value

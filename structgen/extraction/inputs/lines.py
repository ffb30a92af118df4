"""Joins the pieces of a text file into lines, without holding one that exceeds the limit on a row."""

from __future__ import annotations

from collections.abc import Iterator

from structgen.extraction.inputs import limits

_KEPT_CHARACTERS = 1000


class LongLine(str):
    """The start of a line that was too long to hold. A reader of CSV needs to know how many quotes it had."""

    quotes: int


def too_long(place: str, limit: int | None = None) -> str:
    return f"{place} exceeds the limit of {limit or limits.MAX_ROW_CHARACTERS:,} characters. Split it"


def bounded_lines(pieces: Iterator[str]) -> Iterator[str]:
    for piece in pieces:
        parts, length = [piece], len(piece)
        while (
            length <= limits.MAX_ROW_CHARACTERS and not piece.endswith("\n") and (piece := next(pieces, ""))
        ):
            parts.append(piece)
            length += len(piece)
        if length <= limits.MAX_ROW_CHARACTERS:
            yield "".join(parts)
            continue
        line = LongLine(parts[0][:_KEPT_CHARACTERS])
        line.quotes = sum(part.count('"') for part in parts)
        parts.clear()
        while not piece.endswith("\n") and (piece := next(pieces, "")):
            line.quotes += piece.count('"')
        yield line

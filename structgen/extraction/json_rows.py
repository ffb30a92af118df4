"""Reads an extraction's rows from JSON Lines or JSON, one at a time, so that a file may exceed memory."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from structgen.errors import UsageError
from structgen.extraction.inputs import limits
from structgen.extraction.inputs.lines import LongLine, bounded_lines, too_long
from structgen.extraction.rows import BadRow, plain_name

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
JSON_SUFFIXES = (".json", *JSON_LINES_SUFFIXES)

# A raw line break in a string is not JSON, but it can mean only one thing, so it is accepted.
_DECODER = json.JSONDecoder(strict=False)
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_LEAST_CHARACTERS_PER_READ = 1 << 16
# An error this near the end of the text may be a word or an escape that is only cut off.
_LONGEST_TOKEN = len("\\ud83d\\ude00")


def first_lines_of(pieces: Iterator[str]) -> list[str]:
    """The first two lines that are not blank, which tell a text's format."""
    return list(itertools.islice(filter(None, map(str.strip, pieces)), 2))


def read_json(pieces: Callable[[], Iterator[str]], suffix: str, text_field: str, name: str) -> Iterator[Any]:
    """Yields the rows of JSON or JSON Lines. Each call of `pieces` gives the text from its start."""
    if _is_json_lines(suffix, first_lines_of(pieces())):
        return read_lines(bounded_lines(pieces()))
    return _unwrapped(read_values(pieces(), name), text_field)


def _is_json_lines(suffix: str, first_lines: list[str]) -> bool:
    """Tells JSON Lines from JSON by the first two lines, since either is often saved under the other's name.

    The suffix decides only where the lines don't.
    """
    first = first_lines[0]
    if first in ("[", "{"):
        return False
    if len(first_lines) == 2 and _is_json(first):
        return True
    if first.startswith("[{"):
        return False
    return suffix in JSON_LINES_SUFFIXES


def _is_json(line: str) -> bool:
    return not isinstance(next(read_lines(iter([line]))), BadRow)


def _unwrapped(values: Iterator[Any], text_field: str) -> Iterator[Any]:
    """Yields the rows of a JSON file, also where its only value is an object that holds them.

    That object is like `{"rows": [...]}`, or has a member for each column as pandas writes it. Either kind
    is read into memory whole.
    """
    rows = list(itertools.islice(values, 2))
    match rows:
        case [dict() as only] if plain_name(text_field) not in map(plain_name, only):
            lists = [value for value in only.values() if isinstance(value, list)]
            if len(lists) == 1 and (len(only) == 1 or all(isinstance(row, dict) for row in lists[0])):
                rows = lists[0]
        case [dict() as only] if all(isinstance(column, list | dict) for column in only.values()):
            rows = _rows_from_columns(only)
    yield from itertools.chain(rows, values)


def _rows_from_columns(given: dict[str, Any]) -> list[dict[str, Any]]:
    """Each column is a list of cells, or an object from the labels of rows to their cells."""
    columns = {
        name: dict(enumerate(column)) if isinstance(column, list) else column
        for name, column in given.items()
    }
    labels = dict.fromkeys(label for column in columns.values() for label in column)
    return [{name: column.get(label) for name, column in columns.items()} for label in labels]


def read_lines(lines: Iterator[str]) -> Iterator[Any]:
    """Yields the value of each line that is not blank, or a `BadRow` if the line is not JSON."""
    for number, line in enumerate(lines, 1):
        if isinstance(line, LongLine):
            yield BadRow(too_long(f"line {number}"))
        elif line.strip():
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
    limit = limits.MAX_JSON_OBJECT_CHARACTERS

    def read_more() -> bool:
        """Moves the window on, and returns False at the end of the file.

        The unread text at least doubles, so that a long value is not parsed over and over.
        """
        nonlocal text, position, lines_before
        parts = []
        unread = len(text) - position
        if unread > limit:
            line = lines_before + text.count("\n", 0, position) + 1
            raise UsageError(f"{too_long(f'the value in line {line} of {name}', limit)}.")
        wanted = min(max(unread, _LEAST_CHARACTERS_PER_READ), limit + 1 - unread)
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
            in_array, limit = not in_array, limits.MAX_ROW_CHARACTERS
            position += 1
            continue
        try:
            value, end = _DECODER.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            if _may_be_cut_off(error, text) and read_more():
                continue
            line = lines_before + getattr(error, "lineno", text.count("\n", 0, position) + 1)
            raise UsageError(f"{name} is not JSON, at line {line}: {getattr(error, 'msg', error)}") from None
        # A number that ends with the window may have more digits, so it is parsed again with more text.
        if end < len(text) or not read_more():
            position, limit = end, limits.MAX_ROW_CHARACTERS
            yield value


def _may_be_cut_off(error: Exception, text: str) -> bool:
    """Whether more text could mend the error. If not, the rest of a large file need not be read."""
    if not isinstance(error, json.JSONDecodeError):
        return False
    return error.msg.startswith("Unterminated string") or error.pos >= len(text) - _LONGEST_TOKEN

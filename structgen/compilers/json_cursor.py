"""Tracks the place in a JSON text while the text is still being written.

Error messages, partial values and the record of an output all ask which value the newest characters belong
to. The cursor reads each character once, so the cost does not grow with the text that came before.
"""

from __future__ import annotations

import copy
import json
import re
from typing import Literal, NamedTuple, TypeAlias

# The keys and indexes that lead from the whole value to a part of it.
Path: TypeAlias = list[str | int]

_WHOLE_CHARACTERS = re.compile(r'(?:[^"\\]+|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])*')
_LITERAL_CHARACTERS = re.compile(r'[^ \t\r\n,:"{}\[\]]*')
_WORDS = ("true", "false", "null")
_ESCAPE_LENGTH = len(r"\ud83d")


class Event(NamedTuple):
    """One thing that the cursor has read.

    "open" has the first character of an object, an array or a string, and "close" ends the innermost one.
    "text" has more of a string's characters, with their escapes decoded. "begin" has the first character of
    a number, true, false or null, and "literal" has all of it.
    """

    kind: Literal["open", "close", "text", "begin", "literal"]
    # The key or the index of the value, or None for the outermost one.
    step: str | int | None
    text: str = ""
    # The position of a value's first character or, for "close" and "literal", of the one after its last.
    at: int = 0
    # For a value that begins, this is the position just after the colon, comma or bracket before it.
    slot: int = 0


def pointer_of(path: Path) -> str:
    """The JSON Pointer of a path, such as "/items/2/name"."""
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def steps_of(pointer: str) -> list[str]:
    """The keys and indexes that a JSON Pointer names, all as text."""
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


def lies_within(pointer: str, outer: str) -> bool:
    """Whether a JSON Pointer names the same value as `outer`, or a part of it."""
    return f"{pointer}/".startswith(f"{outer}/")


class JsonCursor:
    """Reads the start of a JSON text, in pieces of any size. It does not check that the text is valid."""

    def __init__(self) -> None:
        # Each open array has the index of its newest item. Each open object has a key, or None before one.
        self._steps: list[str | int | None] = []
        self._inside: Literal["key", "string", "literal"] | None = None
        # The characters of the key or the literal that is open.
        self._written = ""
        # An escape that is not whole yet waits here for the next piece.
        self._unread = ""
        self._position = 0
        # While a value is awaited, this is the position just after the colon, comma or bracket before it.
        self.slot: int | None = 0

    def fork(self) -> JsonCursor:
        twin = copy.copy(self)
        twin._steps = list(self._steps)
        return twin

    @property
    def path(self) -> Path:
        """The path of the value that is being written, or that was written last."""
        return [step for step in self._steps if step is not None]

    @property
    def _step(self) -> str | int | None:
        return self._steps[-1] if self._steps else None

    def read(self, piece: str) -> list[Event]:
        """Moves over the next piece of the text, and returns what it found there."""
        text, at = self._unread + piece, 0
        events: list[Event] = []
        while at < len(text):
            if self._inside is None:
                at = self._read_structure(text, at, events)
            elif self._inside == "literal":
                at = self._read_literal(text, at, events)
            else:
                at = self._read_string(text, at, events)
                if self._inside is not None:
                    break
        self._unread = text[at:]
        self._position += at
        return events

    def _read_structure(self, text: str, at: int, events: list[Event]) -> int:
        character, position = text[at], self._position + at
        if character in "{[":
            events.append(self._begin_value("open", character, position))
            self._steps.append(None if character == "{" else 0)
            self.slot = None if character == "{" else position + 1
        elif character in "}]":
            if self._steps:
                self._steps.pop()
                self.slot = None
                events.append(Event("close", self._step, at=position + 1))
        elif character == ":":
            self.slot = position + 1
        elif character == ",":
            if self._steps:
                self._steps[-1] = self._step + 1 if isinstance(self._step, int) else None
                self.slot = None if self._step is None else position + 1
        elif character == '"' and self._steps and self._step is None:
            self._inside = "key"
        elif character == '"':
            self._inside = "string"
            events.append(self._begin_value("open", character, position))
        elif character not in " \t\r\n":
            self._inside = "literal"
            events.append(self._begin_value("begin", character, position))
            return at
        return at + 1

    def _begin_value(self, kind: Literal["open", "begin"], character: str, position: int) -> Event:
        slot, self.slot = self.slot, None
        return Event(kind, self._step, character, position, position if slot is None else slot)

    def _read_literal(self, text: str, at: int, events: list[Event]) -> int:
        end = _end_of(_LITERAL_CHARACTERS, text, at)
        self._written += text[at:end]
        # A number at the very end of the text may have more digits to come.
        if end < len(text) or self._written in _WORDS:
            events.append(Event("literal", self._step, self._written, self._position + end))
            self._leave_value()
        return end

    def _read_string(self, text: str, at: int, events: list[Event]) -> int:
        end = _end_of(_WHOLE_CHARACTERS, text, at)
        is_closed = text[end : end + 1] == '"'
        characters = text[at:end]
        if "\\" in characters:
            characters = json.loads(f'"{characters}"', strict=False)
            # The first half of a surrogate pair is no character until its second half has come.
            if not is_closed and "\ud800" <= characters[-1] <= "\udbff":
                characters, end = characters[:-1], end - _ESCAPE_LENGTH
        if self._inside == "key":
            self._written += characters
        elif characters:
            events.append(Event("text", self._step, characters))
        if not is_closed:
            return end
        if self._inside == "key":
            self._steps[-1] = self._written
        else:
            events.append(Event("close", self._step, at=self._position + end + 1))
        self._leave_value()
        return end + 1

    def _leave_value(self) -> None:
        self._inside, self._written = None, ""


def _end_of(run: re.Pattern[str], text: str, at: int) -> int:
    found = run.match(text, at)
    return found.end() if found else at

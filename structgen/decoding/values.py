"""Tells which value of a JSON answer each token of an output belongs to."""

from __future__ import annotations

import bisect
import copy
from typing import Literal, NamedTuple

from structgen.compilers.base import Constraint
from structgen.compilers.interface import answer_reader
from structgen.compilers.json_cursor import JsonCursor, pointer_of

Kind = Literal["object", "array", "string", "number", "word"]
_KINDS: dict[str, Kind] = {"{": "object", "[": "array", '"': "string", "t": "word", "f": "word", "n": "word"}


class Span(NamedTuple):
    """One value's place in the answer. A "word" is true, false or null."""

    path: tuple[str | int, ...]
    kind: Kind
    # The index of the token that holds the first character after the colon, comma or bracket before it.
    first_token: int
    # The positions of its first character, and of the one after its last, in the answer's text.
    start: int
    end: int | None = None
    # The index of the token that closed it. For a number, that token holds the next character.
    last_token: int | None = None

    @property
    def pointer(self) -> str:
        return pointer_of(list(self.path))

    @property
    def is_scalar(self) -> bool:
        return self.kind not in ("object", "array")


class ValueTracker:
    """Reads an output's text, a token at a time. The constraint's answer must be JSON."""

    def __init__(self, constraint: Constraint) -> None:
        self._reader, self._cursor = answer_reader(constraint), JsonCursor()
        # The answer's text from each token, and the answer's length after each.
        self._pieces: list[str] = []
        self.token_ends: list[int] = []
        # The open values are listed outermost first, and the others in the order in which they closed.
        self.open: list[Span] = []
        self.closed: list[Span] = []
        # The indexes of the tokens that lie wholly inside a string value.
        self.string_tokens: list[int] = []

    def read(self, token_text: str, is_last: bool) -> None:
        text = self._reader.read(token_text, is_last) if self._reader else token_text
        token = len(self._pieces)
        self._pieces.append(text)
        self.token_ends.append(self.length + len(text))
        was_in_string = self.is_in_string
        # A number at the very end is closed by the end of the output.
        events = self._cursor.read(text + " " if is_last else text)
        if was_in_string and all(event.kind == "text" for event in events):
            self.string_tokens.append(token)
        for event in events:
            if event.kind in ("open", "begin"):
                path = (*self.open[-1].path, event.step) if self.open and event.step is not None else ()
                kind = _KINDS.get(event.text, "number")
                self.open.append(Span(path, kind, self.token_at(event.slot), event.at))
            elif event.kind in ("close", "literal"):
                self.closed.append(self.open.pop()._replace(end=event.at, last_token=token))

    def fork(self) -> ValueTracker:
        twin = copy.copy(self)
        twin._reader, twin._cursor = copy.deepcopy(self._reader), self._cursor.fork()
        twin._pieces, twin.token_ends = list(self._pieces), list(self.token_ends)
        twin.open, twin.closed = list(self.open), list(self.closed)
        twin.string_tokens = list(self.string_tokens)
        return twin

    @property
    def length(self) -> int:
        return self.token_ends[-1] if self.token_ends else 0

    @property
    def has_begun(self) -> bool:
        """Whether any thought before the answer has ended."""
        return self._reader is None or self._reader.has_begun

    @property
    def is_in_string(self) -> bool:
        return bool(self.open) and self.open[-1].kind == "string"

    @property
    def awaited_value(self) -> int | None:
        """If a value is to come next, this is the index that its `first_token` will have."""
        slot = self._cursor.slot
        return self.token_at(slot) if slot is not None and self.has_begun else None

    def member_start(self, container: Span) -> int:
        """The position after an open object's last whole value, or else after its brace."""
        brace = container.start
        return (self.closed[-1].end or 0) if self.closed and self.closed[-1].start > brace else brace + 1

    def token_at(self, position: int) -> int:
        """The index of the token that holds a character of the answer."""
        return bisect.bisect_right(self.token_ends, position)

    def start_of(self, token: int) -> int:
        """The position in the answer at which a token begins."""
        return self.token_ends[token - 1] if token else 0

    def text(self, start: int, end: int | None = None) -> str:
        """A part of the answer. It reads only the tokens that hold it."""
        end = self.length if end is None else end
        first = self.token_at(start)
        joined = "".join(self._pieces[first : self.token_at(end) + 1])
        return joined[start - self.start_of(first) : end - self.start_of(first)]

    def recent(self, token: int) -> list[Span]:
        """The values that this token or a later one has closed, and then those that are open."""
        first = len(self.closed)
        while first and (self.closed[first - 1].last_token or 0) >= token:
            first -= 1
        return self.closed[first:] + self.open

    def members(self, container: Span) -> list[Span]:
        """The closed values directly inside an object or an array."""
        depth = len(container.path)
        return [
            span
            for span in self.recent(container.first_token)
            if span.end is not None and len(span.path) == depth + 1 and span.path[:depth] == container.path
        ]

"""Tells which value of a JSON answer each token of an output belongs to."""

from __future__ import annotations

from structgen.compilers.base import Constraint
from structgen.compilers.interface import answer_reader
from structgen.compilers.json_cursor import JsonCursor, pointer_of


class PointerTracker:
    """Reads an output's text, a token at a time. The constraint's answer must be JSON."""

    def __init__(self, constraint: Constraint) -> None:
        self._answer_reader, self._cursor = answer_reader(constraint), JsonCursor()
        self._answer_length = 0
        # Each token's JSON Pointer, or None for a token before the answer.
        self.pointers: list[str | None] = []

    def read(self, token_text: str) -> None:
        """A token belongs to the value that is open where it begins, or else to the place where it ends."""
        cursor = self._cursor
        text = self._answer_reader.read(token_text) if self._answer_reader else token_text
        open_path = None if cursor.value_start is None else cursor.path
        cursor.read(text)
        self._answer_length += len(text)
        path = cursor.path if open_path is None else open_path
        self.pointers.append(pointer_of(path) if self._answer_length else None)

    @property
    def open_length(self) -> int:
        """How many characters at the end of the text belong to a string or number that is still open."""
        start = self._cursor.value_start
        return 0 if start is None else self._answer_length - start

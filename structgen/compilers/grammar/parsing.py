"""Splits the text of a grammar into words, for either syntax, and words its syntax errors.

The readers are written by hand, since a parser library took most of the time until a grammar's first mask.
"""

from __future__ import annotations

import json
import re
from typing import NoReturn

from structgen.compilers.grammar.nodes import Place

END = "END"


class Words:
    """A grammar's words, and a cursor at the next one, whose kind is `kind`.

    A word's kind is the name of the group of `pattern` that it matched. A mark is its own kind. A word of the
    kind "JSON" ends where its JSON does. The pattern must match at every place, and match END last.
    """

    def __init__(self, pattern: re.Pattern[str], text: str, hint: str, file: str = "") -> None:
        self._text, self._hint, self._file = text, hint, file
        self._words: list[tuple[str, int, int]] = []
        while not self._words or self._words[-1][0] != END:
            self._split(pattern, self._words[-1][2] if self._words else 0)
        self._at, self.kind = 0, self._words[0][0]

    def _split(self, pattern: re.Pattern[str], position: int) -> None:
        """Adds the words up to the next JSON, or up to the end."""
        for found in pattern.finditer(self._text, position):
            kind = found.lastgroup or ""
            start, end = found.span(kind)
            if kind == "JSON":
                self._words.append((kind, start, self._end_of_json(end)))
                return
            self._words.append((self._text[start:end] if kind == "MARK" else kind, start, end))

    def _end_of_json(self, start: int) -> int:
        try:
            return json.JSONDecoder().raw_decode(self._text, start)[1]
        except ValueError as error:
            at = getattr(error, "pos", start)
            Place(self._text, at, at + 1, self._file).fail(
                f"this is not JSON: {getattr(error, 'msg', error)}"
            )

    def kind_after(self) -> str:
        """The kind of the word after the next."""
        return self._words[self._at + 1][0]

    def take(self, kind: str | None = None) -> tuple[str, Place]:
        """Moves past the next word, which must be of this kind, and returns its text and its place."""
        own, start, end = self._words[self._at]
        if own == END or (kind and own != kind):
            self.fail(kind)
        self._at += 1
        self.kind = self._words[self._at][0]
        return self._text[start:end], Place(self._text, start, end, self._file)

    def skip(self, kind: str) -> bool:
        """Moves past the next word if it is of this kind, and says whether it did."""
        if self.kind != kind:
            return False
        self._at += 1
        self.kind = self._words[self._at][0]
        return True

    def fail(self, wanted: str | None = None) -> NoReturn:
        """Raises for a next word that does not fit."""
        kind, start, end = self._words[self._at]
        if kind not in (END, "BREAK", "HEAD"):
            is_opening = kind == "OTHER" and self._text[start] in '"/['
            note = "this is not closed" if is_opening else f"this can't stand here. {self._hint}"
            Place(self._text, start, end, self._file).fail(note)
        # The text or a rule ended too soon, so the error points just after the last thing written.
        end = self._words[self._at - 1][2] if self._at else 0
        note = f"a {wanted} is missing" if wanted in (")", "]") else f"it ends too soon. {self._hint}"
        Place(self._text, end, end, self._file).fail(note)


def counts_in(braces: str, place: Place) -> tuple[int, int | None]:
    """The bounds of `{m,n}`. In `{3}` the one number is both, and XGrammar writes -1 for no upper one."""
    ends = [int(end) if end.strip() not in ("", "-1") else None for end in braces[1:-1].split(",")]
    low, high = ends[0] or 0, ends[-1]
    if high is not None and high < low:
        place.fail("the counts are out of order")
    return low, high


COUNTS_PATTERN = r"\{\s*(?:[0-9]{1,9}\s*(?:,\s*(?:(?:[0-9]{1,9}|-1)\s*)?)?|,\s*[0-9]{1,9}\s*)\}"

"""An output's text, which grows by a token at a time and ends at a stop string."""

from __future__ import annotations

import codecs
import copy
from typing import NamedTuple

from structgen.compilers.composition import without_start_of


class _Piece(NamedTuple):
    """The whole characters that one token added, and the state of the text after them."""

    characters: str = ""
    text_length: int = 0
    # The first bytes of a character wait here until a later token completes it.
    undecoded: bytes = b""
    has_begun: bool = False


class OutputText:
    """It keeps a piece for each token, so that adding one costs the same however long the text is."""

    def __init__(self, drops_space: bool, stops: tuple[str, ...]) -> None:
        self._drops_space, self._stops = drops_space, stops
        self._longest_stop = max(map(len, stops), default=0)
        self._pieces: list[_Piece] = []
        # The position of the first stop string, at which the text ends.
        self.stop_at: int | None = None

    def __len__(self) -> int:
        return self._pieces[-1].text_length if self._pieces else 0

    def add(self, data: bytes) -> None:
        """Takes the bytes of the next token."""
        last = self._pieces[-1] if self._pieces else _Piece()
        has_begun = last.has_begun or bool(data)
        if self._drops_space and not last.has_begun:
            data = data.removeprefix(b" ")
        data = last.undecoded + data
        characters, used = codecs.utf_8_decode(data, "replace", False)
        self._pieces.append(_Piece(characters, last.text_length + len(characters), data[used:], has_begun))
        if self._stops and characters:
            start = max(0, last.text_length - self._longest_stop)
            ending = self.after(start)
            places = [start + ending.index(stop) for stop in self._stops if stop in ending]
            self.stop_at = min(places, default=None)

    def rewind(self, token_count: int) -> None:
        """Keeps only what the first tokens added."""
        if token_count < len(self._pieces):
            del self._pieces[token_count:]
            self.stop_at = None

    def fork(self) -> OutputText:
        twin = copy.copy(self)
        twin._pieces = list(self._pieces)
        return twin

    def of_token(self, index: int) -> str:
        return self._pieces[index].characters

    def length_of(self, token_count: int) -> int:
        """The length of the text that the first tokens added."""
        return self._pieces[token_count - 1].text_length if token_count else 0

    def after(self, start: int) -> str:
        """The whole characters from a position on. It reads only the pieces that hold them."""
        first = len(self._pieces)
        while first and self._pieces[first - 1].text_length > start:
            first -= 1
        ending = "".join(piece.characters for piece in self._pieces[first:])
        return ending[len(ending) - (len(self) - start) :]

    def settled_length(self) -> int:
        """The length of the text without an end that may yet turn out to begin a stop string."""
        if not self._stops:
            return len(self)
        ending = self.after(max(0, len(self) - self._longest_stop))
        return len(self) - len(ending) + len(without_start_of(ending, self._stops))

    def whole(self) -> str:
        """The text up to any stop string. A last character that was never completed becomes U+FFFD."""
        text = self.after(0)
        if self.stop_at is not None:
            return text[: self.stop_at]
        return text + (self._pieces[-1].undecoded.decode(errors="replace") if self._pieces else "")

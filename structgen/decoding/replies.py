"""Follows a reply that may call tools, a token at a time, and ends it if its calls go round in a loop."""

from __future__ import annotations

import bisect
import collections
import copy

from structgen.compilers.base import Constraint
from structgen.compilers.interface import answer_reader, reply_reader
from structgen.compilers.tools.constraint import Tools
from structgen.compilers.tools.reader import WrittenCall

# A user may well ask for the same thing two or three times, as with dice.
_COPIES_IN_A_LOOP = 4


class ReplyTracker:
    """Reads an output's text. `tools` is the answer of its constraint."""

    def __init__(self, constraint: Constraint, tools: Tools) -> None:
        self._answer_reader, self.reader = answer_reader(constraint), reply_reader(tools)
        # The reply's text from each token, and the reply's length after each.
        self.pieces: list[str] = []
        self._token_ends: list[int] = []
        # The indexes of the tokens that are free text or thought.
        self.text_tokens: list[int] = []

    @property
    def is_in_text(self) -> bool:
        return self.reader.is_in_text or bool(self._answer_reader and not self._answer_reader.has_begun)

    def read(self, token_text: str) -> None:
        text = self._answer_reader.read(token_text) if self._answer_reader else token_text
        if text or not self._answer_reader or self._answer_reader.has_begun:
            self.reader.read(text)
        if self.is_in_text:
            self.text_tokens.append(len(self.pieces))
        self.pieces.append(text)
        self._token_ends.append(self.start_of(len(self._token_ends)) + len(text))

    def fork(self) -> ReplyTracker:
        twin = copy.copy(self)
        twin._answer_reader, twin.reader = copy.deepcopy(self._answer_reader), self.reader.copy()
        twin.pieces, twin._token_ends = list(self.pieces), list(self._token_ends)
        twin.text_tokens = list(self.text_tokens)
        return twin

    def token_at(self, position: int) -> int:
        """The index of the token that holds a character of the reply."""
        return bisect.bisect_right(self._token_ends, position)

    def start_of(self, token: int) -> int:
        return self._token_ends[token - 1] if token else 0

    def last_new_call(self) -> tuple[WrittenCall | None, bool]:
        """The last finished call that repeats no earlier one, and whether the calls after it are a loop."""
        last, seen, repeats = None, set(), collections.Counter[tuple[str, str]]()
        for call in self.reader.calls[: -1 if self.reader.is_in_call else None]:
            if (key := (call.name, call.arguments)) in seen:
                repeats[key] += 1
            else:
                # Repeats count only while nothing new comes between them.
                last = call
                seen.add(key)
                repeats.clear()
        return last, 1 + max(repeats.values(), default=0) >= _COPIES_IN_A_LOOP

    def may_be_repeating(self) -> bool:
        """False while a call is open that already differs from every earlier one."""
        if not self.reader.is_in_call:
            return True
        *earlier, call = self.reader.calls
        return any(
            other.name == call.name and other.arguments.startswith(call.arguments) for other in earlier
        )

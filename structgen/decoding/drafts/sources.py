"""The places where a guess can come from: earlier outputs, and the prompt."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from cachetools import LRUCache

from structgen.guides.token_table import TokenTable

# A history forgets the context that it has used least lately, and the rarest token after a context.
_MOST_CONTEXTS = 2048
_MOST_FOLLOWERS = 16
# The counts after a context are halved at this total, so that they can follow a change of habit.
_MOST_COUNT = 64
# A copy is likelier to go on the more tokens it has already. These chances are first estimates.
_COPY_CHANCES = {8: 0.9, 4: 0.75, 2: 0.5, 1: 0.25}
CONTEXT_TOKENS = max(_COPY_CHANCES)
WORD = re.compile(rb"[\w\x80-\xff]+")


class Proposal(NamedTuple):
    """A token that may come next, with a first estimate of that chance, and the name of its source."""

    token: int
    chance: float
    source: str


class History:
    """Counts the tokens that have been chosen after each context."""

    def __init__(self) -> None:
        self._followers: LRUCache[Hashable, dict[int, float]] = LRUCache(_MOST_CONTEXTS)

    def add(self, context: Hashable, token: int) -> None:
        counts = self._followers.setdefault(context, {})
        if token not in counts and len(counts) == _MOST_FOLLOWERS:
            del counts[min(counts, key=counts.__getitem__)]
        counts[token] = counts.get(token, 0) + 1
        if sum(counts.values()) >= _MOST_COUNT:
            counts.update({token: count / 2 for token, count in counts.items()})

    def after(self, context: Hashable) -> dict[int, float]:
        return self._followers.get(context, {})


class PromptText:
    """The bytes of a prompt. They are searched as text, since a copy is often split into other tokens."""

    def __init__(self, prompt: Sequence[int], table: TokenTable) -> None:
        self._prompt, self._table = prompt, table
        pieces = [table.texts[token] or b"" for token in prompt]
        self._text, self._ends = b"".join(pieces), list(itertools.accumulate(map(len, pieces)))
        self._lowered = self._text.lower()

    def has(self, text: bytes) -> bool:
        return text.lower() in self._lowered

    def continuation(self, recent: Sequence[int]) -> Proposal | None:
        """What follows in the prompt, at the last place that has the longest ending of these tokens."""
        for count, chance in _COPY_CHANCES.items():
            copied = b"".join(self._table.texts[token] or b"" for token in recent[-count:])
            found = self._text.rfind(copied, 0, -1) if count <= len(recent) and copied.strip() else -1
            if found < 0:
                continue
            position = found + len(copied)
            index = bisect.bisect_right(self._ends, position)
            rest = self._text[position : self._ends[index]]
            is_whole = rest == self._table.texts[self._prompt[index]]
            tokens = [self._prompt[index]] if is_whole else self._table.tokenize(rest)
            # Punctuation matches anywhere, as in a schema that the prompt shows, so it is a source apart.
            source = "prompt" if WORD.search(copied) else "prompt's punctuation"
            return Proposal(tokens[0], chance, source) if tokens else None
        return None

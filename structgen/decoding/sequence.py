"""A sequence is an output together with how much of it the model has read."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

from structgen.decoding.forward import Feed, FeedResult, Forward
from structgen.decoding.logits import Logits
from structgen.decoding.output import Choices, Output
from structgen.decoding.request import BEST_END

# A number's fault may show only when the next value has begun, so one bookmark would be too few.
_KEPT_BOOKMARKS = 2


class _Bookmark(NamedTuple):
    """A place in an output, with the model's past and the scores of the next token there."""

    length: int
    past: Any
    choices: Choices


class Sequence:
    """One sample or beam in our own loop."""

    def __init__(self, output: Output, ends: tuple[int, ...]) -> None:
        self.output, self._request, self._ends = output, output.request, ends
        # The model's past covers the first `_tokens_read` tokens of the prompt and the output.
        self.past: Any = None
        self._tokens_read = 0
        # These tokens are known to come next. They are fed ahead, and taken when their logits arrive.
        self.ahead: list[int] = []
        # The logits that the newest token was chosen from, or that the next will be chosen from.
        self.logits: Logits | None = None
        self._bookmarks: tuple[_Bookmark, ...] = ()

    def feed(self, allowance: int | None) -> Feed | None:
        """The tokens to feed in this step, or None if the allowance of prompt tokens leaves no room."""
        prompt = self._request.prompt
        unread = prompt[self._tokens_read :]
        if allowance is not None and len(unread) > allowance:
            return Feed(self.past, unread[:allowance], len(prompt), 0) if allowance else None
        written = self.output.token_ids[max(self._tokens_read - len(prompt), 0) :]
        # When a text is scored, nothing is asked about what follows its last token.
        ahead = self.ahead if self._request.tokens_to_score is None else self.ahead[:-1]
        return Feed(self.past, [*unread, *written, *ahead], len(prompt), 1 + len(ahead))

    @property
    def unread_prompt_tokens(self) -> int:
        return max(len(self._request.prompt) - self._tokens_read, 0)

    def absorb(self, feed: Feed, fed: FeedResult) -> bool:
        """Takes a feed's result, and the tokens that were ahead. Returns whether to pick a token now."""
        self.past = fed.past
        self._tokens_read += len(feed.tokens)
        if not feed.wanted:
            return False
        for token, row in zip(self.ahead, fed.rows, strict=False):
            chosen = max(self._ends, key=row.score_of) if token == BEST_END else token
            self.output.take(chosen, self.output.mask_logits(row, is_decided=True))
        self.ahead, self.logits = [], fed.rows[-1]
        return self._request.tokens_to_score is None

    def bookmark(self, choices: Choices) -> None:
        """Keeps the scores of the next token, so that going back to this place costs no forward pass."""
        self._bookmarks = (*self._bookmarks, _Bookmark(len(self.output.token_ids), self.past, choices))
        self._bookmarks = self._bookmarks[-_KEPT_BOOKMARKS:]

    def rewind(self, length: int, forward: Forward) -> Choices | None:
        """Takes back all but the first `length` tokens of the output, and the model's work on them.

        If there is a bookmark at that place, this returns its scores, and the caller must choose by them.
        """
        self.output.rewind(length)
        self.ahead = []
        self._bookmarks = tuple(mark for mark in self._bookmarks if mark.length <= length)
        kept = len(self._request.prompt) + length
        if self._bookmarks and (mark := self._bookmarks[-1]).length == length:
            self.past, self._tokens_read = mark.past, kept
            return mark.choices
        # The last token that stays is fed again, since its logits are needed for the next choice.
        if kept - 1 < self._tokens_read:
            self.past = forward.rewind(self.past, kept - 1)
            self._tokens_read = 0 if self.past is None else kept - 1
        return None

    def fork(self) -> Sequence:
        twin = copy.copy(self)
        twin.output = self.output.fork()
        return twin

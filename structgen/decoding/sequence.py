"""A sequence is an output together with how much of it the model has read."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from structgen.decoding.forward import Feed, FeedResult, Forward
from structgen.decoding.logits import Logits
from structgen.decoding.output import Output
from structgen.decoding.request import BEST_END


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
        # Each sample has a generator of its own, so that no other request changes its draws.
        self.rng: np.random.Generator | None = None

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

    def rewind(self, length: int, forward: Forward) -> None:
        """Takes back all but the first `length` tokens of the output, and the model's work on them."""
        self.output.rewind(length)
        self.ahead = []
        # The last token that stays is fed again, since its logits are needed for the next choice.
        kept = len(self._request.prompt) + length - 1
        if kept < self._tokens_read:
            self.past = forward.rewind(self.past, kept)
            self._tokens_read = 0 if self.past is None else kept

    def fork(self) -> Sequence:
        twin = copy.copy(self)
        twin.output = self.output.fork()
        return twin

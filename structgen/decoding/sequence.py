"""A sequence is an output together with how much of it the model has read."""

from __future__ import annotations

import contextlib
import copy
import itertools
from collections import abc
from functools import partial
from typing import Any, NamedTuple

from structgen.decoding.draws import Draws
from structgen.decoding.forward import Feed, FeedResult, Forward
from structgen.decoding.logits import Logits
from structgen.decoding.output import Choices, Output
from structgen.decoding.request import BEST_END
from structgen.decoding.views import Question, Views
from structgen.errors import StructgenError

# A number's fault may show only when the next value has begun, so one bookmark would be too few.
_KEPT_BOOKMARKS = 2


class _Bookmark(NamedTuple):
    """A place in an output, with the model's past and the scores of the next token there."""

    length: int
    past: Any
    choices: Choices


class _Row(NamedTuple):
    """The logits of one place, with their views if the backend has worked those out."""

    logits: Logits
    views: Views[Logits] | None


class _ReadDraft(NamedTuple):
    """A draft that the model has read: its index in the output, its tokens, and the row after each."""

    start: int
    tokens: list[int]
    rows: list[_Row]
    past: Any


class Sequence:
    """One sample or beam in our own loop."""

    def __init__(self, output: Output, forward: Forward) -> None:
        self.output, self._request, self._forward = output, output.request, forward
        # The model's past covers the first `_tokens_read` tokens of the prompt and the output.
        self.past: Any = None
        self._tokens_read = 0
        # These tokens are known to come next. They are fed ahead, and taken when their logits arrive.
        self.ahead: list[int] = []
        # These runs are guessed to follow. Each has a token that the model chooses, and then forced ones.
        self.draft: list[list[int]] = []
        self._read_draft: _ReadDraft | None = None
        # The logits that the newest token was chosen from, or that the next will be chosen from.
        self.logits: Logits | None = None
        self._bookmarks: tuple[_Bookmark, ...] = ()

    @property
    def unread_prompt_tokens(self) -> int:
        return max(len(self._request.prompt) - self._tokens_read, 0)

    @property
    def unread_tokens(self) -> int:
        """The length of the next feed, without a draft."""
        return len(self._request.prompt) + len(self.output.token_ids) + len(self.ahead) - self._tokens_read

    def skip_known_prefix(self) -> None:
        """Takes over the work on as much of the prompt as another sequence has read already."""
        if self._forward.prefixes and self.unread_prompt_tokens:
            self.past, self._tokens_read = self._forward.prefixes.extend(self.past, self._request.prompt)

    def feed(self, allowance: int | None, draws: abc.Sequence[Draws] = ()) -> Feed | None:
        """The tokens to feed in this step, or None if the allowance of prompt tokens leaves no room.

        `draws` has the random numbers of each sample that will choose from the logits.
        """
        prompt = self._request.prompt
        if allowance is not None and self.unread_prompt_tokens > allowance:
            self.draft = []
            chunk = prompt[self._tokens_read : self._tokens_read + allowance]
            return Feed(self.past, chunk, len(prompt), 0) if chunk else None
        written = self.output.token_ids[max(self._tokens_read - len(prompt), 0) :]
        # When a text is scored, nothing is asked about what follows its last token.
        ahead = self.ahead if self._request.tokens_to_score is None else self.ahead[:-1]
        coming = [*ahead, *itertools.chain.from_iterable(self.draft)]
        tokens = [*prompt[self._tokens_read :], *written, *coming]
        return Feed(self.past, tokens, len(prompt), 1 + len(coming), partial(self._questions, coming, draws))

    def _questions(self, coming: list[int], draws: abc.Sequence[Draws]) -> list[Question]:
        """A question for the place of each of these tokens, and for the place after them."""
        draw_places = list(itertools.accumulate(map(len, self.draft), initial=len(self.ahead)))
        output, questions = self.output.fork() if coming else self.output, []
        # A wrong guess may lead to a limit or to another engine's dead end, which must not fail the output.
        # If the output does get to such a place, it makes that mask again, and fails then.
        with contextlib.suppress(StructgenError):
            for place, token in enumerate([*coming, *self.ahead[len(coming) :]]):
                questions.append(output.question(token, _uniforms(draws, draw_places, place)))
                if place < len(coming):
                    output.take(token)
            if self._request.tokens_to_score is None:
                questions.append(output.question(None, _uniforms(draws, draw_places, len(coming))))
        self.output.mask_seconds = output.mask_seconds
        return questions

    def absorb(self, feed: Feed, fed: FeedResult) -> Choices | None:
        """Takes a feed's result, and the tokens that were ahead. Returns the scores of the next token."""
        draft, self.draft = list(itertools.chain.from_iterable(self.draft)), []
        rows = list(itertools.starmap(_Row, itertools.zip_longest(fed.rows, fed.answers)))
        self._tokens_read += len(feed.tokens) - len(draft)
        self.past, self._read_draft = fed.past, None
        if draft:
            start = len(self.output.token_ids) + len(self.ahead)
            self._read_draft = _ReadDraft(start, draft, rows[-len(draft) :], fed.past)
            self.past = self._forward.rewind(fed.past, self._tokens_read)
        return self._take_rows(rows[: len(rows) - len(draft)]) if rows else None

    def replay(self) -> Choices | None:
        """Does a step without a pass, if the draft has foreseen the next feed. Returns what `absorb` does."""
        read, self._read_draft = self._read_draft, None
        if read is None or self.output.finish_reason:
            return None
        tokens = self.output.token_ids[read.start :] + self.ahead
        if tokens != read.tokens[: len(tokens)]:
            return None
        self._tokens_read = len(self._request.prompt) + read.start + len(tokens)
        self.past, self._read_draft = self._forward.rewind(read.past, self._tokens_read), read
        row_after_the_choice = len(tokens) - len(self.ahead) - 1
        return self._take_rows(read.rows[row_after_the_choice : len(tokens)])

    def _take_rows(self, rows: list[_Row]) -> Choices | None:
        output = self.output
        for token, row in zip(self.ahead, rows, strict=False):
            choices = output.mask_logits(row.logits, row.views, is_decided=True)
            output.take(max(output.ends, key=choices.raw.score_of) if token == BEST_END else token, choices)
        self.ahead, self.logits = [], rows[-1].logits
        return None if output.finish_reason else output.mask_logits(*rows[-1])

    def bookmark(self, choices: Choices) -> None:
        """Keeps the scores of the next token, so that going back to this place costs no forward pass."""
        self._bookmarks = (*self._bookmarks, _Bookmark(len(self.output.token_ids), self.past, choices))
        self._bookmarks = self._bookmarks[-_KEPT_BOOKMARKS:]

    def rewind(self, length: int) -> Choices | None:
        """Takes back all but the first `length` tokens of the output, and the model's work on them.

        If there is a bookmark at that place, this returns its scores, and the caller must choose by them.
        """
        self.output.rewind(length)
        self.ahead, self._read_draft = [], None
        self._bookmarks = tuple(mark for mark in self._bookmarks if mark.length <= length)
        kept = len(self._request.prompt) + length
        if self._bookmarks and (mark := self._bookmarks[-1]).length == length:
            self.past, self._tokens_read = mark.past, kept
            return mark.choices
        # The last token that stays is fed again, since its logits are needed for the next choice.
        if kept - 1 < self._tokens_read:
            self.past = self._forward.rewind(self.past, kept - 1)
            self._tokens_read = 0 if self.past is None else kept - 1
        return None

    def fork(self) -> Sequence:
        twin = copy.copy(self)
        twin.output = self.output.fork()
        return twin


def _uniforms(draws: abc.Sequence[Draws], draw_places: list[int], place: int) -> list[float]:
    """The random numbers for one place of a feed. A token is drawn only at the `draw_places`."""
    return [own.peek(draw_places.index(place)) for own in draws] if place in draw_places else []

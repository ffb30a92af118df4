"""Searches for the best spelling of one value, after the mask has collapsed the model's first attempt.

The token that spoiled a value may come before the collapse, as "21" does in a date that begins "21 Feb". So
the search starts at the value's beginning. It ranks by the model's own probability: under the mask's
renormalized one, the spoiled spelling would look as sure as any.
"""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from structgen.decoding.collapse import wished_text
from structgen.decoding.jump_forward import look_ahead
from structgen.decoding.output import Choices
from structgen.decoding.sequence import Sequence
from structgen.decoding.source import Source, is_short
from structgen.decoding.values import Span, ValueTracker
from structgen.guides.interface import tokens_of
from structgen.prompts.prompter import Prompter

WIDTH = 4
_TOKENS_TRIED = 12
# A model that is led off its own spelling is poor at judging the rest. So a value that is not in the prompt
# loses this much log-probability.
_NO_COPY = 8
# A value of one or two characters may be there by chance.
_SHORT_COPY = 3
# A value is searched for this many tokens at most. A longer one goes on from the best beginning.
MOST_TOKENS = 24
# A spelling whose log-probability is this far below the best one's is dropped.
_HOPELESS = 12


class Candidate(NamedTuple):
    """One spelling. It has `choices` if it waits for a token that the model has given its logits for."""

    score: float
    sequence: Sequence
    choices: Choices | None
    # The string or the number so far, unless it has not begun or has ended.
    open_text: str | None = None


def _is_a_point(value: str, piece: str) -> bool:
    """A model that has dropped the prompt's commas from a number drops its point too, so a copy's is free."""
    return piece == "." and not value.startswith('"')


class ValueSearch:
    """A beam search from the start of a value to the token after its end."""

    def __init__(self, sequence: Sequence, span: Span, prompter: Prompter, source: Source) -> None:
        self._span, self._prompter, self._source = span, prompter, source
        # A model that was copying from its prompt has found the fact, however badly it spells it.
        self._rules_out_null = source.has_value(wished_text(sequence.output, span))
        self._texts = tokens_of(prompter.vocabulary).texts
        self._fallback = Candidate(-math.inf, sequence.fork(), None)
        self._best: Candidate | None = None
        self._is_overruled = False
        # The sequence itself goes back, since a stream would show all of it if it had finished.
        choices = sequence.rewind(span.first_token)
        self.live = [sequence]
        if choices:
            self.advance([(sequence, choices)])

    def advance(self, choosing: list[tuple[Sequence, Choices | None]]) -> None:
        """Takes the live sequences, each with the scores of its next token unless it has finished."""
        growing = self._without_the_done(choosing)
        proposals = [
            (self._score_with(parent, token, choices), token, parent.sequence, choices)
            for parent in growing
            if (choices := parent.choices)
            for token, logprob in choices.allowed.top(_TOKENS_TRIED)
            if logprob > -math.inf
        ]
        proposals.sort(key=lambda proposal: -proposal[0])
        children: list[tuple[Sequence, Choices | None]] = []
        for score, token, parent, choices in proposals[:WIDTH]:
            if score < proposals[0][0] - _HOPELESS or not self._may_win(score):
                break
            if choices.constrained.score_of(token) == -math.inf:
                self._is_overruled = True
                continue
            child = parent.fork()
            child.output.take(token, choices)
            children.append((child, None))
        self.live = [child.sequence for child in self._without_the_done(children)]
        for sequence in self.live:
            look_ahead(sequence, self._prompter, always_asks=True)

    def _score_with(self, parent: Candidate, token: int, choices: Choices) -> float:
        """The score that a spelling would have with one more token, if that leaves the value open."""
        logprob, text = choices.raw.score_of(token), parent.open_text
        if text is None:
            return parent.score + logprob
        piece = (self._texts[token] or b"").decode(errors="ignore")
        if not text.startswith('"'):
            piece = re.split(r"[\s,\]}]", piece)[0]
        loss = self._loss(text + piece, is_whole=False)
        is_free = not loss and _is_a_point(text, piece)
        return parent.score + self._loss(text, is_whole=False) - loss + (0 if is_free else logprob)

    def _scored(self, candidate: Candidate, tracker: ValueTracker, span: Span) -> Candidate:
        """A string or a number, with its score corrected by what the prompt has."""
        text, is_whole = tracker.text(span.start, span.end), span.end is not None
        loss = self._loss(text, is_whole)
        score = candidate.score - loss
        if span.kind == "number" and "." in text and loss < _NO_COPY:
            point = tracker.token_at(span.start + text.index("."))
            if _is_a_point(text, tracker.text(tracker.start_of(point), tracker.token_ends[point])):
                score -= candidate.sequence.output.logprobs[point]
        return Candidate(score, candidate.sequence, candidate.choices, None if is_whole else text)

    def _loss(self, text: str, is_whole: bool) -> float:
        """What a string or a number loses if it is no copy of something in the prompt."""
        if not self._source.may_be_copied(text) or (is_whole and not self._source.has_value(text)):
            return _NO_COPY
        return _SHORT_COPY if is_whole and is_short(text) else 0

    def _may_win(self, score: float) -> bool:
        """A score can only fall, so one that is below a whole spelling's can't overtake it."""
        return self._best is None or score > self._best.score

    def _without_the_done(self, sequences: list[tuple[Sequence, Choices | None]]) -> list[Candidate]:
        growing = []
        for sequence, choices in sequences:
            output, first = sequence.output, self._span.first_token
            tracker = output.values()
            assert tracker
            spans = [span for span in tracker.recent(first) if span.path == self._span.path]
            # A list or an object in its place is no spelling of this value, and nor is ending the list.
            if not (spans[0].is_scalar if spans else tracker.awaited_value is not None):
                continue
            if self._rules_out_null and spans and tracker.text(spans[0].start).startswith("n"):
                continue
            end = first + MOST_TOKENS
            if spans and spans[0].kind == "word":
                # The first letter of true, false or null decides all of it.
                end = tracker.token_at(spans[0].start) + 1
            elif spans and spans[0].end is not None and tracker.length > spans[0].end:
                # What follows the value counts too. For a number, it tells whether a comma really ends it.
                end = min(end, tracker.token_at(spans[0].end) + (2 if spans[0].kind == "number" else 1))
            candidate = Candidate(sum(output.logprobs[first:end]), sequence, choices)
            if spans and spans[0].kind != "word":
                candidate = self._scored(candidate, tracker, spans[0])
            if len(output.token_ids) < end and not output.finish_reason:
                growing.append(candidate)
            elif self._may_win(candidate.score):
                self._best = candidate
        return [candidate for candidate in growing if self._may_win(candidate.score)]

    def result(self) -> Candidate:
        """The best spelling, once no sequence is live."""
        best = self._best or self._fallback
        best.sequence.output.repaired[self._span.first_token] = self._span.pointer
        if self._is_overruled:
            best.sequence.output.note_overruled(self._span.first_token)
        return best

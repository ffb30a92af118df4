"""The record of one output. Every token of every backend is taken here, by `Output.take`."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from structgen.compilers.constraints import JsonSchema
from structgen.compilers.reasoning import answer_of
from structgen.decoding.logits import Logits, budget_overrules
from structgen.decoding.pointers import PointerTracker
from structgen.decoding.request import Request
from structgen.decoding.samplers import Multinomial
from structgen.decoding.text import OutputText
from structgen.errors import ModelError
from structgen.guides.interface import constraint_of, matcher_within, tokens_of, without_budget
from structgen.guides.matcher import refused_own_token
from structgen.guides.vocabulary import Vocabulary

# "stop": the model ended the output, or it wrote a stop string.
# "budget": the output is complete and valid, but the budget overruled the model on the way.
# "length": `max_tokens` cut off free text.
FinishReason: TypeAlias = Literal["stop", "budget", "length"]


class Choices(NamedTuple):
    """The scores of the next token. They are log-probabilities if the request needs those."""

    # The model's own scores.
    raw: Logits
    # The scores under the mask.
    constrained: Logits
    # The scores under the mask and the sampler's settings.
    sampled: Logits
    is_overruled: bool


class Output:
    """What one sample or beam has written: its tokens, their log-probabilities, its text and its matcher."""

    def __init__(self, request: Request, vocabulary: Vocabulary) -> None:
        self.request, self._vocabulary, self._table = request, vocabulary, tokens_of(vocabulary)
        self.matcher = matcher_within(request.guide, request.max_tokens) if request.guide else None
        # The tokens include the end token. The lists after them are filled if the request needs them.
        self.token_ids: list[int] = []
        self.logprobs: list[float] = []
        self.constrained_logprobs: list[float] = []
        self.sampled_logprobs: list[float] = []
        self.alternatives: list[list[tuple[int, float]]] = []
        # The sum of `constrained_logprobs`, by which beams are ranked.
        self.weight = 0.0
        # The index of the first token at which the budget overruled the model.
        self.overruled_at: int | None = None
        self.finish_reason: FinishReason | None = None
        self.mask_seconds = 0.0
        self._text = OutputText(self._table.drops_space, request.stop)
        self._tracker: PointerTracker | None = None

    def mask_logits(self, logits: Logits, is_decided: bool = False) -> Choices:
        """Masks the model's logits for the next token. `is_decided` says that the token is known."""
        masked, is_narrowed, is_overruled = logits, False, False
        if self.matcher:
            start = time.perf_counter()
            mask = self._vocabulary.new_mask()
            is_narrowed = self.matcher.fill_mask(mask)
            masked = logits.masked(mask)
            self.mask_seconds += time.perf_counter() - start
        if len(self.token_ids) < self.request.min_tokens:
            # An output that can only end may do so before `min_tokens`.
            going_on = masked.without(self._table.ends)
            masked = going_on if going_on.best_score() > -math.inf else masked
        if self.matcher and is_narrowed and self.overruled_at is None and not is_decided:
            is_overruled = budget_overrules(self.matcher, logits, masked)
        if not math.isfinite(masked.best_score()):
            raise ModelError("the model gave no finite logit for any allowed token. Try a wider dtype.")
        if self.request.needs_logprobs:
            logits, masked = logits.normalized(), masked.normalized()
        sampler = self.request.sampler
        sampled = masked.sampled(sampler) if isinstance(sampler, Multinomial) else masked
        return Choices(logits, masked, sampled, is_overruled)

    def may_be_overruled(self, likeliest: Sequence[int]) -> bool:
        """Whether the budget may have overruled the model, judged from a few top tokens. In doubt, it has."""
        matcher = self.matcher
        if not matcher or self.overruled_at is not None or not matcher.fill_mask(self._vocabulary.new_mask()):
            return False
        wish = next((token for token in likeliest if without_budget(matcher).advance(token)), None)
        return wish is None or not self.allows(wish)

    def allows(self, token: int) -> bool:
        return not self.matcher or self.matcher.fork().advance(token)

    def can_only_end(self) -> bool:
        """Whether the constraint, whatever the budget, allows nothing but an end token."""
        if not self.matcher or not self.matcher.is_complete:
            return False
        mask = self._vocabulary.new_mask()
        without_budget(self.matcher).fill_mask(mask)
        return np.array_equal(mask, self._table.end_mask)

    def take(self, token: int, choices: Choices | None = None, is_overruled: bool = False) -> None:
        """Adds a token that the mask allows. `choices` are left out if the model was not asked."""
        if self.matcher and not self.matcher.advance(token):
            raise refused_own_token(token)
        if self.overruled_at is None and (is_overruled or (choices and choices.is_overruled)):
            self.overruled_at = len(self.token_ids)
        if choices and self.request.needs_logprobs:
            self._note_logprobs(token, choices)
        self.token_ids.append(token)
        # Only a constraint makes special tokens part of the text.
        self._text.add(self._table.shown(token) if self.matcher else self._table.texts[token] or b"")
        self.finish_reason = self._reason_to_finish()

    def _note_logprobs(self, token: int, choices: Choices) -> None:
        self.logprobs.append(choices.raw.score_of(token))
        self.constrained_logprobs.append(choices.constrained.score_of(token))
        self.sampled_logprobs.append(choices.sampled.score_of(token))
        self.weight += self.constrained_logprobs[-1]
        if self.request.alternatives:
            self.alternatives.append(choices.raw.top(self.request.alternatives))

    def _reason_to_finish(self) -> FinishReason | None:
        request = self.request
        has_ended = self.token_ids[-1] in self._table.ends and not request.ignore_eos
        if has_ended or self._text.stop_at is not None:
            return "stop" if self.overruled_at is None else "budget"
        most = request.max_tokens if request.tokens_to_score is None else len(request.tokens_to_score)
        return "length" if len(self.token_ids) >= most else None

    def rewind(self, length: int) -> None:
        """Takes back all but the first `length` tokens, and returns them to the budget."""
        if length >= len(self.token_ids):
            return
        if self.matcher:
            self.matcher.rollback(len(self.token_ids) - length)
        columns = self.logprobs, self.constrained_logprobs, self.sampled_logprobs, self.alternatives
        for column in (self.token_ids, *columns):
            del column[length:]
        self._text.rewind(length)
        self.weight = sum(self.constrained_logprobs)
        if self.overruled_at is not None and self.overruled_at >= length:
            self.overruled_at = None
        self.finish_reason, self._tracker = None, None

    def fork(self) -> Output:
        """An independent copy."""
        twin = copy.copy(self)
        twin.matcher = self.matcher.fork() if self.matcher else None
        twin.token_ids, twin.logprobs = list(self.token_ids), list(self.logprobs)
        twin.constrained_logprobs = list(self.constrained_logprobs)
        twin.sampled_logprobs, twin.alternatives = list(self.sampled_logprobs), list(self.alternatives)
        twin._text, twin._tracker = self._text.fork(), None
        return twin

    @property
    def text(self) -> str:
        return self._text.whole()

    def settled_text(self, start: int) -> str:
        """The text after `start` that a stream may show, since nothing will take it back."""
        if self.finish_reason:
            return self.text[start:]
        end = self._text.settled_length()
        if self.request.holds_open_value and (tracker := self._caught_up_tracker()):
            end = min(end, len(self._text) - tracker.open_length)
        return self._text.after(start)[: max(end - start, 0)]

    def pointers(self) -> list[str | None]:
        """The JSON Pointer of the value that each token belongs to. It is None outside a JSON answer."""
        tracker = self._caught_up_tracker()
        return list(tracker.pointers) if tracker else [None] * len(self.token_ids)

    def _caught_up_tracker(self) -> PointerTracker | None:
        """The tracker is made and fed only on demand, so that other outputs don't pay for it."""
        constraint = constraint_of(self.request.guide) if self.request.guide else None
        if constraint is None or not isinstance(answer_of(constraint), JsonSchema):
            return None
        self._tracker = self._tracker or PointerTracker(constraint)
        for index in range(len(self._tracker.pointers), len(self.token_ids)):
            self._tracker.read(self._text.of_token(index))
        return self._tracker

"""The record of one output. Every token of every backend is taken here, by `Output.take`."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from structgen.compilers.constraints import JsonSchema
from structgen.compilers.interface import answer_reader, outline_of, split_thought
from structgen.compilers.reasoning import answer_of
from structgen.compilers.schema.outline import Outline
from structgen.compilers.tools.constraint import Tools
from structgen.decoding.logits import Logits
from structgen.decoding.replies import ReplyTracker
from structgen.decoding.request import BEST_END, Request
from structgen.decoding.samplers import NO_PENALTIES, Multinomial
from structgen.decoding.text import OutputText
from structgen.decoding.values import ValueTracker
from structgen.decoding.views import Question, View, Views
from structgen.errors import ModelError
from structgen.guides.interface import constraint_of, matcher_within, tokens_of, without_budget
from structgen.guides.matcher import refused_own_token
from structgen.guides.token_table import TokenTable
from structgen.guides.vocabulary import Vocabulary

# "stop": the model ended the output, or it wrote a stop string.
# "budget": the output is complete and valid, but the budget overruled the model on the way.
# "length": `max_tokens` cut off free text.
FinishReason: TypeAlias = Literal["stop", "budget", "length"]

# Equal best logits are common in half precision, and the first of them must be among the tokens seen.
_TOP_TOKENS = 8
# Repair looks at no more of a place's best tokens than this.
REPAIR_TOP_TOKENS = 32


class Miss(NamedTuple):
    """A place where the constraint banned the token that the model liked best."""

    # The text of that token.
    wish: str
    # The logarithm of the share of the model's probability that the constraint allowed.
    allowed: float


class Choices(NamedTuple):
    """The log-probabilities of the next token, in each of the `Views`."""

    raw: Logits
    allowed: Logits
    constrained: Logits
    sampled: Logits
    # This is None except at a place where the budget may overrule the model for the first time.
    unbudgeted: Logits | None
    miss: Miss | None


class Output:
    """What one sample or beam has written: its tokens, their log-probabilities, its text and its matcher."""

    def __init__(self, request: Request, vocabulary: Vocabulary) -> None:
        self.request, self._vocabulary, self._table = request, vocabulary, tokens_of(vocabulary)
        self.ends = self._table.ends
        self.matcher = matcher_within(request.guide, request.max_tokens) if request.guide else None
        # The tokens include the end token. The lists after them are filled if the request needs them.
        self.token_ids: list[int] = []
        self.logprobs: list[float] = []
        self.allowed_logprobs: list[float] = []
        self.constrained_logprobs: list[float] = []
        self.sampled_logprobs: list[float] = []
        self.alternatives: list[list[tuple[int, float]]] = []
        # The sum of `constrained_logprobs`, by which beams are ranked.
        self.weight = 0.0
        # These have an entry for each token of a JSON answer that the model gave its logits for.
        self.misses: dict[int, Miss | None] = {}
        # The JSON Pointer of each value that repair chose or cut, by the first token that it changed.
        self.repaired: dict[int, str] = {}
        # The JSON Pointers of the optional keys that repair has taken out.
        self.left_out: tuple[str, ...] = ()
        # The index of the first token at which the budget overruled the model.
        self.overruled_at: int | None = None
        # Repair may yet take back any token after this many. It is None if nothing will be taken back.
        self.final_tokens: int | None = 0 if request.repairs else None
        self.finish_reason: FinishReason | None = None
        self.mask_seconds = 0.0
        self._text = OutputText(self._table.drops_space, request.stop)
        self._constraint = constraint_of(request.guide) if request.guide else None
        answer = answer_of(self._constraint)
        self._is_json, self.tools = (
            isinstance(answer, JsonSchema),
            answer if isinstance(answer, Tools) else None,
        )
        self._reply: ReplyTracker | None = None
        self._tracker: ValueTracker | None = None
        self._outline: Outline | None = None

    def question(self, token: int | None, uniforms: Sequence[float]) -> Question:
        """What the loop will look up in the next token's logits. `token` is the one that is expected."""
        request, tokens = self.request, [] if token is None else [token]
        if token == BEST_END:
            tokens = list(self.ends)
        top = max(request.alternatives, (request.beams or 0) * (1 + len(self.ends)), _TOP_TOKENS)
        if request.repairs and self._is_json:
            top, tokens = max(top, REPAIR_TOP_TOKENS), tokens + null_tokens(self._table)
        return Question(self._views(), top, tokens, uniforms)

    def _views(self) -> Views[View]:
        raw = allowed = budgeted = View()
        if self.matcher:
            start, mask = time.perf_counter(), self._vocabulary.new_mask()
            allowed = budgeted = View(mask)
            if self.matcher.fill_mask(mask):
                allowed = View(self._vocabulary.new_mask())
                without_budget(self.matcher).fill_mask(allowed.mask)
            self.mask_seconds += time.perf_counter() - start
        constrained = self._held_to_min_tokens(budgeted)
        sampled = self._sampled(constrained)
        unbudgeted = sampled if allowed is budgeted else self._sampled(self._held_to_min_tokens(allowed))
        return Views(raw, allowed, constrained, sampled, unbudgeted)

    def _held_to_min_tokens(self, view: View) -> View:
        if len(self.token_ids) >= self.request.min_tokens:
            return view
        going_on = ~self._table.end_mask if view.mask is None else view.mask & ~self._table.end_mask
        # An output that can only end may do so before `min_tokens`.
        return View(going_on) if going_on.any() else view

    def _sampled(self, view: View) -> View:
        request = self.request
        if request.penalties != NO_PENALTIES and (repeats := self._penalized_tokens()):
            view = view._replace(penalized=repeats, penalties=request.penalties)
        return view._replace(sampler=request.sampler) if isinstance(request.sampler, Multinomial) else view

    def mask_logits(
        self, logits: Logits, views: Views[Logits] | None = None, is_decided: bool = False
    ) -> Choices:
        """The scores of the next token. `is_decided` says that the token is known.

        `views` is the answer to this place's `question`, if the backend has worked it out.
        """
        views = views or self._views().map(lambda view: view.of(logits))
        if not math.isfinite(views.constrained.best_score()):
            raise ModelError("the model gave no finite logit for any allowed token. Try a wider dtype.")
        may_overrule = views.unbudgeted is not views.sampled and self.overruled_at is None and not is_decided
        return Choices(
            views.raw,
            views.allowed,
            views.constrained,
            views.sampled,
            views.unbudgeted if may_overrule else None,
            self._miss(views.raw, views.allowed) if self._is_json else None,
        )

    def _penalized_tokens(self) -> list[int]:
        """In JSON, only the words of string values are penalized, and only inside a string value.

        Beside tools, the same holds for free text.
        """
        if reply := self.reply():
            return [self.token_ids[at] for at in reply.text_tokens] if reply.is_in_text else []
        tracker = self.values()
        if not tracker or not tracker.has_begun:
            return list(self.token_ids)
        return [self.token_ids[at] for at in tracker.string_tokens] if tracker.is_in_string else []

    def _miss(self, raw: Logits, masked: Logits) -> Miss | None:
        wish = raw.best_token()
        if masked.score_of(wish) > -math.inf:
            return None
        best = masked.best_token()
        allowed = raw.score_of(best) - masked.score_of(best)
        text = self._table.texts[wish] if wish < len(self._table.texts) else None
        return Miss((text or b"").decode(errors="replace"), allowed)

    def choices_without(self, choices: Choices, tokens: Sequence[int]) -> Choices:
        """The choices with these tokens set aside, or the same ones if nothing else could be chosen."""
        wishes, others = choices.allowed.without(tokens), choices.sampled.without(tokens)
        if wishes.best_score() > -math.inf == choices.constrained.score_of(wishes.best_token()):
            self.note_overruled(len(self.token_ids))
        if others.best_score() == -math.inf:
            return choices
        unbudgeted = choices.unbudgeted and choices.unbudgeted.without(tokens)
        return choices._replace(sampled=others, unbudgeted=unbudgeted)

    def may_be_overruled(self, likeliest: Sequence[int]) -> bool:
        """Whether the budget may have overruled the model, judged from a few top tokens. In doubt, it has."""
        matcher = self.matcher
        if not matcher or self.overruled_at is not None or not matcher.fill_mask(self._vocabulary.new_mask()):
            return False
        wish = next((token for token in likeliest if without_budget(matcher).advance(token)), None)
        return wish is None or not self.allows(wish)

    def allows(self, token: int) -> bool:
        return not self.matcher or self.matcher.fork().advance(token)

    def take(self, token: int, choices: Choices | None = None, is_overruled: bool = False) -> None:
        """Adds a token that the mask allows. `choices` are left out if the model was not asked."""
        if self.matcher and not self.matcher.advance(token):
            raise refused_own_token(token)
        if is_overruled or (choices and _is_overruled(choices)):
            self.note_overruled(len(self.token_ids))
        if choices and self._is_json:
            self.misses[len(self.token_ids)] = choices.miss
        if choices and self.request.needs_logprobs:
            self._note_logprobs(token, choices)
        self.token_ids.append(token)
        # Only a constraint makes special tokens part of the text.
        self._text.add(self._table.shown(token) if self.matcher else self._table.texts[token] or b"")
        self.finish_reason = self._reason_to_finish()

    def note_overruled(self, token: int) -> None:
        """Notes that, from this index on, the output may differ from one with a roomy budget."""
        self.overruled_at = token if self.overruled_at is None else min(self.overruled_at, token)
        if self.finish_reason == "stop":
            self.finish_reason = "budget"

    def _note_logprobs(self, token: int, choices: Choices) -> None:
        self.logprobs.append(choices.raw.score_of(token))
        self.allowed_logprobs.append(choices.allowed.score_of(token))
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
        scores = self.logprobs, self.allowed_logprobs, self.constrained_logprobs, self.sampled_logprobs
        for column in (self.token_ids, self.alternatives, *scores):
            del column[length:]
        self.misses = {at: miss for at, miss in self.misses.items() if at < length}
        self.repaired = {at: pointer for at, pointer in self.repaired.items() if at < length}
        self._text.rewind(length)
        self.weight = sum(self.constrained_logprobs)
        if self.overruled_at is not None and self.overruled_at >= length:
            self.overruled_at = None
        self.finish_reason, self._tracker, self._reply = None, None, None

    def fork(self) -> Output:
        """An independent copy."""
        twin = copy.copy(self)
        twin.matcher = self.matcher.fork() if self.matcher else None
        twin.token_ids, twin.logprobs = list(self.token_ids), list(self.logprobs)
        twin.allowed_logprobs = list(self.allowed_logprobs)
        twin.constrained_logprobs = list(self.constrained_logprobs)
        twin.sampled_logprobs, twin.alternatives = list(self.sampled_logprobs), list(self.alternatives)
        twin.misses, twin.repaired = dict(self.misses), dict(self.repaired)
        twin._text, twin._tracker = self._text.fork(), self._tracker and self._tracker.fork()
        twin._reply = self._reply and self._reply.fork()
        return twin

    @property
    def text(self) -> str:
        return self._text.whole()

    def settled_text(self, start: int) -> str:
        """The text after `start` that a stream may show, since nothing will take it back."""
        if self.finish_reason:
            return self.text[start:]
        end = self._text.settled_length()
        if self.final_tokens is not None:
            end = min(end, self._text.length_of(self.final_tokens))
        return self._text.after(start)[: max(end - start, 0)]

    def thought_length(self) -> int:
        """The number of tokens of the thought, with its markers."""
        reader = answer_reader(self._constraint)
        if not reader or split_thought(self._constraint, self.text)[0] is None:
            return 0
        for index in range(len(self.token_ids)):
            reader.read(self._text.of_token(index))
            if reader.has_begun:
                return index + 1
        return len(self.token_ids)

    def outline(self) -> Outline:
        """What the schema says about each value. The answer must be JSON."""
        schema = answer_of(self._constraint)
        assert isinstance(schema, JsonSchema)
        self._outline = self._outline or outline_of(schema)
        return self._outline

    def values(self) -> ValueTracker | None:
        """The places of the answer's values so far, or None if the answer is not JSON.

        The tracker is made and fed only on demand, so that other outputs don't pay for it.
        """
        if not self._constraint or not self._is_json:
            return None
        self._tracker = self._tracker or ValueTracker(self._constraint)
        for index in range(len(self._tracker.token_ends), len(self.token_ids)):
            self._tracker.read(self._text.of_token(index), self.token_ids[index] in self._table.ends)
        return self._tracker

    def reply(self) -> ReplyTracker | None:
        """The calls so far, or None if the answer has no tools. It is fed on demand, like `values`."""
        if not self._constraint or not self.tools:
            return None
        self._reply = self._reply or ReplyTracker(self._constraint, self.tools)
        for index in range(len(self._reply.pieces), len(self.token_ids)):
            self._reply.read(self._text.of_token(index))
        return self._reply


def null_tokens(table: TokenTable) -> list[int]:
    return [table.ids[text] for text in (b" null", b"null") if text in table.ids]


def _is_overruled(choices: Choices) -> bool:
    """Whether the budget bans the token that the model likes best among those that the constraint allows."""
    if choices.unbudgeted is None:
        return False
    return choices.constrained.score_of(choices.unbudgeted.best_token()) == -math.inf

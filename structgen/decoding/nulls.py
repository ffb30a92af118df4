"""Decides when an optional value is a guess, which should be null or be left out.

A small model nearly always begins a value, even for a fact that its text lacks. But then it has no clear
favourite, while it copies a fact that is there with confidence. So a value is judged once it is whole: by how
clearly the model chose it, by how far it beats null, and by whether the prompt has it.
"""

from __future__ import annotations

import json
import math
from typing import NamedTuple

from structgen.compilers.json_cursor import pointer_of
from structgen.decoding.output import Choices, Output, null_tokens
from structgen.decoding.samplers import Greedy
from structgen.decoding.source import Source
from structgen.decoding.values import Span, ValueTracker
from structgen.guides.interface import tokens_of
from structgen.guides.vocabulary import Vocabulary


class _Proof(NamedTuple):
    """A value is no guess if it reaches either figure."""

    # Its share of the probability of all the values that the constraint allows, null aside.
    share: float
    # How much likelier than null the model itself finds it, as a log-probability.
    lead: float


# These were chosen on other rows than those that the docs report on.
_IN_THE_PROMPT = _Proof(share=0.4, lead=5.5)
_NOT_IN_THE_PROMPT = _Proof(share=0.7, lead=10)
_TRUE_OR_FALSE = _Proof(share=0.5, lead=10)
# A longer value is kept, since prose is unlikely just for its length.
_MOST_WORDS = 5
_MOST_TOKENS = {"string": 24, "number": 24, "word": 24, "object": 64}
# The model's own null is taken on trust if it has this much of the probability.
_SURE_NULL = math.log(0.9)


class Null(NamedTuple):
    """The way to write no value at one place."""

    # The token for null, or None if the schema wants the key left out instead.
    token: int | None
    # The log-probability of null before the mask, and under the constraint.
    own: float
    allowed: float
    # The position in the answer from which the text would be taken back.
    position: int
    # Whether the model chose null here, and was made to try a value instead.
    was_set_aside: bool = False


class NullRule:
    """Remembers how likely null was at the start of each of one sample's values, until it is judged."""

    def __init__(self, vocabulary: Vocabulary, source: Source) -> None:
        self._tokens, self._source = null_tokens(tokens_of(vocabulary)), source
        # The keys are the indexes of the values' first tokens.
        self._nulls: dict[int, Null] = {}
        self._has_chosen_null = False

    def begin_value(self, output: Output, tracker: ValueTracker, choices: Choices) -> Choices:
        """Takes the scores of a value's first token, and returns those to choose it by."""
        parent, first = tracker.open[-1] if tracker.open else None, len(output.token_ids)
        # An item of a list is a place that the model itself has opened, so it has something to put there.
        if not _is_greedy(output) or (parent and parent.kind == "array"):
            return choices
        allowed = [token for token in self._tokens if choices.allowed.score_of(token) > -math.inf]
        if not allowed:
            if parent and _has_optional_keys(output, parent):
                own = max(map(choices.raw.score_of, self._tokens), default=0)
                self._nulls[first] = Null(None, own, -math.inf, tracker.member_start(parent))
            return choices
        token = max(allowed, key=choices.raw.score_of)
        null = Null(token, choices.raw.score_of(token), choices.allowed.score_of(token), tracker.length)
        # A model imitates its own answer, so a null of ours makes it too ready to write the next one.
        if self._has_chosen_null and choices.allowed.best_token() == token and null.allowed < _SURE_NULL:
            others = output.choices_without(choices, allowed)
            null, choices = null._replace(was_set_aside=others is not choices), others
        self._nulls[first] = null
        return choices

    def enter_value(self, output: Output, tracker: ValueTracker) -> None:
        """Notes a value whose beginning was forced, so that the model never had null before it."""
        *parents, span = tracker.open
        if _is_greedy(output) and parents and _has_optional_keys(output, parents[-1]):
            self._nulls[span.first_token] = Null(None, 0, -math.inf, tracker.member_start(parents[-1]))

    def undecided(self, output: Output, tracker: ValueTracker) -> list[int]:
        """The indexes of the tokens from which a value or a key may yet be taken back."""
        positions = [null.position for null in self._nulls.values()]
        if _is_greedy(output) and tracker.open and _has_optional_keys(output, tracker.open[-1]):
            positions.append(tracker.member_start(tracker.open[-1]))
        return list(map(tracker.token_at, positions))

    def forget_after(self, token: int) -> None:
        self._nulls = {at: null for at, null in self._nulls.items() if at <= token}

    def null_for(self, output: Output, span: Span) -> Null | None:
        """The null that should take this value's place, if one should."""
        null, tracker = self._nulls.get(span.first_token), output.values()
        if null is None or tracker is None:
            return None
        may_go = null.token is not None or span.path[-1] in output.outline().optional_keys(span.path[:-1])
        is_guess = may_go and self._is_guess(output, tracker, span, null)
        if is_guess is None:
            return None
        del self._nulls[span.first_token]
        is_null = tracker.text(span.start, span.start + 1) == "n"
        if is_guess or (is_null and span.first_token in output.repaired):
            self._has_chosen_null = True
        if is_null:
            return None
        if null.was_set_aside and not is_guess:
            output.repaired[span.first_token] = span.pointer
        return null if is_guess else None

    def _is_guess(self, output: Output, tracker: ValueTracker, span: Span, null: Null) -> bool | None:
        """It is None while more of the value is needed to tell."""
        last = len(output.token_ids) if span.last_token is None else span.last_token
        if last - span.first_token > _MOST_TOKENS.get(span.kind, -1):
            return null.was_set_aside
        if span.is_scalar:
            if span.end is None and span.kind != "word":
                return None
            return self._is_leaf_a_guess(output, tracker, span, null)
        # An object is a guess if the prompt has none of its texts and numbers, and one of them is a guess.
        leaves = [
            leaf
            for leaf in tracker.recent(span.first_token)
            if leaf.kind in ("string", "number") and leaf.end is not None and leaf.start > span.start
        ]
        if any(self._source.has_value(_content(tracker, leaf)) for leaf in leaves):
            return False
        if span.end is None:
            return None
        guesses = (self._is_leaf_a_guess(output, tracker, leaf, null) for leaf in leaves)
        return null.was_set_aside or any(guesses)

    def _is_leaf_a_guess(self, output: Output, tracker: ValueTracker, leaf: Span, null: Null) -> bool:
        if leaf.kind == "word":
            if tracker.text(leaf.start, leaf.start + 1) == "n":
                return False
            proof, end = _TRUE_OR_FALSE, tracker.token_at(leaf.start) + 1
        else:
            content = _content(tracker, leaf)
            if len(content.split()) > _MOST_WORDS:
                return null.was_set_aside
            proof = _IN_THE_PROMPT if self._source.has_value(content) else _NOT_IN_THE_PROMPT
            if proof is _IN_THE_PROMPT and leaf.first_token in output.repaired:
                # A value that had to be searched for is unlikely because of its spelling.
                return False
            # The closing token also decides what follows the value, so it is left out.
            end = max(leaf.last_token or 0, leaf.first_token + 1)
        if null.was_set_aside and proof is not _IN_THE_PROMPT:
            return True
        tokens = slice(leaf.first_token, end)
        share = math.exp(sum(output.allowed_logprobs[tokens]))
        if proof is not _TRUE_OR_FALSE:
            share /= max(-math.expm1(null.allowed), share, 1e-9)
        return share < proof.share and sum(output.logprobs[tokens]) < null.own + proof.lead


def without_the_member(output: Output, tracker: ValueTracker, span: Span, position: int) -> list[str]:
    """The texts that may take the place of a key and its value: a later key, or the object's end."""
    parent, keys = span.path[:-1], output.outline().keys(span.path[:-1])
    written = {other.path[-1] for other in tracker.closed if other.path and other.path[:-1] == parent}
    later = [
        json.dumps(key, ensure_ascii=False) + ":"
        for key in keys
        if key not in written and pointer_of([*parent, key]) not in output.left_out
    ]
    commas = [""] if tracker.text(position - 1, position) == "{" else [", ", ","]
    going_on = [comma + key for key in later for comma in commas]
    if span.pointer in output.left_out:
        # The model has come back to a key that was taken out, and might do so for ever.
        return ["}"]
    had_ended = span.end is not None and tracker.text(span.end).lstrip().startswith("}")
    return ["}", *going_on] if had_ended else [*going_on, "}"]


def _is_greedy(output: Output) -> bool:
    """A drawn value is unlikely by design, which says nothing about the text."""
    return isinstance(output.request.sampler, Greedy)


def _has_optional_keys(output: Output, span: Span) -> bool:
    return span.kind == "object" and bool(output.outline().optional_keys(span.path))


def _content(tracker: ValueTracker, leaf: Span) -> str:
    text = tracker.text(leaf.start, leaf.end)
    return str(json.loads(text, strict=False)) if leaf.kind == "string" else text

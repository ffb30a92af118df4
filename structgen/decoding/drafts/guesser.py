"""Guesses how one sample will go on, and learns from what it does write."""

from __future__ import annotations

import functools
import itertools
import re
import weakref
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from cachetools import LRUCache

from structgen.decoding.drafts.sources import CONTEXT_TOKENS, WORD, History, PromptText, Proposal
from structgen.decoding.jump_forward import forced_tokens
from structgen.decoding.output import Output
from structgen.decoding.request import Request
from structgen.decoding.samplers import Multinomial
from structgen.decoding.sequence import Sequence
from structgen.guides.guide import Guide
from structgen.guides.interface import forced_text, state_hash, tokens_of
from structgen.guides.matcher import Matcher
from structgen.prompts.prompter import Prompter

_MOST_TOKENS = 32
_MOST_HISTORIES = 16
# A context is a state of the constraint and this many last tokens. The longest that is known is used.
_CONTEXT_LENGTHS = (3, 1, 0)
# A word that the prompt lacks counts for this much beside one that it has.
_ABSENT_WORD = 0.1
_FORCED_CHANCE = 0.7
# A first estimate counts as this many tries. Each try counts a little less than the next.
_ESTIMATE_TRIES = 4
_FADING = 0.98
_LAYOUT = re.compile(rb'[\s{}\[\]:,"]+')


class Run(NamedTuple):
    """A guessed token and the forced ones after it. Its chance includes that of the runs before it."""

    tokens: list[int]
    chance: float


class Guessers:
    """What a model has learned for its drafts. Only the model's own thread may use it."""

    def __init__(self, prompter: Prompter, has_half_precision: bool) -> None:
        self._has_half_precision = has_half_precision
        self.prompter, self.table = prompter, tokens_of(prompter.vocabulary)
        # This has only tokens of JSON's punctuation and blanks, so all requests may share it.
        self.layout = History()
        self._histories: LRUCache[weakref.ref[Guide], History] = LRUCache(_MOST_HISTORIES)
        # These are the hits and the tries of each kind of guess.
        self._records: dict[Hashable, tuple[float, float]] = {}

    def guesser_for(self, request: Request) -> Guesser | None:
        # In half precision, the size of a pass changes its rounding so much that a seed would not repeat.
        is_seeded = isinstance(request.sampler, Multinomial) and request.sampler.seed is not None
        if not request.drafts or (is_seeded and self._has_half_precision):
            return None
        if request.guide and request.shares_history:
            return Guesser(request, self, self._histories.setdefault(weakref.ref(request.guide), History()))
        return Guesser(request, self, History())

    def chance_of(self, kind: Hashable, estimate: float) -> float:
        """Corrects a first estimate by how often such guesses have been right."""
        hits, tries = self._records.get(kind, (0, 0))
        return (hits + _ESTIMATE_TRIES * estimate) / (tries + _ESTIMATE_TRIES)

    def record(self, kind: Hashable, was_right: bool) -> None:
        hits, tries = self._records.get(kind, (0, 0))
        self._records[kind] = hits * _FADING + was_right, tries * _FADING + 1


class Guesser:
    """Makes the drafts of one sample."""

    def __init__(self, request: Request, shared: Guessers, history: History) -> None:
        self._request, self._shared, self._history, self._table = request, shared, history, shared.table
        # These are the last draft's guesses and their kinds, by their indexes in the output.
        self._guessed: dict[int, tuple[int, Hashable]] = {}

    @functools.cached_property
    def _prompt(self) -> PromptText:
        return PromptText(self._request.prompt, self._table)

    def learn(self, output: Output, token: int) -> None:
        """Takes the token that the output is about to take."""
        if guessed := self._guessed.pop(len(output.token_ids), None):
            self._shared.record(guessed[1], guessed[0] == token)
            if guessed[0] != token:
                self._guessed.clear()
        recent = output.token_ids[-CONTEXT_TOKENS:]
        for context in _contexts(output.matcher, recent):
            self._history.add(context, token)
        if output.matcher and recent and self._is_layout(recent[-1]) and self._is_layout(token):
            self._shared.layout.add(recent[-1], token)

    def runs(self, sequence: Sequence, least_chance: float) -> Iterator[Run]:
        """The runs that may follow the tokens ahead, for as long as they have this chance."""
        output, chance = sequence.output, 1.0
        matcher = output.matcher.fork() if output.matcher else None
        if matcher:
            for token in sequence.ahead:
                matcher.advance(token)
        recent = output.token_ids[-CONTEXT_TOKENS:] + sequence.ahead
        length = len(output.token_ids) + len(sequence.ahead)
        # The last token of an output is never fed.
        most = min(length + _MOST_TOKENS, self._request.max_tokens - 1)
        self._guessed.clear()
        while best := self._best(matcher, recent):
            # A guess that is too unlikely to be fed is noted too, so that its kind can prove itself.
            self._guessed[length] = best.token, self._kind(best)
            chance *= self._chance(best)
            if chance < least_chance or best.token in self._table.ends:
                return
            tokens = [best.token, *self._forced_after(matcher, [*recent, best.token])]
            recent, length = recent + tokens, length + len(tokens)
            if length > most:
                return
            yield Run(tokens, chance)

    def _forced_after(self, matcher: Matcher | None, recent: list[int]) -> list[int]:
        """The tokens that jump-forward would add. The matcher has taken those before, and takes these."""
        if not matcher or not self._request.jump_forward:
            return []
        forced = forced_tokens(matcher, recent, self._shared.prompter.encode_text)
        return list(itertools.takewhile(matcher.advance, forced))

    def _best(self, matcher: Matcher | None, recent: list[int]) -> Proposal | None:
        """The likeliest proposal that the matcher allows. The matcher takes it."""
        ranked = sorted(self._proposals(matcher, recent), key=self._chance, reverse=True)
        return next((own for own in ranked if not matcher or matcher.advance(own.token)), None)

    def _kind(self, proposal: Proposal) -> Hashable:
        return self._request.guide is None, proposal.source, round(proposal.chance * 4)

    def _chance(self, proposal: Proposal) -> float:
        return self._shared.chance_of(self._kind(proposal), proposal.chance)

    def _proposals(self, matcher: Matcher | None, recent: list[int]) -> Iterator[Proposal]:
        for context in _contexts(matcher, recent):
            if counts := self._history.after(context):
                weights = {token: count * self._weight_of(token) for token, count in counts.items()}
                yield from _shares(weights, f"history of {len(context) - 1}")
                break
        if copy := self._prompt.continuation(recent):
            yield copy
        if not matcher:
            return
        if recent:
            yield from _shares(self._shared.layout.after(recent[-1]), "layout")
        for token in self._table.tokenize(forced_text(matcher)[:_MOST_TOKENS])[:1]:
            yield Proposal(token, _FORCED_CHANCE, "forced")

    def _weight_of(self, token: int) -> float:
        """An answer's words are mostly its prompt's, whatever the answers to other prompts had."""
        word = WORD.search(self._table.texts[token] or b"")
        return _ABSENT_WORD if word and not self._prompt.has(word[0]) else 1

    def _is_layout(self, token: int) -> bool:
        return bool(_LAYOUT.fullmatch(self._table.texts[token] or b""))


def _contexts(matcher: Matcher | None, recent: list[int]) -> list[tuple[int, ...]]:
    state = state_hash(matcher) if matcher else 0
    return [(state, *recent[len(recent) - count :]) for count in _CONTEXT_LENGTHS if count <= len(recent)]


def _shares(weights: dict[int, float], source: str) -> list[Proposal]:
    # Half a count is left for a token that has not been seen here yet.
    total = sum(weights.values()) + 0.5
    return [Proposal(token, weight / total, source) for token, weight in weights.items()]

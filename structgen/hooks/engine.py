"""What the drop-in engines of vLLM and SGLang share.

Such a host drives a matcher itself, and can fail one request. It does so when the matcher refuses a token, so
that is how a fault in a mask is reported too.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from structgen.compilers.hosted import Asked, Thought
from structgen.errors import UsageError
from structgen.guides.guide import Guide
from structgen.guides.interface import tokens_of, vocabulary_of
from structgen.guides.matcher import Matcher
from structgen.guides.vocabulary import Vocabulary

_KEPT_GUIDES = 256
# So many of a prompt's last tokens are searched for the marker that opens a thought.
_ENDING_TOKENS = 256
_log = logging.getLogger("structgen")


def refuse_conflicts(params: Any, names: Iterable[str]) -> None:
    """Refuses a request whose sampling parameters set one of these."""
    for name in names:
        if getattr(params, name, None):
            raise UsageError(f"{name} could break the constraint. Leave it out.")


class Engine:
    """A model's vocabulary, and the guides that its requests have asked for lately."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self._table = vocabulary, tokens_of(vocabulary)
        self.guide = lru_cache(_KEPT_GUIDES)(self._compile)

    def _compile(self, asked: Asked) -> Guide:
        """The first mask is made here, on the host's thread for compiles, and not between two steps."""
        guide = Guide(asked.constraint(), self.vocabulary)
        guide.matcher().fill_mask(self.vocabulary.new_mask())
        return guide

    def thought_after(self, prompt: Sequence[int], thought: Thought) -> Thought:
        """The thought without its first marker, if the prompt has that already."""
        known = [token for token in prompt[-_ENDING_TOKENS:] if 0 <= token < len(self.vocabulary)]
        ending = self.vocabulary.decode(known, show_special=True).rpartition(thought.end)[2]
        return thought._replace(start=None) if not thought.start or thought.start in ending else thought

    def check_stops(self, texts: Iterable[str], token_ids: Iterable[int]) -> None:
        """Refuses a way to stop that could cut an output short. One at a special token can't."""
        for text in texts:
            if text not in self._table.specials:
                raise UsageError(
                    f"the stop string {text!r:.60} could cut a constrained output short. Leave it out."
                )
        for token in token_ids:
            if 0 <= token < len(self.vocabulary) and self._table.texts[token] is not None:
                raise UsageError(
                    f"the stop token {token} could cut a constrained output short. Leave it out."
                )


class HostedMatcher:
    """One request's matcher. None of its methods raises, since that would end the host's other requests."""

    def __init__(self, matcher: Matcher) -> None:
        self._matcher, self._length, self._has_failed = matcher, 0, False

    @property
    def is_finished(self) -> bool:
        return self._matcher.is_finished

    def take(self, tokens: Iterable[int]) -> int:
        """Takes tokens up to the first that is not allowed, and counts them."""
        start, size = self._length, len(vocabulary_of(self._matcher))
        try:
            for token in tokens:
                if self._has_failed or not 0 <= token < size or not self._matcher.advance(token):
                    break
                self._length += 1
        except Exception as error:
            self._fail(error)
        return self._length - start

    def take_all(self, tokens: Sequence[int]) -> bool:
        """Takes all of the tokens, or none."""
        count = self.take(tokens)
        if count < len(tokens):
            self.rollback(count)
        return count == len(tokens)

    def count_allowed(self, tokens: Sequence[int]) -> int:
        count = self.take(tokens)
        self.rollback(count)
        return count

    def rollback(self, count: int | None = None) -> None:
        """Takes back so many tokens, or all of them."""
        count = self._length if count is None else min(count, self._length)
        self._matcher.rollback(count)
        self._length -= count

    def fill(self, masks: Any, row: int) -> None:
        """Writes a row of an int32 tensor on the CPU."""
        try:
            self._matcher.fill_mask(masks.numpy()[row])
        except Exception as error:
            self._fail(error)
            masks[row] = -1

    def _fail(self, error: Exception) -> None:
        _log.error("a request's mask can't be made, so that request fails: %s", error)
        self._has_failed = True

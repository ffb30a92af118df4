"""The kernel's `Sequence`, in Python, over any automaton on tokens. It keeps no budget."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from structgen import _kernel
from structgen.errors import ModelError
from structgen.guides.vocabulary import Vocabulary


class Automaton(Protocol):
    """Its states are hashable, and never change."""

    start: Any

    def mask(self, state: Any) -> NDArray[np.int32]:
        """The tokens that may come next, with the end tokens if the state is final."""

    def after(self, state: Any, token: int) -> Any:
        """For a token of the mask that is not an end token."""


class _Step(NamedTuple):
    previous: Any
    state: Any
    length: int = 0
    ends: bool = False


def start_of(automaton: Automaton, vocabulary: Vocabulary) -> _kernel.Sequence:
    return cast(_kernel.Sequence, _Sequence(automaton, vocabulary, _Step(None, automaton.start)))


def mask_with_ends(vocabulary: Vocabulary, tokens: Sequence[int], is_final: bool) -> NDArray[np.int32]:
    """`tokens` less any end token that an engine put there, and all end tokens if the state is final."""
    ends = vocabulary._end_mask
    return vocabulary._mask_of(tokens) | ends if is_final else vocabulary._mask_of(tokens) & ~ends


class _Sequence:
    def __init__(self, automaton: Automaton, vocabulary: Vocabulary, last: _Step) -> None:
        self._automaton, self._vocabulary, self._last = automaton, vocabulary, last

    def fork(self) -> _Sequence:
        return _Sequence(self._automaton, self._vocabulary, self._last)

    def with_budget(self, tokens: int) -> _Sequence:
        assert tokens == _kernel.NO_LIMIT
        return self.fork()

    def length(self) -> int:
        return self._last.length

    def finished(self) -> bool:
        return self._last.ends

    def complete(self) -> bool:
        return any(map(self._allows, self._vocabulary.eos_token_ids))

    def _mask(self) -> NDArray[np.int32]:
        if self._last.ends:
            return self._vocabulary._end_mask
        return self._automaton.mask(self._last.state)

    def _allows(self, token: int) -> bool:
        return bool(self._mask()[token // 32] >> token % 32 & 1)

    def fill_mask(self, mask: Any) -> bool:
        words = self._mask()
        if not isinstance(mask, np.ndarray) or (mask.shape, mask.dtype) != (words.shape, words.dtype):
            raise TypeError("wrong mask")
        if not words.any():
            raise ModelError(
                'the engine allows no token here. Use engine="structgen", which has no dead ends.'
            )
        mask[:] = words
        return False

    def advance(self, token: int) -> bool:
        token, last = self._vocabulary._checked_id(token), self._last
        if not self._allows(token):
            return False
        ends = token in self._vocabulary.eos_token_ids
        state = last.state if ends else self._automaton.after(last.state, token)
        self._last = _Step(last, state, last.length + 1, ends)
        return True

    def rollback(self, count: int) -> None:
        for _ in range(count):
            self._last = self._last.previous

    def forced_text(self) -> bytes:
        return b""

    def same_state(self, other: Any) -> bool:
        if getattr(other, "_automaton", None) is not self._automaton:
            return False
        return (other._last.state, other._last.ends) == (self._last.state, self._last.ends)

    def state_hash(self) -> int:
        return hash(self._last.state)

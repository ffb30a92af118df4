"""Lets a `Matcher` follow any automaton on tokens, in place of the kernel. It keeps no budget."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from structgen import _kernel
from structgen.errors import ModelError
from structgen.guides.vocabulary import Vocabulary


class Schema(NamedTuple):
    """A JSON Schema as text, with the settings of its `JsonSchema`."""

    text: str
    key_order: str
    whitespace: str


# Another engine compiles a regex's pattern or a schema.
Source: TypeAlias = str | Schema


class Automaton(Protocol):
    """A state machine on tokens. Its states are hashable, and never change."""

    start: Any

    def mask(self, state: Any) -> NDArray[np.int32]:
        """The tokens that may come next, with the end tokens if the state is final."""

    def after(self, state: Any, token: int) -> Any:
        """The next state, for a token that the mask allows and that is not an end token."""


class GivenTokens:
    """An automaton that allows one list of tokens, in which None stands for any end token."""

    start = 0

    def __init__(self, tokens: Sequence[int | None], vocabulary: Vocabulary) -> None:
        self._tokens, self._table = tokens, vocabulary._table

    def mask(self, state: int) -> NDArray[np.int32]:
        token = self._tokens[state] if state < len(self._tokens) else None
        return self._table.end_mask if token is None else self._table.mask_of([token])

    def after(self, state: int, token: int) -> int:
        return state + 1


class _Link(NamedTuple):
    """The state after one token, with a link to the state before it for rolling back."""

    previous: Any
    state: Any
    length: int = 0
    ends: bool = False


def start_of(automaton: Automaton, vocabulary: Vocabulary) -> _kernel.Sequence:
    """A stand-in for the kernel's sequence, at the automaton's start."""
    return cast(_kernel.Sequence, _Sequence(automaton, vocabulary, _Link(None, automaton.start)))


def mask_with_ends(vocabulary: Vocabulary, tokens: Sequence[int], is_final: bool) -> NDArray[np.int32]:
    """The mask of `tokens`, which has all the end tokens if the state is final, and otherwise none."""
    mask, ends = vocabulary._table.mask_of(tokens), vocabulary._table.end_mask
    return mask | ends if is_final else mask & ~ends


class _Sequence:
    """It has the methods of the kernel's `Sequence` that a matcher calls."""

    def __init__(self, automaton: Automaton, vocabulary: Vocabulary, last: _Link) -> None:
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
            return self._vocabulary._table.end_mask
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
        token, last = self._vocabulary._table.checked_id(token), self._last
        if not self._allows(token):
            return False
        ends = token in self._vocabulary.eos_token_ids
        state = last.state if ends else self._automaton.after(last.state, token)
        self._last = _Link(last, state, last.length + 1, ends)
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

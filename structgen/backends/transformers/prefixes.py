"""The prefix cache: the slots of earlier sequences, which a later one with the same beginning takes over."""

from __future__ import annotations

import collections
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from structgen.backends.transformers.pool import Pool, Slot
from structgen.backends.transformers.weights import contents_of, unknown, versions_of

# The rest of the bound is room for running sequences, so that an ordinary call need not grow the pool.
_KEPT_SHARE = 0.75

# A slot is known by the identity of the slot before it, by its token, and by `Past.is_long`.
Key = tuple[int, int, bool]


class Past(NamedTuple):
    """A sequence's last slot, which keeps the earlier ones alive, and the index and the token of each."""

    last: Slot | None
    slots: NDArray[np.int64]
    tokens: NDArray[np.int64]
    # Whether it was computed with the long frequencies of long RoPE.
    is_long: bool
    # The pool's count of `compactions` when `slots` was written.
    compactions: int = 0

    def extended(self, slots: Sequence[Slot], tokens: Sequence[int], is_long: bool = False) -> Past:
        if not slots:
            return self
        indexes = np.concatenate([self.slots, [slot.index for slot in slots]])
        return Past(slots[-1], indexes, np.concatenate([self.tokens, tokens]), is_long, self.compactions)

    def shortened(self, length: int) -> Past:
        last = self.last
        for _ in range(len(self.slots) - length):
            last = last.parent if last else None
        return self._replace(last=last, slots=self.slots[:length], tokens=self.tokens[:length])

    def located_in(self, pool: Pool) -> Past:
        """The same past with the indexes that its slots have now, since compacting the pool moves them."""
        if self.compactions == pool.compactions:
            return self
        indexes, slot = [], self.last
        while slot:
            indexes.append(slot.index)
            slot = slot.parent
        return self._replace(slots=np.array(indexes[::-1], np.int64), compactions=pool.compactions)


NO_PAST = Past(None, np.empty(0, np.int64), np.empty(0, np.int64), is_long=False)


class Prefixes:
    """It implements `PrefixCache`. Between calls, its pool takes at most `most_bytes`."""

    def __init__(self, model: Any, most_bytes: int, longest_short: float) -> None:
        self.pool, self._model = Pool(), model
        self._most_bytes, self._longest_short = most_bytes, longest_short
        # This has every computed slot that is alive, whether a running sequence or the cache holds it.
        self.known: weakref.WeakValueDictionary[Key, Slot] = weakref.WeakValueDictionary()
        # The slot that was used least lately is first. A slot always comes before its parent.
        self._kept: collections.OrderedDict[Slot, None] = collections.OrderedDict()
        self._versions: object = None
        self._contents: object = None

    def drop_if_stale(self, was_idle: bool) -> None:
        versions, contents = versions_of(self._model), self._contents
        if was_idle:
            # A cache that is off has nothing that would be worth reading all weights for.
            contents = contents_of(self._model) if self._most_bytes else unknown()
        with self.pool.lock:
            if (versions, contents) != (self._versions, self._contents):
                self.known.clear()
                self.release()
                # The new weights may have another dtype, or be on another device.
                if not self.pool.used_slots:
                    self.pool.compact([], 0)
            self._versions, self._contents = versions, contents

    def release(self) -> None:
        """Lets go of the slots that no running sequence needs. The caller holds the pool's lock."""
        self._kept.clear()

    def extend(self, past: Past | None, prompt: Sequence[int]) -> tuple[Past, int]:
        past, found, is_long = past or NO_PAST, [], len(prompt) > self._longest_short
        last, start = past.last, len(past.slots)
        with self.pool.lock:
            past = past.located_in(self.pool)
            for position in range(start, len(prompt) - 1):
                last = self.known.get((id(last), prompt[position], is_long))
                if last is None:
                    break
                found.append(last)
            return past.extended(found, prompt[start : start + len(found)], is_long), start + len(found)

    def keep(self, past: Past | None) -> None:
        with self.pool.lock:
            slot = past.last if past else None
            while slot:
                self._kept[slot] = None
                self._kept.move_to_end(slot)
                slot = slot.parent
            for _ in range(len(self._kept) - int(_KEPT_SHARE * self._room())):
                self._kept.popitem(last=False)

    @torch.inference_mode()
    def trim(self) -> None:
        with self.pool.lock:
            # An open `generate_steps` may have slots of its own, which compacting would lose.
            if self.pool.allocated_slots > self._room() and self.pool.used_slots == len(self._kept):
                try:
                    self.pool.compact(list(self._kept), self._room())
                except BaseException:
                    # Some tensors have moved and some have not, so none of them can be trusted.
                    self.known.clear()
                    self.release()
                    self.pool.compact([], 0)
                    raise

    def _room(self) -> int:
        """The number of slots that fit the bound."""
        return self._most_bytes // max(self.pool.slot_bytes, 1)

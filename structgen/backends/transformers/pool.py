"""The pool that holds the keys and values of all sequences, with a slot for each token."""

from __future__ import annotations

import heapq
import threading
import weakref
from typing import Any

import torch
from transformers import DynamicCache

# An empty pool with more slots than this gives its memory back.
_MOST_IDLE_SLOTS = 2048


class Slot:
    """One token's place in the pool. It is freed when no sequence leads through it any more."""

    __slots__ = ("__weakref__", "freed", "index", "parent")

    def __init__(self, index: int, parent: Slot | None, freed: list[int]) -> None:
        self.index, self.parent, self.freed = index, parent, freed

    def __del__(self) -> None:
        self.freed.append(self.index)


class Pool(DynamicCache):
    """A cache for a transformers model. Before each pass, its owner sets `written` and `visible`."""

    def __init__(self) -> None:
        super().__init__()
        # The keys and the values of each layer.
        self.tensors: dict[tuple[int, int], torch.Tensor] = {}
        self.size = 0
        # The slots of the pass's new tokens.
        self.written: Any = None
        # The slots that the pass attends over: a tensor of them, or a count of the first ones.
        self.visible: Any = None

    def update(self, key_states: Any, value_states: Any, layer_idx: int, *_: Any, **__: Any) -> Any:
        return self._store((layer_idx, 0), key_states), self._store((layer_idx, 1), value_states)

    def erase_written(self) -> None:
        """Zeroes what the last pass wrote."""
        for tensor in self.tensors.values():
            tensor.index_fill_(2, self.written.to(tensor.device), 0)

    def _store(self, name: tuple[int, int], states: torch.Tensor) -> torch.Tensor:
        pool = self.tensors.get(name, states[:, :, :0])
        if pool.shape[2] < self.size:
            grown = states.new_zeros(1, states.shape[1], self.size * 3 // 2 + 64, states.shape[3])
            grown[:, :, : pool.shape[2]] = pool
            pool = self.tensors[name] = grown
        pool.index_copy_(2, self.written.to(pool.device), states)
        if isinstance(self.visible, int):
            return pool[:, :, : self.visible]
        return pool.index_select(2, self.visible.to(pool.device))


class Slots:
    """Hands out the slots of a pool, lowest first. Hold `lock` while using it."""

    def __init__(self) -> None:
        self.pool, self.lock = Pool(), threading.Lock()
        # Each computed slot that is alive, by the index of the slot before it and by its token.
        self.known: weakref.WeakValueDictionary[tuple[int, int], Slot] = weakref.WeakValueDictionary()
        # A failed pass may have grown the pool until no memory was left.
        self.has_failed = False
        self._free_heap: list[int] = []
        # Any thread may drop a slot, so a freed index waits here until `reclaim`.
        self._freed: list[int] = []

    def new(self, parent: Slot | None) -> Slot:
        if not self._free_heap:
            self._free_heap.append(self.pool.size)
            self.pool.size += 1
        return Slot(heapq.heappop(self._free_heap), parent, self._freed)

    def reclaim(self) -> None:
        """Makes the freed slots available again, and gives back memory that is not needed."""
        while self._freed:
            heapq.heappush(self._free_heap, self._freed.pop())
        if self.has_failed or len(self._free_heap) == self.pool.size > _MOST_IDLE_SLOTS:
            self.has_failed = False
            self._shrink()

    def _shrink(self) -> None:
        pool, free = self.pool, set(self._free_heap)
        while pool.size - 1 in free:
            pool.size -= 1
        self._free_heap = sorted(index for index in free if index < pool.size)
        for name in pool.tensors:
            if pool.tensors[name].shape[2] > 2 * pool.size:
                pool.tensors[name] = pool.tensors[name][:, :, : pool.size].clone()

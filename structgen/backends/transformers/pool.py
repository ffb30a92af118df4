"""The pool that holds the keys and values of all sequences, with a slot for each token."""

from __future__ import annotations

import heapq
import threading
from collections.abc import Hashable, Sequence

import torch

# An empty pool with more slots than this gives its memory back.
_MOST_IDLE_SLOTS = 2048
# A pool that is too small grows by half, and by this many slots.
_SPARE_SLOTS = 64


class Slot:
    """One token's place in the pool. It is freed when no sequence leads through it any more."""

    __slots__ = ("__weakref__", "freed", "index", "parent")

    def __init__(self, index: int, parent: Slot | None, freed: list[int]) -> None:
        self.index, self.parent, self.freed = index, parent, freed

    def __del__(self) -> None:
        self.freed.append(self.index)


class Pool:
    """Hands out slots, lowest first, and holds their tensors. Hold `lock` while using it."""

    def __init__(self, spare_slots: int = _SPARE_SLOTS) -> None:
        self.lock = threading.Lock()
        # Each tensor has the shape [heads, slots, width].
        self.tensors: dict[Hashable, torch.Tensor] = {}
        # All slots that are in use lie below this index.
        self.size = 0
        self.compactions = 0
        # A failed pass may have grown the pool until no memory was left.
        self.has_failed = False
        self._spare_slots = spare_slots
        self._free_heap: list[int] = []
        # Any thread may drop a slot, so a freed index waits here until `reclaim`.
        self._freed: list[int] = []

    @property
    def slot_bytes(self) -> int:
        return sum(tensor[:, :1].nbytes for tensor in self.tensors.values())

    @property
    def allocated_slots(self) -> int:
        return max((tensor.shape[1] for tensor in self.tensors.values()), default=0)

    @property
    def used_slots(self) -> int:
        return self.size - len(self._free_heap) - len(self._freed)

    def new(self, parent: Slot | None) -> Slot:
        if not self._free_heap:
            self._free_heap.append(self.size)
            self.size += 1
        return Slot(heapq.heappop(self._free_heap), parent, self._freed)

    def write(self, name: Hashable, indexes: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
        """Stores states of the shape [heads, indexes, width], and returns the whole tensor."""
        tensor = self.tensors.get(name, states[:, :0])
        if tensor.shape[1] < self.size:
            grown = states.new_zeros(states.shape[0], self.size * 3 // 2 + self._spare_slots, states.shape[2])
            grown[:, : tensor.shape[1]] = tensor
            tensor = self.tensors[name] = grown
        return tensor.index_copy_(1, indexes.to(tensor.device), states)

    def erase(self, indexes: Sequence[int]) -> None:
        """Zeroes these slots. An attention mask can't hide NaN, which would reach every later sequence."""
        for tensor in self.tensors.values():
            tensor[:, [index for index in indexes if index < tensor.shape[1]]] = 0

    def reclaim(self) -> None:
        """Makes the freed slots available again, and gives back memory that is not needed."""
        while self._freed:
            heapq.heappush(self._free_heap, self._freed.pop())
        if self.has_failed or len(self._free_heap) == self.size > _MOST_IDLE_SLOTS:
            self.has_failed = False
            self._shrink()

    def _shrink(self) -> None:
        free = set(self._free_heap)
        while self.size - 1 in free:
            self.size -= 1
        self._free_heap = sorted(index for index in free if index < self.size)
        for name in self.tensors:
            if self.tensors[name].shape[1] > 2 * self.size:
                self.tensors[name] = self.tensors[name][:, : self.size].clone()

    def compact(self, slots: Sequence[Slot], room: int) -> None:
        """Moves these slots, which must be all that are in use, to the start of tensors with this room."""
        indexes = [slot.index for slot in slots]
        # The old tensors go one by one, so that there is never much more memory in use than before.
        for name in list(self.tensors):
            tensor = self.tensors.pop(name)
            if slots:
                self.tensors[name] = tensor.new_zeros(tensor.shape[0], room, tensor.shape[2])
                self.tensors[name][:, : len(slots)] = tensor[:, indexes]
        for index, slot in enumerate(slots):
            slot.index = index
        self.size, self._free_heap = len(slots), []
        self._freed.clear()
        self.compactions += 1

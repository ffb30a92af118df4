"""Lays out one pass as a model's inputs, and runs it with the pool as the model's cache."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import DynamicCache

from structgen.backends.transformers.attention import Attention
from structgen.backends.transformers.passes import Part, Pass
from structgen.backends.transformers.pool import Pool
from structgen.backends.transformers.separate import cache_argument

# If at least this share of the slots is visible, slicing the pool is cheaper than gathering from it.
_DENSE_SHARE = 0.7
# This is the position of a slot that is no part of a sequence. It lies in every token's future.
_NEVER = 2**31 - 1


class PoolCache(DynamicCache):
    """A cache for one pass of a transformers model, which keeps the keys and values in a pool."""

    def __init__(self, pool: Pool, **options: Any) -> None:
        super().__init__(**options)
        self._pool = pool
        # The slots of the pass's new tokens, row after row.
        self.written: Any = None
        # The slots that each row attends over: a tensor of them, or a count of the first ones.
        self.visible: Any = None
        # What to add to each place in the row to get its position, for a model that counts places.
        self.offsets: Callable[[int], Any] = lambda layer: 0

    def update(self, key_states: Any, value_states: Any, layer_idx: int, *_: Any, **__: Any) -> Any:
        return self._store((layer_idx, "keys"), key_states), self._store((layer_idx, "values"), value_states)

    def get_seq_length(self, layer_idx: int = 0) -> Any:
        return self.offsets(layer_idx)

    def _store(self, name: tuple[int, str], states: torch.Tensor) -> torch.Tensor:
        tensor = self._pool.write(name, self.written, states.transpose(0, 1).flatten(1, 2))
        if isinstance(self.visible, int):
            return tensor[None, :, : self.visible]
        gathered = tensor.index_select(1, self.visible.flatten().to(tensor.device))
        return torch.unflatten(gathered, 1, self.visible.shape).transpose(0, 1)


class _Layout(NamedTuple):
    """The first three have the shape [rows, tokens]."""

    ids: NDArray[np.int64]
    positions: NDArray[np.int64]
    written: NDArray[np.int64]
    visible: NDArray[np.int64] | int
    # The positions of the visible slots in some sequences, and which of those applies to each token.
    key_positions: NDArray[np.int32]
    sequence_of: NDArray[np.int64]
    # The row of each part, and the place after its last token.
    ends: list[tuple[int, int]]


def _packed(parts: list[Part]) -> _Layout:
    counts = [len(part.tokens) for part in parts]
    seen = np.zeros(max(int(part.slots.max()) for part in parts) + 1, np.bool_)
    for part in parts:
        seen[part.slots] = True
    visible = np.flatnonzero(seen)
    is_dense = len(visible) >= _DENSE_SHARE * len(seen)
    key_positions = np.full((len(parts), len(seen) if is_dense else len(visible)), _NEVER, np.int32)
    for own, part in zip(key_positions, parts, strict=True):
        own[part.slots if is_dense else visible.searchsorted(part.slots)] = np.arange(len(part.slots))
    return _Layout(
        np.concatenate([part.tokens for part in parts])[None],
        np.concatenate([np.arange(len(part.slots) - len(part.tokens), len(part.slots)) for part in parts])[
            None
        ],
        np.concatenate([part.slots[-len(part.tokens) :] for part in parts])[None],
        len(seen) if is_dense else visible[None],
        key_positions,
        np.repeat(np.arange(len(parts)), counts)[None],
        [(0, end) for end in np.cumsum(counts).tolist()],
    )


def _padded(parts: list[Part]) -> _Layout:
    """A short row repeats its last token, which computes the same again and stores it in the same slot."""
    width, longest = max(len(part.tokens) for part in parts), max(len(part.slots) for part in parts)
    ids, visible = np.empty((len(parts), width), np.int64), np.empty((len(parts), longest), np.int64)
    for row, part in enumerate(parts):
        ids[row], visible[row] = part.tokens[-1], part.slots[-1]
        ids[row, : len(part.tokens)], visible[row, : len(part.slots)] = part.tokens, part.slots
    counts, lengths = np.array([(len(part.tokens), len(part.slots)) for part in parts]).T[:, :, None]
    positions = np.minimum(lengths - counts + np.arange(width), lengths - 1)
    return _Layout(
        ids,
        positions,
        np.take_along_axis(visible, positions, 1),
        visible,
        np.arange(longest, dtype=np.int32)[None],
        np.zeros((1, 1), np.int64),
        [(row, len(part.tokens)) for row, part in enumerate(parts)],
    )


def upload(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """Copies an array to the device. On CUDA the copy does not wait for the passes that are under way."""
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


class PassRunner:
    """Calls the model. It reads nothing back from the device, so that the host is free meanwhile."""

    def __init__(self, model: Any, attention: Attention) -> None:
        self._model, self._attention, self._cache_name = model, attention, cache_argument(model)
        self._layers = {
            module.layer_idx: module for module in model.modules() if hasattr(module, "floor_scale")
        }
        self._is_spread = len({weight.device for weight in model.parameters()}) > 1

    def run(self, own: Pass, cache: PoolCache) -> list[torch.Tensor]:
        """The wanted logits of each part."""
        layout, device = (_packed if own.is_packed else _padded)(own.parts), self._model.device
        on_device = partial(upload, device=device)
        positions = on_device(layout.positions)
        cache.written = on_device(layout.written.ravel())
        cache.visible = layout.visible if isinstance(layout.visible, int) else on_device(layout.visible)
        if self._attention.counts_places:
            offsets = positions[0] - torch.arange(positions.shape[1], device=device)
            cache.offsets = lambda layer: offsets.to(next(self._layers[layer].parameters()).device)
        keys = on_device(layout.key_positions)[on_device(layout.sequence_of)]
        spans = [
            (row, end - part.wanted, end) for (row, end), part in zip(layout.ends, own.parts, strict=True)
        ]
        places = sorted({place for _, start, end in spans for place in range(start, end)}) or [0]
        logits = self._model(
            input_ids=on_device(layout.ids),
            position_ids=positions,
            attention_mask=self._attention.masks(positions[:, :, None], keys, self._model.dtype),
            # A `device_map` would move a tensor to the first device, but the last one needs it.
            logits_to_keep=places if self._is_spread else on_device(np.array(places)),
            use_cache=True,
            **{self._cache_name: cache},
        ).logits
        # Some models ignore `logits_to_keep`.
        if logits.shape[1] != len(places):
            logits = logits[:, places]
        firsts = np.searchsorted(places, [start for _, start, _ in spans]).tolist()
        return [
            logits[row, first : first + end - start]
            for (row, start, end), first in zip(spans, firsts, strict=True)
        ]

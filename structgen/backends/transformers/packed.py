"""All sequences in one forward pass, with no padding.

Their new tokens are laid end to end as one row, and an attention mask lets each see only its own past.
Every token's keys and values sit in one slot of a shared pool. So a shared prefix, a beam and a sample
are the same slots and no copy, and a sequence that ends frees its slots by being dropped.
"""

from __future__ import annotations

import heapq
import itertools
import math
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import DynamicCache

from structgen.backends.transformers.forward import Feed, Forward, SeparateForward, cache_argument

# Bounds the mask and the activations of a long prompt.
_TOKENS_PER_PASS = 512
# On a CPU, reading the weights for one more pass takes about as long as computing so many tokens.
_CPU_PASS_TOKENS = 16
# While the pass sees this share of the pool, attending over the rest is cheaper than gathering.
_DENSE_SHARE = 0.7


def forward_for(model: Any) -> Forward:
    """Packed, if the model then gives the logits that it gives each sequence alone."""
    separate = SeparateForward(model)
    config = model.config.get_text_config(decoder=True)
    rope = getattr(config, "rope_parameters", None) or getattr(config, "rope_scaling", None) or {}
    if (
        model.config.is_encoder_decoder
        or config._attn_implementation not in ("sdpa", "eager")
        or rope.get("rope_type", rope.get("type")) in ("dynamic", "longrope")  # these follow the longest row
        or not set(getattr(config, "layer_types", None) or ()) <= {"full_attention", "sliding_attention"}
        or getattr(config, "window_size", None)  # GPT-Neo counts its window in places, not positions
    ):
        return separate

    def trial(forward: Forward) -> torch.Tensor:
        first, pasts = forward.run([Feed(None, [3, 1, 2], 3, 1), Feed(None, [3, 2, 0, 1, 2], 5, 2)])
        return torch.cat([first, forward.run([Feed(past, [1], 0, 1) for past in pasts])[0]]).log_softmax(-1)

    try:
        packed = PackedForward(model)
        ours, theirs = trial(packed), trial(separate)
    except Exception:  # a model that takes no such mask, cache or positions fails in its own way
        return separate
    tolerance = 1e-3 if model.dtype == torch.float32 else 0.05
    return packed if (ours - theirs).abs().mean() <= tolerance * theirs.std() else separate


class _Slot:
    """One token's place in the pool, which is freed when no sequence leads through it."""

    __slots__ = ("__weakref__", "freed", "index", "parent")

    def __init__(self, index: int, parent: _Slot | None, freed: list[int]) -> None:
        self.index, self.parent, self.freed = index, parent, freed

    def __del__(self) -> None:
        self.freed.append(self.index)


class _Past(NamedTuple):
    last: _Slot | None
    slots: NDArray[np.int64]


class _Token(NamedTuple):
    token: int
    position: int
    feed: int
    wanted: bool


class _Pool(DynamicCache):
    def __init__(self) -> None:
        super().__init__()
        self.tensors: dict[tuple[int, int], torch.Tensor] = {}
        self.size = 0
        self.written: Any = None
        self.visible: Any = None

    def update(self, key_states: Any, value_states: Any, layer_idx: int, *_: Any, **__: Any) -> Any:
        return self._store((layer_idx, 0), key_states), self._store((layer_idx, 1), value_states)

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


class PackedForward:
    def __init__(self, model: Any) -> None:
        self.model = model
        self._cache_name = cache_argument(model)
        config = model.config.get_text_config(decoder=True)
        self._window = getattr(config, "sliding_window", None)
        self._layer_types = set(getattr(config, "layer_types", None) or ())
        # In pairs of a token and a slot that it attends over.
        token_cost = model.num_parameters() / (2 * config.hidden_size * config.num_hidden_layers)
        self._pass_cost = _CPU_PASS_TOKENS * token_cost if model.device.type == "cpu" else math.inf
        self._pool, self._lock = _Pool(), threading.Lock()
        self._free: list[int] = []  # a heap
        self._freed: list[int] = []  # from any thread
        self._known: weakref.WeakValueDictionary[tuple[int, int], _Slot] = weakref.WeakValueDictionary()

    def _new_slot(self, parent: _Slot | None) -> _Slot:
        if not self._free:
            self._free.append(self._pool.size)
            self._pool.size += 1
        return _Slot(heapq.heappop(self._free), parent, self._freed)

    def _reclaim(self) -> None:
        while self._freed:
            heapq.heappush(self._free, self._freed.pop())
        if len(self._free) == self._pool.size > 4 * _TOKENS_PER_PASS:
            self._pool, self._free = _Pool(), []

    @torch.inference_mode()
    def run(self, feeds: Sequence[Feed]) -> tuple[torch.Tensor, list[Any]]:
        with self._lock:
            self._reclaim()
            planned: dict[tuple[int, int], _Slot] = {}
            tokens: list[_Token] = []
            pasts = [self._plan(number, feed, planned, tokens) for number, feed in enumerate(feeds)]
            logits = torch.cat([self._pass(part, pasts) for part in self._passes(tokens, pasts)])
            self._known.update(planned)  # only now are they computed
            return logits, pasts

    def _plan(
        self, number: int, feed: Feed, planned: dict[tuple[int, int], _Slot], tokens: list[_Token]
    ) -> _Past:
        """Gives each token a slot, and lists those that no other sequence has computed, or is about to."""
        last, earlier = feed.past or _Past(None, np.empty(0, np.int64))
        indexes = []
        for at, token in enumerate(feed.tokens):
            key, wanted = (last.index if last else -1, token), at >= len(feed.tokens) - feed.wanted
            slot = None if wanted else planned.get(key) or self._known.get(key)
            if slot is None:
                slot = self._new_slot(last)
                if key not in self._known:
                    planned.setdefault(key, slot)
                tokens.append(_Token(token, len(earlier) + at, number, wanted))
            indexes.append(slot.index)
            last = slot
        return _Past(last, np.concatenate([earlier, indexes]))

    def _passes(self, tokens: list[_Token], pasts: list[_Past]) -> Iterator[list[_Token]]:
        """A token attends over the pasts of all in its pass, so many long sequences go in several."""
        part: list[_Token] = []
        seen = np.zeros(self._pool.size, np.bool_)
        for feed, group in itertools.groupby(tokens, lambda token: token.feed):
            own, slots = list(group), pasts[feed].slots
            seen[slots] = True
            wasted = len(part) * int(seen.sum()) + len(own) * (int(seen.sum()) - len(slots))
            if part and wasted > self._pass_cost:
                yield part
                part, seen[:] = [], False
                seen[slots] = True
            part += own
            while len(part) > _TOKENS_PER_PASS:
                yield part[:_TOKENS_PER_PASS]
                part = part[_TOKENS_PER_PASS:]
        yield part

    def _pass(self, tokens: list[_Token], pasts: list[_Past]) -> torch.Tensor:
        ids, positions, feeds, wanted = map(np.array, zip(*tokens, strict=True))
        # How far back each slot is from each token, or -1 if it is not in that token's past.
        distances = np.full((len(tokens), self._pool.size), -1, np.int32)
        written = np.empty(len(tokens), np.int64)
        for feed in np.unique(feeds):
            rows, slots = np.flatnonzero(feeds == feed), pasts[feed].slots
            distances[rows[:, None], slots] = positions[rows, None] - np.arange(len(slots))
            written[rows] = slots[positions[rows]]
        visible = np.flatnonzero((distances >= 0).any(0))
        extent, device = int(visible[-1]) + 1, self.model.device
        dense = len(visible) >= _DENSE_SHARE * extent
        self._pool.written = torch.from_numpy(written).to(device)
        self._pool.visible = extent if dense else torch.from_numpy(visible).to(device)
        output = self.model(
            input_ids=torch.from_numpy(ids)[None].to(device),
            position_ids=torch.from_numpy(positions)[None].to(device),
            attention_mask=self._masks(distances[:, :extent] if dense else distances[:, visible]),
            logits_to_keep=torch.from_numpy(np.flatnonzero(wanted)).to(device),
            use_cache=True,
            **{self._cache_name: self._pool},
        )
        logits: torch.Tensor = output.logits[0]
        # Some models ignore `logits_to_keep`.
        return (logits if len(logits) == wanted.sum() else logits[torch.from_numpy(wanted)]).float()

    def _masks(self, distances: NDArray[np.int32]) -> Any:
        def mask(window: int | None) -> torch.Tensor:
            hidden = torch.from_numpy((distances < 0) | (distances >= (window or 2**31 - 1)))
            zeros = torch.zeros(hidden.shape, dtype=self.model.dtype, device=self.model.device)
            return zeros.masked_fill_(hidden.to(zeros.device), torch.finfo(zeros.dtype).min)[None, None]

        if self._layer_types == {"full_attention", "sliding_attention"}:
            return {"full_attention": mask(None), "sliding_attention": mask(self._window)}
        return mask(None if self._layer_types == {"full_attention"} else self._window)

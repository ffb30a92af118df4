"""Runs all sequences of a step together, for a model that has recurrent layers beside its attention.

Such a layer has one state for a whole sequence, and would take padding for text. So each sequence is a row,
and a pass has only rows with the same number of new tokens. No token can be taken back out of a state, so
there are no drafts, and no prefix is shared.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from structgen.backends.transformers.attention import Attention
from structgen.backends.transformers.layout import PassRunner, PoolCache, upload
from structgen.backends.transformers.passes import Cutter, Part, Pass
from structgen.backends.transformers.pool import Pool, Slot
from structgen.backends.transformers.prefixes import NO_PAST, Past
from structgen.backends.transformers.results import results_of, rows_for
from structgen.decoding.forward import Feed, FeedResult
from structgen.processes import PerProcess

# A recurrent layer's cache has a dict of tensors under each of these names.
_STATE_NAMES = ("conv_states", "recurrent_states")


class _HybridPast(NamedTuple):
    """The slots of a sequence's keys and values, and the one slot of its recurrent states."""

    tokens: Past
    state: Slot


class _Pools(NamedTuple):
    """The first pool's lock guards both."""

    tokens: Pool
    states: Pool


class HybridForward:
    """A `Forward` for models such as Qwen3.5 and LFM2."""

    can_rewind, prefixes = False, None

    def __init__(self, model: Any) -> None:
        self._model, self._cutter, self._runner = model, Cutter(model), PassRunner(model, Attention(model))
        self.prompt_tokens_per_step: int | None = self._cutter.prompt_tokens
        # One slot of states can take many megabytes, so that pool has none to spare.
        self._pools = PerProcess(lambda: _Pools(Pool(), Pool(spare_slots=0)))
        # These are the layers of a cache that has been used, with states that have a shape but no data.
        self._used_layers: list[Any] = []

    @torch.inference_mode()
    def run(self, feeds: Sequence[Feed]) -> list[FeedResult]:
        pools = self._pools.get()
        with pools.tokens.lock:
            for pool in pools:
                pool.reclaim()
                # The weights may have another dtype by now, or be on another device.
                if not pool.used_slots:
                    pool.compact([], 0)
            pasts = [_past_after(feed, pools) for feed in feeds]
            try:
                logits: dict[int, torch.Tensor] = {}
                for own in self._passes(feeds, pasts):
                    numbers = [part.feed for part in own.parts]
                    cache = self._cache_of([feeds[number].past for number in numbers], pools)
                    logits.update(zip(numbers, self._runner.run(own, cache), strict=True))
                    self._store_states(cache, [pasts[number].state.index for number in numbers], pools.states)
                return results_of(feeds, [logits[number] for number in range(len(feeds))], pasts)
            except BaseException:
                # The error's traceback outlives this call, and must not keep the new slots taken.
                pasts.clear()
                pools.tokens.has_failed = pools.states.has_failed = True
                raise

    def rewind(self, past: Any, length: int) -> None:
        """The sequence must be fed again."""

    def _passes(self, feeds: Sequence[Feed], pasts: list[_HybridPast]) -> Iterator[Pass]:
        alike: dict[tuple[bool, int], list[Part]] = {}
        for number, (feed, past) in enumerate(zip(feeds, pasts, strict=True)):
            part = Part(number, feed.tokens, past.tokens.slots, rows_for(feed))
            alike.setdefault((feed.past is None, len(feed.tokens)), []).append(part)
        for parts in alike.values():
            yield from self._cutter.padded(parts)

    def _cache_of(self, pasts: list[_HybridPast | None], pools: _Pools) -> PoolCache:
        """A cache with a row of states for each past. Either all of them are None, or none is."""
        cache = PoolCache(pools.tokens, config=self._model.config)
        if indexes := [past.state.index for past in pasts if past]:
            cache.layers = copy.deepcopy(self._used_layers)
            rows = upload(np.array(indexes), self._model.device)
            for name, states, key in _states_in(cache.layers):
                stored = pools.states.tensors[name][0]
                states[key] = stored[rows.to(stored.device)].view(len(rows), *states[key].shape[1:])
        return cache

    def _store_states(self, cache: PoolCache, indexes: list[int], pool: Pool) -> None:
        rows = upload(np.array(indexes), self._model.device)
        for name, states, key in _states_in(cache.layers):
            pool.write(name, rows, states[key].flatten(1)[None])
            states[key] = states[key].new_empty(0, *states[key].shape[1:])
        self._used_layers = cache.layers


def _past_after(feed: Feed, pools: _Pools) -> _HybridPast:
    before = feed.past.tokens if feed.past else NO_PAST
    slots = [pools.tokens.new(before.last)]
    for _ in feed.tokens[1:]:
        slots.append(pools.tokens.new(slots[-1]))
    return _HybridPast(before.extended(slots, feed.tokens), pools.states.new(None))


def _states_in(layers: list[Any]) -> Iterator[tuple[tuple[int, str, int], dict[int, Any], int]]:
    """Each state's name in the pool, the dict that holds it, and its key there."""
    for number, layer in enumerate(layers):
        for name in _STATE_NAMES:
            states = getattr(layer, name, {})
            yield from (((number, name, key), states, key) for key in states if states[key] is not None)

"""Runs all sequences of a step together, for a model whose layers are all attention.

Every token's keys and values sit in one slot of a shared pool, and an attention mask lets each token see only
its own past. So prefixes, beams and samples share slots without any copying, and a sequence frees its slots
by being dropped.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from structgen.backends.transformers.attention import Attention
from structgen.backends.transformers.layout import PassRunner, PoolCache
from structgen.backends.transformers.long_rope import short_and_long
from structgen.backends.transformers.passes import Cutter, Part, Pass
from structgen.backends.transformers.pool import Slot
from structgen.backends.transformers.prefixes import NO_PAST, Key, Past, Prefixes
from structgen.backends.transformers.results import results_of, rows_for
from structgen.decoding.forward import Feed, FeedResult, PrefixCache
from structgen.decoding.torch_batch import NotFiniteError
from structgen.processes import PerProcess


class PackedForward:
    """A `Forward` that computes a shared prefix once, and can take tokens back."""

    can_rewind = True

    def __init__(self, model: Any, prefix_cache_bytes: int = 0) -> None:
        self._attention, self._cutter = Attention(model), Cutter(model)
        self._runner = PassRunner(model, self._attention)
        self.prompt_tokens_per_step: int | None = self._cutter.prompt_tokens
        # A fork may come in the middle of a pass, so the child starts with a pool of its own.
        self._prefixes = PerProcess(
            partial(Prefixes, model, prefix_cache_bytes, self._attention.longest_short)
        )

    @property
    def prefixes(self) -> PrefixCache:
        return self._prefixes.get()

    @torch.inference_mode()
    def run(self, feeds: Sequence[Feed]) -> list[FeedResult]:
        prefixes, longest_short = self._prefixes.get(), self._attention.longest_short
        with prefixes.pool.lock:
            prefixes.pool.reclaim()
            step, pasts = _Step(prefixes), []
            try:
                for feed in feeds:
                    for piece in short_and_long(feed, longest_short):
                        step.plan(piece, is_long=piece.prompt_length > longest_short)
                    pasts.append(step.pasts[-1])
                results = results_of(feeds, self._logits(step), pasts)
            except BaseException as error:
                pasts.clear()
                step.undo(erases=isinstance(error, NotFiniteError))
                raise
            # Later sequences may share the new slots only now that they are computed.
            prefixes.known.update(step.computed)
        return results

    def rewind(self, past: Past, length: int) -> Past:
        return past.shortened(length)

    def _logits(self, step: _Step) -> list[torch.Tensor]:
        """The wanted rows of all feeds, in order."""
        logits: list[list[torch.Tensor]] = [[] for _ in step.parts]
        for own in self._passes(step):
            rows = self._runner.run(own, PoolCache(step.pool))
            for part, wanted in zip(own.parts, rows, strict=True):
                logits[part.feed].append(wanted)
        return list(itertools.chain.from_iterable(logits))

    def _passes(self, step: _Step) -> Iterator[Pass]:
        for is_long in (False, True):
            parts = [part for part in step.parts if step.pasts[part.feed].is_long == is_long]
            reading = [part for part in parts if part.feed in step.reading]
            writing = [part for part in parts if part.feed not in step.reading]
            for own in self._cutter.cut(reading, writing, may_pad=not self._attention.counts_places):
                yield self._made_long(own, step) if is_long else own

    def _made_long(self, own: Pass, step: _Step) -> Pass:
        """An early part of a long prompt gets the long frequencies by a spare token at a late position."""
        length = int(self._attention.longest_short) + 1
        if any(len(part.slots) >= length for part in own.parts):
            return own
        spare = Part(own.parts[0].feed, [0], np.full(length, step.new_slot(None).index), 0)
        return own._replace(parts=[*own.parts, spare])


class _Step:
    """The slots and the parts of one step's feeds."""

    def __init__(self, prefixes: Prefixes) -> None:
        self._prefixes, self.pool = prefixes, prefixes.pool
        self.pasts: list[Past] = []
        self.parts: list[Part] = []
        # These are the numbers of the feeds that have tokens of a prompt.
        self.reading: set[int] = set()
        # These are the new slots that are not known yet, and the ones among them that a prompt may share.
        self.computed: dict[Key, Slot] = {}
        self._shared: dict[Key, Slot] = {}
        self._new: list[Slot] = []

    def new_slot(self, parent: Slot | None) -> Slot:
        self._new.append(self.pool.new(parent))
        return self._new[-1]

    def plan(self, feed: Feed, is_long: bool) -> None:
        """Gives each token a slot, and lists those that no other sequence has computed or is about to."""
        number, known = len(self.pasts), self._prefixes.known
        past = (feed.past or NO_PAST).located_in(self.pool)
        is_reading = len(past.slots) < feed.prompt_length
        last, slots, shared = past.last, [], 0
        for at, token in enumerate(feed.tokens):
            key = id(last), token, is_long
            may_share = is_reading and at < len(feed.tokens) - rows_for(feed)
            if may_share and (slot := known.get(key) or self._shared.get(key)):
                shared += 1
            else:
                slot = self.new_slot(last)
                if key not in known and key not in self.computed:
                    self.computed[key] = slot
                    if is_reading:
                        self._shared[key] = slot
            slots.append(slot)
            last = slot
        self.pasts.append(past.extended(slots, feed.tokens, is_long))
        self.parts.append(Part(number, feed.tokens[shared:], self.pasts[-1].slots, rows_for(feed)))
        if is_reading:
            self.reading.add(number)

    def undo(self, erases: bool) -> None:
        """Frees the new slots, which the error's traceback would keep taken, and the cache's memory too."""
        if erases:
            self.pool.erase([slot.index for slot in self._new])
        for holder in (self.pasts, self.computed, self._shared, self._new):
            holder.clear()
        self._prefixes.release()
        self.pool.has_failed = True

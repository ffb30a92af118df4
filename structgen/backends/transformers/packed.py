"""Runs all sequences in one forward pass, with no padding.

Their new tokens are laid end to end as one row, and an attention mask lets each see only its own past.
Every token's keys and values sit in one slot of a shared pool. So prefixes, beams and samples share
slots without any copying, and a sequence frees its slots by being dropped.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from structgen.backends.transformers.forward import SeparateForward, cache_argument
from structgen.backends.transformers.pool import Pool, Slot, Slots
from structgen.decoding.forward import Feed, FeedResult, Forward
from structgen.decoding.torch_logits import TorchLogits
from structgen.errors import ModelError
from structgen.processes import PerProcess

# This bounds the attention mask and the activations of a long prompt.
_TOKENS_PER_PASS = 512
# On a CPU, reading the weights for one more pass takes about as long as computing this many tokens.
_CPU_PASS_TOKENS = 16
# If at least this share of the slots is visible, slicing the pool is cheaper than gathering from it.
_DENSE_SHARE = 0.7


def forward_for(model: Any) -> Forward:
    """A packed forward, if a trial shows that the model then gives the same logits as for each alone."""
    separate = SeparateForward(model)
    if not _may_be_packed(model):
        return separate
    try:
        packed = PackedForward(model)
        ours, theirs = _trial(packed), _trial(separate)
    except Exception:
        # A model that takes no such mask, cache or positions fails in its own way.
        return separate
    tolerance = 1e-3 if model.dtype == torch.float32 else 0.05
    return packed if (ours - theirs).abs().mean() <= tolerance * theirs.std() else separate


def _may_be_packed(model: Any) -> bool:
    """Rules out the models whose faults a short trial would not show."""
    config = model.config.get_text_config(decoder=True)
    if model.config.is_encoder_decoder or config._attn_implementation not in ("sdpa", "eager"):
        return False
    # These two kinds of rotary embedding depend on the longest sequence in the pass.
    rope = getattr(config, "rope_parameters", None) or getattr(config, "rope_scaling", None) or {}
    if rope.get("rope_type", rope.get("type")) in ("dynamic", "longrope"):
        return False
    # GPT-Neo counts its window by places in the row, and not by positions in the sequence.
    if getattr(config, "window_size", None):
        return False
    return set(getattr(config, "layer_types", None) or ()) <= {"full_attention", "sliding_attention"}


def _trial(forward: Forward) -> torch.Tensor:
    first = forward.run([Feed(None, [3, 1, 2], 3, 1), Feed(None, [3, 2, 0, 1, 2], 5, 2)])
    second = forward.run([Feed(fed.past, [1], 0, 1) for fed in first])
    return torch.stack([row.values for fed in [*first, *second] for row in fed.rows]).log_softmax(-1)


class _Past(NamedTuple):
    """A sequence's last slot, which keeps the earlier ones alive, and the index of each."""

    last: Slot | None
    slots: NDArray[np.int64]


class _Token(NamedTuple):
    """A token to compute, with the number of its feed, and whether its logits are wanted."""

    token: int
    position: int
    feed: int
    wanted: bool


class PackedForward:
    """A `Forward` that runs all sequences in one row, and computes a shared prefix once."""

    prompt_tokens_per_step: int | None = None

    def __init__(self, model: Any) -> None:
        self.model = model
        self._cache_name = cache_argument(model)
        config = model.config.get_text_config(decoder=True)
        self._window = getattr(config, "sliding_window", None)
        self._layer_types = set(getattr(config, "layer_types", None) or ())
        # The unit of both costs is the work of one token attending over one slot.
        token_cost = model.num_parameters() / (2 * config.hidden_size * config.num_hidden_layers)
        self._pass_cost = _CPU_PASS_TOKENS * token_cost if model.device.type == "cpu" else math.inf
        # A fork may come in the middle of a pass, so the child starts with a pool of its own.
        self._slots = PerProcess(Slots)

    @property
    def _pool(self) -> Pool:
        return self._slots.get().pool

    @torch.inference_mode()
    def run(self, feeds: Sequence[Feed]) -> list[FeedResult]:
        slots = self._slots.get()
        with slots.lock:
            slots.reclaim()
            planned: dict[tuple[int, int], Slot] = {}
            tokens: list[_Token] = []
            pasts: list[_Past] = []
            try:
                pasts += (self._plan(number, feed, planned, tokens) for number, feed in enumerate(feeds))
                logits = [row for part in self._passes(tokens, pasts) for row in self._pass(part, pasts)]
            except BaseException:
                # The error's traceback outlives this call, and must not keep the new slots taken.
                planned.clear()
                pasts.clear()
                slots.has_failed = True
                raise
            # Later sequences may share the new slots only now that they are computed.
            slots.known.update(planned)
        rows = map(TorchLogits, logits)
        return [
            FeedResult(list(itertools.islice(rows, feed.wanted)), past)
            for feed, past in zip(feeds, pasts, strict=True)
        ]

    def rewind(self, past: _Past, length: int) -> _Past:
        last = past.last
        for _ in range(len(past.slots) - length):
            last = last.parent if last else None
        return _Past(last, past.slots[:length])

    def forget_prefixes(self) -> None:
        slots = self._slots.get()
        with slots.lock:
            slots.known.clear()

    def _plan(
        self, number: int, feed: Feed, planned: dict[tuple[int, int], Slot], tokens: list[_Token]
    ) -> _Past:
        """Gives each token a slot, and lists those that no other sequence has computed or is about to."""
        slots = self._slots.get()
        last, earlier = feed.past or _Past(None, np.empty(0, np.int64))
        indexes = []
        for at, token in enumerate(feed.tokens):
            key, wanted = (last.index if last else -1, token), at >= len(feed.tokens) - feed.wanted
            slot = None if wanted else planned.get(key) or slots.known.get(key)
            if slot is None:
                slot = slots.new(last)
                if key not in slots.known:
                    planned.setdefault(key, slot)
                tokens.append(_Token(token, len(earlier) + at, number, wanted))
            indexes.append(slot.index)
            last = slot
        return _Past(last, np.concatenate([earlier, indexes]))

    def _passes(self, tokens: list[_Token], pasts: list[_Past]) -> Iterator[list[_Token]]:
        """Cuts a step into passes, since each token costs attention over every past in its pass."""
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
        if part:
            yield part

    def _pass(self, tokens: list[_Token], pasts: list[_Past]) -> torch.Tensor:
        """Runs the model once, and returns the logits of the tokens that are wanted."""
        ids, positions, feeds, wanted = map(np.array, zip(*tokens, strict=True))
        # This says how far back each slot is from each token. It is negative outside the token's past.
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
        # An attention mask can't hide NaN, which would reach every sequence that ever shares a pass.
        if logits[:, 0].isnan().any():
            self._pool.erase_written()
            raise ModelError("the model's logits are not finite. Try a wider dtype.")
        # Some models ignore `logits_to_keep`.
        return (logits if len(logits) == wanted.sum() else logits[torch.from_numpy(wanted)]).float()

    def _masks(self, distances: NDArray[np.int32]) -> Any:
        """The attention mask, or one for each kind of layer if only some layers have a window."""

        def mask(window: int | None) -> torch.Tensor:
            hidden = torch.from_numpy((distances < 0) | (distances >= (window or 2**31 - 1)))
            zeros = torch.zeros(hidden.shape, dtype=self.model.dtype, device=self.model.device)
            return zeros.masked_fill_(hidden.to(zeros.device), torch.finfo(zeros.dtype).min)[None, None]

        if self._layer_types == {"full_attention", "sliding_attention"}:
            return {"full_attention": mask(None), "sliding_attention": mask(self._window)}
        return mask(None if self._layer_types == {"full_attention"} else self._window)

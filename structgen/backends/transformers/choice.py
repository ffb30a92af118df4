"""Chooses the quickest kind of `Forward` that gives a model's own logits."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any

import torch

from structgen.backends.transformers.attention import ATTENTION_LAYERS, Attention
from structgen.backends.transformers.hybrid import HybridForward
from structgen.backends.transformers.packed import PackedForward
from structgen.backends.transformers.passes import Cutter
from structgen.backends.transformers.separate import SeparateForward
from structgen.decoding.forward import Feed, Forward

_log = logging.getLogger("structgen")


def forward_for(model: Any, batch_size: int, prefix_cache_bytes: int) -> Forward:
    """A forward that runs sequences together, if a trial gives the same logits as for each alone."""

    def together() -> Forward:
        if Attention(model).layer_types <= ATTENTION_LAYERS:
            return PackedForward(model, prefix_cache_bytes)
        return HybridForward(model)

    def in_chunks() -> Forward:
        return SeparateForward(model, Cutter(model).prompt_tokens)

    reason = _known_obstacle(model) or _fault_in_a_trial(together, model)
    if reason is None:
        return together()
    if batch_size > 1:
        _log.warning("structgen runs this model one sequence at a time, which is slower: %s", reason)
    # An encoder has to read the whole prompt at once, and so has a model with long RoPE.
    if model.config.is_encoder_decoder or Attention(model).has_long_rope:
        return SeparateForward(model)
    return SeparateForward(model) if _fault_in_a_trial(in_chunks, model) else in_chunks()


def _known_obstacle(model: Any) -> str | None:
    """Rules out the models whose faults a short trial would not show."""
    config, attention = model.config.get_text_config(decoder=True), Attention(model)
    if model.config.is_encoder_decoder:
        return "it has an encoder."
    if config._attn_implementation not in ("sdpa", "eager"):
        return (
            f'{config._attn_implementation} takes no mask of ours. Load it with attn_implementation="sdpa".'
        )
    if getattr(config, "window_size", None):
        return "it counts its window by places in the batch, and not by positions in a sequence."
    if attention.has_long_rope and not attention.layer_types <= ATTENTION_LAYERS:
        return "it has both long RoPE and recurrent layers."
    return None


def _fault_in_a_trial(make: Callable[[], Forward], model: Any) -> str | None:
    try:
        ours, theirs = _trial(make()), _trial(SeparateForward(model))
    except Exception as error:
        # A model that takes no such mask, cache or positions fails in its own way.
        return f"a trial with several sequences raised {type(error).__name__}: {error!s:.200}"
    tolerance = 1e-3 if model.dtype == torch.float32 else 0.05
    if (ours - theirs).abs().mean() <= tolerance * theirs.std():
        return None
    return "a trial with several sequences gave other logits."


def _trial(forward: Forward) -> torch.Tensor:
    first = forward.run([Feed(None, [3, 1, 2], 3, 1), Feed(None, [3, 2, 0, 1, 2], 5, 2)])
    second = forward.run([Feed(fed.past, [1], 0, 1) for fed in first])
    third = forward.run([Feed(fed.past, [2, 3], 0, 2) for fed in second])
    return torch.stack([row.values for fed in first + second + third for row in fed.rows]).log_softmax(-1)

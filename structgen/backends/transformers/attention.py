"""What a model's configuration says about the tokens that each token may see."""

from __future__ import annotations

import math
from typing import Any

import torch

ATTENTION_LAYERS = {"full_attention", "sliding_attention", "chunked_attention"}


class Attention:
    """Makes attention masks from positions, on the model's device."""

    def __init__(self, model: Any) -> None:
        config = model.config.get_text_config(decoder=True)
        self._window = getattr(config, "sliding_window", None)
        self._chunk = getattr(config, "attention_chunk_size", None)
        usual = "sliding_attention" if self._window else "full_attention"
        self.layer_types: set[str] = set(getattr(config, "layer_types", None) or [usual])
        # Llama 4 scales its queries by their places in the row, and has one scale for all rows.
        self.counts_places = bool(getattr(config, "attn_temperature_tuning", False))
        rope = getattr(config, "rope_parameters", None) or getattr(config, "rope_scaling", None) or {}
        self.has_long_rope = rope.get("rope_type", rope.get("type")) == "longrope"
        # Long RoPE treats a sequence of more tokens than this in another way, as `long_rope.py` explains.
        self.longest_short = math.inf
        if self.has_long_rope:
            original = rope.get("original_max_position_embeddings")
            self.longest_short = original or config.original_max_position_embeddings

    def masks(self, queries: torch.Tensor, keys: torch.Tensor, dtype: torch.dtype) -> Any:
        """The mask, or one for each kind of layer. The positions broadcast to [rows, tokens, slots]."""

        def mask(layer_type: str) -> torch.Tensor | None:
            if layer_type not in ATTENTION_LAYERS:
                return None
            hidden = keys > queries
            if layer_type == "sliding_attention" and self._window:
                hidden |= keys <= queries - self._window
            if layer_type == "chunked_attention" and self._chunk:
                hidden |= keys // self._chunk != queries // self._chunk
            zeros = torch.zeros(hidden.shape, dtype=dtype, device=hidden.device)
            return zeros.masked_fill_(hidden, torch.finfo(dtype).min)[:, None]

        masks = {layer_type: mask(layer_type) for layer_type in self.layer_types}
        return masks if len(masks) > 1 or "chunked_attention" in masks else masks.popitem()[1]

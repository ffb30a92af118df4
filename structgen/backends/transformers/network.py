"""A transformers model's logits with their gradients, for training."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from structgen.backends.transformers.separate import decoder_start


class TransformersNetwork:
    """It implements `Network`."""

    def __init__(self, module: Any) -> None:
        self.module = module

    def logits_of(self, prompt: Sequence[int], response: Sequence[int]) -> Any:
        if self.module.config.is_encoder_decoder:
            inputs = {"input_ids": prompt, "decoder_input_ids": [*decoder_start(self.module), *response[:-1]]}
        else:
            inputs = {"input_ids": [*prompt, *response[:-1]]}
        tensors = {name: torch.tensor([tokens], device=self.module.device) for name, tokens in inputs.items()}
        return self.module(**tensors, use_cache=False).logits[0, -len(response) :].float()

"""Notices that a model has changed, which makes all that it has computed stale."""

from __future__ import annotations

from typing import Any

import torch
from transformers import PreTrainedModel

_PLAIN = (bool, int, float, str)


def versions_of(model: Any) -> list[tuple[int, int]]:
    """A quick stamp. It changes when a weight is replaced, or changed in place as an optimizer does it."""
    return [(id(weight), 0 if weight.is_inference() else weight._version) for weight in model.parameters()]


def contents_of(model: Any) -> object:
    """A thorough stamp, which reads every weight. One that equals no other means that there is no telling.

    It also sees a change made through `.data`, and an adapter that has been switched, scaled or merged.
    """
    head = model.get_output_embeddings()
    inner = [
        own for own in model.modules() if own not in (model, head) and not isinstance(own, PreTrainedModel)
    ]
    # A hook on a layer can change its keys and values by anything that the hook has access to.
    if any(module._forward_hooks or module._forward_pre_hooks for module in inner):
        return object()
    # Some rotary embeddings rewrite their frequencies in every pass.
    buffers = [buffer for name, buffer in model.named_buffers() if not name.endswith("inv_freq")]
    tensors = [*model.parameters(), *buffers]
    try:
        sums = [tensor.detach().sum(dtype=torch.float32).to(model.device) for tensor in tensors]
        totals = torch.stack(sums).tolist()
    except (RuntimeError, NotImplementedError):
        # Weights that are offloaded, or quantized in some ways, can't be added up.
        return object()
    return totals, [(tensor.dtype, tensor.device) for tensor in tensors], list(map(_settings_of, inner))


def _settings_of(module: Any) -> list[Any]:
    """A module's plain attributes, and the plain items of its lists and dicts."""
    settings: list[Any] = [id(module)]
    for value in vars(module).values():
        if isinstance(value, _PLAIN):
            settings.append(value)
        elif isinstance(value, list | dict) and value:
            items = value.values() if isinstance(value, dict) else value
            settings.append([item for item in items if isinstance(item, _PLAIN)])
    return settings

"""Notices that a model has changed, which makes all that it has computed stale."""

from __future__ import annotations

from typing import Any

import torch
from transformers import PreTrainedModel

_PLAIN = (bool, int, float, str)


def unknown() -> object:
    """The stamp of a model about which there is no telling. It equals no other stamp."""
    return object()


def versions_of(model: Any) -> object:
    """A quick stamp. It sees an optimizer's step, a replaced weight, and an adapter's switch or scale."""
    weights = [(id(weight), 0 if weight.is_inference() else weight._version) for weight in model.parameters()]
    return weights, list(map(_settings_of, _layers_of(model)))


def contents_of(model: Any) -> object:
    """A thorough stamp, which adds up every tensor. So it also sees a change made through `.data`."""
    layers = _layers_of(model)
    if any(map(_additions_to, layers)):
        return unknown()
    # Some rotary embeddings rewrite their frequencies in every pass.
    named = [*model.named_buffers(), *(item for layer in layers for item in vars(layer).items())]
    others = [own for name, own in named if isinstance(own, torch.Tensor) and not name.endswith("inv_freq")]
    tensors = [*model.parameters(), *others]
    try:
        sums = [tensor.detach().sum(dtype=torch.float32).to(model.device) for tensor in tensors]
        totals = torch.stack(sums).tolist()
    except (RuntimeError, NotImplementedError):
        # Weights that are offloaded, or quantized in some ways, can't be added up.
        return unknown()
    return totals, [(tensor.dtype, tensor.device) for tensor in tensors]


def _layers_of(model: Any) -> list[Any]:
    """The modules that have a part in computing keys and values."""
    head = model.get_output_embeddings()
    return [
        own for own in model.modules() if own not in (model, head) and not isinstance(own, PreTrainedModel)
    ]


def _additions_to(layer: Any) -> list[Any]:
    """The hooks and the replaced `forward` of a layer, which may depend on anything that they can reach."""
    # transformers leaves hooks that only record outputs, and accelerate's `forward` only moves tensors.
    hooks = [*layer._forward_hooks.values(), *layer._forward_pre_hooks.values()]
    additions = [hook for hook in hooks if not getattr(hook, "__module__", "").startswith("transformers.")]
    if "forward" in vars(layer) and not hasattr(layer, "_hf_hook"):
        additions.append(layer.forward)
    return additions


def _settings_of(layer: Any) -> list[Any]:
    """A layer's plain attributes, and the plain items of its lists and dicts."""
    settings: list[Any] = [id(layer), *map(id, _additions_to(layer))]
    for value in vars(layer).values():
        if isinstance(value, _PLAIN):
            settings.append(value)
        elif isinstance(value, list | dict) and value:
            items = value.values() if isinstance(value, dict) else value
            settings += [item for item in items if isinstance(item, _PLAIN)]
    return settings

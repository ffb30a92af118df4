"""Puts masks on logits. Torch is imported only by those who already hold a tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from structgen import _kernel
from structgen.errors import UsageError

# The bits of minus infinity.
_FILLS = {"float32": 0xFF800000, "float16": 0xFC00, "bfloat16": 0xFF80}


def apply_mask(logits: Any, mask: Any) -> None:
    """Sets the logits of forbidden tokens to minus infinity, in place.

    `logits` is a numpy array or a torch tensor on any device, of shape `[V]` or `[rows, V]`. `mask`
    has one row, or one for each. Logits beyond the mask's last word are forbidden.
    """
    _check(logits, mask)
    is_numpy = isinstance(logits, np.ndarray)
    fill = _FILLS.get(str(logits.dtype).removeprefix("torch."))
    if not is_numpy and not (fill and logits.is_cpu and logits.stride(-1) == 1 and not logits.requires_grad):
        from structgen.guides.device_logits import apply_on_device

        return apply_on_device(logits, mask)

    values = np.atleast_2d(logits if is_numpy else _as_integers(logits))
    words = np.ascontiguousarray(mask if isinstance(mask, np.ndarray) else mask.cpu().numpy())
    words = words.reshape(-1, words.shape[-1])
    if len(words) != len(values):
        words = np.broadcast_to(words, (len(values), words.shape[1]))
    if fill and values.strides[-1] == values.itemsize and values.flags.aligned:
        return _kernel.apply_masks(values, words, fill, False)
    bits = np.unpackbits(words.astype("<i4", order="C").view(np.uint8), -1, values.shape[1], "little")
    values[bits == 0] = -np.inf
    return None


def _as_integers(tensor: Any) -> Any:
    """The same memory, as numpy sees it. It has no bfloat16."""
    import torch

    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _check(logits: Any, mask: Any) -> None:
    def describe(array: Any) -> str:
        return (
            f"{array.dtype} of shape {tuple(array.shape)}"
            if hasattr(array, "dtype")
            else type(array).__name__
        )

    if getattr(logits, "ndim", 0) not in (1, 2) or "float" not in str(logits.dtype):
        raise UsageError(f"logits must be floats of shape [V] or [rows, V], not {describe(logits)}")
    if isinstance(logits, np.ndarray) and not logits.flags.writeable:
        raise UsageError("the logits are read-only, and a mask is applied in place. Pass a copy.")
    if getattr(mask, "ndim", 0) not in (1, 2) or not str(mask.dtype).endswith("int32"):
        raise UsageError(f"a mask must be int32 of shape [words] or [rows, words], not {describe(mask)}")
    rows = logits.shape[0] if logits.ndim == 2 else 1
    if not 0 < mask.shape[-1] <= (logits.shape[-1] + 31) // 32 or (
        mask.ndim == 2 and len(mask) not in (1, rows)
    ):
        raise UsageError(
            f"a mask of shape {tuple(mask.shape)} does not fit logits of shape {tuple(logits.shape)}.\n"
            "It needs one row, or one for each, and a vocabulary that is no wider than the logits."
        )

"""Puts masks on logits. It imports torch only when it is given a tensor."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from structgen import _kernel
from structgen.errors import UsageError

# These are the bits of minus infinity in each type of float.
_FILLS = {"float32": 0xFF800000, "float16": 0xFC00, "bfloat16": 0xFF80}


def apply_mask(logits: Any, mask: Any) -> None:
    """Sets the logits of forbidden tokens to minus infinity, in place.

    `logits` is a numpy array or a torch tensor on any device, of shape `[V]` or `[rows, V]`. `mask`
    has one row, or one for each. Logits beyond the mask's last word are forbidden.
    """
    # The kernel takes the common case at once. It raises for the others, and for bad arguments.
    try:
        fill = _fill_for(logits.dtype)
        return _kernel.apply_masks(_as_numpy(logits), _as_numpy(mask), fill, False)
    except (TypeError, ValueError, KeyError, AttributeError, RuntimeError, BufferError):
        _check(logits, mask)
    if not isinstance(logits, np.ndarray):
        from structgen.guides.device_logits import apply_on_device

        return apply_on_device(logits, mask)
    words = np.array(mask if isinstance(mask, np.ndarray) else mask.cpu().numpy(), ndmin=2)
    bits = np.unpackbits(words.astype("<i4", order="C").view(np.uint8), -1, logits.shape[-1], "little")
    return np.copyto(np.atleast_2d(logits), -np.inf, where=bits == 0)


@cache
def _fill_for(dtype: object) -> int:
    return _FILLS[str(dtype).removeprefix("torch.")]


def _as_numpy(array: Any) -> Any:
    """A view of the same memory. It raises for a tensor on another device, or tracked by autograd."""
    if isinstance(array, np.ndarray):
        return array
    # numpy has no bfloat16, so 16-bit floats are viewed as integers.
    if array.itemsize == 2 and not array.requires_grad:
        import torch

        array = array.view(torch.int16)
    return array.numpy()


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

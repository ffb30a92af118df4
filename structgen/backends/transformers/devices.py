"""Chooses the device and the dtype in which `load` puts a model."""

from __future__ import annotations

from typing import Any

import torch

from structgen.errors import UsageError


def device_for(name: Any) -> torch.device:
    """The named device, or the best that there is. One that is not there is refused before any download."""
    if name is None:
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        torch.empty(0, device=name)
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        # torch reports a missing device in a different way for each kind.
        reason = str(error).strip().partition("\n")[0]
        raise UsageError(
            f'can\'t use the device {name!r}: {reason:.200}\nGive "cpu", "cuda", "cuda:1" or "mps", or none.'
        ) from None
    return torch.device(name)


def dtype_for(device: torch.device, config: Any) -> Any:
    """The checkpoint's own dtype, which transformers calls "auto", unless the device is slow at that."""
    if device.type == "cpu":
        return torch.float32
    # transformers gives the dtype as a name or as torch's own object.
    if str(getattr(config, "dtype", None)).endswith("bfloat16") and not _has_bfloat16(device):
        return torch.float16
    return "auto"


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "mps":
        return bool(torch.backends.mps.is_macos_or_newer(14, 0))
    return device.type != "cuda" or torch.cuda.get_device_capability(device)[0] >= 8

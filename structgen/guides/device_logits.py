"""Masks for logits that the kernel can't reach: on another device, strided, or tracked by autograd."""

from __future__ import annotations

from typing import Any

import torch


def apply_on_device(logits: torch.Tensor, mask: Any) -> None:
    words = torch.as_tensor(mask).view(torch.int32).to(logits.device)
    shifts = torch.arange(32, dtype=torch.int32, device=logits.device)
    forbidden = ((words.unsqueeze(-1) >> shifts) & 1 == 0).flatten(-2)
    if logits.ndim == 1:
        forbidden = forbidden.flatten()
    width = min(forbidden.shape[-1], logits.shape[-1])
    logits[..., :width].masked_fill_(forbidden[..., :width], -torch.inf)
    logits[..., width:] = -torch.inf

"""Masks for logits that the kernel can't reach: on another device, strided, or tracked by autograd."""

from __future__ import annotations

import logging
import threading
from functools import cache
from typing import Any

import torch


def apply_on_device(logits: torch.Tensor, mask: Any) -> None:
    """Masks the logits in place: with Triton on a GPU if it works there, and otherwise with torch."""
    words = torch.as_tensor(mask).view(torch.int32).reshape(-1, mask.shape[-1])
    rows = logits if logits.ndim == 2 else logits.unsqueeze(0)
    if not logits.is_cuda:
        return _apply_with_torch(rows, words.to(logits.device))
    with torch.cuda.device(logits.device):
        words = _staging.upload(words, logits.device) if words.is_cpu else words.to(logits.device)
        if logits.requires_grad or not _triton_works(logits.device):
            return _apply_with_torch(rows, words)
        from structgen.guides.triton_kernel import apply_with_triton

        return apply_with_triton(rows, words)


@cache
def _triton_works(device: torch.device) -> bool:
    """Triton builds its launcher at run time, and a slim image has no C compiler for that."""
    try:
        from structgen.guides.triton_kernel import apply_with_triton

        apply_with_triton(
            torch.zeros(1, 32, device=device), torch.zeros(1, 1, dtype=torch.int32, device=device)
        )
    except Exception as error:
        # A missing package, compiler or header, and a GPU that is too old, each fail in their own way.
        logging.getLogger("structgen").info("torch applies the masks, since Triton can't run: %s", error)
        return False
    return True


def _apply_with_torch(logits: torch.Tensor, words: torch.Tensor) -> None:
    shifts = torch.arange(32, dtype=torch.int32, device=logits.device)
    forbidden = ((words.unsqueeze(-1) >> shifts) & 1 == 0).flatten(-2)
    width = min(forbidden.shape[-1], logits.shape[-1])
    logits[:, :width].masked_fill_(forbidden[:, :width], -torch.inf)
    logits[:, width:] = -torch.inf


class _Staging(threading.local):
    """A thread's pinned buffer, from which one asynchronous copy takes a whole batch of masks."""

    buffer: torch.Tensor | None = None
    # The buffer may be written again once this CUDA event has happened.
    copied: Any = None

    def upload(self, words: torch.Tensor, device: torch.device) -> torch.Tensor:
        if self.copied is not None:
            self.copied.synchronize()
        if self.buffer is None or len(self.buffer) < words.numel():
            # A tensor that is made in inference mode could not be written outside that mode.
            with torch.inference_mode(False):
                self.buffer = torch.empty(2 * words.numel(), dtype=torch.int32, pin_memory=True)
        staged = self.buffer[: words.numel()].view(words.shape).copy_(words)
        on_device = staged.to(device, non_blocking=True)
        self.copied = torch.cuda.current_stream(device).record_event()
        return on_device


_staging = _Staging()

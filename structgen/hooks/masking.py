"""Puts masks on a host's logits, which other processors may have changed already."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from structgen.guides.logits import apply_mask

if TYPE_CHECKING:
    from torch import Tensor


def apply_leaving_a_token(logits: Tensor, masks: NDArray[np.int32], rows: list[int]) -> None:
    """Masks the logits in place. Where other processors have banned all that a mask allows, the mask wins.

    A host would take token 0 from a row with nothing left, or crash while sampling it.
    """
    masks = masks[:, : (logits.shape[1] + 31) // 32]
    apply_mask(logits, masks)
    # If the first token that a mask allows is still finite, the rest of its row need not be read.
    first_words = masks.astype(np.bool_).argmax(1)[rows]
    bits = masks[rows, first_words].astype(np.int64)
    # `bits & -bits` keeps the lowest set bit, and its exponent gives that bit's index.
    first_tokens = first_words * 32 + np.frexp(bits & -bits)[1] - 1
    found = logits[rows, first_tokens.clip(0, logits.shape[1] - 1).tolist()].tolist()
    for row, logit in zip(rows, found, strict=True):
        if logit == -math.inf and logits[row].max() == -math.inf:
            logits[row] = 0
            apply_mask(logits[row], masks[row])

"""Tells an ending that the budget forced from one that the model chose."""

from __future__ import annotations

from typing import TYPE_CHECKING

from structgen.guides.logits import apply_mask
from structgen.guides.matcher import Matcher

if TYPE_CHECKING:
    from torch import Tensor


def budget_overrules(matcher: Matcher, scores: Tensor, masked: Tensor) -> bool:
    """Whether the budget bans the token that the model likes best among those of the constraint."""
    mask = matcher._vocabulary.new_mask()
    matcher._without_budget().fill_mask(mask)
    unbudgeted = scores.clone()
    apply_mask(unbudgeted, mask[: (len(scores) + 31) // 32])
    return bool(unbudgeted.max() > masked.max())

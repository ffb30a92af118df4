"""One row of logits under a matcher: what is allowed, and whether the budget overrules the model."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from structgen.guides.logits import apply_mask
from structgen.guides.matcher import Matcher
from structgen.guides.vocabulary import Vocabulary

if TYPE_CHECKING:
    from torch import Tensor


def allowed_logits(
    logits: Tensor, matcher: Matcher | None, vocabulary: Vocabulary, may_end: bool
) -> tuple[Tensor, bool]:
    """A masked copy, and whether the budget narrowed it. An output that can only end always may."""
    masked, narrowed = logits.clone(), False
    if matcher:
        mask = vocabulary.new_mask()
        narrowed = matcher.fill_mask(mask)
        apply_mask(masked, mask)
    ends = list(vocabulary.eos_token_ids)
    if not may_end and (masked > -math.inf).sum() > (masked[ends] > -math.inf).sum():
        masked[ends] = -math.inf
    return masked, narrowed


def budget_overrules(matcher: Matcher, scores: Tensor, masked: Tensor) -> bool:
    """Whether the budget bans the token that the model likes best among those of the constraint."""
    mask = matcher._vocabulary.new_mask()
    matcher._without_budget().fill_mask(mask)
    unbudgeted = scores.clone()
    apply_mask(unbudgeted, mask[: (len(scores) + 31) // 32])
    return bool(unbudgeted.max() > masked.max())

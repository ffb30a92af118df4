"""What the hooks of serving engines share. An exception there would fail other people's requests.

A sequence that can't be followed is lost: it may write any text but no end token. So it runs out with the
finish reason "length", and is never taken for a valid output.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from structgen.backends.follower import Follower
from structgen.guides.logits import apply_mask
from structgen.guides.matcher import Matcher, fill_masks
from structgen.guides.vocabulary import Vocabulary

if TYPE_CHECKING:
    from torch import Tensor

_log = logging.getLogger("structgen")


def _report(error: Exception) -> None:
    _log.error("a request can't be constrained, so it will run to its token limit: %s", error)


class SafeFollower:
    """A follower that is made at its first use, and is lost instead of raising."""

    __slots__ = ("_begin", "_follower")

    def __init__(self, begin: Callable[[], Matcher]) -> None:
        self._begin: Callable[[], Matcher] | None = begin
        self._follower: Follower | None = None

    def __len__(self) -> int:
        return 0 if self._follower is None else len(self._follower)

    def follow(self, tokens: list[int], start: int = 0) -> Matcher | None:
        try:
            if begin := self._begin:
                self._begin = None
                self._follower = Follower(begin())
            return None if self._follower is None else self._follower.follow(tokens, start)
        except Exception as error:
            _report(error)
            self._follower = None
            return None


def mask_rows(logits: Tensor, rows: Mapping[int, Matcher | None], vocabulary: Vocabulary) -> None:
    """Masks some rows of `[rows, V]` logits in place. None is a sequence that is lost."""
    if not rows:
        return
    masks = np.empty((len(logits), vocabulary._words), np.int32)
    lost = [row for row, matcher in rows.items() if matcher is None]
    try:
        fill_masks([rows.get(row) for row in range(len(logits))], masks)
    except Exception:  # find out whose fault it is
        masks[:] = -1
        for row, matcher in rows.items():
            try:
                if matcher:
                    matcher.fill_mask(masks[row])
            except Exception as error:
                _report(error)
                lost.append(row)
    if lost:
        masks[lost] = vocabulary._text_mask
    apply_leaving_a_token(logits, masks, list(rows))


def apply_leaving_a_token(logits: Tensor, masks: NDArray[np.int32], rows: list[int]) -> None:
    """Where other processors have banned all that a mask allows, the mask wins: an empty row is token 0."""
    masks = masks[:, : (logits.shape[1] + 31) // 32]
    apply_mask(logits, masks)
    # One allowed token that is still finite spares reading its whole row.
    words = masks.astype(np.bool_).argmax(1)[rows]
    samples = masks[rows, words].astype(np.int64)
    tokens = words * 32 + np.frexp(samples & -samples)[1] - 1
    found = logits[rows, tokens.clip(0, logits.shape[1] - 1).tolist()].tolist()
    for row, logit in zip(rows, found, strict=True):
        if logit == -math.inf and logits[row].max() == -math.inf:
            logits[row] = 0
            apply_mask(logits[row], masks[row])

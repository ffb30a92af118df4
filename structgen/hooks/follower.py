"""Keeps matchers in step with a host that reports only each sequence's tokens, and may rewrite them.

Hosts rewind drafts, swap beams, replay a sequence after pausing it, and go on after its end.

A sequence is lost if its tokens leave the constraint or its matcher fails. There is one policy for that: the
sequence may write any text, but no end token. So it runs to its token limit, the host reports it as cut
off, and nobody takes it for a valid output.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Hashable, Mapping, MutableMapping
from typing import TYPE_CHECKING, Any

import cachetools
import numpy as np
from numpy.typing import NDArray

from structgen.errors import UsageError
from structgen.guides.guide import Guide
from structgen.guides.interface import tokens_of, vocabulary_of
from structgen.guides.matcher import Matcher, fill_masks
from structgen.guides.vocabulary import Vocabulary
from structgen.hooks.masking import apply_leaving_a_token

if TYPE_CHECKING:
    from torch import Tensor

_log = logging.getLogger("structgen")


def log_failure(error: Exception) -> None:
    """A hook in a serving host must not raise, since that would fail other people's requests."""
    _log.error("a request can't be constrained, so it will run to its token limit: %s", error)


def raise_failure(error: Exception) -> None:
    """A hook that runs inside its user's own call can tell that user at once."""
    raise error


def checked_guide(guide: Guide, max_tokens: int | None) -> Guide:
    """Refuses now, where the caller sees it, a guide that would fail inside the host's loop."""
    if not isinstance(guide, Guide):
        raise UsageError("a processor takes a guide: use structgen.compile(output, vocabulary)")
    guide.matcher(max_tokens).fill_mask(guide.vocabulary.new_mask())
    return guide


class Follower:
    """One sequence's matcher, which `make_matcher` makes at the first use."""

    __slots__ = ("_make_matcher", "_matcher", "_on_failure", "_taken", "host_note")

    def __init__(
        self, make_matcher: Callable[[], Matcher], on_failure: Callable[[Exception], None] = log_failure
    ) -> None:
        self._make_matcher: Callable[[], Matcher] | None = make_matcher
        self._on_failure = on_failure
        self._matcher: Matcher | None = None
        self._taken: list[int] = []
        # A hook may keep here whatever else it has to remember about the sequence.
        self.host_note: Any = None

    def __len__(self) -> int:
        """The number of tokens that the matcher has taken."""
        return len(self._taken)

    def follow(self, tokens: list[int], start: int = 0) -> Matcher | None:
        """The matcher after the sequence's first `start` tokens and then `tokens`, or None if it is lost.

        The matcher is the follower's own, so the next call moves it. Tokens after an end token are padding.
        """
        try:
            if make_matcher := self._make_matcher:
                self._make_matcher = None
                self._matcher = make_matcher()
            return self._move(self._matcher, tokens, start) if self._matcher else None
        except Exception as error:
            self._matcher, self._taken = None, []
            self._on_failure(error)
            return None

    def mask_after(self, tokens: list[int]) -> NDArray[np.int32] | None:
        """The mask after a sequence's tokens, or None if it is lost."""
        if not (matcher := self.follow(tokens)):
            return None
        try:
            matcher.fill_mask(mask := vocabulary_of(matcher).new_mask())
        except Exception as error:
            self._matcher = None
            self._on_failure(error)
            return None
        return mask

    def _move(self, matcher: Matcher, tokens: list[int], start: int) -> Matcher | None:
        taken = self._taken
        if start > len(taken):
            return matcher if matcher.is_finished else None
        known = taken[start:]
        shared = len(known)
        if tokens[:shared] != known:
            pairs = enumerate(zip(known, tokens, strict=False))
            shared = next((at for at, (old, new) in pairs if old != new), len(tokens))
            matcher.rollback(len(known) - shared)
            del taken[start + shared :]
        size = len(vocabulary_of(matcher))
        for token in tokens[shared:]:
            if not (0 <= token < size and matcher.advance(token)):
                return matcher if matcher.is_finished else None
            taken.append(token)
        return matcher


class FollowerTable:
    """A hook's followers, under whatever key its host has for a sequence.

    For a host that never says when a sequence has ended, `max_followers` bounds the table. A follower that
    is dropped too soon is made again, and replays its tokens.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        max_followers: int | None = None,
        on_failure: Callable[[Exception], None] = log_failure,
    ) -> None:
        self._tokens, self._on_failure = tokens_of(vocabulary), on_failure
        self.followers: MutableMapping[Hashable, Follower] = (
            cachetools.LRUCache(max_followers) if max_followers else {}
        )

    def add(self, key: Hashable, make_matcher: Callable[[], Matcher]) -> Follower:
        """Starts to follow a new sequence, in place of any that had this key."""
        follower = self.followers[key] = Follower(make_matcher, self._on_failure)
        return follower

    def find_or_add(self, key: Hashable, make_matcher: Callable[[], Matcher]) -> Follower:
        try:
            return self.followers[key]
        except KeyError:
            return self.add(key, make_matcher)

    def mask(self, logits: Tensor, rows: Mapping[int, Matcher | None]) -> list[int]:
        """Masks some rows of `[rows, V]` logits in place. None stands for a sequence that is lost.

        Returns the rows from which the budget took a token away.
        """
        if not rows:
            return []
        masks = np.empty((len(logits), self._tokens.mask_words), np.int32)
        lost = [row for row, matcher in rows.items() if matcher is None]
        try:
            narrowed = fill_masks([rows.get(row) for row in range(len(logits))], masks)
        except Exception:
            narrowed = self._fill_one_by_one(masks, rows)
        if lost:
            masks[lost] = self._tokens.text_mask
        apply_leaving_a_token(logits, masks, list(rows))
        return narrowed

    def _fill_one_by_one(self, masks: NDArray[np.int32], rows: Mapping[int, Matcher | None]) -> list[int]:
        """After a batch of masks has failed, this keeps the failure in the row that caused it."""
        masks[:] = -1
        narrowed = []
        for row, matcher in rows.items():
            try:
                if matcher and matcher.fill_mask(masks[row]):
                    narrowed.append(row)
            except Exception as error:
                self._on_failure(error)
                masks[row] = self._tokens.text_mask
        return narrowed

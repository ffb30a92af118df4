"""Keeps a matcher in step with a host that reports only a sequence's tokens, and may rewrite them."""

from __future__ import annotations

from structgen.guides.matcher import Matcher


class Follower:
    """Hosts rewind drafts, replay after preemption, and go on after the end or a forbidden token."""

    __slots__ = ("_matcher", "_taken", "_tokens")

    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        self._tokens: list[int] = []
        self._taken = 0

    def fork(self) -> Follower:
        fork = Follower(self._matcher.fork())
        fork._tokens, fork._taken = self._tokens, self._taken
        return fork

    def follow(self, tokens: list[int]) -> Matcher | None:
        """The matcher after `tokens`, or None if they have ended or left the constraint."""
        known, shared = self._tokens, self._taken
        if tokens[:shared] != known[:shared]:
            pairs = enumerate(zip(known[:shared], tokens, strict=False))
            shared = next((at for at, (old, new) in pairs if old != new), min(shared, len(tokens)))
            self._matcher.rollback(self._taken - shared)
        self._tokens, self._taken = tokens, shared
        size = len(self._matcher._vocabulary)
        for token in tokens[shared:]:
            if not (0 <= token < size and self._matcher.advance(token)):
                return None
            self._taken += 1
        return None if self._matcher.is_finished else self._matcher

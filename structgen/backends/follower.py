"""Keeps a matcher in step with a host that reports only a sequence's tokens, and may rewrite them."""

from __future__ import annotations

from structgen.guides.matcher import Matcher


class Follower:
    """Hosts rewind drafts, replay after preemption, and go on after the end or a forbidden token."""

    __slots__ = ("_matcher", "_taken")

    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        self._taken: list[int] = []

    def __len__(self) -> int:
        return len(self._taken)

    def fork(self) -> Follower:
        fork = Follower(self._matcher.fork())
        fork._taken = list(self._taken)
        return fork

    def follow(self, tokens: list[int], start: int = 0) -> Matcher | None:
        """The matcher after its first `start` tokens and then `tokens`, or None if they left the constraint.

        It is the follower's own, and moves with the next call. What comes after an end token is padding.
        """
        matcher, taken = self._matcher, self._taken
        if start > len(taken):
            return matcher if matcher.is_finished else None
        known = taken[start:]
        shared = len(known)
        if tokens[:shared] != known:
            pairs = enumerate(zip(known, tokens, strict=False))
            shared = next((at for at, (old, new) in pairs if old != new), len(tokens))
            matcher.rollback(len(known) - shared)
            del taken[start + shared :]
        size = len(matcher._vocabulary)
        for token in tokens[shared:]:
            if not (0 <= token < size and matcher.advance(token)):
                return matcher if matcher.is_finished else None
            taken.append(token)
        return matcher

"""The cap on a reasoning model's thought.

While it thinks, a matcher has a smaller budget: the cap, and what the shortest output needs. That
closes the thought in time. From the end marker on, it has the whole budget, and more is always safe.
"""

from __future__ import annotations

from structgen import _kernel
from structgen.guides.matcher import Matcher, refused_own_token
from structgen.guides.vocabulary import Vocabulary


class ThinkingMatcher(Matcher):
    __slots__ = ("_budgets", "_thought")

    def __init__(
        self,
        sequence: _kernel.Sequence,
        vocabulary: Vocabulary,
        thought: _kernel.Sequence,
        budgets: tuple[int, int],
    ) -> None:
        """`thought` follows the same tokens, up to the one that completes it."""
        super().__init__(sequence, vocabulary)
        self._thought, self._budgets = thought, budgets
        self._set_budget()

    def _set_budget(self) -> None:
        self._sequence = self._sequence.with_budget(self._budgets[self._thought.complete()])

    def advance(self, token_id: int) -> bool:
        if not super().advance(token_id):
            return False
        if not self._thought.complete():
            if not self._thought.advance(int(token_id)):
                raise refused_own_token(token_id)
            self._set_budget()
        return True

    def rollback(self, n: int = 1) -> None:
        super().rollback(n)
        self._thought.rollback(max(self._thought.length() - self._sequence.length(), 0))
        self._set_budget()

    def fork(self) -> Matcher:
        return ThinkingMatcher(self._sequence, self._vocabulary, self._thought.fork(), self._budgets)

    def _without_budget(self) -> Matcher:
        """A thought that is cut short is no answer that is cut short."""
        return super()._without_budget() if self._thought.complete() else self.fork()

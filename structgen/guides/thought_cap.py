"""The cap on a reasoning model's thought.

While the model thinks, its matcher has a smaller budget: the cap, plus what the shortest output needs. That
closes the thought in time. From the end marker on, the matcher has the whole budget.
"""

from __future__ import annotations

from typing import NamedTuple

from structgen import _kernel
from structgen.guides.matcher import Matcher, refused_own_token
from structgen.guides.vocabulary import Vocabulary


class Budgets(NamedTuple):
    """The tokens that the whole output may take, before the thought has ended and after."""

    thinking: int
    answering: int


class ThinkingMatcher(Matcher):
    """A matcher whose budget grows when the thought ends."""

    __slots__ = ("_budgets", "_thought")

    def __init__(
        self,
        sequence: _kernel.Sequence,
        vocabulary: Vocabulary,
        thought: _kernel.Sequence,
        budgets: Budgets,
    ) -> None:
        """`thought` follows the same tokens, up to the one that ends the thought."""
        super().__init__(sequence, vocabulary)
        self._thought, self._budgets = thought, budgets
        self._set_budget()

    def _set_budget(self) -> None:
        budget = self._budgets.answering if self._thought.complete() else self._budgets.thinking
        self._sequence = self._sequence.with_budget(budget)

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
        """The cap stays on during the thought, since ending a thought early does not cut the answer."""
        return super()._without_budget() if self._thought.complete() else self.fork()

"""The cap on a reasoning model's thought.

While the model thinks, its matcher has a smaller budget: the cap, plus what the shortest output needs. That
closes the thought in time. From the end marker on, the matcher has the whole budget. So has an output that
leaves out an optional thought.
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
    """A matcher whose budget is smaller during the thought."""

    __slots__ = ("_budgets", "_opening", "_thought")

    def __init__(
        self,
        sequence: _kernel.Sequence,
        vocabulary: Vocabulary,
        thought: _kernel.Sequence,
        budgets: Budgets,
        opening: _kernel.Sequence | None = None,
    ) -> None:
        """`thought` follows the same tokens, up to the one that ends the thought or rules it out.

        If the thought is optional, `opening` does the same for its first marker.
        """
        super().__init__(sequence, vocabulary)
        self._thought, self._budgets, self._opening = thought, budgets, opening
        self._set_budget()

    def _is_thinking(self) -> bool:
        return not self._thought.complete() and (self._opening is None or self._opening.complete())

    def _set_budget(self) -> None:
        budget = self._budgets.answering
        if self._is_thinking():
            # The cap did not count the markers of an optional thought.
            least = self._sequence.length() + self._sequence.tokens_needed() if self._opening else 0
            budget = min(max(self._budgets.thinking, least), budget)
        self._sequence = self._sequence.with_budget(budget)

    def _followers(self) -> list[_kernel.Sequence]:
        return [self._thought, self._opening] if self._opening else [self._thought]

    def advance(self, token_id: int) -> bool:
        length = self._sequence.length()
        if not super().advance(token_id):
            return False
        for follower in self._followers():
            if follower.length() == length and not follower.complete():
                if not follower.advance(int(token_id)) and not self._opening:
                    raise refused_own_token(token_id)
                self._set_budget()
        return True

    def rollback(self, n: int = 1) -> None:
        super().rollback(n)
        for follower in self._followers():
            follower.rollback(max(follower.length() - self._sequence.length(), 0))
        self._set_budget()

    def fork(self) -> Matcher:
        opening = self._opening and self._opening.fork()
        return ThinkingMatcher(self._sequence, self._vocabulary, self._thought.fork(), self._budgets, opening)

    def _without_budget(self) -> Matcher:
        """The cap stays on during the thought, since ending a thought early does not cut the answer."""
        return self.fork() if self._is_thinking() else super()._without_budget()

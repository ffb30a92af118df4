"""A sample chooses its own tokens, one after another, and has them repaired if its request says so."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from structgen.decoding.forward import Forward
from structgen.decoding.jump_forward import look_ahead
from structgen.decoding.output import Choices
from structgen.decoding.repair import Repairer
from structgen.decoding.sequence import Sequence
from structgen.prompts.prompter import Prompter


class Sample:
    """One of a request's outputs. While repair searches for a value, several sequences run in its place."""

    def __init__(
        self, sequence: Sequence, prompter: Prompter, forward: Forward, rng: np.random.Generator | None = None
    ) -> None:
        # Each sample has a generator of its own, so that no other request changes its draws.
        self.sequence, self._prompter, self._rng = sequence, prompter, rng
        request = sequence.output.request
        self._repairer = Repairer(request.prompt, prompter, forward) if request.repairs else None

    @property
    def live(self) -> list[Sequence]:
        if self._repairer and self._repairer.search:
            return self._repairer.search.live
        return [] if self.sequence.output.finish_reason else [self.sequence]

    def advance(self, choosing: Mapping[Sequence, Choices | None]) -> None:
        """Takes the scores of the next token for each sequence that has read all its tokens."""
        repairer = self._repairer
        if repairer and repairer.search:
            repairer.search.advance([(sequence, choosing[sequence]) for sequence in repairer.search.live])
        elif self.sequence in choosing:
            self._go_on(choosing[self.sequence])
        while repairer and repairer.search and not repairer.search.live:
            best, repairer.search = repairer.search.result(), None
            self.sequence = best.sequence
            self._go_on(best.choices)

    def _go_on(self, choices: Choices | None) -> None:
        """Chooses a token if there are scores for one, and prepares the next feed."""
        if choices:
            self._choose(choices)
        if self._repairer:
            self._repairer.review(self.sequence)
            if self._repairer.search or self.sequence.ahead:
                return
        look_ahead(self.sequence, self._prompter)

    def _choose(self, choices: Choices) -> None:
        if self._repairer:
            choices = self._repairer.before_choice(self.sequence, choices)
        is_overruled = False
        if self._rng:
            uniform = self._rng.random()
            token = choices.sampled.draw(uniform)
            is_overruled = choices.unbudgeted is not None and choices.unbudgeted.draw(uniform) != token
        else:
            token = choices.sampled.best_token()
        self.sequence.output.take(token, choices, is_overruled)

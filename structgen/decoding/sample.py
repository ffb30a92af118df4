"""A sample chooses its own tokens, one after another, and has them repaired if its request says so."""

from __future__ import annotations

from collections.abc import Mapping

from structgen.decoding.call_loops import CallLoops
from structgen.decoding.drafts.guesser import Guesser
from structgen.decoding.draws import Draws
from structgen.decoding.jump_forward import look_ahead
from structgen.decoding.output import Choices
from structgen.decoding.repair import Repairer
from structgen.decoding.sequence import Sequence
from structgen.prompts.prompter import Prompter


class Sample:
    """One of a request's outputs. While repair searches for a value, several sequences run in its place."""

    def __init__(
        self, sequence: Sequence, prompter: Prompter, draws: Draws | None, guesser: Guesser | None
    ) -> None:
        self.sequence, self._prompter, self.draws, self.guesser = sequence, prompter, draws, guesser
        request = sequence.output.request
        self._repairer: Repairer | CallLoops | None = None
        if request.repairs:
            tools = sequence.output.tools
            self._repairer = CallLoops(tools, prompter) if tools else Repairer(request.prompt, prompter)

    @property
    def is_searching(self) -> bool:
        return bool(self._repairer and self._repairer.search)

    @property
    def live(self) -> list[Sequence]:
        if self._repairer and self._repairer.search:
            return self._repairer.search.live
        return [] if self.sequence.output.finish_reason else [self.sequence]

    def advance(self, choosing: Mapping[Sequence, Choices | None]) -> None:
        """Takes the scores of the next token for each sequence that has read all its tokens."""
        fed = self.live if self.is_searching else [self.sequence]
        if any(sequence not in choosing for sequence in fed):
            return
        self._step(choosing)
        # Each right guess of a draft is one more step, exactly as if it had had a pass of its own.
        while not self.is_searching and (choices := self.sequence.replay()):
            self._step({self.sequence: choices})

    def _step(self, choosing: Mapping[Sequence, Choices | None]) -> None:
        repairer = self._repairer
        if repairer and repairer.search:
            repairer.search.advance([(sequence, choosing[sequence]) for sequence in repairer.search.live])
        else:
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
        if self.draws:
            uniform = self.draws.take()
            token = choices.sampled.draw(uniform)
            is_overruled = choices.unbudgeted is not None and choices.unbudgeted.draw(uniform) != token
        else:
            token = choices.sampled.best_token()
        if self.guesser:
            self.guesser.learn(self.sequence.output, token)
        self.sequence.output.take(token, choices, is_overruled)

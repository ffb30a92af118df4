"""The sequences of one request, and how they choose their tokens when the model's logits arrive."""

from __future__ import annotations

import numpy as np

from structgen.decoding.beam_search import next_beams
from structgen.decoding.forward import Feed, FeedResult
from structgen.decoding.jump_forward import forced_tokens
from structgen.decoding.output import Choices, Output
from structgen.decoding.request import Request
from structgen.decoding.samplers import Multinomial
from structgen.decoding.sequence import Sequence
from structgen.prompts.prompter import Prompter


class Group:
    """It starts as one sequence, and forks into samples or beams once the prompt has been read.

    Each step calls `feeds`, runs them through the model, and gives the results to `advance`.
    """

    def __init__(self, request: Request, prompter: Prompter) -> None:
        self.request, self._prompter, self._ends = request, prompter, prompter.vocabulary.eos_token_ids
        first = Sequence(Output(request, prompter.vocabulary), self._ends)
        self.sequences, self._has_forked = [first], False
        self._feeding: list[tuple[Sequence, Feed]] = []
        if request.tokens_to_score is None:
            self._look_ahead(first)
        else:
            first.ahead = list(request.tokens_to_score)

    @property
    def live(self) -> list[Sequence]:
        return [sequence for sequence in self.sequences if not sequence.output.finish_reason]

    def feeds(self, allowance: int | None = None) -> list[Feed]:
        """What to feed in this step. A sequence reads at most `allowance` tokens of the prompt."""
        self._feeding = [(sequence, feed) for sequence in self.live if (feed := sequence.feed(allowance))]
        return [feed for _, feed in self._feeding]

    def advance(self, results: list[FeedResult]) -> None:
        """Takes the results of the last `feeds`, and lets each sequence that got logits choose a token."""
        feeding, self._feeding = self._feeding, []
        choosing = [
            (sequence, sequence.output.mask_logits(fed.rows[-1]))
            for (sequence, feed), fed in zip(feeding, results, strict=True)
            if sequence.absorb(feed, fed)
        ]
        if not choosing:
            return
        if beams := self.request.beams:
            finished = [sequence for sequence in self.sequences if sequence.output.finish_reason]
            self.sequences = next_beams(choosing, finished, beams, self.request.n, len(self._ends))
            self._has_forked = True
            return
        for sequence, choices in choosing if self._has_forked else self._fork_samples(*choosing[0]):
            scores = choices.sampled
            token = scores.draw(sequence.rng.random()) if sequence.rng else scores.best_token()
            sequence.output.take(token, choices)
            self._look_ahead(sequence)

    def _fork_samples(self, first: Sequence, choices: Choices) -> list[tuple[Sequence, Choices]]:
        self.sequences, self._has_forked = [first.fork() for _ in range(self.request.n)], True
        if isinstance(sampler := self.request.sampler, Multinomial):
            generators = np.random.default_rng(sampler.seed).spawn(self.request.n)
            for sequence, rng in zip(self.sequences, generators, strict=True):
                sequence.rng = rng
        return [(sequence, choices) for sequence in self.sequences]

    def _look_ahead(self, sequence: Sequence) -> None:
        """Finds the next tokens that need no choice, so that one pass can read them all."""
        output, request = sequence.output, self.request
        if not output.matcher or output.finish_reason or request.beams or not request.jump_forward:
            return
        forced = forced_tokens(output.matcher, output.token_ids, self._prompter.encode_text)
        if request.needs_logprobs:
            sequence.ahead = forced
            return
        for token in forced:
            output.take(token)
        if not output.finish_reason and output.can_only_end():
            output.take(self._ends[0])

    def outputs(self) -> list[Output]:
        """The `n` samples, or the best beams in order."""
        outputs = [sequence.output for sequence in self.sequences]
        # An output that is forced from start to end never forks, and all its samples are alike.
        return outputs if self._has_forked else outputs * self.request.n

    def release(self) -> None:
        """Lets go of the sequences, so that the memory of their pasts is free at once."""
        self.sequences, self._feeding = [], []

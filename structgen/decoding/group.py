"""The sequences of one request, and how they go on when the model's logits arrive."""

from __future__ import annotations

import numpy as np

from structgen.decoding.beam_search import next_beams
from structgen.decoding.forward import Feed, FeedResult, Forward
from structgen.decoding.jump_forward import look_ahead
from structgen.decoding.output import Choices, Output
from structgen.decoding.request import Request
from structgen.decoding.sample import Sample
from structgen.decoding.samplers import Multinomial
from structgen.decoding.sequence import Sequence
from structgen.prompts.prompter import Prompter


class Group:
    """It starts as one sequence, and forks into samples or beams once the prompt has been read.

    Each step calls `feeds`, runs them through the model, and gives the results to `advance`.
    """

    def __init__(self, request: Request, prompter: Prompter, forward: Forward) -> None:
        self.request, self._prompter, self._forward = request, prompter, forward
        self._ends = prompter.vocabulary.eos_token_ids
        first = Sequence(Output(request, prompter.vocabulary), self._ends)
        # These are the first sequence or the beams. There are none once there are samples.
        self._sequences = [first]
        self._samples: list[Sample] = []
        self._feeding: list[tuple[Sequence, Feed]] = []
        if request.tokens_to_score is None:
            look_ahead(first, prompter)
        else:
            first.ahead = list(request.tokens_to_score)

    @property
    def sequences(self) -> list[Sequence]:
        return self._sequences + [sample.sequence for sample in self._samples]

    @property
    def live(self) -> list[Sequence]:
        unfinished = [sequence for sequence in self._sequences if not sequence.output.finish_reason]
        return unfinished + [sequence for sample in self._samples for sequence in sample.live]

    def feeds(self, allowance: int | None = None) -> list[Feed]:
        """What to feed in this step. A sequence reads at most `allowance` tokens of the prompt."""
        self._feeding = [(sequence, feed) for sequence in self.live if (feed := sequence.feed(allowance))]
        return [feed for _, feed in self._feeding]

    def advance(self, results: list[FeedResult]) -> None:
        """Takes the results of the last `feeds`, and lets each sequence that got logits choose a token."""
        feeding, self._feeding = self._feeding, []
        choosing = {
            sequence: None if sequence.output.finish_reason else sequence.output.mask_logits(fed.rows[-1])
            for (sequence, feed), fed in zip(feeding, results, strict=True)
            if sequence.absorb(feed, fed)
        }
        if choosing and (beams := self.request.beams):
            finished = [sequence for sequence in self._sequences if sequence.output.finish_reason]
            live = [(sequence, choices) for sequence, choices in choosing.items() if choices]
            self._sequences = next_beams(live, finished, beams, self.request.n, len(self._ends))
            return
        if choosing and self._sequences:
            choosing = self._fork_samples(choosing[self._sequences[0]])
        for sample in self._samples:
            sample.advance(choosing)

    def _fork_samples(self, choices: Choices | None) -> dict[Sequence, Choices | None]:
        sampler, count = self.request.sampler, self.request.n
        generators: list[np.random.Generator | None] = [None] * count
        if isinstance(sampler, Multinomial):
            generators = list(np.random.default_rng(sampler.seed).spawn(count))
        first = self._sequences.pop()
        self._samples = [Sample(first.fork(), self._prompter, self._forward, rng) for rng in generators]
        return dict.fromkeys(self.sequences, choices)

    def outputs(self) -> list[Output]:
        """The `n` samples, or the best beams in order."""
        outputs = [sequence.output for sequence in self.sequences]
        # An output that is forced from start to end never forks, and all its samples are alike.
        return outputs if self._samples or self.request.beams else outputs * self.request.n

    def release(self) -> None:
        """Lets go of the sequences, so that the memory of their pasts is free at once."""
        self._sequences, self._samples, self._feeding = [], [], []

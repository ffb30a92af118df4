"""The sequences of one request, and how they go on when the model's logits arrive."""

from __future__ import annotations

from structgen.decoding.beam_search import next_beams
from structgen.decoding.drafts.guesser import Guesser, Guessers
from structgen.decoding.draws import Draws, draws_for
from structgen.decoding.forward import Feed, FeedResult, Forward
from structgen.decoding.jump_forward import look_ahead
from structgen.decoding.output import Choices, Output
from structgen.decoding.request import Request
from structgen.decoding.sample import Sample
from structgen.decoding.sequence import Sequence
from structgen.prompts.prompter import Prompter


class Group:
    """It starts as one sequence, and forks into samples or beams once the prompt has been read.

    Each step calls `feeds`, runs them through the model, and gives the results to `advance`.
    """

    def __init__(
        self, request: Request, prompter: Prompter, forward: Forward, guessers: Guessers | None = None
    ) -> None:
        """Without `guessers`, its samples make no drafts."""
        self.request, self._prompter, self._guessers = request, prompter, guessers
        self._draws = draws_for(request.sampler, request.n)
        first = Sequence(Output(request, prompter.vocabulary), forward)
        # These are the first sequence or the beams. There are none once there are samples.
        self._sequences = [first]
        self._samples: list[Sample] = []
        self._feeding: list[tuple[Sequence, Feed]] = []
        if request.tokens_to_score is not None:
            first.ahead = list(request.tokens_to_score)
            return
        look_ahead(first, prompter)
        # A single sample need not wait for the prompt, and so its first pass can check a draft.
        if request.n == 1 and not request.beams:
            self._fork_samples()

    @property
    def sequences(self) -> list[Sequence]:
        return self._sequences + [sample.sequence for sample in self._samples]

    @property
    def live(self) -> list[Sequence]:
        return [sequence for sequence, _ in self._live_with_draws()]

    def _live_with_draws(self) -> list[tuple[Sequence, list[Draws]]]:
        live = [(sequence, self._draws) for sequence in self._sequences if not sequence.output.finish_reason]
        for sample in self._samples:
            live += [(sequence, [sample.draws] if sample.draws else []) for sequence in sample.live]
        return live

    @property
    def guessing(self) -> list[tuple[Sequence, Guesser]]:
        """The sequences that may have a draft in this step."""
        return [
            (sample.sequence, sample.guesser)
            for sample in self._samples
            if sample.guesser and sample.live and not sample.is_searching
        ]

    def feeds(self, allowance: int | None = None) -> list[Feed]:
        """What to feed in this step. A sequence reads at most `allowance` tokens of the prompt."""
        self._feeding = [
            (sequence, feed)
            for sequence, draws in self._live_with_draws()
            if (feed := sequence.feed(allowance, draws))
        ]
        return [feed for _, feed in self._feeding]

    def advance(self, results: list[FeedResult]) -> None:
        """Takes the results of the last `feeds`, and lets each sequence that got logits choose a token."""
        feeding, self._feeding = self._feeding, []
        choosing: dict[Sequence, Choices | None] = {}
        for (sequence, feed), fed in zip(feeding, results, strict=True):
            choices = sequence.absorb(feed, fed)
            if feed.wanted and self.request.tokens_to_score is None:
                choosing[sequence] = choices
        if choosing and (beams := self.request.beams):
            finished = [sequence for sequence in self._sequences if sequence.output.finish_reason]
            live = [(sequence, choices) for sequence, choices in choosing.items() if choices]
            end_count = len(self._prompter.vocabulary.eos_token_ids)
            self._sequences = next_beams(live, finished, beams, self.request.n, end_count)
            return
        if choosing and self._sequences:
            first_choices = choosing[self._sequences[0]]
            self._fork_samples()
            choosing = dict.fromkeys(self.sequences, first_choices)
        for sample in self._samples:
            sample.advance(choosing)

    def _fork_samples(self) -> None:
        first = self._sequences.pop()
        for number in range(self.request.n):
            draws = self._draws[number] if self._draws else None
            guesser = self._guessers.guesser_for(self.request) if self._guessers else None
            self._samples.append(Sample(first.fork(), self._prompter, draws, guesser))

    def outputs(self) -> list[Output]:
        """The `n` samples, or the best beams in order."""
        outputs = [sequence.output for sequence in self.sequences]
        # An output that is forced from start to end never forks, and all its samples are alike.
        return outputs if self._samples or self.request.beams else outputs * self.request.n

    def release(self) -> None:
        """Lets go of the sequences, so that the memory of their pasts is free at once."""
        self._sequences, self._samples, self._feeding = [], [], []

"""Records an output that a host generates in its own loop, and checks each token as it comes back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from structgen.decoding.job import Job
from structgen.decoding.logits import Logits
from structgen.decoding.output import Output
from structgen.decoding.samplers import Multinomial, Sampler
from structgen.errors import ModelError
from structgen.guides.vocabulary import Vocabulary


class Transcript:
    """One sample of a job. The host runs it as a request of its own, with this `seed`."""

    def __init__(self, job: Job, output: Output, seed: int | None, all_outputs: list[Output]) -> None:
        self.job, self.seed, self._output, self._all_outputs = job, seed, output, all_outputs

    @property
    def is_over(self) -> bool:
        return self._output.finish_reason is not None or self.job.is_over

    def take(self, token: int, logprobs: Logits | None = None, likeliest: Sequence[int] = ()) -> None:
        """`logprobs` are the model's own, for every token. Without them, `likeliest` may rank a few."""
        if self.is_over:
            return
        output = self._output
        if not output.allows(token):
            raise ModelError(
                f"the host wrote token {token} after {output.text[-60:]!r}, which the constraint "
                "forbids.\nIts log says why structgen's processor did not mask it."
            )
        if logprobs is None:
            output.take(token, is_overruled=output.may_be_overruled(likeliest))
        else:
            output.take(token, output.mask_logits(logprobs))
        self.job.stream(output)
        if all(sample.finish_reason for sample in self._all_outputs):
            self.job.finish(self._all_outputs)

    def end(self, reason: object) -> None:
        """Notes that the host has no more tokens. That is an error unless the output is over."""
        if not self.is_over:
            count = len(self._output.token_ids)
            raise ModelError(f"the host gave up after {count} tokens, for the reason {reason!r}")


def transcripts_for(job: Job, vocabulary: Vocabulary, sampler: Sampler | None = None) -> list[Transcript]:
    """A transcript for each sample. The job finishes when the last of them does.

    `sampler` is what the host makes of the request's own, if that is something else.
    """
    request = replace(job.request, sampler=sampler) if sampler else job.request
    sampler, count = request.sampler, request.n
    seeds: Sequence[int | None] = [None] * count
    if isinstance(sampler, Multinomial) and sampler.seed is not None:
        seeds = np.random.default_rng(sampler.seed).integers(2**31, size=count).tolist()
    outputs = [Output(request, vocabulary) for _ in seeds]
    return [Transcript(job, output, seed, outputs) for output, seed in zip(outputs, seeds, strict=True)]

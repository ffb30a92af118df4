"""One sequence that a serving engine generates, checked and recorded as its tokens come back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from structgen.backends.base import Completion, FinishReason, Job
from structgen.backends.distributions import allowed_logits, budget_overrules
from structgen.backends.samplers import BeamSearch, Multinomial, sampled_distribution
from structgen.backends.text import Text
from structgen.errors import ModelError, UnsupportedError
from structgen.guides.matcher import Matcher
from structgen.guides.vocabulary import Vocabulary

if TYPE_CHECKING:
    from torch import Tensor


def transcripts_for(job: Job, vocabulary: Vocabulary, backend: str) -> list[Transcript]:
    """One for each sample. Each goes to the engine as a request of its own."""
    sampler, count = job.request.sampler, job.request.n
    if isinstance(sampler, BeamSearch):
        raise UnsupportedError(f"beams= does not run on {backend}. Sample with n=, or use transformers.")
    seeds: Sequence[int | None] = [None] * count
    if isinstance(sampler, Multinomial) and sampler.seed is not None:
        seeds = np.random.default_rng(sampler.seed).integers(2**31, size=count).tolist()
    siblings: list[Transcript] = []
    siblings += [Transcript(job, vocabulary, seed, siblings) for seed in seeds]
    return siblings


class Transcript:
    def __init__(
        self, job: Job, vocabulary: Vocabulary, seed: int | None, siblings: list[Transcript]
    ) -> None:
        self.job, self.seed, self._vocabulary, self._siblings = job, seed, vocabulary, siblings
        self._request = request = job.request
        self._matcher = request.matcher()
        self._tokens: list[int] = []
        self._logprobs: tuple[list[float], list[float], list[float]] = [], [], []
        self._text, self._overruled = Text(), False
        self._reason: FinishReason | None = None

    @property
    def is_over(self) -> bool:
        return self._reason is not None or self.job.future.done()

    def take(self, token: int, logprobs: Tensor | None = None, likeliest: Sequence[int] = ()) -> None:
        """`logprobs` are the model's own, for every token. Without them, `likeliest` ranks a few."""
        if self.is_over:
            return
        request, matcher, vocabulary = self._request, self._matcher, self._vocabulary
        if logprobs is not None:
            self._note_logprobs(token, logprobs)
        elif matcher and not self._overruled and matcher.fill_mask(vocabulary.new_mask()):
            self._overruled = _is_overruled(matcher, likeliest)
        if matcher and not matcher.advance(token):
            raise ModelError(
                f"the engine wrote token {token} after {self._text.whole[-60:]!r}, which the constraint "
                "forbids.\nIts log says why structgen's processor did not mask it."
            )
        self._tokens.append(token)
        self._text = request.extend(self._text, token, vocabulary)
        self._reason = request.finish_reason(self._tokens, self._text, self._overruled, vocabulary)
        self.job.stream(self._text, self.is_over)
        if all(sibling._reason for sibling in self._siblings):
            self.job.settle([sibling._completion() for sibling in self._siblings])

    def _note_logprobs(self, token: int, raw: Tensor) -> None:
        may_end = len(self._tokens) >= self._request.min_tokens
        masked, narrowed = allowed_logits(raw, self._matcher, self._vocabulary, may_end)
        if narrowed and self._matcher and not self._overruled:
            self._overruled = budget_overrules(self._matcher, raw, masked)
        constrained = masked.log_softmax(-1)
        rows = raw, constrained, sampled_distribution(self._request.sampler, constrained)
        for column, row in zip(self._logprobs, rows, strict=True):
            column.append(float(row[token]))

    def end(self, reason: object) -> None:
        """The engine has no more to give."""
        if not self.is_over:
            raise ModelError(
                f"the engine gave up after {len(self._tokens)} tokens, for the reason {reason!r}"
            )

    def _completion(self) -> Completion:
        return Completion(self._text.final(), self._tokens, self._reason or "length", *self._logprobs)


def _is_overruled(matcher: Matcher, likeliest: Sequence[int]) -> bool:
    """Where the budget has narrowed a mask and the model's wish is not known, it may have been."""
    wish = next((token for token in likeliest if matcher._without_budget().advance(token)), None)
    return wish is None or not matcher.fork().advance(wish)

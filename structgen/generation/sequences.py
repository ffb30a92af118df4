"""The sequences of one request, and how they grow when the model's logits arrive."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from structgen.backends.base import BEST_END, Completion, FinishReason, Request
from structgen.backends.distributions import allowed_logits, budget_overrules
from structgen.backends.samplers import BeamSearch, Multinomial, sampled_distribution
from structgen.backends.text import Text
from structgen.backends.transformers.forward import Feed
from structgen.errors import ModelError
from structgen.generation.forced import forced_tokens
from structgen.guides.matcher import Matcher
from structgen.guides.vocabulary import Vocabulary


@dataclass(slots=True, eq=False)
class Branch:
    """One sequence."""

    matcher: Matcher | None
    unfed: list[int]  # what the model has not seen yet
    past: Any = None
    decided: list[int] = field(default_factory=list)  # next tokens, which wait for their log-probs
    tokens: list[int] = field(default_factory=list)
    logprobs: list[tuple[float, float, float]] = field(default_factory=list)
    alternatives: list[list[tuple[int, float]]] = field(default_factory=list)
    weight: float = 0.0  # its log-probability under the mask
    text: Text = field(default_factory=Text)
    overruled: bool = False
    finish_reason: FinishReason | None = None
    ancestor: int = 0  # among the branches that were live in the last step
    rng: np.random.Generator | None = None

    def fork(self) -> Branch:
        twin = copy.copy(self)
        twin.matcher = self.matcher and self.matcher.fork()
        twin.unfed, twin.tokens, twin.logprobs = list(self.unfed), list(self.tokens), list(self.logprobs)
        twin.alternatives = list(self.alternatives)
        return twin


class _Distributions(NamedTuple):
    raw: Tensor | None
    constrained: Tensor
    sampled: Tensor


class Group:
    """It starts as one branch, and forks into samples or beams once the prompt has been read."""

    def __init__(self, request: Request, vocabulary: Vocabulary, encode: Callable[[str], list[int]]) -> None:
        self.request, self._vocabulary, self._encode = request, vocabulary, encode
        self._searches = isinstance(request.sampler, BeamSearch) and request.given is None
        self._needs_logprobs = request.wants_logprobs or self._searches
        first = Branch(request.matcher(), list(request.prompt))
        self.branches, self._forked, self._mask_seconds = [first], False, 0.0
        if request.given is not None:
            first.decided = list(request.given)
        else:
            self._look_ahead(first)

    @property
    def live(self) -> list[Branch]:
        return [branch for branch in self.branches if not branch.finish_reason]

    def feeds(self) -> list[Feed]:
        feeds = []
        for branch in self.live:
            # Nothing is asked about what follows the last token of a text that is being scored.
            ahead = branch.decided if self.request.given is None else branch.decided[:-1]
            feeds.append(Feed(branch.past, branch.unfed + ahead, len(self.request.prompt), 1 + len(ahead)))
        return feeds

    def advance(self, logits: Tensor, pasts: list[Any]) -> None:
        """Takes the rows and the pasts that `feeds` asked for."""
        rows, ends, choices = iter(logits), self._vocabulary.eos_token_ids, []
        for number, (branch, past) in enumerate(zip(self.live, pasts, strict=True)):
            for token, row in zip(branch.decided, rows, strict=False):
                chosen = max(ends, key=row.__getitem__) if token == BEST_END else token
                self._take(branch, chosen, self._distributions(branch, row))
            branch.past, branch.unfed, branch.decided, branch.ancestor = past, [], [], number
            if self.request.given is not None:
                return
            choices.append((branch, self._distributions(branch, next(rows))))
        if self._searches:
            self._search(choices)
        else:
            self._sample(choices)

    def _distributions(self, branch: Branch, logits: Tensor) -> _Distributions:
        may_end = len(branch.tokens) >= self.request.min_tokens
        start = time.perf_counter()
        masked, narrowed = allowed_logits(logits, branch.matcher, self._vocabulary, may_end)
        self._mask_seconds += time.perf_counter() - start if branch.matcher else 0
        if narrowed and branch.matcher and not branch.overruled and not branch.decided:
            branch.overruled = budget_overrules(branch.matcher, logits, masked)
        if not math.isfinite(masked.max()):
            raise ModelError("the model gave no finite logit for any allowed token. Try a wider dtype.")
        if not self._needs_logprobs:  # choosing needs no normalization
            return _Distributions(None, masked, sampled_distribution(self.request.sampler, masked))
        constrained = masked.log_softmax(-1)
        return _Distributions(
            logits.log_softmax(-1), constrained, sampled_distribution(self.request.sampler, constrained)
        )

    def _take(self, branch: Branch, token: int, found: _Distributions | None = None) -> None:
        request = self.request
        if found and found.raw is not None:
            branch.logprobs.append(
                (float(found.raw[token]), float(found.constrained[token]), float(found.sampled[token]))
            )
            branch.weight += branch.logprobs[-1][1]
            if request.alternatives:
                best = found.raw.topk(min(request.alternatives, len(found.raw)))
                branch.alternatives.append([*zip(best.indices.tolist(), best.values.tolist(), strict=True)])
        if branch.matcher:
            branch.matcher._take(token)
        branch.tokens.append(token)
        branch.unfed.append(token)
        branch.text = request.extend(branch.text, token, self._vocabulary)
        branch.finish_reason = request.finish_reason(
            branch.tokens, branch.text, branch.overruled, self._vocabulary
        )

    def _look_ahead(self, branch: Branch) -> None:
        if not branch.matcher or branch.finish_reason or self._searches or not self.request.jump_forward:
            return
        forced = forced_tokens(branch.matcher, branch.tokens, self._encode)
        if self._needs_logprobs:
            branch.decided = forced
            return
        for token in forced:
            self._take(branch, token)
        # If it can only end, the model need not be asked.
        if branch.matcher.is_complete and not branch.finish_reason:
            mask = self._vocabulary.new_mask()
            branch.matcher._without_budget().fill_mask(mask)
            if np.array_equal(mask, self._vocabulary._end_mask):
                self._take(branch, self._vocabulary.eos_token_ids[0])

    def _sample(self, choices: list[tuple[Branch, _Distributions]]) -> None:
        sampler = self.request.sampler
        if not self._forked:
            self._forked = True
            first, found = choices[0]
            self.branches = [first.fork() for _ in range(self.request.n)]
            choices = [(branch, found) for branch in self.branches]
            if isinstance(sampler, Multinomial):  # a stream each, so that no other request changes its draws
                for branch, rng in zip(
                    self.branches, np.random.default_rng(sampler.seed).spawn(self.request.n), strict=True
                ):
                    branch.rng = rng
        for branch, found in choices:
            self._take(
                branch, _draw(found.sampled, branch.rng) if branch.rng else _best(found.sampled), found
            )
            self._look_ahead(branch)

    def _search(self, choices: list[tuple[Branch, _Distributions]]) -> None:
        assert isinstance(self.request.sampler, BeamSearch)
        beams = self.request.sampler.beams
        weights = torch.stack([found.constrained.cpu().double() + branch.weight for branch, found in choices])
        finished = [branch for branch in self.branches if branch.finish_reason]
        live: list[Branch] = []
        # Enough that `beams` remain even if every end token is among the best.
        best = weights.flatten().topk(min(weights.numel(), beams * (1 + len(self._vocabulary.eos_token_ids))))
        for weight, place in zip(best.values.tolist(), best.indices.tolist(), strict=True):
            if weight == -math.inf or len(live) == beams:
                break
            parent, found = choices[place // weights.shape[1]]
            branch = parent.fork()
            self._take(branch, place % weights.shape[1], found)
            (finished if branch.finish_reason else live).append(branch)
        finished = sorted(finished, key=lambda branch: -branch.weight)[: self.request.n]
        if len(finished) == self.request.n:  # weights only fall, so a beam below these can't overtake them
            live = [branch for branch in live if branch.weight > finished[-1].weight]
        self.branches = finished + live

    def completions(self) -> list[Completion]:
        completions = [
            Completion(
                branch.text.final(),
                branch.tokens,
                branch.finish_reason or "length",
                [entry[0] for entry in branch.logprobs],
                [entry[1] for entry in branch.logprobs],
                [entry[2] for entry in branch.logprobs],
                branch.alternatives,
                self._mask_seconds / len(self.branches),
            )
            for branch in self.branches
        ]
        # An output that is forced from start to end never forks.
        return completions if self._forked or self._searches else completions * self.request.n


def _best(scores: Tensor) -> int:
    """numpy's argmax is several times quicker than torch's on a CPU."""
    return int(scores.numpy().argmax() if scores.is_cpu else scores.argmax())


def _draw(logprobs: Tensor, rng: np.random.Generator) -> int:
    totals = logprobs.exp().cpu().numpy().cumsum(dtype=np.float64)
    return int(totals.searchsorted(rng.random() * totals[-1], side="right"))

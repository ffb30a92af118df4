"""The decoding loop, one forward pass at a time, for those who want to drive it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from structgen import _kernel
from structgen.backends.base import Request
from structgen.backends.samplers import Sampler
from structgen.errors import UsageError
from structgen.generation.model import Model
from structgen.generation.options import budget_for, check_samples
from structgen.generation.prompts import Prompt, PromptWriter
from structgen.guides.guide import Guide, State

if TYPE_CHECKING:
    from torch import Tensor

    from structgen.backends.transformers.forward import Forward


@dataclass(frozen=True)
class Step:
    """The sequences that took a token in one step. Each field has an entry, or a row, for each."""

    prompt_indexes: list[int]
    token_ids: list[list[int]]  # all so far; the last is this step's
    logits: Tensor  # before the mask
    weights: list[float]  # the log-probability so far, under the mask
    states: list[State | None]
    finished: list[bool]


def generate_steps(
    model: Model,
    sampler: Sampler,
    prompts: Sequence[Prompt],
    guides: Sequence[Guide | None],
    *,
    max_tokens: int | None = None,
    n: int = 1,
) -> Iterator[Step]:
    """Yields each step until every sequence has ended. The model runs only when a step is asked for."""
    if not isinstance(sampler, Sampler):
        raise UsageError(f"a sampler is Greedy(), Multinomial(...) or BeamSearch(...), not {sampler!r}")
    if isinstance(prompts, str) or not isinstance(guides, Sequence) or len(prompts) != len(guides):
        raise UsageError("generate_steps takes a list of prompts, and a list with a guide or None for each")
    if not all(
        guide is None or (isinstance(guide, Guide) and len(guide.vocabulary) == len(model.vocabulary))
        for guide in guides
    ):
        raise UsageError(
            "each guide must be None or compiled for this model: compile(output, model.vocabulary)"
        )
    check_samples(sampler, n)
    requests = []
    for prompt, guide in zip(prompts, guides, strict=True):
        tokens = PromptWriter(model._prompter).encode(prompt)
        requests.append(
            Request(tokens, guide, budget_for(model._prompter, len(tokens), guide, max_tokens), sampler, n)
        )
    return _steps(model, model._forward("generate_steps"), requests)


def _steps(model: Model, forward: Forward, requests: list[Request]) -> Iterator[Step]:
    from structgen.generation.sequences import Group

    groups = [Group(request, model.vocabulary, model._prompter.encode_text) for request in requests]
    length = 0
    while feeds := [feed for group in groups for feed in group.feeds()]:
        logits, pasts = forward.run(feeds)
        length, start, moved = length + 1, 0, []
        for number, group in enumerate(groups):
            if count := len(group.live):
                group.advance(logits[start : start + count], pasts[start : start + count])
                moved += [(number, b, start + b.ancestor) for b in group.branches if len(b.tokens) == length]
                start += count
        if moved:
            yield Step(
                [number for number, _, _ in moved],
                [list(branch.tokens) for _, branch, _ in moved],
                logits[[row for _, _, row in moved]],
                [branch.weight for _, branch, _ in moved],
                [
                    State(guide, branch.matcher._sequence.with_budget(_kernel.NO_LIMIT))
                    if (guide := requests[number].guide) and branch.matcher
                    else None
                    for number, branch, _ in moved
                ],
                [bool(branch.finish_reason) for _, branch, _ in moved],
            )

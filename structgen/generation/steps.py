"""The decoding loop one step at a time, on the caller's thread, for users who want to drive it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from structgen.decoding.forward import Forward, run_together
from structgen.decoding.group import Group
from structgen.decoding.output import Output
from structgen.decoding.request import Request
from structgen.decoding.samplers import Sampler
from structgen.errors import UsageError
from structgen.generation.model import Model, core_of
from structgen.generation.options import budget_for, check_samples
from structgen.guides.guide import Guide, State
from structgen.guides.interface import check_vocabulary, constraint_of, state_of
from structgen.processes import current_process, run_tensor_work
from structgen.prompts.writer import Prompt, PromptWriter

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Step:
    """The sequences that took a token in one step. Each field has an entry, or a row, for each sequence."""

    prompt_indexes: list[int]
    # These are all of a sequence's tokens so far. The last one is this step's.
    token_ids: list[list[int]]
    # These are the model's logits before the mask.
    logits: Tensor
    # A weight is a sequence's log-probability so far, under the mask.
    weights: list[float]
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
    if not all(isinstance(guide, Guide | None) for guide in guides):
        raise UsageError(
            "each guide must be None or compiled for this model: compile(output, model.vocabulary)"
        )
    check_samples(sampler, n)
    core, groups = core_of(model), []
    forward, prompter = core.forward("generate_steps"), core.prompter
    for prompt, guide in zip(prompts, guides, strict=True):
        if guide:
            check_vocabulary(guide, prompter.vocabulary)
        tokens = PromptWriter(prompter, output=constraint_of(guide) if guide else None).encode(prompt)
        budget = budget_for(prompter, len(tokens), guide, max_tokens)
        groups.append(Group(Request(tokens, guide, budget, sampler, n), prompter, forward))
    return _steps(forward, groups)


def _steps(forward: Forward, groups: list[Group]) -> Iterator[Step]:
    process, length = current_process(), 0
    # The weights may have changed since an earlier sequence that is still alive was computed.
    if forward.prefixes:
        run_tensor_work(partial(forward.prefixes.drop_if_stale, was_idle=True))
    while any(group.live for group in groups):
        if process != current_process():
            raise UsageError("these steps began before the process forked. Call generate_steps again.")
        length += 1
        if step := run_tensor_work(partial(_step, forward, groups, length)):
            yield step
    for group in groups:
        group.release()
    if forward.prefixes:
        run_tensor_work(forward.prefixes.trim)


def _step(forward: Forward, groups: list[Group], length: int) -> Step | None:
    """Runs one step, after which each sequence that has moved has `length` tokens."""
    import torch

    for group, results in zip(
        groups, run_together(forward, [group.feeds() for group in groups]), strict=True
    ):
        group.advance(results)
    moved = [
        (number, sequence)
        for number, group in enumerate(groups)
        for sequence in group.sequences
        if len(sequence.output.token_ids) == length
    ]
    if not moved:
        # Beam search has dropped its last beams, since none could overtake those that had finished.
        return None
    outputs = [sequence.output for _, sequence in moved]
    return Step(
        [number for number, _ in moved],
        [list(output.token_ids) for output in outputs],
        torch.stack([torch.as_tensor(sequence.logits.values) for _, sequence in moved if sequence.logits]),
        [output.weight for output in outputs],
        list(map(_state_of, outputs)),
        [output.finish_reason is not None for output in outputs],
    )


def _state_of(output: Output) -> State | None:
    guide = output.request.guide
    return state_of(guide, output.matcher) if guide and output.matcher else None

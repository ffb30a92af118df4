"""Gives the sequences of a step as much of their drafts as is likely to save time."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

from structgen.decoding.drafts.costs import StepCosts
from structgen.decoding.drafts.guesser import Run
from structgen.decoding.group import Group
from structgen.decoding.sequence import Sequence

# However cheap a token is for the model, guessing and masking it is work for the host.
_LEAST_CHANCE = 0.1


class Drafter:
    """Each step calls `draft`, and then runs its pass inside `timing`."""

    def __init__(self) -> None:
        self.costs = StepCosts()
        # The tokens of the coming pass, or 0 if its time would tell nothing about drafts.
        self._tokens = 0
        self._began = 0.0

    def draft(self, groups: list[Group], allowances: list[int | None]) -> None:
        """Sets `Sequence.draft`. Each group may read its allowance of prompt tokens in this step."""
        self._began, curve = time.perf_counter(), self.costs.curve()
        live = [sequence for group in groups for sequence in group.live]
        known = sum(sequence.unread_tokens for sequence in live)
        # A right guess saves the cost of its tokens in a later step, and its share of that step's fixed cost.
        share = curve.fixed / len(live)
        least_chance = max(curve.per_token / (share + curve.per_token), _LEAST_CHANCE)
        runs: list[tuple[Sequence, Run]] = []
        for group, allowance in zip(groups, allowances, strict=True):
            for sequence, guesser in group.guessing:
                if allowance is None or sequence.unread_prompt_tokens <= allowance:
                    # A wrong guess may lead where the constraint exceeds a limit, or where another engine
                    # raises. That must cost only the draft.
                    with contextlib.suppress(Exception):
                        runs.extend((sequence, run) for run in guesser.runs(sequence, least_chance))
        # The sort is stable, so each sequence's runs stay in their order.
        runs.sort(key=lambda entry: -entry[1].chance)
        tokens, saved = known, 0.0
        gains = [-curve.cost_of(known)]
        for _, run in runs:
            tokens += len(run.tokens)
            saved += run.chance * (share + len(run.tokens) * curve.per_token)
            gains.append(saved - curve.cost_of(tokens))
        chosen = runs[: gains.index(max(gains))]
        for sequence, run in chosen:
            sequence.draft = [*sequence.draft, run.tokens]
        # Prompts may share their tokens, and most of those need no logits, so their times are left out.
        reads_prompt = any(sequence.unread_prompt_tokens for sequence in live)
        self._tokens = 0 if reads_prompt else known + sum(len(run.tokens) for _, run in chosen)

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        """Notes the time from the start of `draft` to the end of the block, unless that fails."""
        tokens, self._tokens = self._tokens, 0
        yield
        if tokens:
            self.costs.record(tokens, time.perf_counter() - self._began)

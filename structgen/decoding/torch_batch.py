"""Masks, normalizes and samples all rows of a step on their device, and reads from it once."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from structgen.decoding.logits import Logits
from structgen.decoding.samplers import Multinomial
from structgen.decoding.summary import Summary
from structgen.decoding.torch_logits import TorchLogits, cut_for_sampling
from structgen.decoding.views import Question, View, Views
from structgen.errors import ModelError
from structgen.guides.logits import apply_mask

T = TypeVar("T")

# Rows are worked on in blocks of about this many logits, which bounds the memory for their views.
_BLOCK_LOGITS = 2**24


class NotFiniteError(ModelError):
    """The model's own logits have overflowed."""


class _Widths(NamedTuple):
    """The most that any question of a step has of each thing. Shorter lists are padded to these."""

    views: int
    top: int
    uniforms: int
    tokens: int


def answer(logits: torch.Tensor, questions: Sequence[Question]) -> list[tuple[Logits, Views[Logits]]]:
    """Each row of the logits, with the answer to its question."""
    views = [question.views.distinct() for question in questions]
    widths = _Widths(
        max(map(len, views)),
        min(max(question.top for question in questions), logits.shape[1]),
        max(len(question.uniforms) for question in questions),
        max(len(question.tokens) for question in questions),
    )
    size = max(_BLOCK_LOGITS // logits.shape[1], 1)
    blocks = [slice(start, start + size) for start in range(0, len(logits), size)]
    tables = [_table(logits[block].float(), questions[block], views[block], widths) for block in blocks]
    # A row may be kept for many steps. As a copy, it doesn't keep the whole batch's logits alive.
    rows = [TorchLogits(row.to(torch.float32, copy=True)) for row in logits]
    table = torch.cat(tables).cpu().numpy()
    # Line 1 has the scores of the first view, which is the unmasked one.
    if np.isnan(table[:, 1, 0]).any():
        raise NotFiniteError("the model's logits are not finite. Try a wider dtype.")
    return [
        (row, question.views.replaced(list(_summaries(row, question, own, numbers, widths))))
        for row, question, own, numbers in zip(rows, questions, views, table, strict=True)
    ]


def _padded(items: Sequence[T], width: int, filler: T) -> list[T]:
    return [*items, *[filler] * (width - len(items))]


def _table(
    logits: torch.Tensor, questions: Sequence[Question], views: Sequence[list[View]], widths: _Widths
) -> torch.Tensor:
    """For each row, a line of token ids and then a line of their scores in each view.

    The tokens are the best and the drawn ones of each view in turn, and last those that the question names.
    """
    on_device = partial(torch.tensor, device=logits.device)
    owners = [row for row, own in enumerate(views) for _ in own]
    flat = [view for own in views for view in own]
    scores = _scores(logits[on_device(owners)], flat)
    picked = scores.topk(widths.top, sorted=False).indices
    if widths.uniforms:
        uniforms = [_padded(questions[row].uniforms, widths.uniforms, 0.0) for row in owners]
        picked = torch.cat([picked, _drawn(scores, flat, uniforms)], 1)
    starts = np.cumsum([0, *map(len, views)]).tolist()
    lines = on_device(
        [_padded(range(starts[row], starts[row + 1]), widths.views, starts[row]) for row in range(len(views))]
    )
    named = on_device(
        [_padded(question.tokens, widths.tokens, 0) for question in questions], dtype=torch.long
    )
    # A vocabulary may list special tokens beyond the model's last logit.
    tokens = torch.cat([picked[lines].flatten(1), named], 1).clamp(max=logits.shape[1] - 1)[:, None]
    return torch.cat([tokens.float(), scores[lines[:, :, None], tokens]], 1)


def _scores(logits: torch.Tensor, views: list[View]) -> torch.Tensor:
    """The log-probabilities under each view. It takes a row of logits for each, and overwrites them."""
    words = (logits.shape[1] + 31) // 32
    if any(view.mask is not None for view in views):
        masks = np.zeros((len(views), words), np.int32)
        for mask, view in zip(masks, views, strict=True):
            if view.mask is None:
                mask[:] = -1
            else:
                mask[: len(view.mask)] = view.mask[:words]
        apply_mask(logits, masks)
    by_sampler: dict[Multinomial, list[int]] = {}
    for line, view in enumerate(views):
        if view.penalized:
            logits[line] = TorchLogits(logits[line]).penalized(view.penalized, view.penalties).values
        if view.sampler:
            by_sampler.setdefault(replace(view.sampler, seed=None), []).append(line)
    for sampler, lines in by_sampler.items():
        logits[lines] = cut_for_sampling(logits[lines], sampler)
    return logits.log_softmax(-1)


def _drawn(scores: torch.Tensor, views: list[View], uniforms: list[list[float]]) -> torch.Tensor:
    """The token that each random number picks. It is 0 in a view that does not sample."""
    lines = [line for line, view in enumerate(views) if view.sampler]
    # Apple's GPUs have no float64.
    dtype = torch.float32 if scores.device.type == "mps" else torch.float64
    totals = scores[lines].exp().cumsum(-1, dtype=dtype)
    shares = torch.tensor(uniforms, dtype=dtype, device=scores.device)
    drawn = torch.zeros_like(shares, dtype=torch.long)
    drawn[lines] = torch.searchsorted(totals, shares[lines] * totals[:, -1:], right=True)
    return drawn


def _summaries(
    row: Logits, question: Question, views: list[View], numbers: NDArray[np.float32], widths: _Widths
) -> Iterator[Logits]:
    tokens = numbers[0].astype(np.int64).tolist()
    for line, view in enumerate(views):
        start = line * (widths.top + widths.uniforms)
        best, drawn = tokens[start : start + widths.top], tokens[start + widths.top :]
        scores = dict(zip(tokens, numbers[line + 1].tolist(), strict=True))
        # A view that bans every token has no probabilities at all.
        if math.isnan(scores[best[0]]):
            scores = dict.fromkeys(tokens, -math.inf)
        draws = dict(zip(question.uniforms, drawn, strict=False)) if view.sampler else {}
        yield Summary(partial(view.of, row), scores, best, draws)

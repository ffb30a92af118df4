"""Turns the logits of a step into the results of its feeds."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from structgen.decoding.forward import Feed, FeedResult
from structgen.decoding.torch_batch import answer
from structgen.decoding.views import NO_QUESTION


def rows_for(feed: Feed) -> int:
    """An early part of a prompt wants no logits, but its last row shows whether the model has overflowed."""
    return max(feed.wanted, 1)


def results_of(
    feeds: Sequence[Feed], logits: Sequence[torch.Tensor], pasts: Sequence[Any]
) -> list[FeedResult]:
    """Takes the rows of all feeds in order. A GPU is still computing them while the masks are filled."""
    asked = [feed.questions() for feed in feeds]
    questions = [
        question
        for feed, own in zip(feeds, asked, strict=True)
        for question in own + [NO_QUESTION] * (rows_for(feed) - len(own))
    ]
    answered, results = iter(answer(torch.cat(list(logits)), questions)), []
    for feed, own, past in zip(feeds, asked, pasts, strict=True):
        rows, answers = zip(*itertools.islice(answered, rows_for(feed)), strict=True)
        results.append(FeedResult(rows[: feed.wanted], past, answers[: len(own)]))
    return results

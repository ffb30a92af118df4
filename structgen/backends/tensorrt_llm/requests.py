"""Follows TensorRT-LLM's requests. It reports each with its prompt in front, and never says when one ends."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import cachetools

from structgen.guides.matcher import Matcher
from structgen.guides.vocabulary import Vocabulary
from structgen.hooks.follower import FollowerTable

if TYPE_CHECKING:
    from torch import Tensor

# A follower that is dropped too soon replays its tokens. A prompt's length can't be learnt again, so
# those are kept for far more requests than the host runs or pauses at once.
MOST_FOLLOWERS = 2048
MOST_PROMPTS = 65_536
_ENDING_TOKENS = 8


def on_stream(pointer: int | None) -> contextlib.AbstractContextManager[Any]:
    """Makes the host's CUDA stream current. Without a pointer, the right stream is current already."""
    import torch

    if pointer is None or not torch.cuda.is_available():
        return contextlib.nullcontext()
    return torch.cuda.stream(torch.cuda.ExternalStream(pointer))  # type: ignore[no-untyped-call]


class _Prompt(NamedTuple):
    """A prompt's length, and its last tokens, by which it is known again."""

    length: int
    ending: list[int]

    def begins(self, tokens: Sequence[int]) -> bool:
        return list(tokens[self.length - len(self.ending) : self.length]) == self.ending


class Requests:
    """The requests that one hook has seen lately."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._prompts: cachetools.LRUCache[int, _Prompt] = cachetools.LRUCache(MOST_PROMPTS)
        self._table = FollowerTable(vocabulary, MOST_FOLLOWERS)

    def _prompt_length(self, request: int, tokens: Sequence[int]) -> int:
        """A request's first call has the prompt alone, as have all calls while a long prompt is read."""
        prompt = self._prompts.get(request)
        # Another `LLM` in this process may have given out the same id.
        if prompt is None or not prompt.begins(tokens):
            prompt = self._prompts[request] = _Prompt(len(tokens), list(tokens[-_ENDING_TOKENS:]))
        return prompt.length

    def mask(
        self,
        request: int,
        logits: Tensor,
        token_ids: Sequence[Sequence[int]],
        source: Hashable,
        make_matcher: Callable[[int], Matcher],
    ) -> None:
        """`logits` are `[beams, 1, V]` or `[1, beams, V]`. `make_matcher` is given the prompt's length.

        `source` tells one `make_matcher` from another.
        """
        start = self._prompt_length(request, token_ids[0])
        rows = logits[:, 0] if logits.shape[1] == 1 else logits[0]
        # Rows beyond the beams are for drafts. A hook is not told their tokens, so they count as lost.
        matchers: dict[int, Matcher | None] = dict.fromkeys(range(len(rows)))
        for beam, tokens in enumerate(token_ids[: len(rows)]):
            follower = self._table.find_or_add((request, source, beam), partial(make_matcher, start))
            matchers[beam] = follower.follow(list(tokens[start:]))
        self._table.mask(rows, matchers)

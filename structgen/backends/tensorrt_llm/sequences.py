"""Follows requests that TensorRT-LLM reports with their prompts in front, and never reports as ended."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from structgen.backends.hooks import SafeFollower, mask_rows
from structgen.guides.matcher import Matcher
from structgen.guides.vocabulary import Vocabulary

if TYPE_CHECKING:
    from torch import Tensor

T = TypeVar("T")

# A follower that is dropped too soon replays its tokens. A prompt's length can't be learnt again, so
# those are kept for far more requests than an engine runs or pauses at once.
MOST_FOLLOWERS = 2048
MOST_PROMPTS = 65_536


def _recent(
    table: collections.OrderedDict[Hashable, T], key: Hashable, make: Callable[[], T], most: int
) -> T:
    if key in table:
        table.move_to_end(key)
    else:
        table[key] = make()
        if len(table) > most:
            table.popitem(last=False)
    return table[key]


def on_stream(pointer: int | None) -> contextlib.AbstractContextManager[Any]:
    """Without a pointer, the right stream is already current."""
    import torch

    if pointer is None or not torch.cuda.is_available():
        return contextlib.nullcontext()
    return torch.cuda.stream(torch.cuda.ExternalStream(pointer))  # type: ignore[no-untyped-call]


class Sequences:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._prompts: collections.OrderedDict[Hashable, tuple[int, list[int]]] = collections.OrderedDict()
        self._followers: collections.OrderedDict[Hashable, SafeFollower] = collections.OrderedDict()

    def _prompt_length(self, request: int, tokens: Sequence[int]) -> int:
        """The first call has the prompt alone, as have all calls of a chunked prefill."""
        length, ending = _recent(self._prompts, request, lambda: (len(tokens), [*tokens[-8:]]), MOST_PROMPTS)
        if [*tokens[length - len(ending) : length]] == ending:
            return length
        del self._prompts[request]  # another engine has given out the same id
        return self._prompt_length(request, tokens)

    def mask(
        self,
        request: int,
        logits: Tensor,
        token_ids: Sequence[Sequence[int]],
        source: Hashable,
        begin: Callable[[], Matcher],
    ) -> None:
        """`logits` are `[beams, 1, V]` or `[1, beams, V]`. `source` tells one `begin` from another."""
        start = self._prompt_length(request, token_ids[0])
        rows = logits[:, 0] if logits.shape[1] == 1 else logits[0]
        # Further rows are for drafts, whose tokens a hook is not told.
        matchers: dict[int, Matcher | None] = dict.fromkeys(range(len(rows)))
        for beam, tokens in enumerate(token_ids[: len(rows)]):
            key = request, source, beam
            follower = _recent(self._followers, key, lambda: SafeFollower(begin), MOST_FOLLOWERS)
            matchers[beam] = follower.follow([*tokens[start:]])
        mask_rows(rows, matchers, self._vocabulary)

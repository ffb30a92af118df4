"""Hooks for TensorRT-LLM's LLM API, its executor API and its legacy runtime."""

from __future__ import annotations

import pickle
import weakref
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from structgen.backends.tensorrt_llm.requests import Requests, on_stream
from structgen.backends.tensorrt_llm.settings import check_settings
from structgen.errors import UsageError
from structgen.guides.guide import Guide
from structgen.guides.interface import as_json
from structgen.guides.matcher import Matcher
from structgen.guides.vocabulary import Vocabulary
from structgen.hooks import wire
from structgen.hooks.follower import FollowerTable, checked_guide

if TYPE_CHECKING:
    from torch import Tensor

Beams = Sequence[Sequence[int]]

# Each request is pickled on its own. Workers know a vocabulary again by its bytes, and share its cache.
_pickled: weakref.WeakKeyDictionary[Vocabulary, bytes] = weakref.WeakKeyDictionary()
_unpickled = lru_cache(maxsize=4)(pickle.loads)
_guide_from = lru_cache(maxsize=256)(wire.guide_from)


class _OneGuide:
    """A hook with one guide. It travels to a worker as the guide's text, and compiles there on first use."""

    def __init__(self, guide: Guide, max_tokens: int | None, context_window: int | None = None) -> None:
        self._guide: Guide | str = checked_guide(guide, max_tokens)
        self._vocabulary, self._max_tokens, self._window = guide.vocabulary, max_tokens, context_window
        self._requests = Requests(guide.vocabulary)

    def _begin(self, prompt_length: int) -> Matcher:
        guide = _guide_from(self._guide, self._vocabulary) if isinstance(self._guide, str) else self._guide
        if self._max_tokens is None or self._window is None:
            return guide.matcher(self._max_tokens)
        # The host lowers a request's limit to what its window leaves, and only logs that.
        return guide.matcher(min(self._max_tokens, self._window - prompt_length))

    def __getstate__(self) -> tuple[Any, ...]:
        if self._vocabulary not in _pickled:
            _pickled[self._vocabulary] = pickle.dumps(self._vocabulary)
        text = self._guide if isinstance(self._guide, str) else as_json(self._guide)
        return text, _pickled[self._vocabulary], self._max_tokens, self._window

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._guide, vocabulary, self._max_tokens = state[:3]
        # A pickle of version 1 has no window.
        self._window = state[3] if len(state) > 3 else None
        self._vocabulary = _unpickled(vocabulary)
        self._requests = Requests(self._vocabulary)

    def __deepcopy__(self, memo: Any) -> _OneGuide:
        """Child requests have ids of their own, so they can share one hook."""
        return self


class TensorRTLogitsProcessor(_OneGuide):
    """For `SamplingParams(logits_processor=...)`, with the same `max_tokens`. It checks `llm`'s settings."""

    def __init__(self, guide: Guide, llm: Any, *, max_tokens: int | None) -> None:
        check_settings(llm)
        super().__init__(guide, max_tokens, getattr(llm.args, "max_seq_len", None))

    def __call__(
        self,
        req_id: int,
        logits: Tensor,
        token_ids: Beams,
        stream_ptr: int | None,
        client_id: int | None = None,
    ) -> None:
        with on_stream(stream_ptr):
            self._requests.mask(req_id, logits, token_ids, None, self._begin)


class TensorRTBatchedLogitsProcessor(_OneGuide):
    """For `LLM(batched_logits_processor=...)` on the TensorRT backend: one guide for all that opt in."""

    def __init__(self, guide: Guide, *, max_tokens: int | None) -> None:
        super().__init__(guide, max_tokens)

    def __call__(
        self,
        req_ids: Sequence[int],
        logits: Sequence[Tensor],
        token_ids: Sequence[Beams],
        stream_ptr: int | None,
        client_ids: Sequence[int | None],
    ) -> None:
        with on_stream(stream_ptr):
            for request, rows, beams in zip(req_ids, logits, token_ids, strict=False):
                self._requests.mask(request, rows, beams, None, self._begin)


class TensorRTPostProcessor:
    """For the executor API. `named` and `batched` are its two callbacks, and `client_id` picks the guide."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary, self._requests = vocabulary, Requests(vocabulary)
        self._clients: dict[int | None, tuple[Guide, int | None]] = {}

    def register(self, client_id: int, guide: Guide, *, max_tokens: int | None) -> None:
        """Call it before enqueueing a request with this `client_id` and `max_tokens`."""
        if len(checked_guide(guide, max_tokens).vocabulary) != len(self._vocabulary):
            raise UsageError("the guide must be compiled for the post-processor's vocabulary")
        self._clients[client_id] = guide, max_tokens

    def release(self, client_id: int) -> None:
        """Call it when the last request with this `client_id` has ended."""
        self._clients.pop(client_id, None)

    @staticmethod
    def _begin(client_id: int | None, client: tuple[Guide, int | None] | None, prompt_length: int) -> Matcher:
        if client is None:
            raise UsageError(f"client_id {client_id} has no guide. Register one before enqueueing.")
        return client[0].matcher(client[1])

    def named(
        self, req_id: int, logits: Tensor, token_ids: Beams, stream_ptr: int | None, client_id: int | None
    ) -> None:
        self.batched([req_id], [logits], [token_ids], stream_ptr, [client_id])

    def batched(
        self,
        req_ids: Sequence[int],
        logits: Sequence[Tensor],
        token_ids: Sequence[Beams],
        stream_ptr: int | None,
        client_ids: Sequence[int | None],
    ) -> None:
        with on_stream(stream_ptr):
            for request, rows, beams, client_id in zip(req_ids, logits, token_ids, client_ids, strict=False):
                client = self._clients.get(client_id)
                self._requests.mask(request, rows, beams, client, partial(self._begin, client_id, client))


class TensorRTRuntimeLogitsProcessor:
    """For the legacy runtime's `logits_processor=`. Give a guide, or one per prompt, and their lengths."""

    def __init__(
        self, guide: Guide | Sequence[Guide], prompt_lengths: Sequence[int], *, max_tokens: int | None
    ) -> None:
        guides = list(guide) if isinstance(guide, Sequence) else [guide] * len(prompt_lengths)
        if not guides or len(guides) != len(prompt_lengths):
            raise UsageError(
                f"{len(guides)} guides don't fit {len(prompt_lengths)} prompts: give one for each"
            )
        self._begins = [partial(checked_guide(item, max_tokens).matcher, max_tokens) for item in guides]
        self._vocabulary, self._starts = guides[0].vocabulary, [int(length) for length in prompt_lengths]
        self._table = FollowerTable(self._vocabulary)

    def __call__(self, step: int, input_ids: Tensor, scores: Tensor) -> Tensor:
        first = min(self._starts)
        # The buffer goes on past the tokens that have been written.
        written = input_ids[:, first : max(self._starts) + step].tolist()
        matchers = {}
        for row, tokens in enumerate(written):
            prompt = row * len(self._starts) // len(written)
            follower = self._table.find_or_add((row, prompt), self._begins[prompt])
            matchers[row] = follower.follow(tokens[self._starts[prompt] - first :][:step])
        self._table.mask(scores, matchers)
        return scores

"""Forward passes on llama.cpp, whose cache holds one sequence.

A past is only its tokens. Each feed keeps as much of the cache as it begins with, and reads the rest. So
prompts share their prefixes, and a wrong draft or a repair costs only the tokens that change.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import llama_cpp
import numpy as np

from structgen.decoding.forward import Feed, FeedResult
from structgen.decoding.numpy_logits import NumpyLogits
from structgen.errors import ModelError


class LlamaForward:
    """A `Forward` over a `llama_cpp.Llama`. It keeps that object's own record of the cache up to date."""

    prefixes = None

    def __init__(self, llama: Any) -> None:
        self._llama, self.prompt_tokens_per_step = llama, int(llama.n_batch)
        self.context_window: int = min(llama.n_ctx(), llama_cpp.llama_model_n_ctx_train(llama.model))
        # A recurrent layer's state can't be taken back, so such a model would read everything again.
        kinds = ("llama_model_is_recurrent", "llama_model_is_hybrid")
        self.can_rewind = not any(getattr(llama_cpp, kind, lambda _: False)(llama.model) for kind in kinds)

    def rewind(self, past: Any, length: int) -> Any:
        return past[:length]

    def run(self, feeds: Sequence[Feed]) -> list[FeedResult]:
        return [self._run_one(feed) for feed in feeds]

    def _run_one(self, feed: Feed) -> FeedResult:
        tokens = np.array(feed.tokens, np.intc)
        tokens = tokens if feed.past is None else np.concatenate([feed.past, tokens])
        first_wanted, rows = len(tokens) - feed.wanted, []
        if feed.wanted or not self._begins_with(tokens):
            self._keep(self._shared_length(tokens[:first_wanted]))
            for start in range(self._llama.n_tokens, len(tokens), self.prompt_tokens_per_step):
                rows += self._decode(tokens[start : start + self.prompt_tokens_per_step], first_wanted)
        return FeedResult(rows, tokens)

    def _shared_length(self, tokens: Any) -> int:
        length = min(self._llama.n_tokens, len(tokens))
        differing = np.flatnonzero(self._llama.input_ids[:length] != tokens[:length])
        return int(differing[0]) if len(differing) else length

    def _begins_with(self, tokens: Any) -> bool:
        return self._shared_length(tokens) == len(tokens)

    def _keep(self, length: int) -> None:
        """Drops all but the first tokens from the cache, or all of them if it can't be cut there."""
        memory = llama_cpp.llama_get_memory(self._llama.ctx)
        if not llama_cpp.llama_memory_seq_rm(memory, 0, length, -1):
            llama_cpp.llama_memory_clear(memory, True)
            length = 0
        self._llama.n_tokens = length

    def _decode(self, tokens: Any, first_wanted: int) -> list[NumpyLogits]:
        """Adds tokens to the cache. Returns the logits at each position from `first_wanted` on."""
        llama, start = self._llama, self._llama.n_tokens
        batch = llama_cpp.llama_batch_init(len(tokens), 0, 1)
        try:
            batch.n_tokens = len(tokens)
            for index, token in enumerate(tokens.tolist()):
                batch.token[index], batch.pos[index] = token, start + index
                batch.n_seq_id[index], batch.seq_id[index][0] = 1, 0
                batch.logits[index] = start + index >= first_wanted
            if status := llama_cpp.llama_decode(llama.ctx, batch):
                raise ModelError(f"llama.cpp failed to read {len(tokens)} tokens, with the status {status}")
        finally:
            llama_cpp.llama_batch_free(batch)
        llama.input_ids[start : start + len(tokens)], llama.n_tokens = tokens, start + len(tokens)
        wanted = range(max(first_wanted - start, 0), len(tokens))
        rows = (llama_cpp.llama_get_logits_ith(llama.ctx, index) for index in wanted)
        return [NumpyLogits(np.ctypeslib.as_array(row, (llama.n_vocab(),)).copy()) for row in rows]

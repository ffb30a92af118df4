"""A logits processor for llama-cpp-python's own loop."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen.errors import UsageError
from structgen.guides.guide import Guide
from structgen.guides.interface import tokens_of
from structgen.guides.logits import apply_mask
from structgen.hooks.follower import Follower, checked_guide


class LlamaCppLogitsProcessor:
    """For `logits_processor=LogitsProcessorList([...])`, in calls of `llama` with the same `max_tokens`."""

    def __init__(self, guide: Guide, llama: Any, *, max_tokens: int | None) -> None:
        self._guide, self._max_tokens = checked_guide(guide, max_tokens), max_tokens
        if not hasattr(llama, "n_vocab") or llama.n_vocab() != len(guide.vocabulary):
            raise UsageError("the guide must be compiled for this Llama: Vocabulary.from_tokenizer(llama)")
        if llama.draft_model is not None:
            raise UsageError(
                "llama-cpp-python does not tell a processor which tokens are drafts. Leave draft_model out."
            )
        self._context_window: int = llama.n_ctx()
        self._seen: list[int] = []
        self._prompt_length, self._follower = 0, Follower(guide.matcher)

    def __call__(self, input_ids: NDArray[np.intc], scores: NDArray[np.float32]) -> NDArray[np.float32]:
        tokens = input_ids.tolist()
        # The host never says that a call has begun, but within one, each step adds just one token.
        if not self._seen or tokens[:-1] != self._seen or tokens[-1] in self._guide.vocabulary.eos_token_ids:
            room = self._context_window - len(tokens)
            self._prompt_length = len(tokens)
            self._follower = Follower(partial(self._guide.matcher, min(self._max_tokens or room, room)))
        self._seen = tokens
        # The host would swallow an exception and go on unmasked, so a sequence that fails is lost instead.
        mask = self._follower.mask_after(tokens[self._prompt_length :])
        mask = tokens_of(self._guide.vocabulary).text_mask if mask is None else mask
        masked = np.array(scores, np.float32)
        apply_mask(masked, mask)
        return masked

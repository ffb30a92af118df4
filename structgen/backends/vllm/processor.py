"""A logits processor for vLLM from 0.31 on, whose runner keeps each request in a slot."""

from __future__ import annotations

from typing import Any

from torch import Tensor
from vllm.v1.worker.gpu.sample.logits_processor import LogitsProcessor

from structgen.backends.hooks import SafeFollower, mask_rows
from structgen.backends.vllm import requests
from structgen.guides.matcher import Matcher


class VLLMLogitsProcessor(LogitsProcessor):  # type: ignore[misc]
    """Name it as `logits_processors=["structgen:VLLMLogitsProcessor"]`."""

    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        self._guides, self._states = requests.guides_for(vllm_config.model_config), req_states
        self._followers: dict[int, SafeFollower] = {}
        # How many of a follower's tokens vLLM has committed. The rest were drafts.
        self._committed: dict[int, int] = {}

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        requests.validate(sampling_params)

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        self._followers.pop(req_idx, None)
        if not requests.is_constrained(sampling_params):
            return False
        prompt_length = int(self._states.prompt_len.np[req_idx])
        self._followers[req_idx] = self._guides.follower(sampling_params, prompt_length)
        self._committed[req_idx] = 0
        return True

    def apply(self, logits: Tensor, ctx: Any) -> Tensor:
        if self._followers.keys().isdisjoint(ctx.idx_mapping_np.tolist()):
            return logits
        columns = ctx.expanded_idx_mapping, ctx.expanded_local_pos, ctx.pos, ctx.input_ids
        prompt_lengths, prefill_lengths = self._states.prompt_len.np, self._states.prefill_len.np
        rows: dict[int, Matcher | None] = {}
        for row, (slot, draft, position, token) in enumerate(
            zip(*(c.tolist() for c in columns), strict=True)
        ):
            if (follower := self._followers.get(slot)) is None or position + 1 < prefill_lengths[slot]:
                continue
            prompt_length = int(prompt_lengths[slot])
            length = position + 1 - prompt_length
            if draft:  # the row before is the same request's, and keeps its place
                rows[row - 1] = (earlier := rows.get(row - 1)) and earlier.fork()
                rows[row] = earlier and follower.follow([token], length - 1)
                continue
            known, self._committed[slot] = min(self._committed[slot], length), length
            tokens = [token] * (length - known)
            if len(tokens) > 1:  # after preemption, or drafts that were accepted
                tokens[:-1] = self._states.all_token_ids.gpu[slot, prompt_length + known : position].tolist()
            rows[row] = follower.follow(tokens, known)
        mask_rows(logits, rows, self._guides.vocabulary)
        return logits

"""A logits processor for vLLM from 0.31 on, whose runner keeps each request in a slot."""

from __future__ import annotations

from typing import Any

from torch import Tensor
from vllm.v1.worker.gpu.sample.logits_processor import LogitsProcessor

from structgen.backends.vllm import requests
from structgen.guides.matcher import Matcher
from structgen.hooks.follower import FollowerTable


class VLLMLogitsProcessor(LogitsProcessor):  # type: ignore[misc]
    """Name it as `logits_processors=["structgen:VLLMLogitsProcessor"]`."""

    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        self._guides, self._states = requests.guides_for(vllm_config.model_config), req_states
        self._table = FollowerTable(self._guides.vocabulary)

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        requests.validate(sampling_params)

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        self._table.followers.pop(req_idx, None)
        if not requests.is_constrained(sampling_params):
            return False
        prompt_length = int(self._states.prompt_len.np[req_idx])
        follower = self._table.add(req_idx, self._guides.beginning(sampling_params, prompt_length))
        # The note counts the follower's tokens that vLLM has committed. The rest were drafts.
        follower.host_note = 0
        return True

    def apply(self, logits: Tensor, ctx: Any) -> Tensor:
        followers = self._table.followers
        if followers.keys().isdisjoint(ctx.idx_mapping_np.tolist()):
            return logits
        columns = ctx.expanded_idx_mapping, ctx.expanded_local_pos, ctx.pos, ctx.input_ids
        prompt_lengths, prefill_lengths = self._states.prompt_len.np, self._states.prefill_len.np
        rows: dict[int, Matcher | None] = {}
        for row, (slot, draft, position, token) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True)
        ):
            if (follower := followers.get(slot)) is None or position + 1 < prefill_lengths[slot]:
                continue
            prompt_length = int(prompt_lengths[slot])
            length = position + 1 - prompt_length
            if draft:
                # The row before is the same request's. It keeps a copy, since the follower moves on.
                earlier = rows.get(row - 1)
                rows[row - 1] = earlier.fork() if earlier else None
                rows[row] = follower.follow([token], length - 1) if earlier else None
                continue
            known, follower.host_note = min(follower.host_note, length), length
            tokens = [token] * (length - known)
            if len(tokens) > 1:
                # vLLM has accepted drafts, or has resumed a request that it paused.
                tokens[:-1] = self._states.all_token_ids.gpu[slot, prompt_length + known : position].tolist()
            rows[row] = follower.follow(tokens, known)
        self._table.mask(logits, rows)
        return logits

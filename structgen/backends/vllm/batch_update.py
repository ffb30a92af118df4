"""A logits processor for vLLM's older runner (to 0.33), which reports changes to the batch's rows."""

from __future__ import annotations

from typing import Any

from torch import Tensor
from vllm.v1.sample.logits_processor import LogitsProcessor, MoveDirectionality

from structgen.backends.vllm import requests
from structgen.hooks.follower import FollowerTable


class VLLMBatchUpdateLogitsProcessor(LogitsProcessor):  # type: ignore[misc]
    """Name it as `logits_processors=["structgen:VLLMBatchUpdateLogitsProcessor"]`."""

    def __init__(self, vllm_config: Any, device: Any, is_pin_memory: bool) -> None:
        self._guides = requests.guides_for(vllm_config.model_config)
        self._table = FollowerTable(self._guides.vocabulary)

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        requests.validate(sampling_params)

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: Any) -> None:
        if batch_update is None:
            return
        followers = self._table.followers
        for row in batch_update.removed:
            followers.pop(row, None)
        for row, params, prompt, output in batch_update.added:
            # A request whose row goes to a new one is not listed as removed.
            followers.pop(row, None)
            if requests.is_constrained(params):
                follower = self._table.add(row, self._guides.beginning(params, len(prompt or ())))
                # This is vLLM's own list of the output's tokens, which it fills in just before `apply`.
                follower.host_note = output
        for source, target, direction in batch_update.moved:
            moved, displaced = followers.pop(source, None), followers.pop(target, None)
            if moved is not None:
                followers[target] = moved
            if displaced is not None and direction == MoveDirectionality.SWAP:
                followers[source] = displaced

    def apply(self, logits: Tensor) -> Tensor:
        matchers = {}
        for row in range(len(logits)):
            if (follower := self._table.followers.get(row)) is not None:
                output = follower.host_note
                known = min(len(follower), len(output))
                matchers[row] = follower.follow(output[known:], known)
        self._table.mask(logits, matchers)
        return logits

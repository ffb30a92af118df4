"""A logits processor for vLLM's older runner (to 0.33), which reports changes to the batch's rows."""

from __future__ import annotations

from typing import Any

from torch import Tensor
from vllm.v1.sample.logits_processor import LogitsProcessor, MoveDirectionality

from structgen.backends.hooks import SafeFollower, mask_rows
from structgen.backends.vllm import requests


class VLLMBatchUpdateLogitsProcessor(LogitsProcessor):  # type: ignore[misc]
    """Name it as `logits_processors=["structgen:VLLMBatchUpdateLogitsProcessor"]`."""

    def __init__(self, vllm_config: Any, device: Any, is_pin_memory: bool) -> None:
        self._guides = requests.guides_for(vllm_config.model_config)
        # With vLLM's own list of the output, which it fills in just before `apply`.
        self._rows: dict[int, tuple[SafeFollower, list[int]]] = {}

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        requests.validate(sampling_params)

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: Any) -> None:
        if batch_update is None:
            return
        rows = self._rows
        for row in batch_update.removed:
            rows.pop(row, None)
        for row, params, prompt, output in batch_update.added:
            rows.pop(row, None)  # a request whose row is taken is not among the removed
            if requests.is_constrained(params):
                rows[row] = self._guides.follower(params, len(prompt or ())), output
        for source, target, direction in batch_update.moved:
            moved, displaced = rows.pop(source, None), rows.pop(target, None)
            if moved:
                rows[target] = moved
            if displaced and direction == MoveDirectionality.SWAP:
                rows[source] = displaced

    def apply(self, logits: Tensor) -> Tensor:
        matchers = {}
        for row, (follower, output) in self._rows.items():
            if row < len(logits):
                known = min(len(follower), len(output))
                matchers[row] = follower.follow(output[known:], known)
        mask_rows(logits, matchers, self._guides.vocabulary)
        return logits

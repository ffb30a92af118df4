"""The next-token logits of sequences that grow, with the work on their past remembered."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import torch


class Feed(NamedTuple):
    past: Any  # what an earlier call returned, or None; it is not changed, so sequences can share it
    tokens: Sequence[int]  # without a past, they start with the whole prompt
    prompt_length: int
    wanted: int  # the logits after this many of the last tokens


class Forward(Protocol):
    model: Any

    def run(self, feeds: Sequence[Feed]) -> tuple[torch.Tensor, list[Any]]:
        """The wanted rows of float32 logits, in order, and each sequence's new past."""


def cache_argument(model: Any) -> str:
    """transformers renamed it."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"


class _Past(NamedTuple):
    tokens: list[int]
    cache: Any
    encoded: Any


class SeparateForward:
    """One sequence at a time, with the model's own cache. It suits every model that can generate."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self._cache_name = cache_argument(model)
        self._keeps_logits = "logits_to_keep" in inspect.signature(model.forward).parameters

    @torch.inference_mode()
    def run(self, feeds: Sequence[Feed]) -> tuple[torch.Tensor, list[Any]]:
        results = [self._run_one(feed) for feed in feeds]
        return torch.cat([logits for logits, _ in results]), [past for _, past in results]

    def _tensor(self, tokens: Sequence[int]) -> torch.Tensor:
        return torch.tensor([tokens], device=self.model.device)

    def _run_one(self, feed: Feed) -> tuple[torch.Tensor, _Past]:
        past, new = feed.past or _Past([], None, None), list(feed.tokens)
        if self.model.config.is_encoder_decoder and not feed.past:
            past = past._replace(
                encoded=self.model.get_encoder()(input_ids=self._tensor(new[: feed.prompt_length]))
            )
            new[: feed.prompt_length] = decoder_start(self.model)
        tokens = past.tokens + new
        if past.cache is None:
            logits, cache = self._call(tokens, None, past.encoded, feed.wanted)
        else:
            rows, cache = [], copy.deepcopy(past.cache)
            for token in new:  # recurrent layers continue by one token at a time
                row, cache = self._call([token], cache, past.encoded, 1)
                rows.append(row)
            logits = torch.cat(rows)
        return logits[len(logits) - feed.wanted :].float(), _Past(tokens, cache, past.encoded)

    def _call(self, tokens: list[int], cache: Any, encoded: Any, wanted: int) -> tuple[torch.Tensor, Any]:
        inputs: dict[str, Any] = {"logits_to_keep": wanted} if self._keeps_logits else {}
        if encoded is None:
            inputs["input_ids"] = self._tensor(tokens)
        else:
            inputs |= {"decoder_input_ids": self._tensor(tokens), "encoder_outputs": encoded}
        if cache is not None:
            inputs[self._cache_name] = cache
        output = self.model(**inputs, use_cache=True, return_dict=True)
        return output.logits[0], output.get(self._cache_name)


def decoder_start(model: Any) -> list[int]:
    """What an encoder-decoder model's output begins with."""
    config = model.generation_config
    start = config.bos_token_id if config.decoder_start_token_id is None else config.decoder_start_token_id
    return [token for token in (start, config.forced_bos_token_id) if token is not None]

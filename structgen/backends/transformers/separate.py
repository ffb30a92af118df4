"""Forward passes for one sequence at a time, which work with every transformers model."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from structgen.backends.transformers.results import results_of, rows_for
from structgen.decoding.forward import Feed, FeedResult


def cache_argument(model: Any) -> str:
    """The name under which a model takes its cache, which differs between releases of transformers."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"


class _Past(NamedTuple):
    """The tokens so far, the model's cache of them, and the encoder's output if there is an encoder."""

    tokens: list[int]
    cache: Any
    encoded: Any


class SeparateForward:
    """A `Forward` that runs each sequence alone, with the model's own kind of cache."""

    can_rewind, prefixes = False, None

    def __init__(self, model: Any, prompt_tokens_per_step: int | None = None) -> None:
        """Only a model that can go on from its cache by several tokens at once may be given an allowance."""
        self.model, self.prompt_tokens_per_step = model, prompt_tokens_per_step
        self._cache_name = cache_argument(model)
        self._keeps_logits = "logits_to_keep" in inspect.signature(model.forward).parameters

    @torch.inference_mode()
    def run(self, feeds: Sequence[Feed]) -> list[FeedResult]:
        logits, pasts = zip(*map(self._run_one, feeds), strict=True)
        return results_of(feeds, logits, pasts)

    def rewind(self, past: Any, length: int) -> Any:
        """A recurrent layer's state can't be taken back, so the sequence is fed again."""
        return None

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
            logits, cache = self._call(tokens, None, past.encoded, rows_for(feed))
        elif self.prompt_tokens_per_step:
            logits, cache = self._call(new, copy.deepcopy(past.cache), past.encoded, rows_for(feed))
        else:
            rows, cache = [], copy.deepcopy(past.cache)
            # Some recurrent layers can continue only by one token at a time.
            for token in new:
                row, cache = self._call([token], cache, past.encoded, 1)
                rows.append(row)
            logits = torch.cat(rows)
        return logits[-rows_for(feed) :], _Past(tokens, cache, past.encoded)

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
    """The tokens that an encoder-decoder model's output begins with."""
    config = model.generation_config
    start = config.bos_token_id if config.decoder_start_token_id is None else config.decoder_start_token_id
    return [token for token in (start, config.forced_bos_token_id) if token is not None]

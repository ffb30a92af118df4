"""How a request to vLLM names its constraint, and what both of its processor APIs do with that."""

from __future__ import annotations

import contextvars
import os
import sys
import threading
from collections.abc import Callable
from functools import lru_cache, partial
from types import FrameType
from typing import Any

from structgen.decoding.request import BEST_END
from structgen.errors import UsageError
from structgen.guides.guide import OWN_ENGINE
from structgen.guides.interface import as_json, matcher_for_tokens, matcher_within, tokens_of
from structgen.guides.matcher import Matcher
from structgen.guides.vocabulary import Vocabulary
from structgen.hooks import wire
from structgen.hooks.engine import Engine, refuse_conflicts
from structgen.processes import PerProcess
from structgen.prompts.tokenizer import read_vocabulary

KEY = "structgen"
# A text is scored by a request that allows only the token ids under this key.
SCORED_KEY = "structgen_scored"
OTHER_ENGINES = "STRUCTGEN_OTHER_ENGINES"
# It says whether a request comes from a `Model` in this process, and not from a server's client.
is_own_request = contextvars.ContextVar("is_own_request", default=False)

# Each of these can end an output that is not complete, or push a token past the mask.
_CONFLICTS = ("stop", "ignore_eos", "structured_outputs", "repetition_detection", "trace_decode_token_ids")


def vllm_args(output: Any) -> dict[str, str]:
    """The `extra_args` or `vllm_xargs` that constrain a request to an output, or to a guide."""
    return {KEY: as_json(output)}


def is_constrained(params: Any) -> bool:
    return bool(params and params.extra_args and params.extra_args.keys() & {KEY, SCORED_KEY})


class Guides:
    """A model's vocabulary, and the guides that were last asked for."""

    def __init__(self, vocabulary: Vocabulary, context_window: int) -> None:
        self.vocabulary, self.context_window = vocabulary, context_window
        self.engine = Engine(vocabulary)
        self._guide = lru_cache(maxsize=256)(partial(wire.guide_from, vocabulary=vocabulary))

    def matcher(self, arguments: dict[str, Any], max_tokens: int | None) -> Matcher:
        if SCORED_KEY not in arguments:
            if not isinstance(text := arguments[KEY], str):
                raise UsageError(f"{KEY} must be JSON in a string, not a {type(text).__name__}")
            return matcher_within(self._guide(text), max_tokens)
        tokens = arguments[SCORED_KEY]
        if KEY in arguments or not isinstance(tokens, list):
            raise UsageError(f"{SCORED_KEY} is a list of token ids, and does not go with {KEY}")
        checked_id = tokens_of(self.vocabulary).checked_id
        checked = [None if token == BEST_END else checked_id(token) for token in tokens]
        return matcher_for_tokens(checked, self.vocabulary)

    def beginning(self, params: Any, prompt_length: int) -> Callable[[], Matcher]:
        """A function that makes a request's matcher, with no more budget than the context window leaves."""
        room = self.context_window - prompt_length
        return partial(self.matcher, params.extra_args, min(params.max_tokens or room, room))


_known: dict[tuple[Any, ...], Guides] = {}
_lock = PerProcess(threading.Lock)


def guides_for(model_config: Any) -> Guides:
    """The guides of a model, which all of its processors in this process share."""
    from vllm.tokenizers import cached_tokenizer_from_config

    key = (
        model_config.model,
        model_config.tokenizer,
        model_config.tokenizer_revision,
        model_config.max_model_len,
    )
    with _lock.get():
        if key not in _known:
            tokenizer = cached_tokenizer_from_config(model_config)
            stops = model_config.try_get_generation_config().get("eos_token_id")
            vocabulary = read_vocabulary(tokenizer, stops, model_config.get_vocab_size())
            _known[key] = Guides(vocabulary, model_config.max_model_len)
        return _known[key]


def _callers_model_config() -> Any:
    """Finds the model's config further up the stack.

    A budget is counted in the model's tokens, but vLLM does not tell `validate_params` about the model.
    """
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if frame.f_globals.get("__name__", "").startswith("vllm."):
            names = frame.f_locals
            if config := names.get("model_config") or getattr(names.get("self"), "model_config", None):
                return config
        frame = frame.f_back
    return None


@lru_cache(maxsize=1)
def _single_bytes() -> Guides:
    """Without a model, each byte counts as a token. That may refuse too much, but never too little."""
    return Guides(Vocabulary([*(bytes([byte]) for byte in range(256)), None], 256), sys.maxsize)


def _names_another_engine(params: Any) -> bool:
    text = params.extra_args.get(KEY)
    return isinstance(text, str) and wire.loads(text)[1] != OWN_ENGINE


def validate(params: Any) -> None:
    """Raises ValueError, which vLLM makes a 400, for whatever would go wrong in its workers."""
    if not is_constrained(params):
        return
    try:
        refuse_conflicts(params, _CONFLICTS)
        if getattr(params, "thinking_token_budget", None) is not None:
            raise UsageError("thinking_token_budget could break the constraint. Leave it out.")
        if not (os.environ.get(OTHER_ENGINES) or is_own_request.get()) and _names_another_engine(params):
            raise UsageError(
                f"other engines have no limit on their work. Set {OTHER_ENGINES}=1 to allow them."
            )
        config = _callers_model_config()
        guides = guides_for(config) if config else _single_bytes()
        if not {*(params.stop_token_ids or ())} <= {*guides.vocabulary.eos_token_ids}:
            raise UsageError(
                "stop_token_ids beyond the model's own could break the constraint. Leave them out."
            )
        guides.matcher(params.extra_args, params.max_tokens).fill_mask(guides.vocabulary.new_mask())
    except Exception as error:
        # vLLM would answer any other kind of error with a 500.
        raise ValueError(f"structgen: {error}") from error

"""How a request to vLLM names its constraint, and what both of its processor APIs do with that."""

from __future__ import annotations

import contextvars
import os
import sys
import threading
from functools import lru_cache, partial
from types import FrameType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen.backends import wire
from structgen.backends.base import BEST_END
from structgen.backends.hooks import SafeFollower
from structgen.backends.prompter import vocabulary_of
from structgen.errors import UsageError
from structgen.guides.engines.sequence import mask_with_ends, start_of
from structgen.guides.guide import OWN_ENGINE
from structgen.guides.matcher import Matcher
from structgen.guides.vocabulary import Vocabulary

KEY = "structgen"
# Token ids to force, which is how a text is scored.
SCORED_KEY = "structgen_scored"
OTHER_ENGINES = "STRUCTGEN_OTHER_ENGINES"
# Whether the request comes from a `Model` in this process, and not from a server's client.
is_own_request = contextvars.ContextVar("is_own_request", default=False)

# Each of these can end an output that is not complete, or force a token past the mask.
_CONFLICTS = ("stop", "ignore_eos", "structured_outputs", "repetition_detection", "trace_decode_token_ids")


def vllm_args(output: Any) -> dict[str, str]:
    """The `extra_args` or `vllm_xargs` that constrain a request to an output, or to a guide."""
    return {KEY: wire.dumps(output)}


def is_constrained(params: Any) -> bool:
    return bool(params and params.extra_args and params.extra_args.keys() & {KEY, SCORED_KEY})


class _Scored:
    """An automaton that takes given tokens."""

    start = 0

    def __init__(self, tokens: list[int], vocabulary: Vocabulary) -> None:
        self._tokens, self._vocabulary = tokens, vocabulary

    def mask(self, state: int) -> NDArray[np.int32]:
        if state >= len(self._tokens) or self._tokens[state] == BEST_END:
            return mask_with_ends(self._vocabulary, [], is_final=True)
        return self._vocabulary._mask_of([self._tokens[state]])

    def after(self, state: int, token: int) -> int:
        return state + 1


class Guides:
    """A model's vocabulary, and the guides that were last asked for."""

    def __init__(self, vocabulary: Vocabulary, context_window: int) -> None:
        self.vocabulary, self.context_window = vocabulary, context_window
        self._guide = lru_cache(maxsize=256)(partial(wire.guide_from, vocabulary=vocabulary))

    def matcher(self, arguments: dict[str, Any], max_tokens: int | None) -> Matcher:
        if SCORED_KEY not in arguments:
            if not isinstance(text := arguments[KEY], str):
                raise UsageError(f"{KEY} must be JSON in a string, not a {type(text).__name__}")
            return self._guide(text)._matcher_within(max_tokens)
        tokens = arguments[SCORED_KEY]
        if KEY in arguments or not isinstance(tokens, list):
            raise UsageError(f"{SCORED_KEY} is a list of token ids, and does not go with {KEY}")
        checked = [token if token == BEST_END else self.vocabulary._checked_id(token) for token in tokens]
        return Matcher(start_of(_Scored(checked, self.vocabulary), self.vocabulary), self.vocabulary)

    def follower(self, params: Any, prompt_length: int) -> SafeFollower:
        room = self.context_window - prompt_length
        return SafeFollower(partial(self.matcher, params.extra_args, min(params.max_tokens or room, room)))


_known: dict[tuple[Any, ...], Guides] = {}
_lock = threading.Lock()


def guides_for(model_config: Any) -> Guides:
    """One for each model in a process."""
    from vllm.tokenizers import cached_tokenizer_from_config

    key = (
        model_config.model,
        model_config.tokenizer,
        model_config.tokenizer_revision,
        model_config.max_model_len,
    )
    with _lock:
        if key not in _known:
            tokenizer = cached_tokenizer_from_config(model_config)
            stops = model_config.try_get_generation_config().get("eos_token_id")
            vocabulary = vocabulary_of(tokenizer, stops, model_config.get_vocab_size())
            _known[key] = Guides(vocabulary, model_config.max_model_len)
        return _known[key]


def _callers_model_config() -> Any:
    """vLLM gives `validate_params` no model, and a budget is counted in its tokens. The callers have it."""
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
    """Without a model, a byte counts as a token, which can only refuse too much."""
    return Guides(Vocabulary([*(bytes([byte]) for byte in range(256)), None], 256), sys.maxsize)


def _names_another_engine(params: Any) -> bool:
    text = params.extra_args.get(KEY)
    return isinstance(text, str) and wire.loads(text)[1] != OWN_ENGINE


def validate(params: Any) -> None:
    """Raises ValueError, which vLLM makes a 400, for whatever would go wrong in the engine."""
    if not is_constrained(params):
        return
    try:
        conflicts = [name for name in _CONFLICTS if getattr(params, name, None)]
        conflicts += ["thinking_token_budget"] * (getattr(params, "thinking_token_budget", None) is not None)
        if conflicts:
            raise UsageError(f"{conflicts[0]} could break the constraint. Leave it out.")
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
    except Exception as error:  # any other kind would be a 500
        raise ValueError(f"structgen: {error}") from error

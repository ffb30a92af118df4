"""lm-format-enforcer, which walks a parser of characters over a trie of the tokens."""

from __future__ import annotations

import json
import threading
import weakref
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen.compilers.constraints import JsonSchema
from structgen.extras import require
from structgen.guides.engines.refusal import refusal
from structgen.guides.engines.sequence import mask_with_ends
from structgen.guides.vocabulary import Vocabulary

_vocabularies: weakref.WeakKeyDictionary[Vocabulary, Any] = weakref.WeakKeyDictionary()


class Enforcer:
    """A state is one of its parsers. Tokens that hold part of a character are left out."""

    def __init__(self, source: str | JsonSchema, vocabulary: Vocabulary) -> None:
        library = require("lmformatenforcer", "lm-format-enforcer")
        if isinstance(source, JsonSchema) and source._whitespace != "flexible":
            raise refusal("lm-format-enforcer", "whitespace=")
        if vocabulary not in _vocabularies:
            whole = [
                (token, decoded, True)
                for token, text in enumerate(vocabulary._texts)
                if text and (decoded := text.decode(errors="ignore")).encode() == text
            ]
            ends = list(vocabulary.eos_token_ids)
            _vocabularies[vocabulary] = library.TokenEnforcerTokenizerData(
                whole, str, ends, False, len(vocabulary)
            )
        self.start = (
            library.RegexParser(source)
            if isinstance(source, str)
            else library.JsonSchemaParser(json.loads(source._text))
        )
        self._enforcer = library.TokenEnforcer(_vocabularies[vocabulary], self.start)
        if isinstance(source, JsonSchema):
            self.start.config.force_json_field_order = source._key_order == "declared"
        self._vocabulary = vocabulary
        self._lock = threading.Lock()  # its parsers share a context that each step changes
        self._masks = lru_cache(maxsize=1024)(self._compute)

    def _compute(self, parser: Any) -> NDArray[np.int32]:
        with self._lock:
            # It would remember every sequence for ever, so each state is put to it as a new start.
            self._enforcer.root_parser = parser
            self._enforcer.prefix_states.clear()
            tokens = self._enforcer.get_allowed_tokens([0]).allowed_tokens
            return mask_with_ends(self._vocabulary, tokens, parser.can_end())

    def mask(self, state: Any) -> NDArray[np.int32]:
        return self._masks(state)

    def after(self, state: Any, token: int) -> Any:
        with self._lock:
            for character in self._vocabulary._shown(token).decode():
                state = state.add_character(character)
        return state

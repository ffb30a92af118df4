"""Masks from lm-format-enforcer, which walks a parser of characters over a trie of the tokens."""

from __future__ import annotations

import json
import threading
import weakref
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen.extras import require
from structgen.guides.engines.refusal import refusal
from structgen.guides.engines.sequence import Schema, Source, mask_with_ends
from structgen.guides.vocabulary import Vocabulary
from structgen.processes import PerProcess

_vocabularies: weakref.WeakKeyDictionary[Vocabulary, Any] = weakref.WeakKeyDictionary()


class Enforcer:
    """An automaton whose states are the library's parsers. It never allows a part of a character."""

    def __init__(self, source: Source, vocabulary: Vocabulary) -> None:
        library = require("lmformatenforcer", "lm-format-enforcer")
        if isinstance(source, Schema) and source.whitespace != "flexible":
            raise refusal("lm-format-enforcer", "whitespace=")
        if vocabulary not in _vocabularies:
            whole = [
                (token, decoded, True)
                for token, text in enumerate(vocabulary._table.texts)
                if text and (decoded := text.decode(errors="ignore")).encode() == text
            ]
            ends = list(vocabulary.eos_token_ids)
            _vocabularies[vocabulary] = library.TokenEnforcerTokenizerData(
                whole, str, ends, False, len(vocabulary)
            )
        self.start = (
            library.RegexParser(source)
            if isinstance(source, str)
            else library.JsonSchemaParser(json.loads(source.text))
        )
        self._enforcer = library.TokenEnforcer(_vocabularies[vocabulary], self.start)
        if isinstance(source, Schema):
            self.start.config.force_json_field_order = source.key_order == "declared"
        self._vocabulary = vocabulary
        # The parsers share a context, which each character changes.
        self._lock = PerProcess(threading.Lock)
        self._masks = lru_cache(maxsize=1024)(self._compute)

    def _compute(self, parser: Any) -> NDArray[np.int32]:
        with self._lock.get():
            # The library would remember every sequence for ever, so it gets each state as a new start.
            self._enforcer.root_parser = parser
            self._enforcer.prefix_states.clear()
            tokens = self._enforcer.get_allowed_tokens([0]).allowed_tokens
            return mask_with_ends(self._vocabulary, tokens, parser.can_end())

    def mask(self, state: Any) -> NDArray[np.int32]:
        return self._masks(state)

    def after(self, state: Any, token: int) -> Any:
        with self._lock.get():
            for character in self._vocabulary._table.shown(token).decode():
                state = state.add_character(character)
        return state

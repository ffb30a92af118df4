"""Masks from outlines-core, which builds a whole automaton on tokens ahead of time."""

from __future__ import annotations

import weakref
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen.extras import require
from structgen.guides.engines.refusal import refusal
from structgen.guides.engines.sequence import Schema, Source, mask_with_ends
from structgen.guides.vocabulary import Vocabulary

# The library has one pattern for every gap, so it can't write exactly what `json.dumps` does.
_GAPS = {"flexible": None, "compact": ""}
_vocabularies: weakref.WeakKeyDictionary[Vocabulary, Any] = weakref.WeakKeyDictionary()


class Index:
    """An automaton whose states are those of the library's index."""

    def __init__(self, source: Source, vocabulary: Vocabulary) -> None:
        library = require("outlines_core", "outlines-core")
        if isinstance(source, Schema):
            if source.key_order == "any" or source.whitespace not in _GAPS:
                raise refusal("outlines-core", 'key_order="any" or whitespace="spaced"')
            source = library.json_schema.build_regex_from_schema(source.text, _GAPS[source.whitespace])
        if vocabulary not in _vocabularies:
            ids: dict[bytes, list[int]] = {}
            for token, text in enumerate(vocabulary._table.texts):
                if text:
                    ids.setdefault(text, []).append(token)
            _vocabularies[vocabulary] = library.Vocabulary(vocabulary.eos_token_ids[0], ids)
        self._index, self._vocabulary = library.Index(source, _vocabularies[vocabulary]), vocabulary
        self.start = self._index.get_initial_state()
        self._masks = lru_cache(maxsize=1024)(self._compute)

    def _compute(self, state: int) -> NDArray[np.int32]:
        tokens = self._index.get_allowed_tokens(state) or []
        return mask_with_ends(self._vocabulary, tokens, self._index.is_final_state(state))

    def mask(self, state: int) -> NDArray[np.int32]:
        return self._masks(state)

    def after(self, state: int, token: int) -> Any:
        return self._index.get_next_state(state, token)

"""Computes, with a new vocabulary, the splits that nearly every schema needs."""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.typing import NDArray

from structgen import _kernel
from structgen.compilers.base import as_written
from structgen.compilers.constraints import JsonSchema

_SCHEMA = {
    "properties": {
        "a": {"type": "string", "maxLength": 130},
        "b": {"type": "string", "minLength": 1},
        "c": {"type": "array", "items": {"type": "integer"}},
    }
}
_TEXT = '{"a": "%s", "b": "x", "c": [1234567890], "other": {\n  "k": ["x\\n", -1234.5678]}}' % ("x" * 130)


@cache
def _program() -> _kernel.Program:
    return JsonSchema(_SCHEMA)._compile(as_written).program


def run(engine: _kernel.Engine, texts: list[bytes | None], mask: NDArray[np.int32]) -> None:
    single_bytes = {text[0]: token for token, text in enumerate(texts) if text and len(text) == 1}
    if any(byte not in single_bytes for byte in _TEXT.encode()):
        return
    sequence = engine.start(_program())
    for byte in _TEXT.encode():
        sequence.fill_mask(mask)
        if not sequence.advance(single_bytes[byte]):  # The vocabulary may use this token to end a text.
            return

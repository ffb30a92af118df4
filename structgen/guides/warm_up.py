"""Fills a new vocabulary's cache with the masks of strings, numbers and blanks.

Nearly every schema needs those, so the first real guide then gets its masks quickly.
"""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.typing import NDArray

from structgen import _kernel
from structgen.compilers.constraints import JsonSchema
from structgen.compilers.interface import compile_program
from structgen.compilers.token_bytes import AS_WRITTEN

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
    return compile_program(JsonSchema(_SCHEMA), AS_WRITTEN).program


def run(index: _kernel.TokenIndex, texts: list[bytes | None], mask: NDArray[np.int32]) -> None:
    """Walks through a sample text a byte at a time, and asks for each mask on the way."""
    single_bytes = {text[0]: token for token, text in enumerate(texts) if text and len(text) == 1}
    if any(byte not in single_bytes for byte in _TEXT.encode()):
        return
    sequence = index.start(_program())
    for byte in _TEXT.encode():
        sequence.fill_mask(mask)
        if not sequence.advance(single_bytes[byte]):  # The vocabulary may use this token to end a text.
            return

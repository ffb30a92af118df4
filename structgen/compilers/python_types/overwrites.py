"""Detects that a dict has lost an entry, because two of its keys were spellings of one value.

The mask allows each text once as a key. For a `Decimal`, a URL or a path, several spellings are in common
use, and a mask that allowed only one would push a model from "1.50" on to "1.501", or from "docs/" to
"docs/a". So these keys keep all their spellings, and an output that uses two for one key is rejected.
"""

from __future__ import annotations

import json
from typing import Any

from structgen.compilers.python_types import core, keys
from structgen.compilers.python_types.readers import ARRAYS, SCALARS, Reader, ReaderFinder


class OverwriteCheck:
    """Checks the outputs of one type, once they have been validated."""

    def __init__(self, core_schema: Any) -> None:
        self._finder = ReaderFinder(core_schema)
        definitions = self._finder.definitions
        # These are the ids of the mappings to check. Schemas are dicts, which a set can't hold.
        self._at_risk = {
            id(part)
            for part in core.parts(core_schema)
            if part["type"] in core.MAPPINGS
            and keys.may_merge(keys.schema_of(part), definitions)
            and not core.has_user_code(keys.schema_of(part), definitions)
        }

    def check(self, text: str) -> None:
        """Raises a `ValueError` if two keys of a dict in the output are read as one."""
        if not self._at_risk:
            return
        for value, readers in self._finder.values(json.loads(text)):
            # If several branches of a union may read an object, we can't tell which one did.
            readers = [reader for reader in readers if reader.schema["type"] not in SCALARS | ARRAYS]
            if isinstance(value, dict) and len(readers) == 1 and id(readers[0].schema) in self._at_risk:
                self._check_keys(list(value), readers[0])

    def _check_keys(self, texts: list[str], reader: Reader) -> None:
        read = keys.reader(keys.schema_of(reader.schema), self._finder.definitions, reader.config)
        first_texts: dict[Any, str] = {}
        for text in texts:
            for key in read(text):
                if (first := first_texts.setdefault(key, text)) != text:
                    raise ValueError(f"the keys {first!r} and {text!r} are equal, so an entry would be lost")

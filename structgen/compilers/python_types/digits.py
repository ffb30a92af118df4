"""Keeps the digits of a bare JSON number that is read as a `Decimal` or a `Fraction`.

Pydantic reads a bare number through a double, so 19.90 loses its zero and a long number its end. It reads
a string exactly. This module puts quotes around each number that only such a type will read. A number
stays bare if anything else could see the difference, such as a `float` or a `str` in the same union, or a
validator of the user's that gets the raw input.
"""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from structgen.compilers.python_types import core
from structgen.compilers.python_types.readers import ARRAYS, RECORDS, Follower

_EXACT = {"decimal", "fraction"}
# In a union, these lose a number with a point to a Decimal, with quotes or without.
_NO_RIVALS = {"none", "bool", "int", "uuid", "url", "path", *RECORDS, *ARRAYS, *core.MAPPINGS}
_STRING_OR_NUMBER = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|-?[0-9]+([.eE][0-9.eE+-]*)?', re.DOTALL)


class _Number(NamedTuple):
    """A number with a point or an exponent, by its place among those of the text. Integers are exact."""

    ordinal: int


def _is_rival(schema: Any) -> bool:
    if schema["type"] not in ("literal", "enum"):
        return schema["type"] not in _NO_RIVALS
    values = [getattr(value, "value", value) for value in schema.get("expected") or schema["members"]]
    return any(re.fullmatch("[0-9.eE+-]+", str(value)) for value in values)


class DigitKeeper:
    """It prepares JSON texts for the validation of one type."""

    def __init__(self, core_schema: Any) -> None:
        self._follower = Follower(core_schema)
        self._is_needed = any(core.kind_of(part) in _EXACT for part in core.parts(core_schema))

    def quoted(self, text: str) -> str:
        if not self._is_needed:
            return text
        ordinals = itertools.count()
        try:
            value = json.loads(text, parse_float=lambda _: _Number(next(ordinals)))
        except ValueError:  # Validation will say what is wrong with the text.
            return text
        exact, ordinals = set(self._exact_numbers(value)), itertools.count()
        return _STRING_OR_NUMBER.sub(
            lambda found: f'"{found[0]}"' if found[1] and next(ordinals) in exact else found[0], text
        )

    def _exact_numbers(self, root: Any) -> Iterator[int]:
        for value, readers in self._follower.values(root):
            if isinstance(value, _Number):
                others = [reader.schema for reader in readers if core.kind_of(reader.schema) not in _EXACT]
                if len(others) < len(readers) and not any(map(_is_rival, others)):
                    yield value.ordinal

"""Keeps the digits of a bare (unquoted) JSON number that is read as a `Decimal` or a `Fraction`.

Pydantic reads a bare number through a double, so 19.90 loses its zero and a long number loses its last
digits. It reads a string exactly. So this module puts quotes around each number that only these two types
will read. A number stays bare if anything else could see the difference, such as a `float` or a `str` in the
same union, or a user's validator that gets the raw input.
"""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from structgen.compilers.python_types import core
from structgen.compilers.python_types.readers import ARRAYS, RECORDS, ReaderFinder

_EXACT = {"decimal", "fraction"}
# In a union with a Decimal, these types never get a number that has a point, whether or not it is quoted.
_NO_RIVALS = {"none", "bool", "int", "uuid", "url", "path", *RECORDS, *ARRAYS, *core.MAPPINGS}
# Strings are matched only to skip the digits in them. Group 1 is a number's fraction and exponent.
_STRING_OR_NUMBER = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|-?[0-9]+([.eE][0-9.eE+-]*)?', re.DOTALL)


class _Number(NamedTuple):
    """Stands for a number with a point or an exponent, by its position among such numbers in the text.

    Integers need no such stand-in, since Pydantic reads them exactly.
    """

    ordinal: int


def _is_rival(schema: Any) -> bool:
    """Whether this branch of a union might read a number differently once the number is quoted."""
    if schema["type"] not in ("literal", "enum"):
        return schema["type"] not in _NO_RIVALS
    values = [getattr(value, "value", value) for value in schema.get("expected") or schema["members"]]
    return any(re.fullmatch("[0-9.eE+-]+", str(value)) for value in values)


class DigitKeeper:
    """Prepares the outputs of one type for validation."""

    def __init__(self, core_schema: Any) -> None:
        self._finder = ReaderFinder(core_schema)
        self._is_needed = any(core.kind_of(part) in _EXACT for part in core.parts(core_schema))

    def quoted(self, text: str) -> str:
        """The JSON text, with quotes around each number that would otherwise lose digits."""
        if not self._is_needed:
            return text
        ordinals = itertools.count()
        try:
            value = json.loads(text, parse_float=lambda _: _Number(next(ordinals)))
        except ValueError:  # Validation will say what is wrong with the text.
            return text
        exact = set(self._exact_numbers(value))
        ordinals = itertools.count()  # The regex meets the numbers in the same order as the parser did.

        def quote_if_exact(found: re.Match[str]) -> str:
            return f'"{found[0]}"' if found[1] and next(ordinals) in exact else found[0]

        return _STRING_OR_NUMBER.sub(quote_if_exact, text)

    def _exact_numbers(self, root: Any) -> Iterator[int]:
        """The ordinals of the numbers that a `Decimal` or a `Fraction` reads, and no rival does."""
        for value, readers in self._finder.values(root):
            if isinstance(value, _Number):
                others = [reader.schema for reader in readers if core.kind_of(reader.schema) not in _EXACT]
                if len(others) < len(readers) and not any(map(_is_rival, others)):
                    yield value.ordinal

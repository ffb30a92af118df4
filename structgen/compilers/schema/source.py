"""Keeps a private copy of a user's schema, so that later changes to the caller's dict don't reach it.

The copy is what writing the schema as JSON and reading it back would give. That round trip would take a
quarter of a first mask, so the kernel copies plain data directly, and the text is written only on demand.
"""

from __future__ import annotations

import json
from typing import Any

from structgen import _kernel
from structgen.compilers.quotes.kinds import TEXT, TYPES
from structgen.compilers.schema import drafts
from structgen.errors import ConstraintError, LimitError

MAX_SCHEMA_CHARACTERS = 16_000_000

_WATCHED_KEYS = drafts.UNEVALUATED | drafts.REFERENCES | {"nullable", drafts.QUOTE}
_encode = json.JSONEncoder(check_circular=False).encode


class Source:
    """A schema, or a dict of schemas, as JSON data that nothing may change.

    It holds the data until the text is first asked for, and only the text from then on. Data can take twenty
    times the memory of its text, and every cache of constraints asks for the text, in order to hash it.

    Three rare features cost work in every subschema, so a flag tells whether each is mentioned anywhere.
    `quote_kinds` has the kinds of quote that are.
    """

    __slots__ = ("_held", "has_dynamic_reference", "has_nullable", "has_unevaluated", "quote_kinds")

    def __init__(self, schema: Any) -> None:
        copy = _kernel.copy_plain(schema, MAX_SCHEMA_CHARACTERS)
        # A schema is never a string, so a string here is the text.
        self._held: Any = _dump(schema) if copy is None else copy
        self.has_dynamic_reference = self.has_nullable = self.has_unevaluated = False
        self.quote_kinds: frozenset[str] = frozenset()
        for key, value in _kernel.find_members(self.data, _WATCHED_KEYS):
            if key == "$ref":
                # The newer drafts' own schemas use dynamic references.
                self.has_dynamic_reference |= isinstance(value, str) and "json-schema.org/draft/" in value
            elif key == "nullable":
                self.has_nullable |= value is True
            elif key == drafts.QUOTE:
                if value is True or (isinstance(value, str) and value in TYPES):
                    self.quote_kinds |= {TEXT if value is True else value}
            elif key in drafts.UNEVALUATED:
                self.has_unevaluated = True
            else:
                self.has_dynamic_reference = True

    @property
    def data(self) -> Any:
        """The data, which the caller must not change."""
        held = self._held
        return _load(held) if isinstance(held, str) else held

    @property
    def text(self) -> str:
        """The data as `json.dumps` writes it."""
        held = self._held
        if not isinstance(held, str):
            held = self._held = _dump(held)
        return held


EMPTY = Source({})


def read_schema(text: str) -> Any:
    """The schema that a user gave as JSON text."""
    schema = _load(text)
    if not isinstance(schema, dict | bool):
        raise ConstraintError(f"a schema is an object or a boolean, not {schema!r:.60}")
    return schema


def _too_deep() -> LimitError:
    return LimitError(
        "the schema exceeds the limit on nesting, which is Python's recursion limit, or contains itself.\n"
        'Write recursion with "$ref".'
    )


def _load(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise ConstraintError(f"the schema is not JSON: {error}") from None


def _dump(schema: Any) -> str:
    try:
        text = _encode(schema)
    except RecursionError:
        raise _too_deep() from None
    except (TypeError, ValueError) as error:
        raise ConstraintError(f"the schema holds something that is not JSON: {error}") from None
    if len(text) > MAX_SCHEMA_CHARACTERS:
        raise LimitError(
            f"a schema of {len(text):,} characters exceeds the limit of {MAX_SCHEMA_CHARACTERS:,}.\n"
            "Remove its descriptions and examples, or split it."
        )
    return text

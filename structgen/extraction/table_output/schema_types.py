"""Finds the cell type of a constraint's values.

The type follows what a schema declares, and ignores its conditions, such as "not". So a rare value may not
fit it, and the writers keep such a value in the column "overflow". A malformed keyword is passed over here,
because the compile reports it.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from structgen.compilers import interface
from structgen.compilers.base import Constraint
from structgen.compilers.constraints import JsonSchema
from structgen.compilers.quotes import kinds as quote_kinds
from structgen.compilers.reasoning import answer_of
from structgen.compilers.schema.documents import Documents, Node
from structgen.compilers.schema.drafts import QUOTE, QUOTE_BOUNDS, REFERENCES
from structgen.compilers.tools.constraint import Tools
from structgen.errors import StructgenError
from structgen.extraction.table_output import cell_types
from structgen.extraction.table_output.cell_types import (
    BOOLEAN,
    INTEGER,
    JSON,
    NULL,
    NUMBER,
    TEXT,
    CellType,
    any_of,
    both,
    struct,
)

_SCALARS = {"null": NULL, "boolean": BOOLEAN, "integer": INTEGER, "number": NUMBER}
_BY_CLASS = {type(None): NULL, bool: BOOLEAN, int: INTEGER, float: NUMBER, str: TEXT}
_ITEMS = ("prefixItems", "items", "additionalItems", "unevaluatedItems")
_OTHER_MEMBERS = ("additionalProperties", "patternProperties", "unevaluatedProperties")
_CONDITIONAL = ("then", "else", "dependentSchemas", "dependencies")
# These keywords map names to subschemas.
_NAMING = ("properties", "patternProperties", "dependentSchemas", "dependencies")
# A subschema without "type" is taken to mean the type that its keywords are about.
_KEYWORDS_BY_TYPE = {
    "object": {"properties", "required", *_OTHER_MEMBERS},
    "array": set(_ITEMS),
    "string": {"format"},
}
# Subschemas are followed this deep, which keeps the search within Python's limit of recursion.
_MAX_OPEN = 64
_REPLY = struct({"text": TEXT, "calls": CellType("list", struct({"name": TEXT, "arguments": JSON}))})


def value_type(constraint: Constraint) -> CellType:
    answer = answer_of(constraint)
    if not isinstance(answer, JsonSchema):
        return _REPLY if isinstance(answer, Tools) else TEXT
    documents = interface.dump_documents(answer)
    return _Reader(documents, is_raw=not interface.has_python_types(answer)).type_of(documents.root)


def _string_type(name: Any, settings: dict[str, Any], is_zoned_by_default: bool) -> CellType:
    """The type for a "format", or for a kind of converted quote. `settings` has Pydantic's bounds."""
    zone = settings.get("tz_constraint", "aware" if is_zoned_by_default else None)
    is_zoned = zone not in (None, "naive")
    if name == "decimal":
        bounds = [settings.get(bound) for bound in ("max_digits", "decimal_places")]
        return cell_types.decimal(*[bound if type(bound) is int and bound >= 0 else None for bound in bounds])
    if name == "date-time":
        return CellType("instant" if is_zoned else "datetime")
    if name == "time" and not is_zoned:  # Arrow has no type for a time of day with a zone.
        return CellType("time")
    return CellType("date") if name == "date" else TEXT


class _Reader:
    """Finds the type of each subschema once. Where a subschema holds itself, the inner one is JSON."""

    def __init__(self, documents: Documents, is_raw: bool) -> None:
        self._documents, self._is_raw = documents, is_raw
        self._types: dict[Node, CellType] = {}
        self._open = 0

    def type_of(self, node: Node) -> CellType:
        if not isinstance(node.schema, dict) or self._open == _MAX_OPEN:
            return NULL if node.schema is False else JSON
        if node not in self._types:
            self._types[node] = JSON
            self._open += 1
            self._types[node] = self._with_conditional_keys(node, functools.reduce(both, self._demands(node)))
            self._open -= 1
        return self._types[node]

    def _inner(self, node: Node, keyword: str) -> dict[Any, CellType]:
        """The types of the subschemas under a keyword, by their names or indexes."""
        if keyword not in node.keywords():
            return {}
        held = node.schema[keyword]
        if keyword not in _NAMING or not isinstance(held, dict):
            held = dict(enumerate(held if isinstance(held, list) else [held]))
        return {
            step: self.type_of(self._documents.child(node, schema, (keyword, step)))
            if isinstance(schema, dict)
            else (NULL if schema is False else JSON)
            for step, schema in held.items()
        }

    def _all_inner(self, node: Node, keywords: tuple[str, ...]) -> list[CellType]:
        return [inner for keyword in keywords for inner in self._inner(node, keyword).values()]

    def _demands(self, node: Node) -> Iterator[CellType]:
        """The types that a value of this subschema has all at once, in the order of their keys."""
        keywords = node.keywords()
        for keyword in sorted(keywords & REFERENCES):
            with contextlib.suppress(StructgenError):
                yield self.type_of(self._documents.resolve(node, keyword))
        yield self._own_type(node)
        yield from self._inner(node, "allOf").values()
        for keyword in sorted(keywords & {"anyOf", "oneOf"}):
            yield any_of(self._inner(node, keyword).values())
        listed = [node.schema["const"]] if "const" in keywords else node.schema.get("enum")
        if isinstance(listed, list):
            yield any_of(_BY_CLASS.get(type(value), JSON) for value in listed)

    def _with_conditional_keys(self, node: Node, found: CellType) -> CellType:
        """A key that is declared only under a condition, such as "then", gets a field too."""
        added = any_of(inner for inner in self._all_inner(node, _CONDITIONAL) if inner.kind == "struct")
        if not added.fields or found.kind not in ("struct", "map"):
            return found
        return struct({**found.fields, **added.fields, **found.fields})

    def _own_type(self, node: Node) -> CellType:
        keywords = node.keywords()
        if "type" in keywords:
            names = node.schema["type"] if isinstance(node.schema["type"], list) else [node.schema["type"]]
        else:
            names = [name for name, own in _KEYWORDS_BY_TYPE.items() if keywords & own]
        found = any_of(self._named_type(str(name), node) for name in names) if names else JSON
        if not (quote := node.schema.get(QUOTE)):
            return found
        is_converted = quote not in (True, quote_kinds.TEXT)
        if self._is_raw:
            # A raw schema describes the text that the model writes, and a record has what that reads as.
            bounds = node.schema.get(QUOTE_BOUNDS)
            read_as = _string_type(quote, bounds if isinstance(bounds, dict) else {}, False)
            found = _SCALARS.get(str(quote), read_as) if is_converted else both(found, TEXT)
        return replace(found, is_quote=True, is_converted=is_converted)

    def _named_type(self, name: str, node: Node) -> CellType:
        if name == "string":
            # The formats of JSON Schema demand a zone.
            return _string_type(node.schema.get("format"), node.schema, True)
        if name == "array":
            return CellType("list", any_of(self._all_inner(node, _ITEMS) or [JSON]))
        return self._object_type(node) if name == "object" else _SCALARS.get(name, JSON)

    def _object_type(self, node: Node) -> CellType:
        fields = {str(key): part for key, part in self._inner(node, "properties").items()}
        others = any_of(self._all_inner(node, _OTHER_MEMBERS) or [JSON])
        if not fields and others.kind not in ("json", "null"):
            return CellType("map", others)
        if isinstance(required := node.schema.get("required"), list):
            fields |= {str(key): others for key in required if str(key) not in fields}
        return struct(fields) if fields or others.kind == "null" else CellType("map", JSON)

"""Which keywords each draft has."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

NUMBER_KEYWORDS = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"})
STRING_KEYWORDS = frozenset({"minLength", "maxLength", "pattern", "format"})
ARRAY_KEYWORDS = frozenset(
    {"items", "prefixItems", "additionalItems", "minItems", "maxItems", "uniqueItems"}
    | {"contains", "minContains", "maxContains"}
)
OBJECT_KEYWORDS = frozenset(
    {"properties", "patternProperties", "additionalProperties", "propertyNames", "required"}
    | {"minProperties", "maxProperties"}
)
REFERENCES = frozenset({"$ref", "$dynamicRef", "$recursiveRef"})
DEPENDENCIES = frozenset({"dependencies", "dependentRequired", "dependentSchemas"})
UNEVALUATED = frozenset({"unevaluatedItems", "unevaluatedProperties"})
# Our own: a Python type's constraint that no standard keyword can state. Its value says which.
UNENFORCEABLE = "x-structgen-unenforceable"
# Our own, at the root: no object repeats a key, even where the schema says nothing about its members.
DISTINCT_KEYS = "x-structgen-distinct-keys"
COMBINATORS = (
    frozenset({"allOf", "anyOf", "oneOf", "not", "if", "enum", "const", UNENFORCEABLE})
    | REFERENCES
    | DEPENDENCIES
    | UNEVALUATED
)

# Where subschemas stand: as the value or its items, or as the values of an object.
HOLDS_SCHEMAS = UNEVALUATED | (
    {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "contains"}
    | {"additionalItems", "additionalProperties", "propertyNames"}
)
DEFINITIONS = frozenset({"$defs", "definitions"})
NAMES_SCHEMAS = DEFINITIONS | {"properties", "patternProperties", "dependencies", "dependentSchemas"}

_ALL = (NUMBER_KEYWORDS | STRING_KEYWORDS | ARRAY_KEYWORDS | OBJECT_KEYWORDS | COMBINATORS) | {
    "type",
    "then",
    "else",
}
_2020 = _ALL - {"dependencies", "$recursiveRef"}
_2019 = _ALL - {"dependencies", "prefixItems", "$dynamicRef"}
_7 = (
    _ALL
    - UNEVALUATED
    - {"prefixItems", "$dynamicRef", "$recursiveRef", "dependentRequired", "dependentSchemas"}
)
_7 -= {"minContains", "maxContains"}
_6 = _7 - {"if", "then", "else"}
_4 = _6 - {"const", "contains", "propertyNames"}


@dataclass(frozen=True, slots=True)
class Draft:
    keywords: frozenset[str]  # those that constrain a value; any other is an annotation
    id_keyword: str = "$id"
    ref_hides_siblings: bool = False
    contains_evaluates: bool = False


# 2020-12, with the older spellings.
DEFAULT = Draft(_ALL, contains_evaluates=True)
# OpenAPI 3.0 adds "nullable". Real documents also use keywords that it lacks, so those are all enforced too.
OPENAPI = Draft(_ALL | {"nullable"}, contains_evaluates=True)

_BY_NAME = {
    "draft-04": Draft(_4, "id", ref_hides_siblings=True),
    "draft-06": Draft(_6, ref_hides_siblings=True),
    "draft-07": Draft(_7, ref_hides_siblings=True),
    "draft/2019-09": Draft(_2019),
    "draft/2020-12": Draft(_2020, contains_evaluates=True),
}
TOO_OLD = ("draft-00", "draft-01", "draft-02", "draft-03")


@lru_cache(maxsize=32)
def draft_named(uri: str) -> Draft | None:
    if "json-schema.org/" not in uri:
        return None
    return next((draft for name, draft in _BY_NAME.items() if name in uri), None)

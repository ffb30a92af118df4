"""Tables of JSON Schema's keywords: what each one applies to, and which drafts of the standard have it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

NUMBER_KEYWORDS = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"})
# This keyword is structgen's own. It says that a string is a quote of the source.
QUOTE = "x-quote"
# This stands beside it for a `Quoted` whose type has bounds, and holds them under Pydantic's names.
QUOTE_BOUNDS = "x-structgen-quote-bounds"
STRING_KEYWORDS = frozenset({"minLength", "maxLength", "pattern", "format", QUOTE})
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
# This keyword is structgen's own. It marks a constraint of a Python type that no standard keyword can state,
# and its value names that constraint.
UNENFORCEABLE = "x-structgen-unenforceable"
# This keyword is structgen's own, and stands at the root. It forbids every object to repeat a key, even an
# object about whose members the schema says nothing.
DISTINCT_KEYS = "x-structgen-distinct-keys"
# These keywords are read by `combinators`, and the ones for a single type by `keywords`.
COMBINATORS = (
    frozenset({"allOf", "anyOf", "oneOf", "not", "if", "enum", "const", UNENFORCEABLE})
    | REFERENCES
    | DEPENDENCIES
    | UNEVALUATED
)

# The value of each of these keywords is a subschema, or a list of subschemas.
HOLDS_SCHEMAS = UNEVALUATED | (
    {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "contains"}
    | {"additionalItems", "additionalProperties", "propertyNames"}
)
DEFINITIONS = frozenset({"$defs", "definitions"})
# The value of each of these keywords is an object whose values are subschemas.
NAMES_SCHEMAS = DEFINITIONS | {"properties", "patternProperties", "dependencies", "dependentSchemas"}

_ALL = (NUMBER_KEYWORDS | STRING_KEYWORDS | ARRAY_KEYWORDS | OBJECT_KEYWORDS | COMBINATORS) | {
    "type",
    "then",
    "else",
}
_DRAFT_2020 = _ALL - {"dependencies", "$recursiveRef"}
_DRAFT_2019 = _ALL - {"dependencies", "prefixItems", "$dynamicRef"}
_DRAFT_7 = (
    _ALL
    - UNEVALUATED
    - {"prefixItems", "$dynamicRef", "$recursiveRef", "dependentRequired", "dependentSchemas"}
)
_DRAFT_7 -= {"minContains", "maxContains"}
_DRAFT_6 = _DRAFT_7 - {"if", "then", "else"}
_DRAFT_4 = _DRAFT_6 - {"const", "contains", "propertyNames"}


@dataclass(frozen=True, slots=True)
class Draft:
    """What the compiler needs to know about one version of JSON Schema."""

    # These keywords constrain a value. Any other keyword is an annotation.
    keywords: frozenset[str]
    # This keyword gives a subschema a base URI of its own.
    id_keyword: str = "$id"
    # Up to draft 7, the keywords beside a "$ref" are ignored.
    ref_hides_siblings: bool = False
    # From 2020-12 on, an item that matches "contains" counts as evaluated for "unevaluatedItems".
    contains_evaluates: bool = False


# A schema without "$schema" is read as 2020-12, and may also use the keywords of older drafts.
DEFAULT = Draft(_ALL, contains_evaluates=True)
# OpenAPI 3.0 adds "nullable". Real documents also use keywords that it lacks, so those are all enforced too.
OPENAPI = Draft(_ALL | {"nullable"}, contains_evaluates=True)

_BY_NAME = {
    "draft-04": Draft(_DRAFT_4, "id", ref_hides_siblings=True),
    "draft-06": Draft(_DRAFT_6, ref_hides_siblings=True),
    "draft-07": Draft(_DRAFT_7, ref_hides_siblings=True),
    "draft/2019-09": Draft(_DRAFT_2019),
    "draft/2020-12": Draft(_DRAFT_2020, contains_evaluates=True),
}
TOO_OLD = ("draft-00", "draft-01", "draft-02", "draft-03")


@lru_cache(maxsize=32)
def draft_named(uri: str) -> Draft | None:
    """The draft that the URI in a "$schema" names, or None if it is not a supported one."""
    if "json-schema.org/" not in uri:
        return None
    return next((draft for name, draft in _BY_NAME.items() if name in uri), None)

"""Reads the keywords that speak of one JSON type, into a shape for each type that is allowed."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from structgen.compilers.schema import drafts, formats, patterns
from structgen.compilers.schema.context import Context
from structgen.compilers.schema.documents import Documents, Node
from structgen.compilers.schema.patterns import Pattern
from structgen.compilers.schema.shapes import (
    ANY_OF_KIND,
    ANYTHING,
    EVERYTHING,
    NEVER,
    NOWHERE,
    Array,
    Boolean,
    Bound,
    Contains,
    Exact,
    KeyRule,
    Null,
    Number,
    Object,
    Shape,
    String,
    Term,
    conjoin,
)
from structgen.errors import ConstraintError, LimitError, UnsupportedError

# Far beyond any double, and far below what Python will print.
_LARGEST = 10**1000
_PLAIN = {**ANY_OF_KIND, "integer": Number(integer=True)}
# Most subschemas say only "type". They share these terms, and so all the work on them.
PLAIN_TERMS: dict[str, Term] = {name: (Node({"type": name}, NOWHERE),) for name in _PLAIN}
_TYPE_NAMES = "one of " + ", ".join(_PLAIN) + ", or a list of them"


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and -_LARGEST < value < _LARGEST


def exact(number: float) -> Exact:
    """A fraction stands for the decimal that was written for it. A whole float is compared as it is."""
    return int(number) if isinstance(number, int) or number.is_integer() else Fraction(repr(number))


class KeywordReader:
    def __init__(self, documents: Documents, context: Context) -> None:
        self.documents, self.context = documents, context

    def term(self, parent: Node, schema: Any, *steps: str | int) -> Term:
        """A subschema. One that only refers to another is that other."""
        if isinstance(schema, bool):
            return ANYTHING if schema else NEVER
        if not isinstance(schema, dict):
            place = Node(schema, parent.resource, parent, steps).path
            raise ConstraintError(f"the schema at {place} must be an object or a boolean, not {schema!r:.80}")
        keywords = schema.keys() & drafts.OPENAPI.keywords
        if not keywords:
            return ANYTHING
        if len(keywords) == 1 and isinstance(name := schema.get("type"), str) and name in PLAIN_TERMS:
            return PLAIN_TERMS[name]
        node = self.documents.child(parent, schema, steps)
        if "$ref" in keywords and len(node.keywords()) == 1:
            node = self.documents.resolve(node, "$ref")
        return (node,)

    def inside(self, node: Node, keyword: str) -> Term:
        return self.term(node, node.schema[keyword], keyword)

    def listed(self, node: Node, keyword: str) -> list[Term]:
        items = node.schema[keyword]
        if not isinstance(items, list):
            raise node.malformed(keyword, "a list of schemas")
        return [self.term(node, item, keyword, index) for index, item in enumerate(items)]

    def mapping(self, node: Node, keyword: str) -> dict[str, Any]:
        items = node.schema.get(keyword, {})
        if not isinstance(items, dict):
            raise node.malformed(keyword, "an object")
        return items

    def shapes(self, node: Node, keywords: set[str]) -> list[Shape]:
        names = node.schema["type"] if "type" in keywords else list(ANY_OF_KIND)
        names = names if isinstance(names, list) else [names]
        shapes = []
        for name in names:
            if not isinstance(name, str) or name not in _PLAIN:
                raise node.malformed("type", _TYPE_NAMES)
            if name == "integer" and "number" in names:
                continue
            shape = _PLAIN[name]
            if shape.kind in _READERS:
                own_keywords, read = _READERS[shape.kind]
                if not own_keywords.isdisjoint(keywords):
                    shape = read(self, node, keywords)
                    if isinstance(shape, Number):
                        shape.integer = name == "integer"
            shapes.append(shape)
        return shapes

    def values(self, node: Node, values: list[Any]) -> list[Shape]:
        """The shapes of exactly these values."""
        strings = dict.fromkeys(value for value in values if isinstance(value, str))
        shapes: list[Shape] = [String(values=strings)] if strings else []
        if len(strings) == len(values):
            return shapes
        others = [value for value in values if not isinstance(value, str)]
        if any(value is None for value in others):
            shapes.append(Null())
        if booleans := tuple(dict.fromkeys(value for value in others if isinstance(value, bool))):
            shapes.append(Boolean(booleans))
        finite = (v for v in others if type(v) is int or _is_number(v))
        if numbers := tuple(dict.fromkeys(map(exact, finite))):
            shapes.append(Number(values=numbers))

        def constant(value: Any) -> Term:
            return (Node({"const": value}, NOWHERE, node),)

        for value in others:
            if isinstance(value, list):
                shapes.append(Array(tuple(map(constant, value)), NEVER, low=len(value)))
            elif isinstance(value, dict):
                properties = {key: constant(item) for key, item in value.items()}
                shapes.append(Object(properties, dict.fromkeys(value), (KeyRule(None, (), NEVER, node),)))
        return shapes

    def _count(self, node: Node, keywords: set[str], keyword: str) -> int | None:
        if keyword not in keywords:
            return None
        value = node.schema[keyword]
        if not _is_number(value) or value < 0 or value % 1:
            raise node.malformed(keyword, "a whole number that is not negative")
        return int(value)

    def _bound(self, node: Node, inclusive: str, exclusive: str, sign: int) -> Bound | None:
        schema, bounds = node.schema, []
        for keyword in (inclusive, exclusive):
            if keyword not in schema or (keyword == exclusive and isinstance(schema[keyword], bool)):
                continue
            if schema[keyword] == -sign * math.inf:
                continue
            if not _is_number(schema[keyword]):
                raise node.malformed(keyword, "a number of at most 1,000 digits")
            strict = keyword == exclusive or schema.get(exclusive) is True
            bounds.append(Bound(exact(schema[keyword]), strict))
        return max(bounds, key=lambda bound: (bound.value * sign, bound.strict), default=None)

    def _number(self, node: Node, keywords: set[str]) -> Shape:
        low = self._bound(node, "minimum", "exclusiveMinimum", 1)
        shape = Number(low=low, high=self._bound(node, "maximum", "exclusiveMaximum", -1))
        if "multipleOf" in keywords:
            step = node.schema["multipleOf"]
            if not _is_number(step) or step <= 0:
                raise node.malformed("multipleOf", "a number above 0")
            shape.step = exact(step)
            shape.places = ((shape.step, node),)
        return shape

    def _pattern(self, node: Node, keyword: str, source: Any) -> Pattern | None:
        """None if it is relaxed."""
        if not isinstance(source, str):
            raise node.malformed(keyword, "a string")
        try:
            return patterns.pattern(source)
        except UnsupportedError as error:
            reason = str(error)
        except (ConstraintError, LimitError) as error:
            raise type(error)(f'can\'t read "{keyword}" at {node.path}\n{error}') from None
        self.context.unsupported(node, keyword, reason, "Rewrite the pattern")
        return None

    def _string(self, node: Node, keywords: set[str]) -> Shape:
        shape = String(
            self._count(node, keywords, "minLength") or 0, self._count(node, keywords, "maxLength")
        )
        if "pattern" in keywords:
            shape.patterns = (self._pattern(node, "pattern", node.schema["pattern"]) or patterns.UNKNOWN,)
        if isinstance(name := node.schema.get("format"), str) and name in formats.NAMES:
            shape.patterns += (formats.format_pattern(name),)
        return shape

    def _array(self, node: Node, keywords: set[str]) -> Shape:
        schema = node.schema
        prefix_keyword, rest_keyword = "prefixItems", "items"
        if isinstance(schema.get("items"), list):
            if "prefixItems" in keywords:
                raise node.malformed("items", 'a schema when there is a "prefixItems"')
            prefix_keyword, rest_keyword = "items", "additionalItems"
        shape = Array(
            tuple(self.listed(node, prefix_keyword)) if prefix_keyword in keywords else (),
            self.inside(node, rest_keyword) if rest_keyword in keywords else ANYTHING,
            self._count(node, keywords, "minItems") or 0,
            self._count(node, keywords, "maxItems"),
        )
        evaluated: list[Any] = [EVERYTHING if rest_keyword in keywords else len(shape.prefix)]
        if "contains" in keywords:
            term, low = self.inside(node, "contains"), self._count(node, keywords, "minContains")
            high = self._count(node, keywords, "maxContains")
            shape.contains = (Contains(term, 1 if low is None else low, high),)
            if node.resource.draft.contains_evaluates:
                evaluated.append(term or EVERYTHING)
        if self.documents.tracks_evaluated:
            shape.evaluated = frozenset(evaluated)
        if not isinstance(unique := schema.get("uniqueItems", False), bool):
            raise node.malformed("uniqueItems", "true or false")
        shape.unique = node if unique else None
        return shape

    def required_keys(self, node: Node, keyword: str, keys: Any) -> dict[str, None]:
        if not isinstance(keys, list) or not set(map(type, keys)) <= {str}:
            raise node.malformed(keyword, "a list of key names")
        return dict.fromkeys(keys)

    def _object(self, node: Node, keywords: set[str]) -> Shape:
        schema, term = node.schema, self.term
        declared = self.mapping(node, "properties")
        shape = Object(
            {key: term(node, value, "properties", key) for key, value in declared.items()},
            self.required_keys(node, "required", schema["required"]) if "required" in keywords else {},
            low=self._count(node, keywords, "minProperties") or 0,
            high=self._count(node, keywords, "maxProperties"),
        )
        key_patterns: tuple[Pattern, ...] = ()
        understood = True
        for source, value in self.mapping(node, "patternProperties").items():
            if not (pattern := self._pattern(node, "patternProperties", source)):
                understood = False
                continue
            key_patterns += (pattern,)
            if value_term := term(node, value, "patternProperties", source):
                shape.rules += (KeyRule(pattern, (), value_term, node),)
                self.context.spend(len(declared) // 2)
                for key in filter(pattern.matches, declared):
                    shape.properties[key] = conjoin(shape.properties[key], value_term)
        if not understood:  # like a relaxed "pattern", it may count as met or as broken
            shape.names = (((Node({"pattern": patterns.UNKNOWN.source}, NOWHERE),), node),)
        if "additionalProperties" in keywords and (rest := self.inside(node, "additionalProperties")):
            if understood:
                shape.rules += (KeyRule(None, key_patterns, rest, node),)
            else:
                self.context.unsupported(node, "additionalProperties", "it depends on a relaxed pattern")
        if "propertyNames" in keywords:
            shape.names += ((self.inside(node, "propertyNames"), node),)
        if self.documents.tracks_evaluated:
            everything = "additionalProperties" in keywords or not understood
            if not understood:
                self.context.unsupported(node, "unevaluatedProperties", "it depends on a relaxed pattern")
            shape.evaluated = frozenset([EVERYTHING] if everything else [*declared, *key_patterns])
        return shape


_READERS: dict[str, tuple[frozenset[str], Callable[[KeywordReader, Node, set[str]], Shape]]] = {
    "number": (drafts.NUMBER_KEYWORDS, KeywordReader._number),
    "string": (drafts.STRING_KEYWORDS, KeywordReader._string),
    "array": (drafts.ARRAY_KEYWORDS, KeywordReader._array),
    "object": (drafts.OBJECT_KEYWORDS, KeywordReader._object),
}

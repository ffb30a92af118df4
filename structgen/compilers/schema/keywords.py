"""Reads a subschema's plain keywords into one shape for each JSON type that the subschema allows.

A plain keyword is "type", or one that concerns a single type, such as "minimum" or "properties". This module
also checks that each keyword's value is well formed. `combinators` handles the remaining keywords.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from structgen.compilers.schema import drafts, formats, patterns, quoting
from structgen.compilers.schema.context import Context
from structgen.compilers.schema.documents import Documents, Node
from structgen.compilers.schema.patterns import Pattern
from structgen.compilers.schema.shapes import (
    ANY_OF_KIND,
    ANY_SHAPES,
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

# A schema's numbers must be smaller than this. It is far beyond any double, and far below the largest integer
# that Python will print.
_LARGEST = 10**1000
_PLAIN = {**ANY_OF_KIND, "integer": Number(integer=True)}
# Most subschemas have only a "type". All of those share these terms, so the work on each term is done once.
PLAIN_TERMS: dict[str, Term] = {name: (Node({"type": name}, NOWHERE),) for name in _PLAIN}
_RARE_OBJECT_KEYWORDS = drafts.OBJECT_KEYWORDS - {"properties", "required", "additionalProperties"}
_TYPE_NAMES = "one of " + ", ".join(_PLAIN) + ", or a list of them"


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and -_LARGEST < value < _LARGEST


def exact(number: float) -> Exact:
    """The exact value of a number in a schema.

    A float with a fraction stands for the decimal that was written for it, so 0.1 is one tenth. A whole float
    keeps its own binary value.
    """
    return int(number) if isinstance(number, int) or number.is_integer() else Fraction(repr(number))


class KeywordReader:
    """Reads the values of keywords as terms and shapes, and raises an error for one that is malformed."""

    def __init__(self, documents: Documents, context: Context) -> None:
        self.documents, self.context = documents, context

    def term(self, parent: Node, schema: Any, *segments: str | int) -> Term:
        """The term for a subschema of `parent`, which the path `segments` lead to.

        A subschema with nothing but a "$ref" gets the term of its target, so that all uses share one rule.
        """
        if not isinstance(schema, dict):
            if isinstance(schema, bool):
                return ANYTHING if schema else NEVER
            place = Node(schema, parent.resource, parent, segments).path
            raise ConstraintError(f"the schema at {place} must be an object or a boolean, not {schema!r:.80}")
        # The OpenAPI dialect has the keywords of every draft, so no keyword that matters is overlooked.
        keywords = drafts.OPENAPI.keywords.intersection(schema)
        if not keywords:
            return ANYTHING
        if len(keywords) == 1 and isinstance(name := schema.get("type"), str) and name in PLAIN_TERMS:
            return PLAIN_TERMS[name]
        node = self.documents.child(parent, schema, segments)
        if "$ref" in keywords and len(node.keywords()) == 1:
            node = self.documents.resolve(node, "$ref")
        return (node,)

    def inside(self, node: Node, keyword: str) -> Term:
        """The term for a keyword whose value is one subschema."""
        return self.term(node, node.schema[keyword], keyword)

    def listed(self, node: Node, keyword: str) -> list[Term]:
        """The terms for a keyword whose value is a list of subschemas."""
        items = node.schema[keyword]
        if not isinstance(items, list):
            raise node.malformed(keyword, "a list of schemas")
        return [self.term(node, item, keyword, index) for index, item in enumerate(items)]

    def mapping(self, node: Node, keyword: str) -> dict[str, Any]:
        """The value of a keyword that must be an object. It is empty if the keyword is absent."""
        items = node.schema.get(keyword, {})
        if not isinstance(items, dict):
            raise node.malformed(keyword, "an object")
        return items

    def shapes(self, node: Node, keywords: frozenset[str]) -> Sequence[Shape]:
        """One shape for each type that a subschema allows, with the plain keywords for that type."""
        if "type" not in keywords:
            if keywords <= drafts.COMBINATORS:
                return ANY_SHAPES
            return [self._shape(node, keywords, name) for name in ANY_OF_KIND]
        names = node.schema["type"]
        if drafts.QUOTE in keywords:
            quoting.check_type(node, names)
        if not isinstance(names, list):
            return [self._shape(node, keywords, names)]
        return [
            self._shape(node, keywords, name) for name in names if name != "integer" or "number" not in names
        ]

    def _shape(self, node: Node, keywords: frozenset[str], name: Any) -> Shape:
        """The shape of a subschema's values of the type with this name."""
        if not isinstance(name, str) or name not in _PLAIN:
            raise node.malformed("type", _TYPE_NAMES)
        if name in _READERS:
            own_keywords, read = _READERS[name]
            if not own_keywords.isdisjoint(keywords):
                return read(self, node, keywords)
        return _PLAIN[name]

    def values(self, node: Node, values: list[Any]) -> list[Shape]:
        """The shapes that allow exactly these values, for an "enum" or a "const" keyword."""
        strings = {value: None for value in values if isinstance(value, str)}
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

    def _count(self, node: Node, keywords: frozenset[str], keyword: str) -> int | None:
        """The value of a keyword such as "minLength", or None if the keyword is absent."""
        if keyword not in keywords:
            return None
        value = node.schema[keyword]
        if not _is_number(value) or value < 0 or value % 1:
            raise node.malformed(keyword, "a whole number that is not negative")
        return int(value)

    def _bound(self, node: Node, inclusive: str, exclusive: str, sign: int) -> Bound | None:
        """The tighter of the bounds that two keywords set. `sign` is 1 for a lower bound, -1 for an upper.

        In draft 4, the exclusive keyword is a boolean that makes the inclusive keyword's bound strict.
        """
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

    def number_shape(self, node: Node, keywords: frozenset[str]) -> Number:
        low = self._bound(node, "minimum", "exclusiveMinimum", 1)
        shape = Number(low=low, high=self._bound(node, "maximum", "exclusiveMaximum", -1))
        if "multipleOf" in keywords:
            step = node.schema["multipleOf"]
            if not _is_number(step) or step <= 0:
                raise node.malformed("multipleOf", "a number above 0")
            shape.step = exact(step)
            shape.places = ((shape.step, node),)
        return shape

    def integer_shape(self, node: Node, keywords: frozenset[str]) -> Shape:
        shape = self.number_shape(node, keywords)
        shape.integer = True
        return shape

    def _pattern(self, node: Node, keyword: str, source: Any) -> Pattern | None:
        """The pattern for a regex in a keyword, or None if it can't be enforced and was relaxed."""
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

    def string_shape(self, node: Node, keywords: frozenset[str]) -> Shape:
        shape = String(
            self._count(node, keywords, "minLength") or 0, self._count(node, keywords, "maxLength")
        )
        if "pattern" in keywords:
            shape.patterns = (self._pattern(node, "pattern", node.schema["pattern"]) or patterns.UNKNOWN,)
        if isinstance(name := node.schema.get("format"), str) and name in formats.NAMES:
            shape.patterns += (formats.format_pattern(name),)
        return quoting.with_quote(shape, node, self.context.source) if drafts.QUOTE in keywords else shape

    def array_shape(self, node: Node, keywords: frozenset[str]) -> Shape:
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
        """A keyword's list of key names, as a dict that serves as an ordered set."""
        if not isinstance(keys, list):
            raise node.malformed(keyword, "a list of key names")
        found: dict[str, None] = {}
        for key in keys:
            if not isinstance(key, str):
                raise node.malformed(keyword, "a list of key names")
            found[key] = None
        return found

    def object_shape(self, node: Node, keywords: frozenset[str]) -> Shape:
        properties = {}
        for key, value in self.mapping(node, "properties").items():
            properties[key] = self.term(node, value, "properties", key)
        required = (
            self.required_keys(node, "required", node.schema["required"]) if "required" in keywords else {}
        )
        shape = Object(properties, required)
        if self.documents.tracks_evaluated or not keywords.isdisjoint(_RARE_OBJECT_KEYWORDS):
            self._add_key_rules(shape, node, keywords)
        elif "additionalProperties" in keywords and (rest := self.inside(node, "additionalProperties")):
            shape.rules = (KeyRule(None, (), rest, node),)
        return shape

    def _add_key_rules(self, shape: Object, node: Node, keywords: frozenset[str]) -> None:
        """Adds to a new shape what a subschema says about the number of keys, and about unnamed keys."""
        shape.low = self._count(node, keywords, "minProperties") or 0
        shape.high = self._count(node, keywords, "maxProperties")
        declared = list(shape.properties)
        key_patterns: tuple[Pattern, ...] = ()
        all_enforced = True
        for source, value in self.mapping(node, "patternProperties").items():
            if not (pattern := self._pattern(node, "patternProperties", source)):
                all_enforced = False
                continue
            key_patterns += (pattern,)
            if value_term := self.term(node, value, "patternProperties", source):
                shape.rules += (KeyRule(pattern, (), value_term, node),)
                self.context.spend(len(declared) // 2)
                for key in filter(pattern.matches, declared):
                    shape.properties[key] = conjoin(shape.properties[key], value_term)
        if not all_enforced:
            # Like a relaxed "pattern", the relaxed rule may count as met or as broken. This condition on the
            # keys has that effect: every key satisfies it, and every key satisfies its negation.
            shape.names = (((Node({"pattern": patterns.UNKNOWN.source}, NOWHERE),), node),)
        if "additionalProperties" in keywords and (rest := self.inside(node, "additionalProperties")):
            if all_enforced:
                shape.rules += (KeyRule(None, key_patterns, rest, node),)
            else:
                self.context.unsupported(node, "additionalProperties", "it depends on a relaxed pattern")
        if "propertyNames" in keywords:
            shape.names += ((self.inside(node, "propertyNames"), node),)
        if self.documents.tracks_evaluated:
            everything = "additionalProperties" in keywords or not all_enforced
            if not all_enforced:
                self.context.unsupported(node, "unevaluatedProperties", "it depends on a relaxed pattern")
            shape.evaluated = frozenset([EVERYTHING] if everything else [*declared, *key_patterns])


# Each of these types has its own keywords, and a method that reads them.
_READERS: dict[str, tuple[frozenset[str], Callable[[KeywordReader, Node, frozenset[str]], Shape]]] = {
    "number": (drafts.NUMBER_KEYWORDS, KeywordReader.number_shape),
    "integer": (drafts.NUMBER_KEYWORDS, KeywordReader.integer_shape),
    "string": (drafts.STRING_KEYWORDS, KeywordReader.string_shape),
    "array": (drafts.ARRAY_KEYWORDS, KeywordReader.array_shape),
    "object": (drafts.OBJECT_KEYWORDS, KeywordReader.object_shape),
}

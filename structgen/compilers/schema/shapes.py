"""The data types of the normal form, in which a schema is a union of shapes.

- A *shape* is a plain set of conditions on one JSON type, its *kind*: "a string of 2 to 5 characters".
- A *condition* is a subschema (a `Node`) that a value must satisfy, or one that it must fail (a `Not`).
- A *term* is a tuple of conditions that must all hold. The empty term allows any value.

A shape describes the values inside it by terms, and not by further shapes. A term is reduced to shapes only
when the compile reaches it, and only once, which is why a recursive schema has a finite normal form.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, ClassVar, NamedTuple, TypeAlias

from structgen.compilers.quotes.source_text import SourceText
from structgen.compilers.schema import drafts
from structgen.compilers.schema.documents import Node, Resource
from structgen.compilers.schema.patterns import Pattern


class Not(NamedTuple):
    """The condition that a value fails a subschema."""

    node: Node


Condition: TypeAlias = Node | Not
Term: TypeAlias = tuple[Condition, ...]
# A schema's numbers are held exactly, so that bounds and multiples suffer no rounding.
Exact: TypeAlias = int | Fraction

# This is the resource of the nodes that the compiler makes up, which stand in no document.
NOWHERE = Resource("", None, drafts.DEFAULT)
FALSE = Node(False, NOWHERE)
ANYTHING: Term = ()
NEVER: Term = (FALSE,)
# In a shape's `evaluated`, this marker stands for every key or item.
EVERYTHING = ...


class AnyOf(Node):
    """A made-up subschema that holds if any of its terms does. Errors report it at `place`."""

    __slots__ = ("terms",)

    def __init__(self, terms: list[Term], place: Node) -> None:
        super().__init__({}, NOWHERE, place)
        self.terms = terms


def negate(condition: Condition) -> Term:
    """The term that holds exactly where a condition does not."""
    if isinstance(condition, Not):
        return (condition.node,)
    return ANYTHING if condition is FALSE else (Not(condition),)


def conjoin(left: Term, right: Term) -> Term:
    """The term that holds where both terms do."""
    if not left or not right:
        return left or right
    if FALSE in left or FALSE in right:
        return NEVER
    return left + tuple(condition for condition in right if condition not in left)


@dataclass(slots=True, kw_only=True)
class Shape:
    """Conditions on the values of one JSON type. Each type has a subclass, whose defaults allow any value."""

    # The value must fail each of these subschemas. They are subtracted last, when most is known about the
    # value.
    excluded: tuple[Node, ...] = ()
    # "unevaluatedProperties" and "unevaluatedItems" need to know what other keywords have covered. This set
    # holds the keys, key patterns, counts of leading items and "contains" terms that applied.
    evaluated: frozenset[Any] = frozenset()
    kind: ClassVar[str]


@dataclass(slots=True)
class Null(Shape):
    """The value null."""

    kind = "null"


@dataclass(slots=True)
class Boolean(Shape):
    """The booleans that are among `values`."""

    kind = "boolean"
    values: tuple[bool, ...] = (True, False)


class Bound(NamedTuple):
    """A lower or upper limit on a number. A strict bound excludes its own value."""

    value: Exact
    strict: bool


@dataclass(slots=True)
class Number(Shape):
    """The numbers between two bounds, or those that are listed in `values`."""

    kind = "number"
    integer: bool = False
    low: Bound | None = None
    high: Bound | None = None
    # The step is the value of "multipleOf".
    step: Exact | None = None
    # The number is a multiple of none of these steps.
    off_steps: tuple[Exact, ...] = ()
    values: tuple[Exact, ...] | None = None
    # Each step is kept with the schema that states it, so that an error can name the place.
    places: tuple[tuple[Exact, Node], ...] = field(default=(), compare=False)

    def admits(self, value: Exact) -> bool:
        low, high = self.low, self.high
        return not (
            (low and (value <= low.value if low.strict else value < low.value))
            or (high and (value >= high.value if high.strict else value > high.value))
            or (self.integer and value % 1)
            or (self.step and value % self.step)
            or any(value % step == 0 for step in self.off_steps)
            or (self.values is not None and value not in self.values)
        )


class Quoting(NamedTuple):
    """The condition that a string is a quote of some kind (see `quotes.kinds`), as `place` states."""

    source: SourceText
    kind: str
    place: Node


@dataclass(slots=True)
class String(Shape):
    """The strings of `low` to `high` characters that match all `patterns`, or those listed in `values`."""

    kind = "string"
    low: int = 0
    high: int | None = None
    patterns: tuple[Pattern, ...] = ()
    # The string matches none of these patterns.
    off_patterns: tuple[Pattern, ...] = ()
    # The dict serves as a set that keeps its order.
    values: dict[str, None] | None = None
    # The string equals none of these, which come from a negated "enum" or "const".
    banned: frozenset[str] = frozenset()
    # Where `values` are listed, they are all quotes already, and this only tells how to read them.
    quote: Quoting | None = None

    def admits(self, text: str) -> bool:
        return (
            (self.values is None or text in self.values)
            and self.low <= len(text) <= (math.inf if self.high is None else self.high)
            and text not in self.banned
            and (not self.quote or self.values is not None or self.quote.source.has_exactly(text))
            and all(pattern.matches(text) for pattern in self.patterns)
            and not any(pattern.matches(text, wide=True) for pattern in self.off_patterns)
        )


class Contains(NamedTuple):
    """The condition that `low` to `high` of an array's items satisfy a term.

    Only the items from index `start` on are counted. The term has at most one condition.
    """

    term: Term
    low: int
    high: int | None = None
    start: int = 0


@dataclass(slots=True)
class Array(Shape):
    """The arrays of `low` to `high` items. The first items satisfy `prefix`, and all later ones `rest`."""

    kind = "array"
    prefix: tuple[Term, ...] = ()
    rest: Term = ANYTHING
    low: int = 0
    high: int | None = None
    contains: tuple[Contains, ...] = ()
    # If the items must all differ, this is the schema whose "uniqueItems" says so.
    unique: Node | None = None
    # If some item must repeat, this is the negated schema whose "uniqueItems" implies that.
    repeats: Node | None = None

    def item(self, index: int) -> Term:
        """The term that the item at an index must satisfy."""
        return self.prefix[index] if index < len(self.prefix) else self.rest


class KeyRule(NamedTuple):
    """The rule that the values of certain keys satisfy `term`, as the schema at `place` states.

    The rule covers the keys that match `pattern`, if there is one, and match none of `unless`. So
    "patternProperties" makes rules with a `pattern`, and "additionalProperties" makes one with `unless`.
    """

    pattern: Pattern | None
    unless: tuple[Pattern, ...]
    term: Term
    place: Node

    def covers(self, key: str) -> bool:
        return (not self.pattern or self.pattern.matches(key)) and not any(
            pattern.matches(key) for pattern in self.unless
        )


class Witness(NamedTuple):
    """The condition that an object has at least one member of a certain sort.

    That member's key is covered by `rule`, satisfies `name` and is not in `exempt`. Its value satisfies the
    rule's term. A witness comes from negating a rule about all keys, since then some key must break the rule.
    """

    rule: KeyRule
    name: Term
    exempt: frozenset[str]


@dataclass(slots=True)
class Object(Shape):
    """The objects of `low` to `high` members that satisfy these conditions on their keys and values."""

    kind = "object"
    # This is the term of each named key, in the key order. It includes every rule that covers the key.
    properties: dict[str, Term] = field(default_factory=dict)
    # The dict serves as a set that keeps its order.
    required: dict[str, None] = field(default_factory=dict)
    # The rules apply to the keys that are not in `properties`.
    rules: tuple[KeyRule, ...] = ()
    low: int = 0
    high: int | None = None
    # Every key satisfies these "propertyNames" terms. Each term comes with the schema that states it.
    names: tuple[tuple[Term, Node], ...] = ()
    witnesses: tuple[Witness, ...] = ()
    # These properties have no place in the key order, so they may stand anywhere. A negation or a dependency,
    # for example, can constrain a key without declaring it.
    undeclared: frozenset[str] = frozenset()

    @property
    def is_closed(self) -> bool:
        """Whether the object allows no keys other than its properties."""
        return any(FALSE in rule.term and not rule.pattern and not rule.unless for rule in self.rules)

    def value(self, key: str) -> Term:
        """The term that a key's value must satisfy."""
        term = self.properties.get(key)
        if term is None:
            term = ANYTHING
            for rule in self.rules:
                if rule.covers(key):
                    term = conjoin(term, rule.term)
        return term


ANY_STRING = String()
# This union allows every value. Code compares it and its shapes by identity, to skip needless intersections.
ANY_SHAPES: tuple[Shape, ...] = (Null(), Boolean(), Number(), ANY_STRING, Array(), Object())
ANY_OF_KIND = {shape.kind: shape for shape in ANY_SHAPES}


def other_kinds(kind: str) -> list[Shape]:
    """The union that allows every value that is not of one kind."""
    return [shape for shape in ANY_SHAPES if shape.kind != kind]

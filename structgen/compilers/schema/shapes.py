"""The normal form: a schema is a union of shapes, each a plain set of conditions on one JSON type.

What a shape asks of the values inside it is a term: subschemas that must all hold, some of them
negated. Terms are reduced only when they are reached, which is how recursive schemas close.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, ClassVar, NamedTuple, TypeAlias

from structgen.compilers.schema import drafts
from structgen.compilers.schema.documents import Node, Resource
from structgen.compilers.schema.patterns import Pattern


class Not(NamedTuple):
    node: Node


Condition: TypeAlias = Node | Not
Term: TypeAlias = tuple[Condition, ...]
Exact: TypeAlias = int | Fraction

NOWHERE = Resource("", None, drafts.DEFAULT)
FALSE = Node(False, NOWHERE)
ANYTHING: Term = ()
NEVER: Term = (FALSE,)
# In `evaluated`: every key or item.
EVERYTHING = ...


class AnyOf(Node):
    """A union of terms that no document spells out."""

    __slots__ = ("terms",)

    def __init__(self, terms: list[Term], place: Node) -> None:
        super().__init__({}, NOWHERE, place)
        self.terms = terms


def negate(condition: Condition) -> Term:
    if isinstance(condition, Not):
        return (condition.node,)
    return ANYTHING if condition is FALSE else (Not(condition),)


def conjoin(left: Term, right: Term) -> Term:
    if not left or not right:
        return left or right
    if FALSE in left or FALSE in right:
        return NEVER
    return left + tuple(condition for condition in right if condition not in left)


@dataclass(slots=True, kw_only=True)
class Shape:
    # Subschemas that the value must fail. They are subtracted last, when most is known about it.
    excluded: tuple[Node, ...] = ()
    # For "unevaluated...": the keys, key patterns, item counts and "contains" terms that applied.
    evaluated: frozenset[Any] = frozenset()
    kind: ClassVar[str]


@dataclass(slots=True)
class Null(Shape):
    kind = "null"


@dataclass(slots=True)
class Boolean(Shape):
    kind = "boolean"
    values: tuple[bool, ...] = (True, False)


class Bound(NamedTuple):
    value: Exact
    strict: bool


@dataclass(slots=True)
class Number(Shape):
    kind = "number"
    integer: bool = False
    low: Bound | None = None
    high: Bound | None = None
    step: Exact | None = None
    off_steps: tuple[Exact, ...] = ()  # it is a multiple of none of these
    values: tuple[Exact, ...] | None = None
    places: tuple[tuple[Exact, Node], ...] = field(default=(), compare=False)  # of the steps, for errors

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


@dataclass(slots=True)
class String(Shape):
    kind = "string"
    low: int = 0
    high: int | None = None
    patterns: tuple[Pattern, ...] = ()
    off_patterns: tuple[Pattern, ...] = ()  # it matches none of these
    values: dict[str, None] | None = None
    banned: frozenset[str] = frozenset()

    def admits(self, text: str) -> bool:
        return (
            (self.values is None or text in self.values)
            and self.low <= len(text) <= (math.inf if self.high is None else self.high)
            and text not in self.banned
            and all(pattern.matches(text) for pattern in self.patterns)
            and not any(pattern.matches(text, wide=True) for pattern in self.off_patterns)
        )


class Contains(NamedTuple):
    """From `low` to `high` of the items from `start` on satisfy a term of at most one condition."""

    term: Term
    low: int
    high: int | None = None
    start: int = 0


@dataclass(slots=True)
class Array(Shape):
    kind = "array"
    prefix: tuple[Term, ...] = ()
    rest: Term = ANYTHING
    low: int = 0
    high: int | None = None
    contains: tuple[Contains, ...] = ()
    unique: Node | None = None  # the schema that says so
    repeats: Node | None = None  # a negated schema that says so

    def item(self, index: int) -> Term:
        return self.prefix[index] if index < len(self.prefix) else self.rest


class KeyRule(NamedTuple):
    """The values of the keys that match `pattern`, if there is one, and none of `unless`."""

    pattern: Pattern | None
    unless: tuple[Pattern, ...]
    term: Term
    place: Node

    def covers(self, key: str) -> bool:
        return (not self.pattern or self.pattern.matches(key)) and not any(
            pattern.matches(key) for pattern in self.unless
        )


class Witness(NamedTuple):
    """Some key outside `exempt` is covered by the rule and satisfies `name`; its value, the rule."""

    rule: KeyRule
    name: Term
    exempt: frozenset[str]


@dataclass(slots=True)
class Object(Shape):
    kind = "object"
    properties: dict[str, Term] = field(default_factory=dict)  # with the rules folded in
    required: dict[str, None] = field(default_factory=dict)
    rules: tuple[KeyRule, ...] = ()  # for the keys that are not in `properties`
    low: int = 0
    high: int | None = None
    names: tuple[tuple[Term, Node], ...] = ()  # each with the schema that says so
    witnesses: tuple[Witness, ...] = ()
    undeclared: frozenset[str] = frozenset()  # properties that have no place in the key order

    @property
    def is_closed(self) -> bool:
        """Whether it allows no keys but its properties."""
        return any(FALSE in rule.term and not rule.pattern and not rule.unless for rule in self.rules)

    def value(self, key: str) -> Term:
        term = self.properties.get(key)
        if term is None:
            term = ANYTHING
            for rule in self.rules:
                if rule.covers(key):
                    term = conjoin(term, rule.term)
        return term


ANY_STRING = String()
ANY_SHAPES: tuple[Shape, ...] = (Null(), Boolean(), Number(), ANY_STRING, Array(), Object())
ANY_OF_KIND = {shape.kind: shape for shape in ANY_SHAPES}


def other_kinds(kind: str) -> list[Shape]:
    return [shape for shape in ANY_SHAPES if shape.kind != kind]

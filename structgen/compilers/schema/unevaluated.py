"""Applies "unevaluatedProperties" and "unevaluatedItems" to a shape.

These keywords constrain the keys or items that no other keyword has covered. Each shape records what was
covered in its `evaluated`, so the keyword can be restated as an ordinary rule about all the rest.
"""

from __future__ import annotations

from structgen.compilers.schema.documents import Node
from structgen.compilers.schema.intersection import intersect
from structgen.compilers.schema.patterns import Pattern
from structgen.compilers.schema.shapes import (
    ANYTHING,
    EVERYTHING,
    AnyOf,
    Array,
    KeyRule,
    Object,
    Shape,
    Term,
)

KINDS = {"unevaluatedProperties": "object", "unevaluatedItems": "array"}


def restrict_unevaluated(shape: Shape, term: Term, place: Node) -> Shape | None:
    """The shape in which every key or item that is not evaluated satisfies `term`, or None if it is empty.

    `place` is the schema that has the keyword.
    """
    evaluated = shape.evaluated
    if EVERYTHING in evaluated:
        return shape
    rest: Shape
    if isinstance(shape, Object):
        keys = {key: ANYTHING for key in shape.properties if key in evaluated}
        unless = sorted((item for item in evaluated if isinstance(item, Pattern)), key=lambda p: p.source)
        rules = (KeyRule(None, tuple(unless), term, place),) if term else ()
        rest = Object(keys, rules=rules, undeclared=frozenset(keys))
    else:
        assert isinstance(shape, Array)
        count = max((item for item in evaluated if isinstance(item, int)), default=0)
        # An item that matches a "contains" is evaluated, so it need not satisfy the term.
        contained = [wanted.term for wanted in shape.contains if wanted.term in evaluated]
        if contained and term:
            term = (AnyOf([*contained, term], place),)
        rest = Array((ANYTHING,) * count, term)
    rest.evaluated = frozenset([EVERYTHING])
    return intersect(shape, rest)

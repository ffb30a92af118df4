"""Intersects two shapes of the same kind, by merging their conditions.

A result of None means that the intersection is plainly empty, as when its bounds cross. A shape that is
returned may still be empty for a reason that takes more work to find.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeVar

from structgen.compilers.schema.patterns import UNKNOWN
from structgen.compilers.schema.shapes import (
    ANY_OF_KIND,
    Array,
    Boolean,
    Exact,
    Null,
    Number,
    Object,
    Shape,
    String,
    conjoin,
)

_Item = TypeVar("_Item")


def intersect(left: Shape, right: Shape) -> Shape | None:
    """The shape of the values that have both shapes, or None if there plainly are none."""
    unconstrained = ANY_OF_KIND[left.kind]
    if left is unconstrained or right is unconstrained:
        return right if left is unconstrained else left
    shape = _BY_KIND[left.kind](left, right)
    if shape:
        shape.excluded = _joined(left.excluded, right.excluded)
        shape.evaluated = left.evaluated | right.evaluated
    return shape


def common_multiple(left: Exact | None, right: Exact | None) -> Exact | None:
    """The least common multiple of two steps, which may be fractions. None stands for no step."""
    if left is None or right is None:
        return left or right
    numerator = math.lcm(left.numerator, right.numerator)
    return Fraction(numerator, math.gcd(left.denominator, right.denominator))


def _joined(left: tuple[_Item, ...], right: tuple[_Item, ...]) -> tuple[_Item, ...]:
    """The items of both tuples, in order, with those that both have only once."""
    return tuple(dict.fromkeys(left + right)) if left and right else left or right


def _counts(left: String | Array | Object, right: String | Array | Object) -> tuple[int, int | None]:
    """The tighter of two shapes' bounds on their number of characters, items or members."""
    high = left.high
    if high is None or (right.high is not None and right.high < high):
        high = right.high
    return max(left.low, right.low), high


def _booleans(left: Boolean, right: Boolean) -> Shape | None:
    values = tuple(value for value in left.values if value in right.values)
    return Boolean(values) if values else None


def _numbers(left: Number, right: Number) -> Shape | None:
    integer = left.integer or right.integer
    if left.values is not None or right.values is not None:
        listed, other = (left, right) if left.values is not None else (right, left)
        values = listed.values or ()
        if other.values is None:
            values = tuple(filter(other.admits, values))
        else:
            values = tuple(filter(set(other.values).__contains__, values))
        return Number(integer, values=values) if values else None
    low = max(filter(None, (left.low, right.low)), default=None)
    high = min(filter(None, (left.high, right.high)), key=lambda b: (b.value, not b.strict), default=None)
    if low and high and (low.value >= high.value if low.strict or high.strict else low.value > high.value):
        return None
    step, off_steps = common_multiple(left.step, right.step), _joined(left.off_steps, right.off_steps)
    # Every allowed number is a multiple of the grid, so none is left if a forbidden step divides the grid.
    grid = common_multiple(step, 1 if integer else None)
    if grid and any(grid % off == 0 for off in off_steps):
        return None
    return Number(integer, low, high, step, off_steps, places=_joined(left.places, right.places))


def _strings(left: String, right: String) -> Shape | None:
    # A quote with a type has listed values, and says more than a plain one.
    quote = right.quote if right.quote and right.values is not None else left.quote or right.quote
    if left.values is not None or right.values is not None:
        listed, other = (left, right) if left.values is not None else (right, left)
        if other.values is not None and len(other.values) < len(listed.values or ()):
            listed, other = other, listed
        values = dict.fromkeys(filter(other.admits, listed.values or ()))
        return String(values=values, quote=quote) if values else None
    low, high = _counts(left, right)
    patterns = _joined(left.patterns, right.patterns)
    off_patterns = _joined(left.off_patterns, right.off_patterns)
    if high is not None and low > high:
        return None
    # No string both matches and fails a pattern. `UNKNOWN` is the exception, since it stands for any
    # pattern that was relaxed.
    if (set(patterns) & set(off_patterns)) - {UNKNOWN}:
        return None
    return String(low, high, patterns, off_patterns, banned=left.banned | right.banned, quote=quote)


def _arrays(left: Array, right: Array) -> Shape | None:
    low, high = _counts(left, right)
    if high is not None and low > high:
        return None
    length = max(len(left.prefix), len(right.prefix))
    prefix = tuple(conjoin(left.item(index), right.item(index)) for index in range(length))
    contains = _joined(left.contains, right.contains)
    unique, repeats = left.unique or right.unique, left.repeats or right.repeats
    if repeats and (unique or high in (0, 1)):
        return None
    return Array(prefix, conjoin(left.rest, right.rest), low, high, contains, unique, repeats)


def _objects(left: Object, right: Object) -> Shape | None:
    low, high = _counts(left, right)
    required = left.required | right.required
    if high is not None and max(low, len(required)) > high:
        return None
    properties = left.properties | right.properties
    # A key that only `left` names keeps its term, unless `right` has rules that may cover it.
    for key in properties if right.rules else right.properties:
        properties[key] = conjoin(left.value(key), right.value(key))
    undeclared = left.undeclared | right.undeclared
    if undeclared:
        placed = right.properties.keys() - right.undeclared
        # A key takes its place in the order where it is first declared. So a key that `left` only constrains
        # moves to where `right` declares it.
        if not placed.isdisjoint(left.undeclared):
            for key in right.properties:
                if key in placed and (key in left.undeclared or key not in left.properties):
                    properties[key] = properties.pop(key)
        undeclared -= placed | (left.properties.keys() - left.undeclared)
    rules, names = _joined(left.rules, right.rules), _joined(left.names, right.names)
    witnesses = _joined(left.witnesses, right.witnesses)
    return Object(properties, required, rules, low, high, names, witnesses, undeclared)


_BY_KIND: dict[str, Callable[[Any, Any], Shape | None]] = {
    "null": lambda left, right: Null(),
    "boolean": _booleans,
    "number": _numbers,
    "string": _strings,
    "array": _arrays,
    "object": _objects,
}

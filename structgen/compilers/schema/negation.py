"""Negates a shape, by listing the ways in which a value of the same kind can fail it.

A shape is a conjunction, so its negation is a union with one shape for each condition that can be broken. For
example, a string fails "2 to 5 characters" by having at most 1, or at least 6.
"""

from __future__ import annotations

from collections.abc import Iterator

from structgen.compilers.schema.shapes import (
    ANYTHING,
    FALSE,
    NEVER,
    Array,
    Boolean,
    Bound,
    Contains,
    KeyRule,
    Number,
    Object,
    Shape,
    String,
    Term,
    Witness,
    negate,
)


def violations(shape: Shape) -> Iterator[Shape]:
    """The shapes whose union is the values of a shape's kind that fail it. They may overlap.

    The shape must be one that keywords made: the conditions that only a negation makes, such as
    `off_patterns` and `witnesses`, are not negated again. The shape's `excluded` is ignored too.
    """
    if isinstance(shape, String | Array | Object):
        if shape.low:
            yield type(shape)(high=shape.low - 1)
        if shape.high is not None:
            yield type(shape)(low=shape.high + 1)
    match shape:
        case Boolean([value]):
            yield Boolean((not value,))
        case Number():
            yield from _number(shape)
        case String():
            yield from (String(off_patterns=(pattern,)) for pattern in shape.patterns)
            if shape.values is not None:
                yield String(banned=frozenset(shape.values))
        case Array():
            yield from _array(shape)
        case Object():
            yield from _object(shape)


def member(key: str, term: Term, required: bool) -> Object:
    """The objects in which the value of `key` satisfies `term`. The key gets no place in the key order."""
    return Object({key: term}, {key: None} if required else {}, undeclared=frozenset((key,)))


def _number(shape: Number) -> Iterator[Shape]:
    if shape.values is not None:
        # A number that is not listed lies in one of the gaps between the listed ones, or beyond them.
        points = [Bound(value, True) for value in sorted(set(shape.values))]
        for low, high in zip([None, *points], [*points, None], strict=True):
            yield Number(low=low, high=high)
        return
    if shape.low:
        yield Number(high=Bound(shape.low.value, not shape.low.strict))
    if shape.high:
        yield Number(low=Bound(shape.high.value, not shape.high.strict))
    if shape.integer:
        yield Number(off_steps=(1,))
    if shape.step:
        yield Number(off_steps=(shape.step,), places=shape.places)


def _array(shape: Array) -> Iterator[Shape]:
    for index, term in enumerate(shape.prefix):
        for condition in term:
            yield Array((ANYTHING,) * index + (negate(condition),), low=index + 1)
    start = len(shape.prefix)
    for condition in shape.rest:
        contains = () if condition is FALSE else (Contains(negate(condition), 1, start=start),)
        yield Array(low=start + 1, contains=contains)
    for wanted in shape.contains:
        if wanted.low:
            yield Array(contains=(wanted._replace(low=0, high=wanted.low - 1),))
        if wanted.high is not None:
            yield Array(contains=(wanted._replace(low=wanted.high + 1, high=None),))
    if shape.unique:
        yield Array(low=2, repeats=shape.unique)


def _object(shape: Object) -> Iterator[Shape]:
    for key in shape.required:
        if not shape.properties.get(key):
            yield member(key, NEVER, required=False)
    for key, term in shape.properties.items():
        for condition in term:
            # For a required key, this one shape covers both ways to fail: the key is absent, or it is wrong.
            yield member(key, negate(condition), required=key not in shape.required)
    exempt = frozenset(shape.properties)
    for rule in shape.rules:
        for condition in rule.term:
            yield Object(witnesses=(Witness(rule._replace(term=negate(condition)), ANYTHING, exempt),))
    for term, place in shape.names:
        for condition in term:
            any_key = KeyRule(None, (), ANYTHING, place)
            yield Object(witnesses=(Witness(any_key, negate(condition), frozenset()),))

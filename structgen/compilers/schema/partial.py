"""Relaxes a schema for one chunk of a long text, which may lack any of the facts.

A value is put together from its chunks in one of three ways. A *record* is an object of one shape, and is
merged key by key. A *list* is joined, and may be empty in a chunk. Either may also allow null. Any other
value comes whole from one chunk, and may be null in the others.
"""

from __future__ import annotations

import functools
from dataclasses import replace

from structgen.compilers.schema.normal_form import NormalForm
from structgen.compilers.schema.shapes import FALSE, Array, Null, Object, Shape, Term

# Records are relaxed down to this depth, which bounds the work on a recursive schema.
_DEEPEST = 6


def container_of(form: NormalForm, term: Term) -> Object | Array | None:
    """The shape of a term's values, if they are records or lists."""
    match [shape for shape in form.shapes(term) if not isinstance(shape, Null)]:
        case [Object() | Array(prefix=()) as shape]:
            return shape
    return None


def allows_null(form: NormalForm, term: Term) -> bool:
    return any(isinstance(shape, Null) for shape in form.shapes(term))


def relaxed(form: NormalForm, root: Term) -> Term:
    """The term for what one chunk may say about the whole value."""

    @functools.cache
    def relax(term: Term, is_required: bool, depth: int) -> Term:
        if FALSE in term:
            return term
        nulls: list[Shape] = [Null()] if allows_null(form, term) else []
        match container_of(form, term):
            case Object() as shape if depth < _DEEPEST:
                keys = shape.properties | shape.required
                members = {key: relax(shape.value(key), key in shape.required, depth + 1) for key in keys}
                return form.define([replace(shape, properties=members, low=0, witnesses=()), *nulls])
            case Array() as shape:
                return form.define([replace(shape, low=0, contains=(), repeats=None), *nulls])
        return form.define([*form.shapes(term), Null()]) if is_required and not nulls else term

    return relax(root, True, 0)

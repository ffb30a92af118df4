"""Relaxes a schema for one chunk of a long text, which may lack any of the facts.

A value is put together from its chunks in one of three ways. A *record* is an object that can be nothing else
and must be there, and it is merged key by key. A *list* is joined, and may be empty in a chunk. Any other
value comes whole from one chunk, and may be null in the others.
"""

from __future__ import annotations

from dataclasses import replace

from structgen.compilers.schema.normal_form import NormalForm
from structgen.compilers.schema.shapes import FALSE, Array, Null, Object, Shape, Term


def record_of(form: NormalForm, term: Term) -> Object | None:
    match form.shapes(term):
        case [Object() as shape]:
            return shape
    return None


def list_of(form: NormalForm, term: Term) -> Array | None:
    match [shape for shape in form.shapes(term) if not isinstance(shape, Null)]:
        case [Array(prefix=()) as shape]:
            return shape
    return None


def allows_null(form: NormalForm, term: Term) -> bool:
    return any(isinstance(shape, Null) for shape in form.shapes(term))


def relaxed(form: NormalForm, term: Term, is_required: bool = True, outer: tuple[Term, ...] = ()) -> Term:
    """The term for what one chunk may say about a value. `outer` has the records around it."""
    if FALSE in term or term in outer:
        return term
    nulls: list[Shape] = [Null()] if allows_null(form, term) else []
    if is_required and (record := record_of(form, term)):
        keys = record.properties | record.required
        members = {
            key: relaxed(form, record.value(key), key in record.required, (*outer, term)) for key in keys
        }
        return form.define([replace(record, properties=members, low=0, witnesses=())])
    if items := list_of(form, term):
        return form.define([replace(items, low=0, contains=(), repeats=None), *nulls])
    return form.define([*form.shapes(term), Null()]) if is_required and not nulls else term

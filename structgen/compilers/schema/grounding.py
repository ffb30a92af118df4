"""Finds the quotes of a finished answer in its source, and puts a `Quote` or a `Quoted` in place of each.

The answer is walked beside the schema's normal form. That tells a quote from a plain string even where one
key is a quote in only some alternatives.
"""

from __future__ import annotations

import collections
import functools
from decimal import Decimal
from fractions import Fraction
from typing import Any

from structgen.compilers.quotes.source_text import SourceText
from structgen.compilers.quotes.values import Found
from structgen.compilers.schema.keywords import exact
from structgen.compilers.schema.normal_form import NormalForm
from structgen.compilers.schema.shapes import (
    Array,
    Boolean,
    Null,
    Number,
    Object,
    Shape,
    String,
    Term,
    conjoin,
)

_SHAPE_TYPES: dict[type, type[Shape]] = {
    dict: Object,
    list: Array,
    str: String,
    bool: Boolean,
    type(None): Null,
}


def _check_distinct(are_distinct: bool) -> None:
    """Where only some alternatives are quotes, the mask can't keep one from equalling another's string."""
    if not are_distinct:
        raise ValueError("two strings that must differ are the same text of the source")


class Grounder:
    """Grounds one answer. Where it has the same text several times, they name successive occurrences."""

    def __init__(self, form: NormalForm, source: SourceText) -> None:
        self._form, self._source = form, source
        self._occurrences: dict[tuple[str, str], list[Found]] = {}
        self._uses: collections.Counter[tuple[str, str]] = collections.Counter()

    def ground(self, term: Term, value: Any) -> Any:
        if not term:
            return value
        shapes = self._shapes_for(term, value)
        if len(shapes) > 1:
            # A string that may be a quote or a plain string is a quote if the source has it.
            shapes.sort(key=lambda shape: isinstance(shape, String) and not shape.quote)
            shapes = [shape for shape in shapes if self._has(shape, value)]
        match next(iter(shapes), None):
            case Object() as shape:
                members = {
                    self._key(shape, key): self.ground(shape.value(key), item) for key, item in value.items()
                }
                _check_distinct(len(members) == len(value))
                return members
            case Array() as shape:
                items = [self.ground(self._item_term(shape, at, item), item) for at, item in enumerate(value)]
                texts = [item for item in items if isinstance(item, str)]
                _check_distinct(not shape.unique or len(set(texts)) == len(texts))
                return items
            case String(quote=quote) if quote:
                if not (found := self._found(quote.kind, value)):
                    raise ValueError(f"the source has no quote {value!r:.80}")
                self._uses[quote.kind, value] += 1
                return found[(self._uses[quote.kind, value] - 1) % len(found)]
        return value

    def _item_term(self, shape: Array, index: int, item: Any) -> Term:
        """An item's own term, with that of each "contains" which it satisfies."""
        met = [wanted.term for wanted in shape.contains if wanted.low and self._satisfies(wanted.term, item)]
        return functools.reduce(conjoin, met, shape.item(index))

    def _key(self, shape: Object, key: str) -> Any:
        for term, _ in shape.names:
            if (grounded := self.ground(term, key)) is not key:
                return grounded
        return key

    def _found(self, kind: str, written: str) -> list[Found]:
        if (kind, written) not in self._occurrences:
            self._occurrences[kind, written] = self._source.occurrences(kind, written)
        return self._occurrences[kind, written]

    def _shapes_for(self, term: Term, value: Any) -> list[Shape]:
        shape_type = _SHAPE_TYPES.get(type(value), Number)
        return [shape for shape in self._form.shapes(term) if isinstance(shape, shape_type)]

    def _satisfies(self, term: Term, value: Any) -> bool:
        return not term or any(self._has(shape, value) for shape in self._shapes_for(term, value))

    def _has(self, shape: Shape, value: Any) -> bool:
        """Whether a value has a shape of its own kind. Conditions that relate its parts are not checked."""
        match shape:
            case String(quote=quote) if quote and shape.values is None:
                return any(shape.admits(str(found)) for found in self._found(quote.kind, value)[:1])
            case String():
                return shape.admits(value)
            case Number():
                return shape.admits(Fraction(value) if isinstance(value, Decimal) else exact(value))
            case Boolean():
                return value in shape.values
            case Array() | Object() if len(value) < shape.low or (
                shape.high is not None and len(value) > shape.high
            ):
                return False
            case Array():
                return all(self._satisfies(shape.item(index), item) for index, item in enumerate(value))
            case Object():
                members = (self._satisfies(shape.value(key), item) for key, item in value.items())
                return shape.required.keys() <= value.keys() and all(members)
        return True

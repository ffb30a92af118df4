"""Writes a schema's normal form as an expression.

Each term becomes a rule that is filled in from a queue, so nesting costs no Python stack, and a
term that is met again, recursively or not, costs nothing.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache, reduce
from typing import NamedTuple

from structgen.compilers import expr
from structgen.compilers.expr import Expr
from structgen.compilers.schema import arrays, numbers, objects, strings
from structgen.compilers.schema.context import Context
from structgen.compilers.schema.documents import Documents
from structgen.compilers.schema.intersection import common_multiple
from structgen.compilers.schema.keywords import PLAIN_TERMS
from structgen.compilers.schema.normal_form import NormalForm
from structgen.compilers.schema.shapes import (
    ANYTHING,
    NEVER,
    Array,
    Boolean,
    Number,
    Object,
    Shape,
    String,
    Term,
)
from structgen.compilers.schema.syntax import STYLES


class Style(NamedTuple):
    """What the texts of a schema look like, apart from what its keywords say."""

    whitespace: str
    any_order: bool
    # Without this, only maps and objects whose keywords need it are kept from repeating an unnamed key.
    distinct_keys: bool


@cache
def _common_rules(style: Style) -> dict[Term, Expr]:
    """Any value, and any value of one type, which most of a schema's subschemas are."""
    form = NormalForm(Documents("{}", "{}"), Context(relax=False))
    known: dict[Term, Expr] = {NEVER: expr.NOTHING}
    for term in (ANYTHING, *PLAIN_TERMS.values()):
        known[term] = expr.shared(Emitter(form, style, known).emit(term))
    return known


class Emitter:
    """Makes one rule for each term. `known` has the rules that are made already."""

    def __init__(self, form: NormalForm, style: Style, known: dict[Term, Expr] | None = None) -> None:
        self.form, self.style, self.syntax = form, style, STYLES[style.whitespace]
        self._rules = (known or _common_rules(style)).copy()
        self._unfilled: list[tuple[Emitter, Term, list[Expr]]] = []
        self._for_items: Emitter | None = None
        self._solved_items: dict[Term, Expr | None] = {}  # None while it is being made

    def emit(self, term: Term) -> Expr:
        root = self.value(term)
        while self._unfilled:
            emitter, term, rule = self._unfilled.pop()
            rule += map(emitter._shape, self.form.shapes(term))
        return root

    def value(self, term: Term) -> Expr:
        rule = self._rules.get(term)
        if rule is None:
            rule = self._rules[term] = []
            self._unfilled.append((self, term, rule))
        return rule

    def unique_item(self, term: Term) -> Expr:
        """Like `value`, for an item that is compared with the others in its array."""
        if self.style.distinct_keys:
            return self.value(term)
        if self._for_items is None:
            self._for_items = self._comparing()
            self._for_items._unfilled = self._unfilled
        return self._for_items.value(term)

    def solved_unique_item(self, term: Term) -> Expr | None:
        """The same as a program of its own, whose values the kernel can list while it loads the array.

        Returns None inside that very item, where no such program can be had.
        """
        if term not in self._solved_items:
            self._solved_items[term] = None
            self._solved_items[term] = expr.shared(self._comparing().emit(term))
        return self._solved_items[term]

    def _comparing(self) -> Emitter:
        """An emitter for items that are compared, in which a repeated key could disguise an equal object."""
        emitter = Emitter(self.form, self.style._replace(distinct_keys=True))
        emitter._solved_items = self._solved_items
        return emitter

    def _shape(self, shape: Shape) -> Expr:
        if isinstance(shape, Object):
            return objects.emit(self, shape)
        if isinstance(shape, String):
            if shape.patterns or shape.off_patterns:
                strings.check_cost(shape)
            content = strings.closed(shape)
            return expr.concat(strings.QUOTE, expr.lexeme(content) if shape.values is None else content)
        if isinstance(shape, Array):
            return arrays.emit(self, shape)
        if isinstance(shape, Number):
            return numbers.number(self.enforceable(shape))
        if isinstance(shape, Boolean):
            return expr.union(*[b"true" if value else b"false" for value in shape.values])
        return b"null"

    def enforceable(self, shape: Number) -> Number:
        """Refuses, or relaxes, the longest steps until the others fit the kernel's arithmetic."""
        places = sorted(shape.places, key=lambda place: max(place[0].numerator, place[0].denominator))
        while places:
            try:
                numbers.number(shape)
                break
            except numbers.ModulusError:
                longest, node = places.pop()
                reason = "its digits, read as a whole number, pass 4 billion"
                self.form.context.unsupported(node, "multipleOf", reason, "Use a simpler step")
                steps = [step for step, _ in places if step not in shape.off_steps]
                off_steps = tuple(step for step in shape.off_steps if step != longest)
                shape = replace(shape, step=reduce(common_multiple, steps, None), off_steps=off_steps)
        return shape

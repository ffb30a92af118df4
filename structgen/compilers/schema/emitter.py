"""Writes a schema's normal form as an expression.

Each term becomes one rule: a list that stands for the union of its items. A rule starts empty and is filled
in from a queue, so a deeply nested schema needs no deep Python stack. A term that is met again, through
recursion or not, gets the rule that it already has.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache, reduce
from typing import TypeAlias

from structgen.compilers import expr
from structgen.compilers.expr import Expr
from structgen.compilers.schema import arrays, numbers, objects, source, strings, unique_items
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
from structgen.compilers.schema.syntax import STYLES, Style
from structgen.compilers.schema.value_emitter import KeyStyle

# The rules that are still empty. Each comes with its term, and with the emitter whose style it is to have.
RuleQueue: TypeAlias = list[tuple["Emitter", Term, list[Expr]]]
# The program for each term of a unique item. An entry is None while its program is being made.
ItemPrograms: TypeAlias = dict[Term, Expr | None]


@cache
def _common_rules(style: Style) -> dict[Term, Expr]:
    """The rules for any value, and for any value of one type.

    Most subschemas say no more than that, so all compiles share these rules.
    """
    form = NormalForm(Documents(source.EMPTY, source.EMPTY), Context(relax=False))
    known: dict[Term, Expr] = {NEVER: expr.NOTHING}
    for term in (ANYTHING, *PLAIN_TERMS.values()):
        known[term] = expr.shared(Emitter(form, style, known).emit(term))
    return known


class Emitter:
    """Makes one rule for each term, in one style. It implements `value_emitter.ValueEmitter`.

    The items of a "uniqueItems" array need a style with distinct keys, so further emitters write those. All
    the emitters of a compile share one table of item programs. Emitters that write parts of the same program
    also share one queue, so that a single call of `emit` fills the rules of them all.
    """

    def __init__(
        self,
        form: NormalForm,
        style: Style,
        known: dict[Term, Expr] | None = None,
        *,
        queue: RuleQueue | None = None,
        item_programs: ItemPrograms | None = None,
    ) -> None:
        """`known` has the rules that are made already, and defaults to the common ones.

        `queue` and `item_programs` are those of another emitter, if this one is to share them.
        """
        self.form, self.style, self.syntax = form, style, STYLES[style.whitespace]
        self.keys: KeyStyle = strings
        self._rules = (known or _common_rules(style)).copy()
        self._queue = [] if queue is None else queue
        self._item_programs = {} if item_programs is None else item_programs
        self._item_emitter: Emitter | None = None

    def emit(self, term: Term) -> Expr:
        """The finished expression for a term, in which every rule is filled in."""
        root = self.value(term)
        self.fill_rules()
        return root

    def fill_rules(self) -> None:
        """Fills in each rule that is still empty, and those that they come to need."""
        while self._queue:
            emitter, term, rule = self._queue.pop()
            for shape in self.form.shapes(term):
                rule.append(emitter.expression_for(shape))

    def value(self, term: Term) -> Expr:
        """The rule for a term. A rule that this call creates stays empty until `emit` reaches it."""
        rule = self._rules.get(term)
        if rule is None:
            rule = self._rules[term] = []
            self._queue.append((self, term, rule))
        return rule

    def member(self, key: str, term: Term) -> Expr:
        return self.value(term)

    def listed_spellings(self, shape: Shape) -> dict[bytes, bytes | None] | None:
        return unique_items.json_spellings(shape)

    def unique_item(self, term: Term) -> Expr:
        """Like `value`, for an item that is compared with the others in its array."""
        if self.style.is_compared:
            return self.value(term)
        if self._item_emitter is None:
            self._item_emitter = self._with_distinct_keys(self._queue)
        return self._item_emitter.value(term)

    def unique_item_program(self, term: Term) -> Expr | None:
        """Like `unique_item`, but as a finished program. Returns None while that program is being made."""
        if term not in self._item_programs:
            self._item_programs[term] = None
            # A separate program must be finished here, so its emitter gets a queue of its own.
            self._item_programs[term] = expr.shared(self._with_distinct_keys(queue=[]).emit(term))
        return self._item_programs[term]

    def _with_distinct_keys(self, queue: RuleQueue) -> Emitter:
        """An emitter for items that are compared, in which a repeated key could disguise an equal object."""
        style = self.style._replace(distinct_keys=True, is_compared=True)
        return Emitter(self.form, style, queue=queue, item_programs=self._item_programs)

    def expression_for(self, shape: Shape) -> Expr:
        """The texts of the values that have one shape."""
        if isinstance(shape, Object):
            return objects.emit(self, shape)
        if isinstance(shape, String):
            if shape.patterns or shape.off_patterns:
                strings.check_cost(shape)
            content = strings.closed(shape, is_compared=self.style.is_compared)
            has_many_tokens = shape.values is None and not shape.quote
            return expr.concat(strings.QUOTE, expr.lexeme(content) if has_many_tokens else content)
        if isinstance(shape, Array):
            return arrays.emit(self, shape)
        if isinstance(shape, Number):
            return numbers.number(self._enforceable(shape))
        if isinstance(shape, Boolean):
            return expr.union(*[b"true" if value else b"false" for value in shape.values])
        return b"null"

    def _enforceable(self, shape: Number) -> Number:
        """The shape without any "multipleOf" that has too many digits for the kernel's arithmetic.

        Steps are refused or relaxed one at a time, the longest first, until the remaining ones fit.
        """
        places = sorted(shape.places, key=lambda place: max(place[0].numerator, place[0].denominator))
        while places:
            try:
                numbers.number(shape)
                break
            except numbers.ModulusError:
                longest, node = places.pop()
                reason = "its digits, read as a whole number, exceed 4 billion"
                self.form.context.unsupported(node, "multipleOf", reason, "Use a simpler step")
                steps = [step for step, _ in places if step not in shape.off_steps]
                off_steps = tuple(step for step in shape.off_steps if step != longest)
                shape = replace(shape, step=reduce(common_multiple, steps, None), off_steps=off_steps)
        return shape

"""An array's shape as an expression."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from structgen.compilers import expr
from structgen.compilers.expr import Expr
from structgen.compilers.schema import numbers, strings
from structgen.compilers.schema.shapes import (
    NEVER,
    Array,
    Boolean,
    Null,
    Number,
    Shape,
    String,
    Term,
    conjoin,
    negate,
)

if TYPE_CHECKING:
    from structgen.compilers.schema.emitter import Emitter

# The index of the next item, and how many have matched each "contains".
_State = tuple[int, tuple[int, ...]]


def emit(emitter: Emitter, shape: Array) -> Expr:
    context = emitter.form.context
    if shape.high is not None and shape.low > shape.high:
        return expr.NOTHING
    if shape.repeats:
        context.unsupported(shape.repeats, "uniqueItems", "it is negated")
    items = None
    if shape.unique and shape.high not in (0, 1):
        items = _unique_items(emitter, shape)
        if items is None:
            reason = 'it is enforced for strings, numbers, booleans and null, without "contains" or a prefix'
            context.unsupported(shape.unique, "uniqueItems", reason, "Remove it")
    if items is None:
        items = _Counter(emitter, shape).items() if shape.prefix or shape.contains else _alike(emitter, shape)
    return expr.concat(emitter.syntax.open_array, items)


def _later_items(emitter: Emitter, shape: Array, index: int) -> Expr:
    """The rest of an array from a place, after its first item, where only the count is left to check."""
    marks = emitter.syntax.items
    item = expr.concat(marks.separator, emitter.value(shape.rest), marks.trail)
    return expr.concat(
        expr.repeat(item, max(shape.low - index, 0), shape.high and shape.high - index), marks.close
    )


def _alike(emitter: Emitter, shape: Array) -> Expr:
    marks = emitter.syntax.items
    if shape.high == 0:
        return marks.close
    items = expr.concat(emitter.value(shape.rest), marks.trail, _later_items(emitter, shape, 1))
    return items if shape.low else expr.union(marks.close, items)


def _fixed_texts(shape: Shape) -> list[bytes] | None:
    match shape:
        case Null():
            return [b"null"]
        case Boolean(values):
            return [b"true" if value else b"false" for value in values]
        case Number(values=[*values]):
            return [numbers.canonical_spelling(value) for value in values]
        case String(values=texts) if texts is not None:
            return [strings.quoted(text) for text in texts]
    return None


def _unique_items(emitter: Emitter, shape: Array) -> Expr | None:
    """Items as the keys of a list whose values are empty. Equal items must be equal bytes."""
    if shape.prefix or shape.contains:
        return None
    fixed: dict[bytes, None] = {}
    open_ended = []
    for item in emitter.form.shapes(shape.rest):
        if (texts := _fixed_texts(item)) is not None:
            fixed |= dict.fromkeys(texts)
        elif isinstance(item, String):
            open_ended.append(expr.concat(strings.QUOTE, strings.closed(item, strings.canonical)))
        elif isinstance(item, Number):
            open_ended.append(numbers.canonical_number(emitter.enforceable(item)))
        else:
            return None
    extras = []
    if open_ended:
        extras, fixed = [expr.Extra(expr.union(*open_ended, expr.words(fixed)), expr.EMPTY)], {}
    values, required = [expr.EMPTY] * len(fixed), [False] * len(fixed)
    return expr.keyed_list(
        emitter.syntax.items, expr.words(fixed), values, required, extras,
        low=shape.low, high=shape.high, distinct=True,
    )  # fmt: skip


class _Counter:
    """An automaton over whole items, which becomes a counted repeat once nothing else is left to count."""

    def __init__(self, emitter: Emitter, shape: Array) -> None:
        self.emitter, self.shape, self.marks = emitter, shape, emitter.syntax.items
        # From here on all items are alike, and from `horizon` on so are all indexes.
        self.uniform = max(1, len(shape.prefix), *[wanted.start for wanted in shape.contains])
        self.horizon = max(self.uniform, shape.low, shape.high or 0)

    def items(self) -> Expr:
        start: _State = (0, (0,) * len(self.shape.contains))
        rules: dict[_State, list[Expr]] = {start: []}
        pending = [start]
        while pending:
            index, counts = state = pending.pop()
            met = all(count >= wanted.low for count, wanted in zip(counts, self.shape.contains, strict=True))
            if met and index >= self.uniform and all(w.high is None for w in self.shape.contains):
                rules[state].append(_later_items(self.emitter, self.shape, index))
                continue
            if met and index >= self.shape.low:
                rules[state].append(self.marks.close)
            for term, after in self._moves(index, counts) if index != self.shape.high else ():
                target = (min(index + 1, self.horizon), after)
                if target not in rules:
                    rules[target] = []
                    pending.append(target)
                rules[state].append(expr.concat(self._item(term, index), rules[target]))
        return rules[start]

    def _item(self, term: Term, index: int) -> Expr:
        return expr.concat(
            self.marks.separator if index else expr.EMPTY, self.emitter.value(term), self.marks.trail
        )

    def _moves(self, index: int, counts: tuple[int, ...]) -> Iterator[tuple[Term, tuple[int, ...]]]:
        """The kinds of item that may come next, each with the counts after it."""
        choices: list[list[tuple[Term, int]]] = []
        for count, wanted in zip(counts, self.shape.contains, strict=True):
            # Without an upper count it does no harm to overlook a match, so nothing is negated.
            bounded = wanted.high is not None and index >= wanted.start
            missed = (negate(wanted.term[0]) if wanted.term else NEVER) if bounded else ()
            counted = index >= wanted.start and count < (wanted.low if wanted.high is None else wanted.high)
            choices.append([(missed, count), *([(wanted.term, count + 1)] if counted else [])])
        for choice in itertools.product(*choices):
            self.emitter.form.context.spend(4)
            term = self.shape.item(index)
            for more, _ in choice:
                term = conjoin(term, more)
            yield term, tuple(count for _, count in choice)

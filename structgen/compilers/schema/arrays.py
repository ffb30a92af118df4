"""An array's shape as an expression."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from structgen.compilers import expr
from structgen.compilers.expr import Expr
from structgen.compilers.schema import unique_items
from structgen.compilers.schema.shapes import NEVER, Array, Term, conjoin, negate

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
    items = unique_items.emit(emitter, shape) if shape.unique and shape.high not in (0, 1) else None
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

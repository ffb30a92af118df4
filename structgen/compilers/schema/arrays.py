"""Writes an array's shape as an expression.

An array whose items all have one schema is a counted repeat. One with "prefixItems" or "contains" needs a
small automaton that counts whole items. One with "uniqueItems" goes to `unique_items`.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from structgen.compilers import expr
from structgen.compilers.expr import Expr
from structgen.compilers.schema import unique_items
from structgen.compilers.schema.shapes import ANYTHING, NEVER, Array, Term, conjoin, negate
from structgen.compilers.schema.value_emitter import ValueEmitter

# A state of `_Counter` is the index of the next item, and the number of items that have matched each
# "contains".
_State = tuple[int, tuple[int, ...]]


def emit(emitter: ValueEmitter, shape: Array) -> Expr:
    """The texts of the arrays that have a shape."""
    context = emitter.form.context
    if shape.high is not None and shape.low > shape.high:
        return expr.NOTHING
    if shape.repeats:
        context.unsupported(shape.repeats, "uniqueItems", "it is negated")
    items = None
    if shape.unique and shape.high not in (0, 1):
        items = unique_items.emit(emitter, shape)
    if items is None:
        items = (
            _Counter(emitter, shape).items()
            if shape.prefix or shape.contains
            else _uniform_items(emitter, shape)
        )
    return expr.concat(emitter.syntax.open_array, items)


def _later_items(emitter: ValueEmitter, shape: Array, index: int) -> Expr:
    """The items from `index` on and the closing bracket, where only their number is left to check.

    The index is at least 1, so each of these items follows a comma.
    """
    marks = emitter.syntax.items
    item = expr.concat(marks.separator, marks.lead, emitter.value(shape.rest), marks.trail)
    most = shape.high - index if shape.high else shape.high
    return expr.concat(expr.repeat(item, max(shape.low - index, 0), most), marks.close)


def _uniform_items(emitter: ValueEmitter, shape: Array) -> Expr:
    """The items and the closing bracket of an array whose items all have the same schema."""
    marks = emitter.syntax.items
    if shape.high == 0:
        return marks.close
    items = expr.concat(marks.lead, emitter.value(shape.rest), marks.trail, _later_items(emitter, shape, 1))
    return items if shape.low else expr.union(marks.close, items)


class _Counter:
    """An automaton that reads whole items, for an array with a prefix or a "contains" keyword.

    Each state is a rule. Once the prefix is over and no "contains" needs counting, a counted repeat takes
    over.
    """

    def __init__(self, emitter: ValueEmitter, shape: Array) -> None:
        self.emitter, self.shape, self.marks = emitter, shape, emitter.syntax.items
        # From index `uniform` on, the same conditions apply to every item. From `horizon` on, the index makes
        # no difference to the array's length limits either, so states stop counting there.
        self.uniform = max(1, len(shape.prefix), *[wanted.start for wanted in shape.contains])
        self.horizon = max(self.uniform, shape.low, shape.high or 0)

    def items(self) -> Expr:
        """The items and the closing bracket."""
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
            if index == self.shape.high:
                continue
            for term, after in self._moves(index, counts):
                target = (min(index + 1, self.horizon), after)
                if target not in rules:
                    rules[target] = []
                    pending.append(target)
                rules[state].append(expr.concat(self._item(term, index), rules[target]))
        return rules[start]

    def _item(self, term: Term, index: int) -> Expr:
        separator = self.marks.separator if index else expr.EMPTY
        return expr.concat(separator, self.marks.lead, self.emitter.value(term), self.marks.trail)

    def _moves(self, index: int, counts: tuple[int, ...]) -> Iterator[tuple[Term, tuple[int, ...]]]:
        """Each kind of item that may come next, with the counts after it.

        For each "contains", an item is either counted or not, and every combination of those is one kind.
        """
        choices: list[list[tuple[Term, int]]] = []
        for count, wanted in zip(counts, self.shape.contains, strict=True):
            applies = index >= wanted.start
            # Only an upper count makes it harmful to overlook a match, so only then must an item that is
            # not counted fail the term.
            uncounted = ANYTHING
            if applies and wanted.high is not None:
                uncounted = negate(wanted.term[0]) if wanted.term else NEVER
            options = [(uncounted, count)]
            if applies and count < (wanted.low if wanted.high is None else wanted.high):
                options.append((wanted.term, count + 1))
            choices.append(options)
        for choice in itertools.product(*choices):
            self.emitter.form.context.spend(4)
            term = self.shape.item(index)
            for more, _ in choice:
                term = conjoin(term, more)
            yield term, tuple(count for _, count in choice)

"""A term as a union of shapes with nothing left to exclude.

Subtracting one shape from another multiplies the alternatives, so each step first asks whether the
two overlap at all, and drops the results that are plainly empty. "Plainly" errs on the side of keeping
a shape: the kernel has the last word on what is empty.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter

from structgen.compilers.schema import strings
from structgen.compilers.schema.combinators import Combiner, Union
from structgen.compilers.schema.context import Context
from structgen.compilers.schema.documents import Documents
from structgen.compilers.schema.negation import member, violations
from structgen.compilers.schema.shapes import (
    ANYTHING,
    FALSE,
    Array,
    Not,
    Object,
    Shape,
    String,
    Term,
    conjoin,
)
from structgen.compilers.schema.tags import tag_values

# How far into nested values a proof of emptiness looks.
_PROOF_DEPTH = 8
# Shapes are compared pairwise to drop the redundant ones only while they are this few.
_COMPARED = 200
_excluded = attrgetter("excluded")


class NormalForm:
    def __init__(self, documents: Documents, context: Context) -> None:
        self.context = context
        self._combiner = Combiner(documents, context)
        self._shapes: dict[Term, Union] = {}
        self._empty: dict[Term, bool] = {}
        self._outsides: dict[int, Union] = {}  # by the identity of a shape that the combiner keeps
        self._depth = 0

    def shapes(self, term: Term) -> Union:
        shapes = self._shapes.get(term)
        if shapes is None:
            shapes = self._combiner.of_term(term)
            if len(shapes) > 1 and len({shape.kind for shape in shapes}) < len(shapes):
                shapes = self._pruned(shapes)
            if any(map(_excluded, shapes)):
                shapes = [done for shape in shapes for done in self._resolve(shape)]
            self._shapes[term] = shapes
        return shapes

    def admits_string(self, term: Term, text: str) -> bool:
        return any(isinstance(shape, String) and shape.admits(text) for shape in self.shapes(term))

    def is_empty(self, term: Term) -> bool:
        """True only if it is proved."""
        if not term or FALSE in term:
            return bool(term)
        if term not in self._empty:
            if any(isinstance(condition, Not) and condition.node in term for condition in term):
                return True
            if self._depth == _PROOF_DEPTH:
                return False
            self._empty[term] = False  # what a recursive term assumes of itself
            self._depth += 1
            self._empty[term] = not any(map(self._plausible, self.shapes(term)))
            self._depth -= 1
        return self._empty[term]

    def _plausible(self, shape: Shape) -> bool:
        if isinstance(shape, String) and len(shape.patterns) + len(shape.off_patterns) > 1:
            self.context.spend(20)
            return not strings.is_empty(shape)
        if isinstance(shape, Array):
            needed = [shape.item(index) for index in range(min(shape.low, len(shape.prefix) + 1))]
            needed += [
                conjoin(shape.rest, wanted.term)
                for wanted in shape.contains
                if wanted.low and wanted.start >= len(shape.prefix)
            ]
            return not any(map(self.is_empty, needed))
        if isinstance(shape, Object):
            self.context.spend(len(shape.required) // 8)
            terms = [shape.value(key) for key in shape.required]
            return not any(FALSE in term for term in terms) and not any(map(self.is_empty, terms))
        return True

    def _pruned(self, shapes: Union) -> list[Shape]:
        """Without the plainly empty, and without those that another plainly includes."""
        if sum(shape.kind in ("object", "array") for shape in shapes) > 2:
            shapes = list(filter(self._plausible, shapes))
        if len(shapes) > _COMPARED:
            return list(shapes)
        kept: list[Shape] = []
        for shape in shapes:
            self.context.spend(len(kept) // 3)
            if not any(_includes(other, shape) for other in kept):
                kept = [other for other in kept if not _includes(shape, other)] + [shape]
        return kept

    def _resolve(self, shape: Shape) -> list[Shape]:
        pending = [shape]
        done: list[Shape] = []
        while pending:
            shape = pending.pop()
            if not shape.excluded:
                done += self._place_witnesses(shape) if isinstance(shape, Object) else [shape]
                continue
            parts = [replace(shape, excluded=())]
            for node in shape.excluded:
                self.context.place = node
                for removed in self._combiner.of_node(node):
                    if removed.kind == shape.kind:
                        parts = self._pruned(
                            [left for part in parts for left in self._subtract(part, removed)]
                        )
            pending += reversed(parts)
        return done

    def _subtract(self, shape: Shape, removed: Shape) -> list[Shape]:
        if isinstance(shape, String) and shape.values is not None and not removed.excluded:
            assert isinstance(removed, String)
            if not removed.patterns:  # which has two readings
                self.context.spend(1 + len(shape.values) // 8)
                values = {text: None for text in shape.values if not removed.admits(text)}
                return [replace(shape, values=values)] if values else []
        overlap = self._combiner.intersect(shape, _at_its_widest(removed))
        if not overlap or not self._plausible(overlap):
            return [shape]
        parts = self._combiner.product([shape], self._outside(removed))
        return [part for part in parts if self._plausible(part) and self._may_hold(part)]

    def _outside(self, shape: Shape) -> Union:
        """The values of a shape's kind that it does not hold."""
        if id(shape) not in self._outsides:
            product, body = self._combiner.product, replace(shape, excluded=())
            ways = list(violations(body))
            if isinstance(body, Object) and (tag := _tag_of(body)):
                # What fails in another way has the tag, and so is apart from the next alternative.
                has_tag = member(tag, body.properties[tag], tag in body.required)
                by_tag = [way for way in ways if isinstance(way, Object) and tag in way.properties]
                ways = [*by_tag, *product([has_tag], [way for way in ways if way not in by_tag])]
            for node in shape.excluded:
                rivals = [rival for rival in self._combiner.of_node(node) if rival.kind == shape.kind]
                shared = product([_at_its_widest(body)], rivals)
                ways += map(_undeclared, filter(self._plausible, shared))
            self._outsides[id(shape)] = ways
        return self._outsides[id(shape)]

    def _may_hold(self, shape: Shape) -> bool:
        """False if an object needs a witness that it has no room for."""
        if not isinstance(shape, Object) or not shape.witnesses or not shape.is_closed:
            return True
        return next(self._place_witnesses(shape), None) is not None

    def _place_witnesses(self, shape: Object) -> Iterator[Object]:
        """Splits by whether a named key is the witness. Those that remain are for extra keys."""
        if not shape.witnesses:
            yield shape
            return
        named = [*shape.required, *sorted({key for witness in shape.witnesses for key in witness.exempt})]
        unlisted = {key: shape.value(key) for key in named if key not in shape.properties}
        undeclared = shape.undeclared | (unlisted.keys() - shape.required.keys())
        base = replace(shape, properties=shape.properties | unlisted, undeclared=undeclared, witnesses=())
        parts = [base]
        for witness in shape.witnesses:
            self.context.spend(len(base.properties) // 4)
            keys = [
                key
                for key in base.properties
                if key not in witness.exempt
                and witness.rule.covers(key)
                and self.admits_string(witness.name, key)
            ]
            ways = [member(key, witness.rule.term, required=True) for key in keys]
            if not shape.is_closed:
                ways.append(Object(witnesses=(witness._replace(exempt=frozenset()),)))
            combined = self._combiner.product(parts, ways)
            parts = [
                p for p in self._pruned(list(filter(self._plausible, combined))) if isinstance(p, Object)
            ]
        yield from parts


def _tag_of(shape: Object) -> str | None:
    tags = [key for key, term in shape.properties.items() if tag_values(term)]
    return max(tags, key=shape.required.__contains__, default=None)


def _at_its_widest(shape: Shape) -> Shape:
    """A string that fails a pattern's narrow reading may still match its wide one."""
    return replace(shape, patterns=()) if isinstance(shape, String) and shape.patterns else shape


def _undeclared(shape: Shape) -> Shape:
    return replace(shape, undeclared=frozenset(shape.properties)) if isinstance(shape, Object) else shape


def _includes(wide: Shape, narrow: Shape) -> bool:
    """Whether `wide` plainly allows every text that `narrow` does, key order and all."""
    if not isinstance(wide, Object) or not isinstance(narrow, Object):
        return wide == narrow
    return (
        wide.required.keys() <= narrow.required.keys()
        and wide.properties.keys() <= narrow.properties.keys()
        and (wide.rules, wide.names, wide.low, wide.high)
        == (narrow.rules, narrow.names, narrow.low, narrow.high)
        and set(wide.witnesses) <= set(narrow.witnesses)
        and set(wide.excluded) <= set(narrow.excluded)
        and all(_implies(term, wide.value(key)) for key, term in narrow.properties.items())
        and _declared(wide) == _declared(narrow)
    )


def _implies(strong: Term, weak: Term) -> bool:
    return strong == weak or weak is ANYTHING or FALSE in strong or all(part in strong for part in weak)


def _declared(shape: Object) -> list[str]:
    return [key for key in shape.properties if key not in shape.undeclared]

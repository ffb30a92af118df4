"""Reduces a term to its normal form: a union of shapes that have nothing left in `excluded`.

Subtracting one shape from another multiplies the alternatives. So each subtraction first asks whether the two
shapes overlap at all, and then drops the results that are plainly empty.

"Plainly" means that a cheap check proves it. A shape that no such check rules out is called plausible, and is
kept. That is safe, because the kernel finds out exactly which expressions are empty.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter

from structgen.compilers.schema import drafts, strings
from structgen.compilers.schema.combinators import Combiner, Union
from structgen.compilers.schema.context import Context
from structgen.compilers.schema.documents import Documents, Node
from structgen.compilers.schema.negation import member, violations
from structgen.compilers.schema.shapes import (
    ANYTHING,
    FALSE,
    NOWHERE,
    Array,
    Not,
    Object,
    Shape,
    String,
    Term,
    conjoin,
)
from structgen.compilers.schema.tags import tag_values

# A proof that a term is empty looks at most this many levels into nested values.
_PROOF_DEPTH = 8
# Finding redundant shapes takes a comparison of every pair, so it is done only for a union of at most this
# many.
_MAX_COMPARED = 200
_excluded = attrgetter("excluded")


class NormalForm:
    """Computes and remembers the normal form of each term of one compile."""

    def __init__(self, documents: Documents, context: Context) -> None:
        self.context = context
        self._combiner = Combiner(documents, context)
        self._shapes: dict[Term, Union] = {}
        self._empty: dict[Term, bool] = {}
        # The key is the `id` of a shape. It stays valid, because the combiner keeps that shape alive.
        self._outsides: dict[int, Union] = {}
        self._depth = 0

    def shapes(self, term: Term) -> Union:
        """The normal form of a term."""
        shapes = self._shapes.get(term)
        if shapes is None:
            shapes = self._combiner.of_term(term)
            # A shape can be redundant only beside another of its kind.
            if len(shapes) > 1 and len({shape.kind for shape in shapes}) < len(shapes):
                shapes = self._pruned(shapes)
            if any(map(_excluded, shapes)):
                shapes = [done for shape in shapes for done in self._resolve(shape)]
            self._shapes[term] = shapes
        return shapes

    def define(self, shapes: Union) -> Term:
        """A new term with this normal form. It must not be joined with another term."""
        term = (Node({}, NOWHERE),)
        self._shapes[term] = shapes
        return term

    def admits_string(self, term: Term, text: str) -> bool:
        return any(isinstance(shape, String) and shape.admits(text) for shape in self.shapes(term))

    def is_empty(self, term: Term) -> bool:
        """Whether a term is proved to allow no value. False may also mean that no proof was found."""
        if not term or FALSE in term:
            return bool(term)
        if term not in self._empty:
            if any(isinstance(condition, Not) and condition.node in term for condition in term):
                return True
            if self._depth == _PROOF_DEPTH:
                return False
            # If the proof comes back to this same term, it assumes that the term has a value.
            self._empty[term] = False
            self._depth += 1
            self._empty[term] = not any(map(self._plausible, self.shapes(term)))
            self._depth -= 1
        return self._empty[term]

    def _plausible(self, shape: Shape) -> bool:
        """Whether a shape may allow some value. False means that it is proved to be empty."""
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
        """The union without the shapes that are plainly empty, or that another shape plainly includes."""
        if sum(shape.kind in ("object", "array") for shape in shapes) > 2:
            shapes = list(filter(self._plausible, shapes))
        if len(shapes) > _MAX_COMPARED:
            return list(shapes)
        kept: list[Shape] = []
        for shape in shapes:
            self.context.spend(len(kept) // 3)
            if not any(_includes(other, shape) for other in kept):
                kept = [other for other in kept if not _includes(shape, other)] + [shape]
        return kept

    def _resolve(self, shape: Shape) -> list[Shape]:
        """Subtracts everything in a shape's `excluded`, and returns the shapes that remain.

        A subtraction can leave shapes that exclude something in turn, so those go back on the list.
        """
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
                        remaining = [rest for part in parts for rest in self._subtract(part, removed)]
                        parts = self._pruned(remaining)
            pending += reversed(parts)
        return done

    def _subtract(self, shape: Shape, removed: Shape) -> list[Shape]:
        """The shapes of the values that have `shape` and do not have `removed`."""
        if isinstance(shape, String) and shape.values is not None and not removed.excluded:
            assert isinstance(removed, String)
            # Listed strings can simply be filtered. A pattern rules that out, because `admits` uses its
            # narrow reading, and a string must fail the wide one.
            if not removed.patterns:
                self.context.spend(1 + len(shape.values) // 8)
                values = {text: None for text in shape.values if not removed.admits(text)}
                return [replace(shape, values=values)] if values else []
        overlap = self._combiner.intersect(shape, _at_its_widest(removed))
        if not overlap or not self._plausible(overlap):
            return [shape]
        parts = self._combiner.product([shape], self._outside(removed))
        return [part for part in parts if self._plausible(part) and self._may_hold(part)]

    def _outside(self, shape: Shape) -> Union:
        """The values of a shape's kind that do not have the shape."""
        if id(shape) not in self._outsides:
            product, body = self._combiner.product, replace(shape, excluded=())
            ways = list(violations(body))
            if isinstance(body, String) and body.quote and body.values is None:
                reason = 'it is negated, by "not", "if" or "oneOf"'
                self.context.unsupported(body.quote.place, drafts.QUOTE, reason, 'Use "anyOf"')
                ways = [String()]
            if isinstance(body, Object) and (tag := _tag_of(body)):
                # An object either fails by its tag, or has the tag and fails in another way. Saying that it
                # has the tag keeps it plainly apart from the next alternative to be subtracted.
                has_tag = member(tag, body.properties[tag], tag in body.required)
                by_tag = [way for way in ways if isinstance(way, Object) and tag in way.properties]
                ways = [*by_tag, *product([has_tag], [way for way in ways if way not in by_tag])]
            for node in shape.excluded:
                # A value also lies outside the shape if it satisfies a subschema that the shape excludes.
                rivals = [rival for rival in self._combiner.of_node(node) if rival.kind == shape.kind]
                shared = product([_at_its_widest(body)], rivals)
                ways += map(_undeclared, filter(self._plausible, shared))
            self._outsides[id(shape)] = ways
        return self._outsides[id(shape)]

    def _may_hold(self, shape: Shape) -> bool:
        """False if a closed object needs a witness, and none of its named keys can be that witness."""
        if not isinstance(shape, Object) or not shape.witnesses or not shape.is_closed:
            return True
        return next(self._place_witnesses(shape), None) is not None

    def _place_witnesses(self, shape: Object) -> Iterator[Object]:
        """Splits an object by which of its keys serves as each witness.

        A named key that serves becomes a required property. So in the results, any witness that remains must
        be an extra key, which `extra_keys` enforces.
        """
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
            plausible = list(filter(self._plausible, combined))
            parts = [part for part in self._pruned(plausible) if isinstance(part, Object)]
        yield from parts


def _tag_of(shape: Object) -> str | None:
    """A key of the object that is a tag (see `tags`), preferably a required one."""
    tags = [key for key, term in shape.properties.items() if tag_values(term)]
    return max(tags, key=shape.required.__contains__, default=None)


def _at_its_widest(shape: Shape) -> Shape:
    """The shape without its patterns, for testing whether another shape may overlap it.

    An intersection uses a pattern's narrow reading, but a string that fails that may still match the wide
    one.
    """
    return replace(shape, patterns=()) if isinstance(shape, String) and shape.patterns else shape


def _undeclared(shape: Shape) -> Shape:
    """The shape with none of its properties given a place in the key order."""
    return replace(shape, undeclared=frozenset(shape.properties)) if isinstance(shape, Object) else shape


def _includes(wide: Shape, narrow: Shape) -> bool:
    """Whether `wide` plainly allows every text that `narrow` does, in the same key order."""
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
    """Whether every value that satisfies `strong` plainly satisfies `weak`."""
    return strong == weak or weak is ANYTHING or FALSE in strong or all(part in strong for part in weak)


def _declared(shape: Object) -> list[str]:
    """The keys that have a place in the key order, in that order."""
    return [key for key in shape.properties if key not in shape.undeclared]

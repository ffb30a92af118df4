"""Reads a subschema as a union of shapes, by combining its plain keywords with its combinators.

A combinator is a keyword that adds a further schema for the same value, such as "allOf", "oneOf", "if",
"$ref" or "enum". Each one becomes a union of shapes, and the subschema is the intersection of those unions
with the shapes that `keywords` reads.

Negation is costly, so this module only records it, in each shape's `excluded`. `normal_form` carries it out.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

from structgen.compilers.schema import drafts, openapi, unevaluated
from structgen.compilers.schema.context import Context
from structgen.compilers.schema.documents import Documents, Node
from structgen.compilers.schema.intersection import intersect
from structgen.compilers.schema.keywords import KeywordReader
from structgen.compilers.schema.negation import member, violations
from structgen.compilers.schema.shapes import (
    ANY_OF_KIND,
    ANY_SHAPES,
    ANYTHING,
    NEVER,
    AnyOf,
    Not,
    Null,
    Object,
    Shape,
    Term,
    negate,
    other_kinds,
)
from structgen.compilers.schema.tags import find_rivals, tags_clash
from structgen.errors import ConstraintError, LimitError

# This many references and combinators may nest with no property or item between them.
MAX_NESTING = 100

Union: TypeAlias = Sequence[Shape]


def _complement(term: Term) -> Term:
    """The negation of a term that has at most one condition."""
    return negate(term[0]) if term else NEVER


class Combiner:
    """Turns terms and subschemas into unions of shapes, and remembers the union of each subschema.

    Many methods take the flag `annotating`, which is set below a schema that has "unevaluatedProperties" or
    "unevaluatedItems". Cases that evaluate different keys or items are then kept as separate shapes, even
    where one case allows all the values of another.
    """

    def __init__(self, documents: Documents, context: Context) -> None:
        self.documents, self.context = documents, context
        self.reader = KeywordReader(documents, context)
        self._unions: dict[tuple[Node, bool], Union] = {}
        # These are the subschemas that are being combined, the outermost first.
        self._open: list[Node] = []

    def of_term(self, term: Term, annotating: bool = False) -> Union:
        """The shapes of the values that satisfy every condition of a term."""
        shapes: Union = ANY_SHAPES
        for condition in term:
            if isinstance(condition, Not):
                shapes = _excluding(shapes, (condition.node,))
            elif shapes is ANY_SHAPES:
                shapes = self.of_node(condition, annotating)
            else:
                shapes = self.product(shapes, self.of_node(condition, annotating))
        return shapes

    def product(self, left: Union, right: Union) -> Union:
        """The intersection of two unions, made by intersecting each pair of shapes of the same kind."""
        if left is ANY_SHAPES or right is ANY_SHAPES:
            return right if left is ANY_SHAPES else left
        self.context.spend(len(left) * len(right) // 32)
        shapes = [shape for a in left for b in right if a.kind == b.kind and (shape := self.intersect(a, b))]
        return shapes if len(left) == 1 or len(right) == 1 else [s for s in shapes if not tags_clash(s)]

    def intersect(self, left: Shape, right: Shape) -> Shape | None:
        """Intersects two shapes, and counts the work in proportion to their size."""
        if left is ANY_OF_KIND[left.kind]:
            self.context.spend(2)
            return right
        size = len(left.excluded) + len(right.excluded)
        for side in (left, right):
            size += len(getattr(side, "properties", None) or getattr(side, "values", None) or ())
        self.context.spend(2 + size // 5)
        return intersect(left, right)

    def of_node(self, node: Node, annotating: bool = False) -> Union:
        """The shapes of the values that satisfy one subschema."""
        shapes = self._unions.get((node, annotating))
        if shapes is None:
            shapes = self._unions[node, annotating] = self._read(node, annotating)
        return shapes

    def _read(self, node: Node, annotating: bool) -> Union:
        if isinstance(node.schema, bool):
            return ANY_SHAPES if node.schema else ()
        if isinstance(node, AnyOf):
            return self._any_of(node.terms, annotating=False)
        keywords = node.keywords()
        shapes: Union = self.reader.shapes(node, keywords)
        if not keywords.isdisjoint(drafts.COMBINATORS):
            shapes = self._with_combinators(node, keywords, shapes, annotating)
        return _with_nullable(node, shapes) if "nullable" in keywords else shapes

    def _with_combinators(self, node: Node, keywords: frozenset[str], own: Union, annotating: bool) -> Union:
        """Calls `_combine`, after it has checked for a cycle of references and for too deep a nesting."""
        if node in self._open:
            raise ConstraintError(
                f"the schema at {node.path} refers to itself with nothing in between.\n"
                "Put the reference under a property or an item."
            )
        if len(self._open) == MAX_NESTING:
            raise LimitError(
                f"references and combinators exceed the limit of {MAX_NESTING} levels at {node.path[:200]}.\n"
                "Flatten the schema."
            )
        self._open.append(node)
        shapes = self._combine(node, keywords, own, annotating)
        self._open.pop()
        return shapes

    def _combine(self, node: Node, keywords: frozenset[str], own: Union, annotating: bool) -> Union:
        """Intersects `own`, the shapes of a subschema's plain keywords, with each of its combinators."""
        annotating = annotating or not keywords.isdisjoint(drafts.UNEVALUATED)
        # Keywords are combined in the order in which the schema lists them, since that decides the order of
        # an object's keys. So `own` joins in at the position of "properties".
        shapes = ANY_SHAPES if "properties" in keywords else own
        for keyword in node.schema:
            if keyword not in keywords:
                continue
            if keyword == "properties":
                shapes = self.product(shapes, own)
            elif keyword in drafts.COMBINATORS and keyword not in drafts.UNEVALUATED:
                for factor in self._factors(node, keyword, annotating):
                    self.context.place = node
                    shapes = self.product(shapes, factor)
        # The "unevaluated" keywords come last, because they depend on what all the others have evaluated.
        for keyword in keywords & drafts.UNEVALUATED:
            term, kind = self.reader.inside(node, keyword), unevaluated.KINDS[keyword]
            results = [
                unevaluated.restrict_unevaluated(shape, term, node) if shape.kind == kind else shape
                for shape in shapes
            ]
            shapes = [shape for shape in results if shape]
        return shapes

    def _factors(self, node: Node, keyword: str, annotating: bool) -> list[Union]:
        """What one combinator asks of a value, as unions that must all hold."""
        reader, value = self.reader, node.schema[keyword]
        match keyword:
            case "const":
                return [reader.values(node, [value])]
            case "enum":
                if not isinstance(value, list):
                    raise node.malformed(keyword, "a list")
                return [reader.values(node, value)]
            case "allOf":
                return [self.of_term(term, annotating) for term in reader.listed(node, keyword)]
            case "anyOf":
                return [self._any_of(reader.listed(node, keyword), annotating)]
            case "oneOf":
                return [self._one_of(reader.listed(node, keyword), annotating)]
            case "not":
                return [self.of_term(_complement(reader.inside(node, keyword)))]
            case "if":
                return [self._conditional(node, annotating)]
            case drafts.UNENFORCEABLE:
                self.context.unsupported(
                    node, str(value), "JSON Schema can't state it", "Check it in a validator"
                )
                return []
        if keyword in drafts.DEPENDENCIES:
            return [self._dependency(node, keyword, key, annotating) for key in reader.mapping(node, keyword)]
        return [self.of_node(self.documents.resolve(node, keyword), annotating)]

    def _any_of(self, terms: list[Term], annotating: bool) -> Union:
        shapes: list[Shape] = []
        for term in terms:
            branch = self.of_term(term, annotating)
            if annotating:
                # Every branch that holds evaluates its keys, so an overlap of branches is a case of its own.
                shapes += self.product([shape for shape in shapes if shape.evaluated], branch)
            shapes += branch
            self.context.spend(len(branch) // 4)
        return ANY_SHAPES if ANYTHING in terms and not annotating else shapes

    def _one_of(self, terms: list[Term], annotating: bool) -> Union:
        """The shapes of every branch, each of which excludes the other branches that it might overlap."""
        branches = [self.of_term(term, annotating) for term in terms]
        nodes = [AnyOf([term], self._open[-1]) for term in terms]
        shapes: list[Shape] = []
        for shape, rivals in find_rivals(branches):
            self.context.spend(1 + len(rivals) // 8)
            shapes += _excluding([shape], tuple(nodes[index] for index in rivals))
        return shapes

    def _conditional(self, node: Node, annotating: bool) -> Union:
        """The values that satisfy "if" and "then", and those that fail "if" and satisfy "else"."""
        test = self.reader.inside(node, "if")
        then, otherwise = (
            self.reader.inside(node, keyword) if keyword in node.schema else ANYTHING
            for keyword in ("then", "else")
        )
        if not then and not otherwise and not annotating:
            return ANY_SHAPES
        satisfied = self.of_term(test + then, annotating)
        return [*satisfied, *self.product(self.of_term(otherwise, annotating), self._failing(test))]

    def _failing(self, test: Term) -> Union:
        """The shapes of the values that fail the test of an "if".

        A test that can fail in only one way is negated here, and not left to `normal_form`. In a chain of
        such tests, `product` can then see the tags, and drop the combinations that clash.
        """
        shapes = self.of_term(test)
        kinds = {shape.kind for shape in shapes}
        if len(kinds) == len(shapes) and not any(shape.excluded for shape in shapes):
            ways = [way for shape in shapes for way in violations(shape)]
            # The result may be negated again, so it must have no condition that `violations` can't negate.
            if len(ways) <= 1 and all(isinstance(way, Object) and not way.witnesses for way in ways):
                return [*(shape for shape in ANY_SHAPES if shape.kind not in kinds), *ways]
        return self.of_term(_complement(test))

    def _dependency(self, node: Node, keyword: str, key: str, annotating: bool) -> Union:
        """The values that are no object, that lack `key`, or that have `key` and all that depends on it."""
        value = node.schema[keyword][key]
        then: Union
        if isinstance(value, list) or keyword == "dependentRequired":
            then = [Object(required=self.reader.required_keys(node, keyword, value))]
        else:
            then = self.of_term(self.reader.term(node, value, keyword, key), annotating)
        present = self.product([Object(required={key: None})], then)
        return [*other_kinds("object"), member(key, NEVER, required=False), *present]


def _with_nullable(node: Node, shapes: Union) -> Union:
    """The shapes with null added, where OpenAPI's "nullable" allows it."""
    if not isinstance(node.schema["nullable"], bool):
        raise node.malformed("nullable", "true or false")
    if not openapi.allows_null(node.schema):
        return shapes
    return [*(shape for shape in shapes if not isinstance(shape, Null)), Null()]


def _excluding(shapes: Union, nodes: tuple[Node, ...]) -> Union:
    """The shapes with the further condition that a value fails each of `nodes`."""
    return [replace(shape, excluded=shape.excluded + nodes) for shape in shapes] if nodes else shapes

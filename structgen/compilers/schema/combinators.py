"""A subschema as a union of shapes: its own keywords, intersected with each of its applicators.

Negation is only recorded here, in each shape's `excluded`. `normal_form` carries it out.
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

MAX_NESTING = 100

Union: TypeAlias = Sequence[Shape]


def _complement(term: Term) -> Term:
    """Of a term that is one subschema."""
    return negate(term[0]) if term else NEVER


class Combiner:
    def __init__(self, documents: Documents, context: Context) -> None:
        self.documents, self.context = documents, context
        self.reader = KeywordReader(documents, context)
        self._unions: dict[tuple[Node, bool], Union] = {}
        self._open: list[Node] = []

    def of_term(self, term: Term, annotating: bool = False) -> Union:
        """`annotating` keeps apart the cases that evaluate different keys or items."""
        shapes: Union = ANY_SHAPES
        for condition in term:
            if isinstance(condition, Not):
                shapes = _excluding(shapes, (condition.node,))
            else:
                shapes = self.product(shapes, self.of_node(condition, annotating))
        return shapes

    def product(self, left: Union, right: Union) -> Union:
        if left is ANY_SHAPES or right is ANY_SHAPES:
            return right if left is ANY_SHAPES else left
        self.context.spend(len(left) * len(right) // 32)
        pairs = ((a, b) for a in left for b in right if a.kind == b.kind)
        shapes = [shape for pair in pairs if (shape := self.intersect(*pair))]
        return shapes if len(left) == 1 or len(right) == 1 else [s for s in shapes if not tags_clash(s)]

    def intersect(self, left: Shape, right: Shape) -> Shape | None:
        size = len(left.excluded) + len(right.excluded)
        for side in (left, right):
            size += len(getattr(side, "properties", None) or getattr(side, "values", None) or ())
        self.context.spend(2 + size // 5)
        return intersect(left, right)

    def of_node(self, node: Node, annotating: bool = False) -> Union:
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

    def _with_combinators(self, node: Node, keywords: set[str], own: Union, annotating: bool) -> Union:
        if node in self._open:
            raise ConstraintError(
                f"the schema at {node.path} refers to itself with nothing in between.\n"
                "Put the reference under a property or an item."
            )
        if len(self._open) == MAX_NESTING:
            raise LimitError(
                f"references and combinators pass the limit of {MAX_NESTING} levels at {node.path[:200]}.\n"
                "Flatten the schema."
            )
        self._open.append(node)
        shapes = self._combine(node, keywords, own, annotating)
        self._open.pop()
        return shapes

    def _combine(self, node: Node, keywords: set[str], own: Union, annotating: bool) -> Union:
        annotating = annotating or not keywords.isdisjoint(drafts.UNEVALUATED)
        # In the schema's order, since that is the order of the keys.
        shapes = ANY_SHAPES if "properties" in keywords else own
        for keyword in filter(keywords.__contains__, node.schema):
            if keyword == "properties":
                shapes = self.product(shapes, own)
            elif keyword in drafts.COMBINATORS and keyword not in drafts.UNEVALUATED:
                for factor in self._factors(node, keyword, annotating):
                    self.context.place = node
                    shapes = self.product(shapes, factor)
        for keyword in keywords & drafts.UNEVALUATED:
            term, kind = self.reader.inside(node, keyword), unevaluated.KINDS[keyword]
            results = [
                unevaluated.restrict_unevaluated(shape, term, node) if shape.kind == kind else shape
                for shape in shapes
            ]
            shapes = [shape for shape in results if shape]
        return shapes

    def _factors(self, node: Node, keyword: str, annotating: bool) -> list[Union]:
        """What one keyword asks, as unions that must all hold."""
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
            if annotating:  # every branch that holds evaluates its keys
                shapes += self.product([shape for shape in shapes if shape.evaluated], branch)
            shapes += branch
            self.context.spend(len(branch) // 4)
        return ANY_SHAPES if ANYTHING in terms and not annotating else shapes

    def _one_of(self, terms: list[Term], annotating: bool) -> Union:
        branches = [self.of_term(term, annotating) for term in terms]
        nodes = [AnyOf([term], self._open[-1]) for term in terms]
        shapes: list[Shape] = []
        for shape, rivals in find_rivals(branches):
            self.context.spend(1 + len(rivals) // 8)
            shapes += _excluding([shape], tuple(nodes[index] for index in rivals))
        return shapes

    def _conditional(self, node: Node, annotating: bool) -> Union:
        test = self.reader.inside(node, "if")
        then, otherwise = (
            self.reader.inside(node, keyword) if keyword in node.schema else ANYTHING
            for keyword in ("then", "else")
        )
        if not then and not otherwise and not annotating:
            return ANY_SHAPES
        passed = self.of_term(test + then, annotating)
        return [*passed, *self.product(self.of_term(otherwise, annotating), self._failing(test))]

    def _failing(self, test: Term) -> Union:
        """Negates at once a test that can fail in one way only, so that a chain of them sees its tags."""
        shapes = self.of_term(test)
        kinds = {shape.kind for shape in shapes}
        if len(kinds) == len(shapes) and not any(shape.excluded for shape in shapes):
            ways = [way for shape in shapes for way in violations(shape)]
            # Other ways to fail have conditions that `violations` could not negate in turn.
            if len(ways) <= 1 and all(isinstance(way, Object) and not way.witnesses for way in ways):
                return [*(shape for shape in ANY_SHAPES if shape.kind not in kinds), *ways]
        return self.of_term(_complement(test))

    def _dependency(self, node: Node, keyword: str, key: str, annotating: bool) -> Union:
        value = node.schema[keyword][key]
        then: Union
        if isinstance(value, list) or keyword == "dependentRequired":
            then = [Object(required=self.reader.required_keys(node, keyword, value))]
        else:
            then = self.of_term(self.reader.term(node, value, keyword, key), annotating)
        present = self.product([Object(required={key: None})], then)
        return [*other_kinds("object"), member(key, NEVER, required=False), *present]


def _with_nullable(node: Node, shapes: Union) -> Union:
    if not isinstance(node.schema["nullable"], bool):
        raise node.malformed("nullable", "true or false")
    if not openapi.allows_null(node.schema):
        return shapes
    return [*(shape for shape in shapes if not isinstance(shape, Null)), Null()]


def _excluding(shapes: Union, nodes: tuple[Node, ...]) -> Union:
    return [replace(shape, excluded=shape.excluded + nodes) for shape in shapes] if nodes else shapes

"""The passes of a schema's compile, in order."""

from __future__ import annotations

from structgen import _kernel
from structgen.compilers.schema import drafts
from structgen.compilers.schema.context import Context, Keyword
from structgen.compilers.schema.documents import Documents, Node
from structgen.compilers.schema.emitter import Emitter, Style
from structgen.compilers.schema.normal_form import NormalForm
from structgen.compilers.schema.shapes import NOWHERE, Array, Object, Term
from structgen.errors import LimitError

# Each level of the search for a contradiction loads what is below it again.
_SEARCHED_LEVELS = 20


class SchemaCompiler:
    def __init__(self, documents: Documents, whitespace: str, any_order: bool, relax: bool) -> None:
        self._root = documents.root
        self._context = Context(relax)
        self._form = NormalForm(documents, self._context)
        schema = self._root.schema
        distinct_keys = isinstance(schema, dict) and schema.get(drafts.DISTINCT_KEYS) is True
        self._emitter = Emitter(self._form, Style(whitespace, any_order, distinct_keys))

    def program(self) -> tuple[_kernel.Program, tuple[Keyword, ...]]:
        """The program, and the keywords that it goes without."""
        try:
            expression = self._emitter.emit((self._root,))
        except RecursionError:
            raise LimitError(
                "the schema's combinators nest deeper than Python's recursion limit.\nFlatten the schema."
            ) from None
        return _kernel.Program(expression), tuple(self._context.relaxed)

    def contradiction(self) -> str:
        """The innermost place that makes an unsatisfiable schema so."""
        term: Term = (self._root,)
        place, key = self._root, None
        for _ in range(_SEARCHED_LEVELS):
            found = next((pair for pair in self._needed(term) if self._is_empty(pair[1])), None)
            if found is None or found[1] == term:
                break
            key, term = found
            nodes = [node for node in term if isinstance(node, Node) and node.resource is not NOWHERE]
            if nodes:
                place, key = nodes[0], None
        return place.path if key is None else f"{place.path}, in its required {key}"

    def _needed(self, term: Term) -> list[tuple[str, Term]]:
        match self._form.shapes(term):
            case [Object() as shape]:
                return [(f"key {key!r}", shape.value(key)) for key in list(shape.required)[:100]]
            case [Array() as shape]:
                return [
                    (f"item {i}", shape.item(i)) for i in range(min(shape.low, len(shape.prefix) + 1, 100))
                ]
        return []

    def _is_empty(self, term: Term) -> bool:
        return _kernel.Recognizer(_kernel.Program(self._emitter.emit(term))).is_empty()

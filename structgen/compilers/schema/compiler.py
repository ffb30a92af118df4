"""The entry point that compiles a JSON Schema, and that locates the fault in one that allows no value."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from structgen import _kernel
from structgen.compilers.expr import Expr
from structgen.compilers.schema import drafts, partial
from structgen.compilers.schema.context import Context, Keyword
from structgen.compilers.schema.documents import Documents, Node
from structgen.compilers.schema.emitter import Emitter
from structgen.compilers.schema.normal_form import NormalForm
from structgen.compilers.schema.shapes import NOWHERE, Array, Object, Term
from structgen.compilers.schema.syntax import Style
from structgen.errors import LimitError

# The search for a contradiction goes only this deep, because each level makes the kernel load everything
# below it again.
_SEARCHED_LEVELS = 20
# At each level, the search tries at most this many required keys or items.
_SEARCHED_PARTS = 100

Writer: TypeAlias = Callable[[NormalForm, Style, Term], Expr]


def object_text(members: Iterable[tuple[str, str]]) -> str:
    """The JSON text of an object whose values are JSON texts already."""
    return "{" + ", ".join(f"{json.dumps(key, ensure_ascii=False)}: {value}" for key, value in members) + "}"


class SchemaCompiler:
    """Joins the stages of one compile of one schema."""

    def __init__(self, documents: Documents, whitespace: str, any_order: bool, context: Context) -> None:
        self._root, self._context = documents.root, context
        self._form = NormalForm(documents, context)
        schema = self._root.schema
        distinct_keys = isinstance(schema, dict) and schema.get(drafts.DISTINCT_KEYS) is True
        self._emitter = Emitter(self._form, Style(whitespace, any_order, distinct_keys))

    def program(
        self, is_partial: bool = False, write: Writer | None = None
    ) -> tuple[_kernel.Program, tuple[Keyword, ...]]:
        """The schema's program, and the keywords that were relaxed to make it.

        With `is_partial`, the program is for one chunk of a long text. `write` replaces JSON's notation.
        """
        term: Term = (self._root,)
        try:
            term = partial.relaxed(self._form, term) if is_partial else term
            expression = write(self._form, self._emitter.style, term) if write else self._emitter.emit(term)
        except RecursionError:
            raise LimitError(
                "the schema's combinators nest deeper than Python's recursion limit.\nFlatten the schema."
            ) from None
        return _kernel.Program(expression), tuple(self._context.relaxed)

    def valid_object(self, members: Sequence[tuple[str, Sequence[str]]]) -> str:
        """The JSON text of an object, with the first of each key's values that the schema allows."""
        shapes = [shape for shape in self._form.shapes((self._root,)) if isinstance(shape, Object)]
        for shape in shapes:
            chosen = [
                (key, next((text for text in texts[:-1] if self._allows(shape.value(key), text)), texts[-1]))
                for key, texts in members
            ]
            whole = object_text(chosen)
            if (len(shapes) == 1 and not shape.witnesses) or self._allows((self._root,), whole):
                return whole
        raise ValueError("its arguments have no reading that the schema allows")

    def _allows(self, term: Term, text: str) -> bool:
        return _kernel.Recognizer(_kernel.Program(self._emitter.emit(term))).matches(text.encode())

    def contradiction(self) -> str:
        """For a schema that allows no value, names the innermost place that is the cause.

        The search descends from the root, each time into the first required key or item that allows no value.
        """
        term: Term = (self._root,)
        place, key = self._root, None
        for _ in range(_SEARCHED_LEVELS):
            found = next((pair for pair in self._required_parts(term) if self._is_empty(pair[1])), None)
            if found is None or found[1] == term:
                break
            key, term = found
            nodes = [node for node in term if isinstance(node, Node) and node.resource is not NOWHERE]
            if nodes:
                place, key = nodes[0], None
        return place.path if key is None else f"{place.path}, in its required {key}"

    def _required_parts(self, term: Term) -> list[tuple[str, Term]]:
        """The label and the term of each key or item that a value must have, if the term has one shape."""
        match self._form.shapes(term):
            case [Object() as shape]:
                return [(f"key {key!r}", shape.value(key)) for key in list(shape.required)[:_SEARCHED_PARTS]]
            case [Array() as shape]:
                count = min(shape.low, len(shape.prefix) + 1, _SEARCHED_PARTS)
                return [(f"item {index}", shape.item(index)) for index in range(count)]
        return []

    def _is_empty(self, term: Term) -> bool:
        return _kernel.Recognizer(_kernel.Program(self._emitter.emit(term))).is_empty()

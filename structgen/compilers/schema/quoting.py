"""Reads the keyword "x-quote", which ties a string to the source."""

from __future__ import annotations

from typing import Annotated, Any

from structgen.compilers.quotes import kinds
from structgen.compilers.quotes.source_text import ANY_SOURCE, SourceText
from structgen.compilers.schema.documents import Node
from structgen.compilers.schema.drafts import QUOTE, QUOTE_BOUNDS
from structgen.compilers.schema.shapes import Quoting, String
from structgen.errors import UsageError


def with_quote(shape: String, node: Node, source: SourceText | None) -> String:
    """The shape, narrowed to the quotes that the subschema asks for. Those of a type are simply listed."""
    kind = node.schema[QUOTE]
    if not isinstance(kind, bool) and not (isinstance(kind, str) and kind in kinds.TYPES):
        raise node.malformed(QUOTE, f"true, or one of {', '.join(sorted(kinds.TYPES))}")
    if kind is False or source is ANY_SOURCE:
        return shape
    if source is None:
        raise UsageError(
            f"the quote at {node.path} needs a text to quote from.\n"
            "Give it as JsonSchema(schema, source=text), or as source= in a model's call."
        )
    if kind is True:
        shape.quote = Quoting(source, kinds.TEXT, node)
        return shape
    is_within = _bounds_check(kind, node)
    texts = [text for text, found in source.readings(kind).items() if is_within(found[0].value)]
    return String(values=dict.fromkeys(filter(shape.admits, texts)), quote=Quoting(source, kind, node))


def _bounds_check(kind: str, node: Node) -> Any:
    """A function that says whether a value is within the bounds that its Python type has."""
    if QUOTE_BOUNDS not in node.schema:
        return lambda value: True
    import pydantic  # This import is late because Pydantic takes long to load.

    try:
        field = pydantic.Field(**node.schema[QUOTE_BOUNDS])
        bounded: Any = Annotated[kinds.TYPES[kind], field]
        return pydantic.TypeAdapter(bounded).validator.isinstance_python
    except Exception:  # Pydantic raises many kinds of error.
        raise node.malformed(QUOTE_BOUNDS, "bounds for its type, as Pydantic names them") from None

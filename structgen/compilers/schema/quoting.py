"""Reads the keyword "x-quote", which ties a string to the source."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any

from structgen.compilers.quotes import kinds
from structgen.compilers.quotes.source_text import ANY_SOURCE, SourceText
from structgen.compilers.schema.documents import Node
from structgen.compilers.schema.drafts import QUOTE, QUOTE_BOUNDS
from structgen.compilers.schema.shapes import Quoting, String
from structgen.errors import ConstraintError, UsageError

# Beside a quote of a number, these keywords bound its value. Each has its name in Pydantic.
_NUMBER_BOUNDS = {
    "minimum": "ge",
    "maximum": "le",
    "exclusiveMinimum": "gt",
    "exclusiveMaximum": "lt",
    "multipleOf": "multiple_of",
}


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
            "Give it as JsonSchema(schema, source=text), as source= in a model's call, or as --source FILE."
        )
    if kind is True:
        shape.quote = Quoting(source, kinds.TEXT, node)
        return shape
    is_within = _bounds_check(kind, node)
    texts = [text for text, found in source.readings(kind).items() if is_within(found[0].value)]
    return String(values=dict.fromkeys(filter(shape.admits, texts)), quote=Quoting(source, kind, node))


def _bounds_check(kind: str, node: Node) -> Callable[[Any], bool]:
    """A function that says whether a value is within the bounds of its Python type, or of its subschema."""
    stated = {
        name: node.schema[keyword] for keyword, name in _NUMBER_BOUNDS.items() if keyword in node.schema
    }
    if not stated and QUOTE_BOUNDS not in node.schema:
        return lambda value: True
    import pydantic  # This import is late because Pydantic takes long to load.

    try:
        bounds = stated | node.schema.get(QUOTE_BOUNDS, {})
        zoned = {"aware": pydantic.AwareDatetime, "naive": pydantic.NaiveDatetime}
        own_type = zoned.get(bounds.pop("tz_constraint", None), kinds.TYPES[kind])
        bounded: Any = Annotated[own_type, pydantic.Field(**bounds)]
        return pydantic.TypeAdapter(bounded).validator.isinstance_python
    except Exception:  # Pydantic raises many kinds of error.
        raise ConstraintError(f"the bounds at {node.path} don't fit a quote of the kind {kind}") from None


def check_type(node: Node, names: Any) -> None:
    """Refuses a quote that can't be a string, since the keyword would then have no effect."""
    if node.schema[QUOTE] is not False and "string" not in (names if isinstance(names, list) else [names]):
        raise ConstraintError(
            f'"{QUOTE}" at {node.path} needs "type": "string", since the model writes the source\'s text.\n'
            'For a list of quotes, put it in "items".'
        )

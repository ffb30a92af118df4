"""What the layers above may ask about a constraint's quotes, and about the chunks of a long text.

Like `interface`, it keeps these off the constraints that users hold.
"""

from __future__ import annotations

import collections
import json
from collections.abc import Iterator
from typing import Any, cast

from structgen.compilers.base import Constraint, ConstraintT
from structgen.compilers.constraints import JsonSchema, rejecting
from structgen.compilers.quotes import listed_source, places, values
from structgen.compilers.quotes.source_text import ANY_SOURCE, SourceText
from structgen.compilers.schema.normal_form import NormalForm
from structgen.compilers.schema.shapes import Term


def _schemas_with_quotes(constraint: Constraint) -> list[JsonSchema]:
    found: list[JsonSchema] = []

    def note(schema: JsonSchema) -> JsonSchema:
        found.append(schema)
        return schema

    constraint._with_schemas(note)
    return [schema for schema in found if schema._quote_kinds]


def has_quotes(constraint: Constraint) -> bool:
    return bool(_schemas_with_quotes(constraint))


def needs_source(constraint: Constraint) -> bool:
    """Whether the constraint has quotes with no text to take them from."""
    return any(not schema._source_text for schema in _schemas_with_quotes(constraint))


def source_of(constraint: Constraint) -> SourceText | None:
    return next(filter(None, (schema._source_text for schema in _schemas_with_quotes(constraint))), None)


def locale_of(constraint: Constraint) -> str | None:
    return next(filter(None, (schema._locale for schema in _schemas_with_quotes(constraint))), None)


def with_source(constraint: ConstraintT, source: SourceText) -> ConstraintT:
    """A copy whose quotes all come from this source."""
    return cast(ConstraintT, constraint._with_schemas(lambda schema: schema._with_source(source)))


def for_chunk(constraint: Constraint) -> Constraint:
    """A copy for one chunk of a long text, in which each value may be missing."""
    return constraint._with_schemas(lambda schema: schema._changed(_is_partial=True))


def normal_form_of(schema: JsonSchema) -> tuple[NormalForm, Term]:
    """The normal form of a schema whose quotes may be any string, and the term of its root."""
    return schema._with_source(ANY_SOURCE)._normal_form()


def grounded(schema: JsonSchema, text: str) -> Any:
    """An answer as JSON data that holds a `Quote` or a `Quoted` for each quote. No validator runs."""
    with rejecting(text):
        return schema._grounded(text)


def _as_written(part: Any) -> Any:
    return part.text if isinstance(part, values.Quoted) else float(part)


def merged_value(schema: JsonSchema, data: Any, context: Any) -> Any:
    """The validated value of grounded data that no mask has checked as a whole."""
    text = json.dumps(data, ensure_ascii=False, default=_as_written)
    with rejecting(text):
        # The quotes have been found already, so the source is not searched for them again.
        errors = [] if schema._adapter else schema._changed(_source_text=None)._violations(json.loads(text))
        if errors != []:
            raise ValueError(
                f"{errors[0].json_path}: {errors[0].message}" if errors else "it can't be validated"
            )
        return schema._value_of(data, context)


def dumped_with_places(constraint: Constraint, value: Any, text: str) -> tuple[Any, places.Places]:
    """What `interface.dumped_value` gives, and the places of the value's quotes."""
    if isinstance(constraint, JsonSchema):
        return constraint._dumped_with_places(value)
    return constraint._dumped(value, text), {}


def _strings_in(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for part in [*data, *data.values()] if isinstance(data, dict) else data:
            yield from _strings_in(part)


def stored_quotes(constraint: Constraint, plain_value: Any) -> listed_source.Table | None:
    """All that a `ListedSource` needs of the source to parse this answer again, if there is a source."""
    source = source_of(constraint)
    own_kinds = sorted({kind for schema in _schemas_with_quotes(constraint) for kind in schema._quote_kinds})
    counts = collections.Counter(_strings_in(plain_value))
    return listed_source.table_of(source, own_kinds, counts) if source else None

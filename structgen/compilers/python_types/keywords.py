"""The small pieces of JSON Schema from which the other modules build a type's schema."""

from __future__ import annotations

from typing import Any

from structgen.compilers.schema import drafts

Schema = dict[str, Any]

ASCII_TEXT = r"[\x00-\x7f]*"


def text(pattern: str) -> Schema:
    """The strings that match the pattern from start to end."""
    return {"type": "string", "pattern": f"^(?:{pattern})$"}


def unenforceable(what: str) -> Schema:
    """A mark that makes the compiler refuse the schema, unless the caller has asked it to relax."""
    return {drafts.UNENFORCEABLE: what}


def all_of(*schemas: Schema) -> Schema:
    """The schema for what satisfies all of the schemas. Empty ones allow anything, so they are dropped."""
    parts = [schema for schema in schemas if schema]
    if len(parts) > 1:
        return {"allOf": parts}
    return parts[0] if parts else {}


def any_of(*schemas: Schema) -> Schema:
    return schemas[0] if len(schemas) == 1 else {"anyOf": list(schemas)}


def with_few_wide(start: str, narrow: str, wide: str, width: int, limit: int) -> list[Schema]:
    """Alternative schemas for texts that fit a size limit, in which a wide character counts `width` times.

    A text is `start` and then `narrow` characters, with a few `wide` ones among them. JSON Schema counts
    every character once, so each alternative allows some wide characters and lowers "maxLength" to match.
    """
    return [
        text(f"{start}{narrow}*(?:{wide}{narrow}*){{0,{count}}}") | {"maxLength": limit - count * (width - 1)}
        for count in (1, 2, 4, 8)
        if count * width <= limit
    ]


def lengths(schema: Any) -> Schema:
    """A core schema's limits on length, as JSON Schema's limits on the characters of a string."""
    names = {"min_length": "minLength", "max_length": "maxLength"}
    return {keyword: schema[name] for name, keyword in names.items() if schema.get(name) is not None}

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
    parts = [schema for schema in schemas if schema]
    if len(parts) > 1:
        return {"allOf": parts}
    return parts[0] if parts else {}


def any_of(*schemas: Schema) -> Schema:
    return schemas[0] if len(schemas) == 1 else {"anyOf": list(schemas)}


def with_few_wide(start: str, narrow: str, wide: str, width: int, limit: int) -> list[Schema]:
    """Options for texts whose size meets a limit, where a few wide characters count `width` times each."""
    return [
        text(f"{start}{narrow}*(?:{wide}{narrow}*){{0,{count}}}") | {"maxLength": limit - count * (width - 1)}
        for count in (1, 2, 4, 8)
        if count * width <= limit
    ]


def lengths(schema: Any) -> Schema:
    """A core schema's limits on length, as limits on a string's characters."""
    names = {"min_length": "minLength", "max_length": "maxLength"}
    return {keyword: schema[name] for name, keyword in names.items() if schema.get(name) is not None}

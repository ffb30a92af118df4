"""Finds the fields of a type whose values a model extracts, but a dump leaves out or hides."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pydantic
from pydantic.json_schema import SkipJsonSchema

from structgen.compilers.python_types import core, dumps

# These keys of a core schema lead to the schemas of its value's parts, or to the schema that it wraps.
_INNER_KEYS = (
    *("schema", "json_schema", "lax_schema", "steps", "arguments_schema"),
    *("items_schema", "keys_schema", "values_schema", "extras_schema"),
)


def lost_fields(adapter: pydantic.TypeAdapter[Any]) -> dict[str, str]:
    """Each such field, as "Class.field", with the reason: "secret", "exclude" or "exclude_if"."""
    definitions = core.definitions_in(adapter.core_schema)
    followed: set[tuple[str, str, bool]] = set()

    def search(schema: Any, owner: str, name: str, is_revealed: bool) -> Iterator[tuple[str, str]]:
        """`owner` is the class around the schema, and `name` the field. A serializer may reveal a secret."""
        if _is_skipped(schema):
            return
        serializer = schema.get("serialization", {})
        if schema.get("serialization_exclude"):
            yield name, "exclude"
            return
        if schema.get("serialization_exclude_if"):
            yield name, "exclude_if"
        if dumps.hides_a_secret(serializer) and not is_revealed:
            yield name, "secret"
        is_revealed = is_revealed or dumps.is_users_own(serializer)
        owner = getattr(schema.get("cls"), "__name__", owner)
        for key, field in _fields(schema):
            yield from search(field, owner, f"{owner}.{key}", False)
        inner = _inner(schema)
        if schema["type"] == "definition-ref" and (schema["schema_ref"], name, is_revealed) not in followed:
            followed.add((schema["schema_ref"], name, is_revealed))
            inner.append(definitions[schema["schema_ref"]])
        for part in inner:
            yield from search(part, owner, name, is_revealed)

    return dict(search(adapter.core_schema, "", "the value", False))


def _is_skipped(schema: Any) -> bool:
    """Whether the model is never asked for this field, so that nothing is extracted for it."""
    functions = schema.get("metadata", {}).get("pydantic_js_annotation_functions", [])
    annotations = [type(getattr(function, "__self__", None)) for function in functions]
    if schema.get("init") is False or SkipJsonSchema in annotations:
        return True
    # The annotation stands on a field's type, which its default wraps.
    return schema["type"].endswith(("-field", "default")) and _is_skipped(schema["schema"])


def _fields(schema: Any) -> list[tuple[str, Any]]:
    fields = schema.get("fields", [])
    if isinstance(fields, dict):
        return list(fields.items())
    # A dataclass lists its fields twice, once as their names alone.
    return [(field["name"], field) for field in fields if isinstance(field, dict)]


def _inner(schema: Any) -> list[Any]:
    found = core.choices(schema) if "choices" in schema else []
    for key in _INNER_KEYS:
        part = schema.get(key, [])
        found += part if isinstance(part, list) else [part]
    # A function's parameter, such as a field of a `NamedTuple`, only holds a schema.
    return [part if "type" in part else part["schema"] for part in found]

"""Handles OpenAPI 3.0's `"nullable": true`, which JSON Schema does not have.

If the mask ignores that keyword, a model that has no value to give must invent one. So wherever the keyword
has no effect, the user is warned.
"""

from __future__ import annotations

from typing import Any


def allows_null(schema: Any) -> bool:
    """Whether "nullable" adds null to a subschema's values.

    As OpenAPI 3.0.3 says, it does not if an "enum" or a "const" leaves null out.
    """
    if not isinstance(schema, dict) or schema.get("nullable") is not True:
        return False
    listed = schema.get("enum", [None])
    return isinstance(listed, list) and None in listed and schema.get("const") is None


def warning_for(schema: dict[str, Any], path: str, is_openapi: bool) -> str | None:
    """The warning for a subschema whose "nullable" fails to allow null, or None if none is needed."""
    if schema.get("nullable") is not True or (is_openapi and allows_null(schema)):
        return None
    if not is_openapi and isinstance(schema.get("type"), list) and "null" in schema["type"]:
        return None
    start = f'"nullable": true at {path} does not allow null, so a model must write some other value there.'
    if is_openapi:
        return f'{start} OpenAPI 3.0 needs null to be among the values of "enum" or "const". Add it.'
    return f'{start} Pass dialect="openapi-3.0", or --dialect openapi-3.0, to read it as OpenAPI does.'

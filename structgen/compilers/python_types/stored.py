"""Recognizes a Python type in the files that an earlier extraction has stored.

An extraction may resume only with the type that it began with. Our own schema can't identify that type,
because it changes between releases as the mask improves. So a log has the type's `fingerprint`. A log of
format 1 has only a digest of our schema, and `DumpShape` then checks its stored values against the type.
"""

from __future__ import annotations

import enum
import json
from collections.abc import Collection
from typing import Any

import jsonschema
import pydantic
from pydantic.json_schema import JsonSchemaMode

from structgen.compilers.python_types import core
from structgen.compilers.python_types.described import QuietGenerator, as_json_data
from structgen.compilers.python_types.keywords import Schema
from structgen.compilers.schema.documents import subschemas

# Pydantic's JSON Schema leaves out these settings of a core schema, for some types or for all.
_UNSTATED = (
    *("ge", "gt", "le", "lt", "multiple_of", "max_digits", "decimal_places", "tz_constraint", "now_op"),
    *("allowed_schemes", "ascii_only", "strip_whitespace", "to_lower", "to_upper", "validation_alias"),
)
# These keywords describe a value's structure. The others set conditions that a dump need not meet.
_STRUCTURE = {
    *("type", "enum", "const", "$ref", "$defs", "anyOf", "allOf"),
    *("properties", "required", "additionalProperties", "items", "prefixItems"),
}


class _LenientGenerator(QuietGenerator):
    """Pydantic's generator, except that a part with no JSON Schema allows anything and raises no error."""

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        return {}


def _pydantic_schema(adapter: pydantic.TypeAdapter[Any]) -> Schema:
    return as_json_data(adapter.json_schema(schema_generator=_LenientGenerator))


def fingerprint(adapter: pydantic.TypeAdapter[Any]) -> Any:
    """JSON data that changes when the type does, and does not depend on our own generator."""
    settings = [
        f"{name}={part[name]}"
        for part in core.parts(adapter.core_schema)
        for name in _UNSTATED
        if part.get(name) is not None
    ]
    return [_pydantic_schema(adapter), sorted(settings)]


def _all_subschemas(schema: Schema) -> list[Schema]:
    found = [schema]
    for part in found:  # The loop appends to this list.
        found += [inner for inner, _ in subschemas(part)]
    return found


def is_plain(adapter: pydantic.TypeAdapter[Any], schema_text: str) -> bool:
    """Whether our schema, `schema_text`, is Pydantic's own with extra keys banned and no formats.

    Every release has generated the same schema for such a type.
    """
    ours, theirs = json.loads(schema_text), _pydantic_schema(adapter)
    for part in _all_subschemas(theirs):
        if "format" in part:
            return False
        if "properties" in part:
            part.setdefault("additionalProperties", False)
    return bool(ours == theirs)


class _DumpGenerator(_LenientGenerator):
    """Generates the schema of a dump (a serialized value), which has every field, maybe under other names."""

    @property
    def mode(self) -> JsonSchemaMode:
        return "serialization"

    def generate_inner(self, schema: Any) -> Schema:
        """A user's serializer or validator may return anything, but a validated model is still that model."""
        serializer = schema.get("serialization", {}).get("function")
        validator = None if core.innermost(schema)["type"] == "model" else core.function_of(schema)
        if any(function and not core.is_from_pydantic(function) for function in (serializer, validator)):
            schema = {"type": "any"} | ({"ref": schema["ref"]} if "ref" in schema else {})
        return super().generate_inner(schema)

    def default_schema(self, schema: Any) -> Schema:
        """A default is not validated, so it may be of another type, as in `count: int = None`."""
        result = super().default_schema(schema)
        return {"anyOf": [result, {"const": result["default"]}]} if "default" in result else {}

    def enum_schema(self, schema: Any) -> Schema:
        result = super().enum_schema(schema)
        return {"type": "integer"} if issubclass(schema["cls"], enum.Flag) else result

    def field_is_required(self, field: Any, total: bool) -> bool:
        """A dump has every field, except the optional keys of a `TypedDict` and fields excluded by a test."""
        if field["type"] == "typed-dict-field" or field.get("serialization_exclude_if"):
            return super().field_is_required(field, total)
        return True


class DumpShape:
    """The keys and the kinds of value that the dumps of a type have.

    A dump can't simply be validated as the type, because it hides secrets, and may rename or omit fields.
    """

    def __init__(self, adapter: pydantic.TypeAdapter[Any]) -> None:
        schema = adapter.json_schema(mode="serialization", schema_generator=_DumpGenerator)
        for part in _all_subschemas(schema):
            if "oneOf" in part:
                part["anyOf"] = part["oneOf"]
            if "properties" in part:
                part.setdefault("additionalProperties", False)
            for keyword in part.keys() - _STRUCTURE:
                del part[keyword]
        self._validator = jsonschema.Draft202012Validator(schema)

    def fits(self, value: Any) -> bool:
        return self._validator.is_valid(value)

    def may_have_keys(self, keys: Collection[str]) -> bool:
        """Whether a dump may be an object with exactly these keys, whatever their values are."""
        errors = self._validator.iter_errors(dict.fromkeys(keys))
        return not any(not error.path and error.validator != "anyOf" for error in errors)

"""Recognizes a Python type in what an earlier run has stored, whichever mask that run had for it."""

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
# These keywords say what a value is made of. The others judge it in ways that a dump need not meet.
_STRUCTURE = {
    *("type", "enum", "const", "$ref", "$defs", "anyOf", "allOf"),
    *("properties", "required", "additionalProperties", "items", "prefixItems"),
}


class _LenientGenerator(QuietGenerator):
    """Pydantic's generator, which here lets a part that has no schema be anything."""

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        return {}


def _own_schema(adapter: pydantic.TypeAdapter[Any]) -> Schema:
    return as_json_data(adapter.json_schema(schema_generator=_LenientGenerator))


def fingerprint(adapter: pydantic.TypeAdapter[Any]) -> Any:
    """JSON data that changes with the type, and owes nothing to our own generator."""
    settings = [
        f"{name}={part[name]}"
        for part in core.parts(adapter.core_schema)
        for name in _UNSTATED
        if part.get(name) is not None
    ]
    return [_own_schema(adapter), sorted(settings)]


def _all_subschemas(schema: Schema) -> list[Schema]:
    found = [schema]
    for part in found:  # The list grows meanwhile.
        found += [inner for inner, _ in subschemas(part)]
    return found


def is_plain(adapter: pydantic.TypeAdapter[Any], schema_text: str) -> bool:
    """Whether our schema only closes the objects of Pydantic's own. Every release has had that schema."""
    ours, theirs = json.loads(schema_text), _own_schema(adapter)
    for part in _all_subschemas(theirs):
        if "format" in part:
            return False
        if "properties" in part:
            part.setdefault("additionalProperties", False)
    return bool(ours == theirs)


class _DumpGenerator(_LenientGenerator):
    """It generates the schema of a value's dump, which has every field and may have other names for them."""

    @property
    def mode(self) -> JsonSchemaMode:
        return "serialization"

    def generate_inner(self, schema: Any) -> Schema:
        """The user's own code may make anything of a value, except that a model stays one."""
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
        if field["type"] == "typed-dict-field" or field.get("serialization_exclude_if"):
            return super().field_is_required(field, total)
        return True


class DumpShape:
    """The keys and kinds of value that the dumps of a type have.

    A dump can't be validated as the type: a secret is hidden in it, and a field may be renamed or left out.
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
        errors = self._validator.iter_errors(dict.fromkeys(keys))
        return not any(not error.path and error.validator != "anyOf" for error in errors)

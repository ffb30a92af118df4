"""Generates the JSON Schema of a type's dumps, from which a table takes its columns.

A dump is a validated value as JSON data, as a record holds it. Its schema has Pydantic's names for what JSON
Schema can't say: "max_digits", "decimal_places" and "tz_constraint". It is what the type declares, and no
promise, because a user's validator may return anything.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import pydantic
from pydantic.json_schema import JsonSchemaMode

from structgen.compilers.python_types import core
from structgen.compilers.python_types.described import QuietGenerator, as_json_data
from structgen.compilers.python_types.keywords import Schema
from structgen.compilers.quotes import core_schemas, kinds
from structgen.compilers.schema.drafts import QUOTE

_DIGITS = ("max_digits", "decimal_places")


def dump_schema(adapter: pydantic.TypeAdapter[Any]) -> Schema:
    """Here, "x-quote" only marks a quote. The other keywords describe the value that is dumped for it."""
    return as_json_data(adapter.json_schema(mode="serialization", schema_generator=_Generator))


def hides_a_secret(serializer: Any) -> bool:
    """Whether this is the serializer with which Pydantic writes asterisks for a secret."""
    function = serializer.get("function")
    return core.is_from_pydantic(function) and "serialize_secret" in getattr(function, "__name__", "")


def is_users_own(serializer: Any) -> bool:
    """Whether this serializer is a function of the user's that takes the place of Pydantic's."""
    function = serializer.get("function")
    is_ours = getattr(function, "__module__", None) == core_schemas.__name__
    # A user may name this method of Pydantic's as a serializer, which Pydantic itself never does.
    is_pydantics = core.is_from_pydantic(function) and getattr(function, "__name__", "") != "get_secret_value"
    return serializer.get("type") == "function-plain" and not is_ours and not is_pydantics


def _digits(settings: Any) -> Schema:
    return {name: settings[name] for name in _DIGITS if settings.get(name) is not None}


class _Generator(QuietGenerator):
    """Pydantic's generator of serialization schemas, with the details that a column's type needs."""

    @property
    def mode(self) -> JsonSchemaMode:
        return "serialization"

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        return {}

    def generate_inner(self, schema: Any) -> Schema:
        # The metadata holds annotations such as `SkipJsonSchema`, which change a JSON Schema but not a dump.
        own: Any = {**schema, "metadata": {"pydantic_js_annotation_functions": [self._with_details]}}
        return super().generate_inner(own)

    def _with_details(self, schema: Any, generate: Callable[[Any], Schema]) -> Schema:
        """Pydantic calls this before it files a shared type's schema among the definitions."""
        result, function = generate(schema), core.function_of(schema)
        if kind := core_schemas.kind_of(schema):
            if kind != kinds.TEXT and not is_users_own(schema["serialization"]):
                value_adapter = function.args[-1]
                result = self.generate_inner(value_adapter.core_schema)
            return result | {QUOTE: kind}
        if isinstance(function, functools.partial) and core.is_from_pydantic(function):
            # Pydantic checks a bound with a function of its own if the bound follows a user's validator.
            return result | _digits(function.keywords)
        return result

    def ser_schema(self, schema: Any) -> Schema | None:
        if hides_a_secret(schema):
            return {"type": "string"}
        if is_users_own(schema) and "return_schema" not in schema:
            return {}
        return super().ser_schema(schema)

    def chain_schema(self, schema: Any) -> Schema:
        """A quote with a pattern is a chain, whose later steps only check it."""
        first = schema["steps"][0]
        has_quote = any(map(core_schemas.kind_of, core.parts(first)))
        return self.generate_inner(first) if has_quote else super().chain_schema(schema)

    def default_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])

    def decimal_schema(self, schema: Any) -> Schema:
        return {"type": "string", "format": "decimal", **_digits(schema)}

    def datetime_schema(self, schema: Any) -> Schema:
        return super().datetime_schema(schema) | {"tz_constraint": schema.get("tz_constraint")}

    def time_schema(self, schema: Any) -> Schema:
        return super().time_schema(schema) | {"tz_constraint": schema.get("tz_constraint")}

"""Reads a tool's name, description and schema of arguments from what the user gave.

A tool may be given as a Python function, as a Pydantic model, or as a definition in one of the shapes that
OpenAI, MCP, Anthropic, Gemini and Bedrock use.
"""

from __future__ import annotations

import copy
import inspect
import re
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

from structgen.compilers.constraints import Dialect, JsonSchema
from structgen.compilers.schema.documents import subschemas
from structgen.errors import ConstraintError, UsageError

_NAME = re.compile(r'[^"\\\x00-\x1f\ud800-\udfff]{1,200}')
# A definition has its schema under one of these keys.
_SCHEMA_KEYS = ("parameters", "inputSchema", "input_schema", "parametersJsonSchema", "parameters_json_schema")
# A definition without a schema is refused if it has any other key than these, which may be a misnamed schema.
_OTHER_KEYS = {
    "type",
    "name",
    "description",
    "strict",
    "title",
    "annotations",
    "outputSchema",
    "icons",
    "_meta",
}
_OTHER_KEYS |= {"execution", "cache_control", "defer_loading", "behavior", "response", "responseJsonSchema"}
_WRAPPER_KEYS = ("function", "toolSpec")
_LIST_KEYS = ("functionDeclarations", "function_declarations")
# A schema with one of these keywords may mean to allow keys that its "properties" does not list.
_OPENING_KEYWORDS = {"additionalProperties", "patternProperties", "unevaluatedProperties", "propertyNames"}
_OPENING_KEYWORDS |= {"allOf", "anyOf", "oneOf", "if", "$ref", "$dynamicRef", "minProperties"}
_OPENING_KEYWORDS |= {"dependencies", "dependentRequired", "dependentSchemas"}


class SchemaOptions(NamedTuple):
    """The options of `JsonSchema` that all tools of a constraint share."""

    key_order: Literal["declared", "any"] = "any"
    unsupported: Literal["error", "relax"] = "error"
    # This applies only to a definition's schema.
    dialect: Dialect | None = None

    def schema(self, schema: Any) -> JsonSchema:
        dialect = self.dialect if isinstance(schema, dict) else None
        return JsonSchema(schema, key_order=self.key_order, unsupported=self.unsupported, dialect=dialect)


@dataclass(frozen=True)
class Tool:
    """A tool that a model may call, in one form however it was given."""

    name: str
    description: str
    arguments: JsonSchema
    is_function: bool = False

    def parse(self, text: str, context: Any = None) -> Any:
        """The validated arguments of a call. For a function, they are a dict of keyword arguments."""
        value = self.arguments._parse(text, context)
        if not self.is_function:
            return value
        return {field.alias: getattr(value, name) for name, field in type(value).model_fields.items()}

    def definition(self, schema: Any) -> dict[str, Any]:
        """The tool in OpenAI's format, with `schema` as its parameters."""
        described = {"description": self.description} if self.description else {}
        return {"type": "function", "function": {"name": self.name, **described, "parameters": schema}}


def read_tools(sources: Iterable[Any], options: SchemaOptions) -> list[Tool]:
    """Reads functions, classes and definitions. One of Gemini's entries may list several definitions."""
    tools = []
    for source in map(_as_data, sources):
        given = [source.get(key) for key in _LIST_KEYS] if isinstance(source, Mapping) else []
        lists = [value for value in given if isinstance(value, list)]
        tools += read_tools(lists[0], options) if lists else [_read_tool(source, options)]
    return tools


def _as_data(source: Any) -> Any:
    """The clients of MCP and Gemini give each definition as a Pydantic object."""
    if isinstance(source, type) or not hasattr(source, "model_dump"):
        return source
    return source.model_dump(mode="json", by_alias=True, exclude_none=True)


def _read_tool(source: Any, options: SchemaOptions) -> Tool:
    if isinstance(source, Mapping):
        tool = _from_definition(source, options)
    elif isinstance(source, type):
        description = inspect.cleandoc(vars(source).get("__doc__") or "")
        tool = Tool(source.__name__, description, options.schema(source))
    elif callable(source) and hasattr(source, "__name__"):
        description = inspect.getdoc(source) or ""
        tool = Tool(source.__name__, description, options.schema(_parameters(source)), is_function=True)
    else:
        raise UsageError(f"a tool is a function, a Pydantic model or a definition, not {source!r:.60}")
    if not isinstance(tool.name, str) or not _NAME.fullmatch(tool.name):
        raise ConstraintError(
            f"a tool needs a short name without quotes or backslashes, not {tool.name!r:.60}"
        )
    return tool


def _from_definition(definition: Mapping[str, Any], options: SchemaOptions) -> Tool:
    """Reads `{"name": ..., "parameters": ...}` or its like, alone or inside another object."""
    wrapper = next((key for key in _WRAPPER_KEYS if key in definition), None)
    function = definition[wrapper] if wrapper else definition
    # Anthropic calls an ordinary tool "custom". For OpenAI, that is a tool without a schema.
    kinds = ("function", "custom") if "input_schema" in definition else ("function",)
    if definition.get("type", "function") not in kinds or not isinstance(function, Mapping):
        raise ConstraintError(
            f"only functions can be tools, and this one has the type {definition.get('type')!r:.60}.\n"
            'A definition is {"type": "function", "function": {"name": ..., "parameters": ...}}.'
        )
    name: Any = function.get("name")
    given = [function[key] for key in _SCHEMA_KEYS if function.get(key) is not None]
    unknown = [*(definition.keys() - _OTHER_KEYS - {wrapper})] if wrapper else []
    unknown += [] if given else [*(function.keys() - _OTHER_KEYS - {*_SCHEMA_KEYS})]
    if unknown:
        raise ConstraintError(
            f"the tool {name!r:.60} has the unknown key {unknown[0]!r:.60}.\n"
            'Its schema goes under "parameters", beside "name".'
        )
    schema = (given[0] if given else None) or {"properties": {}}
    if wrapper == "toolSpec" and isinstance(schema, Mapping):
        schema = schema.get("json", schema)
    if len(given) > 1 or not isinstance(schema, Mapping):
        raise ConstraintError(f"the parameters of the tool {name!r:.60} must be one JSON Schema object")
    schema = {"type": "object", **schema}
    if schema["type"] == "OBJECT":
        schema = _from_gemini(copy.deepcopy(schema))
    if options.dialect:
        schema.pop("nullable", None)  # The arguments of a call are always an object.
    return Tool(name, str(function.get("description") or ""), options.schema(with_only_listed_keys(schema)))


def _from_gemini(schema: dict[str, Any]) -> dict[str, Any]:
    """Rewrites a schema in place. Gemini has the names of types in capitals, and OpenAPI's "nullable"."""
    pending = [part for part, _ in subschemas(schema)]
    while pending:
        part = pending.pop()
        pending += [inner for inner, _ in subschemas(part)]
        if isinstance(kind := part.get("type"), str):
            part["type"] = [kind.lower(), "null"] if part.pop("nullable", False) else kind.lower()
    return schema | {"type": "object"}


def with_only_listed_keys(schema: dict[str, Any]) -> dict[str, Any]:
    """A function takes no argument that its "properties" does not list, unless the schema suggests one."""
    declared, required = schema.get("properties"), schema.get("required", [])
    if not isinstance(declared, Mapping) or not isinstance(required, list):
        return schema
    is_open = schema.keys() & _OPENING_KEYWORDS or not all(str(key) in declared for key in required)
    return schema if is_open else schema | {"additionalProperties": False}


def _parameters(function: Callable[..., Any]) -> Any:
    """A Pydantic model of a function's parameters, without `*args` and `**kwargs`.

    The fields are numbered, and have the parameters' names as aliases, because a name such as `model_config`
    would clash with a model's own attributes.
    """
    import pydantic

    try:
        hints = typing.get_type_hints(function, include_extras=True)
        fields: dict[str, Any] = {
            f"field_{number}": (
                Annotated[hints.get(name, Any), pydantic.Field(alias=name)],
                ... if parameter.default is parameter.empty else parameter.default,
            )
            for number, (name, parameter) in enumerate(inspect.signature(function).parameters.items())
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }
        return pydantic.create_model(function.__name__, **fields)
    except Exception as error:  # Evaluating an annotation runs the user's code, which may raise anything.
        reason = (str(error).splitlines() or [type(error).__name__])[0]
        raise ConstraintError(
            f"can't read the parameters of {function.__name__}: {reason}\n"
            "Annotate them with types that Pydantic can read from JSON."
        ) from error

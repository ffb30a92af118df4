"""Reads a tool's name, description and schema of arguments from what the user gave.

A tool may be given as a Python function, as a Pydantic model, or as a definition in OpenAI's format.
"""

from __future__ import annotations

import inspect
import re
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from structgen.compilers.constraints import Dialect, JsonSchema
from structgen.errors import ConstraintError, UsageError

_NAME = re.compile(r'[^"\\\x00-\x1f\ud800-\udfff]{1,200}')
_KEYS = {"type", "name", "description", "parameters", "strict"}
# A schema with one of these keywords may mean to allow keys that its "properties" does not list.
_OPENING_KEYWORDS = {"additionalProperties", "patternProperties", "unevaluatedProperties", "propertyNames"}
_OPENING_KEYWORDS |= {"allOf", "anyOf", "oneOf", "if", "$ref", "$dynamicRef", "minProperties"}
_OPENING_KEYWORDS |= {"dependencies", "dependentRequired", "dependentSchemas"}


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


def read_tool(source: Any, dialect: Dialect | None = None) -> Tool:
    """Reads a function, a class or an OpenAI definition. `dialect` applies only to a definition's schema."""
    if isinstance(source, Mapping):
        tool = _from_definition(source, dialect)
    elif isinstance(source, type):
        description = inspect.cleandoc(vars(source).get("__doc__") or "")
        tool = Tool(source.__name__, description, JsonSchema(source))
    elif callable(source) and hasattr(source, "__name__"):
        description = inspect.getdoc(source) or ""
        tool = Tool(source.__name__, description, JsonSchema(_parameters(source)), is_function=True)
    else:
        raise UsageError(
            f"a tool is a function, a Pydantic model or an OpenAI definition, not {source!r:.60}"
        )
    if not isinstance(tool.name, str) or not _NAME.fullmatch(tool.name):
        raise ConstraintError(
            f"a tool needs a short name without quotes or backslashes, not {tool.name!r:.60}"
        )
    return tool


def _from_definition(definition: Mapping[str, Any], dialect: Dialect | None) -> Tool:
    """Reads `{"type": "function", "function": {...}}`, or the inner object alone."""
    function = definition.get("function", definition)
    if definition.get("type", "function") != "function" or not isinstance(function, Mapping):
        raise ConstraintError('a tool\'s definition is {"type": "function", "function": {"name": ...}}')
    name: Any = function.get("name")
    outer = {} if function is definition else definition
    if unknown := [*(outer.keys() - {"type", "function"}), *(function.keys() - _KEYS)]:
        raise ConstraintError(
            f"the tool {name!r:.60} has the unknown key {unknown[0]!r:.60}.\n"
            'Its schema goes under "parameters", beside "name".'
        )
    schema = function.get("parameters") or {"properties": {}}
    if not isinstance(schema, Mapping):
        raise ConstraintError(f"the parameters of the tool {name!r:.60} must be a JSON Schema object")
    schema = {"type": "object", **schema}
    if dialect:
        schema.pop("nullable", None)  # The arguments of a call are always an object.
    if _lists_every_argument(schema):
        schema["additionalProperties"] = False  # A function takes no argument that it does not list.
    return Tool(name, str(function.get("description") or ""), JsonSchema(schema, dialect=dialect))


def _lists_every_argument(schema: dict[str, Any]) -> bool:
    """Whether nothing in the schema suggests a key that its "properties" does not list."""
    declared, required = schema.get("properties"), schema.get("required", [])
    if not isinstance(declared, Mapping) or not isinstance(required, list):
        return False
    return not schema.keys() & _OPENING_KEYWORDS and all(str(key) in declared for key in required)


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

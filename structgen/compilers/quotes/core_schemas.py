"""The core schemas that tell Pydantic how to validate, dump and describe `Quote` and `Quoted`."""

from __future__ import annotations

import contextvars
import functools
import typing
from collections.abc import Callable
from typing import Any

import pydantic
from pydantic_core import core_schema

from structgen.compilers.python_types import core
from structgen.compilers.quotes import kinds, typed_spans
from structgen.compilers.schema.drafts import QUOTE, QUOTE_BOUNDS

_KINDS = {"int": "integer", "float": "number", "decimal": "decimal", "date": "date", "datetime": "date-time"}
_BOUNDS = ("gt", "ge", "lt", "le", "multiple_of", "max_digits", "decimal_places", "tz_constraint")

# While an answer is validated, this holds the function that finds its quote of some kind with some text.
quote_finder: contextvars.ContextVar[Callable[[str, str], Any] | None] = contextvars.ContextVar(
    "quote_finder", default=None
)


def _validate_quote(kind: str, cls: type, value: Any, as_string: Any) -> Any:
    text = as_string(value)
    if isinstance(value, cls):
        return value
    find = quote_finder.get()
    return find(kind, text) if find else cls(text)


def for_quote(cls: type) -> Any:
    # A model's settings for its strings must not change a quote's letters.
    return core_schema.no_info_wrap_validator_function(
        functools.partial(_validate_quote, kinds.TEXT, cls),
        core_schema.str_schema(to_lower=False, to_upper=False),
        metadata={"pydantic_js_functions": [lambda schema, handler: {**handler(schema), QUOTE: True}]},
    )


def _read_alone(kind: str, text: str) -> dict[str, Any]:
    found = typed_spans.index(text, typed_spans.find(text, kind, None)).get(text)
    if not found:
        raise ValueError(f"{text!r:.80} does not read as one {kind}")
    return {"value": found[0].value, "text": text, "ambiguous": found[0].ambiguous}


def _validate_quoted(kind: str, cls: type, inner: pydantic.TypeAdapter[Any], value: Any) -> Any:
    """Takes an answer's string. Otherwise, a `Quoted`, its dump, its value, or a text such as "$5"."""
    if isinstance(value, str):
        find = quote_finder.get()
        quoted = find(kind, value) if find else cls(**_read_alone(kind, value))
    elif isinstance(value, cls):
        quoted = cls(**kinds.fields_of(value))
    elif not isinstance(value, dict):
        quoted = cls(value, str(kinds.to_json(value)))
    elif {"value", "text"} <= value.keys() <= set(kinds.QUOTED_FIELDS):
        quoted = cls(**value)
    else:
        raise ValueError('a Quoted is a text, or an object with "value" and "text"')
    quoted.value = inner.validate_python(quoted.value)
    return quoted


def keywords_for(kind: str, settings: Any) -> dict[str, Any]:
    """The keywords for a `Quoted` whose value has the bounds among a core schema's settings."""
    bounds = {name: kinds.to_json(settings[name]) for name in _BOUNDS if settings.get(name) is not None}
    return {QUOTE: kind} | ({QUOTE_BOUNDS: bounds} if bounds else {})


def for_quoted(cls: type, annotation: Any) -> Any:
    own_type = next(iter(typing.get_args(annotation)), Any)
    if isinstance(own_type, typing.TypeVar):  # A generic model is built again once it has its type.
        return core_schema.is_instance_schema(cls)
    inner = pydantic.TypeAdapter(own_type)
    settings = core.innermost(inner.core_schema)
    if (kind := _KINDS.get(settings["type"])) is None:
        raise TypeError("Quoted takes int, float, Decimal, date or datetime. For a string, use Quote.")

    def dump(quoted: Any) -> Any:
        return kinds.fields_of(quoted) if isinstance(quoted, cls) else quoted

    def json_schema(_: Any, handler: Any) -> dict[str, Any]:
        if handler.mode == "serialization":
            return {"type": "object", "required": list(kinds.QUOTED_FIELDS)}
        return {"type": "string", **keywords_for(kind, settings)}

    return core_schema.no_info_plain_validator_function(
        functools.partial(_validate_quoted, kind, cls, inner),
        serialization=core_schema.plain_serializer_function_ser_schema(dump),
        metadata={"pydantic_js_functions": [json_schema]},
    )


def kind_of(schema: Any) -> str | None:
    """The kind of quote, if this is the core schema of a `Quote` or of a `Quoted`."""
    function = core.function_of(schema)
    is_ours = isinstance(function, functools.partial) and function.func in (_validate_quote, _validate_quoted)
    return function.args[0] if is_ours else None

"""The value so far, from the start of a JSON text."""

from __future__ import annotations

import re
import types
import typing
from functools import lru_cache
from typing import Any

import pydantic
import pydantic_core

from structgen.compilers.constraints import JsonSchema

# A number at the very end may have more digits to come.
_OPEN_NUMBER = re.compile(r'((?:[^"]|"(?:[^"\\]|\\.)*")*?)-?[0-9][0-9.eE+-]*', re.DOTALL)
NOTHING_YET = object()


def partial_value(constraint: JsonSchema, text: str) -> Any:
    if text[-1:] in "0123456789.eE+-" and (found := _OPEN_NUMBER.fullmatch(text)):
        text = found[1]
    try:
        data = pydantic_core.from_json(text, allow_partial="trailing-strings")
    except ValueError:
        return NOTHING_YET
    return _typed(constraint._type, data) if constraint._adapter else data


def _is_model(annotation: Any) -> bool:
    return (
        isinstance(annotation, type)
        and typing.get_origin(annotation) is None
        and issubclass(annotation, pydantic.BaseModel)
    )


def _keys(model: type[pydantic.BaseModel]) -> dict[str, str]:
    """Each field's name, by its key in JSON."""
    fields = model.model_fields.items()
    return {f.validation_alias if isinstance(f.validation_alias, str) else name: name for name, f in fields}


def _may_be(annotation: Any, data: Any) -> bool:
    if _is_model(annotation):
        return isinstance(data, dict) and data.keys() <= _keys(annotation).keys()
    return typing.get_origin(annotation) is type(data)


def _typed(annotation: Any, data: Any) -> Any:
    """Models are built without validation, so that no validator of the user's sees half a value."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return _typed(arguments[0], data)
    if origin in (typing.Union, types.UnionType):
        options = [option for option in arguments if option is not type(None)]
        fitting = options if len(options) == 1 else [option for option in options if _may_be(option, data)]
        return _typed(fitting[0], data) if len(fitting) == 1 and data is not None else data
    if _is_model(annotation) and issubclass(annotation, pydantic.RootModel):
        return annotation.model_construct(_typed(annotation.model_fields["root"].annotation, data))
    if _is_model(annotation) and isinstance(data, dict):
        fields, names = annotation.model_fields, _keys(annotation)
        values = {names[key]: _typed(fields[names[key]].annotation, data[key]) for key in data.keys() & names}
        return annotation.model_construct(set(values), **(dict.fromkeys(fields) | values))
    if origin is list and arguments and isinstance(data, list):
        return [_typed(arguments[0], item) for item in data]
    if origin is dict and arguments and isinstance(data, dict):
        return {key: _typed(arguments[1], item) for key, item in data.items()}
    if isinstance(data, list | dict) or annotation in (str, Any):
        return data
    try:
        return _adapter(annotation).validate_json(pydantic_core.to_json(data))
    except (ValueError, TypeError):  # half a date, or of an enum's value
        return None


@lru_cache(maxsize=256)
def _adapter(annotation: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(annotation)

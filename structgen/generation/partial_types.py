"""Gives a partial JSON value its Python types, without running any of the user's code on it."""

from __future__ import annotations

import copy
import types
import typing
from functools import lru_cache
from typing import Any

import pydantic
import pydantic_core

from structgen.compilers.quotes.values import Quote, Quoted

Model = type[pydantic.BaseModel]


def is_model(annotation: Any) -> bool:
    return (
        isinstance(annotation, type)
        and typing.get_origin(annotation) is None
        and issubclass(annotation, pydantic.BaseModel)
    )


@lru_cache(maxsize=256)
def _field_names(model: Model) -> dict[str, str]:
    """Each field's name, by its key in JSON."""
    return {
        field.validation_alias if isinstance(field.validation_alias, str) else name: name
        for name, field in model.model_fields.items()
    }


def _bare(annotation: Any) -> Any:
    """The type inside any `Annotated`, `NewType` or alias. The validators of those are left behind."""
    while True:
        if typing.get_origin(annotation) is typing.Annotated:
            annotation = typing.get_args(annotation)[0]
        elif isinstance(annotation, typing.NewType):
            annotation = annotation.__supertype__
        elif type(annotation).__name__ == "TypeAliasType":
            annotation = annotation.__value__
        else:
            return annotation


def _may_be(annotation: Any, data: Any) -> bool:
    if is_model(annotation):
        return isinstance(data, dict) and data.keys() <= _field_names(annotation).keys()
    return typing.get_origin(annotation) is type(data)


class Target:
    """The type that some JSON data is to get. Of a union, it is the one member that the data can still be.

    It is `Any` while several members fit, and the data then stays as it is.
    """

    def __init__(self, annotation: Any, data: Any) -> None:
        # These root models wrap the value, outermost first.
        self._roots: list[Model] = []
        while True:
            annotation = _bare(annotation)
            if typing.get_origin(annotation) in (typing.Union, types.UnionType):
                members = [member for member in typing.get_args(annotation) if member is not type(None)]
                if len(members) > 1:
                    members = [member for member in members if _may_be(_bare(member), data)]
                annotation = members[0] if len(members) == 1 and data is not None else Any
            elif is_model(annotation) and issubclass(annotation, pydantic.RootModel):
                self._roots.append(annotation)
                annotation = annotation.model_fields["root"].annotation
            else:
                break
        self.type = annotation

    def member_type(self, step: str | int) -> Any:
        """The annotation of the item or the member under an index or a key."""
        if is_model(self.type):
            name = _field_names(self.type).get(step)  # type: ignore[arg-type]
            return self.type.model_fields[name].annotation if name else Any
        origin, arguments = typing.get_origin(self.type), typing.get_args(self.type)
        return arguments[-1] if origin in (list, dict) and arguments else Any

    def container(self, members: list[Any] | dict[str, Any]) -> Any:
        """The value for a list or a dict whose members have their types already."""
        if not is_model(self.type) or not isinstance(members, dict):
            return self._wrapped(members)
        names = _field_names(self.type)
        values = {names[key]: value for key, value in members.items() if key in names}
        return self._wrapped(_unvalidated(self.type, values))

    def scalar(self, data: Any, is_whole: bool) -> Any:
        """The value for a string, number, boolean or null. Half a date, say, is None."""
        if self.type in (str, Any):
            return self._wrapped(data)
        if self.type is Quote and isinstance(data, str):
            return self._wrapped(Quote(data))
        # What a `Quoted` reads as depends on its source, which only the last item of the stream has.
        if not is_whole or typing.get_origin(self.type) is Quoted:
            return self._wrapped(None)
        try:
            return self._wrapped(_adapter(self.type).validate_json(pydantic_core.to_json(data)))
        except (ValueError, TypeError):
            # The field's own settings may be needed to read it, and the last item of the stream has those.
            return self._wrapped(None)

    def _wrapped(self, value: Any) -> Any:
        for root in reversed(self._roots):
            value = _unvalidated(root, {"root": value})
        return value


def _unvalidated(model: Model, values: dict[str, Any]) -> Any:
    """An instance whose missing fields are None. `model_construct` would run `model_post_init`."""
    private = {}
    for name, attribute in model.__private_attributes__.items():
        factory: Any = attribute.default_factory
        # A factory that takes the fields as an argument would see a partial value.
        if factory and not getattr(attribute, "default_factory_takes_validated_data", False):
            private[name] = factory()
        elif attribute.default is not pydantic_core.PydanticUndefined:
            private[name] = copy.deepcopy(attribute.default)
    state = {
        "__dict__": dict.fromkeys(model.model_fields) | values,
        "__pydantic_fields_set__": set(values),
        "__pydantic_extra__": {} if model.model_config.get("extra") == "allow" else None,
        "__pydantic_private__": private if model.__private_attributes__ else None,
    }
    instance: Any = object.__new__(model)
    base = pydantic.RootModel if issubclass(model, pydantic.RootModel) else pydantic.BaseModel
    base.__setstate__(instance, state)
    return instance


@lru_cache(maxsize=256)
def _adapter(annotation: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(annotation)

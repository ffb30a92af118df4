"""Turns the quotes in a value into plain JSON data, as records have them.

A quote's *place* is a dict of its text, offsets and page. That of a `Quoted` also has the kind of its value,
under "type", and "ambiguous". Places are listed by the JSON Pointer of their value.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from structgen.compilers.json_cursor import Path, pointer_of
from structgen.compilers.quotes import kinds, values
from structgen.compilers.quotes.values import Found, Quote, Quoted

Places: TypeAlias = dict[str, dict[str, Any]]


def place_of(found: Found) -> dict[str, Any]:
    place = {"text": values.text_of(found), "start": found.start, "end": found.end, "page": found.page}
    if isinstance(found, Quoted):
        place |= {"type": values.kind_of(found), "ambiguous": found.ambiguous}
    return place


def _members(value: Any, dump: dict[str, Any]) -> Mapping[str, Any]:
    """The parts of a model, a dataclass or a mapping, by their keys in its dump."""
    if isinstance(value, Mapping):
        # A key may be dumped as another text, or under an alias, but it keeps its place in the order.
        return dict(zip(dump, value.values(), strict=True)) if len(value) == len(dump) else value
    if fields := getattr(value, "__pydantic_fields__", None):
        keys = {info.serialization_alias or name: name for name, info in fields.items()}
    else:
        keys = (
            {own.name: own.name for own in dataclasses.fields(value)}
            if dataclasses.is_dataclass(value)
            else {}
        )
    return {key: getattr(value, name, None) for key, name in keys.items()}


def flattened(value: Any, dump: Any) -> tuple[Any, Places]:
    """A value's dump with only the converted value for each `Quoted`, and the places of its quotes.

    The dump is JSON data that may still hold quotes. The value is walked beside it, because validators and
    aliases may have moved a quote from where the model wrote it.
    """
    places: Places = {}

    def walk(value: Any, dump: Any, path: Path) -> Any:
        while getattr(value, "__pydantic_root_model__", False):
            value = value.root
        if isinstance(value, Quote | Quoted):
            if value.start is not None:
                places[pointer_of(path)] = place_of(value)
            if isinstance(value, Quoted):
                # A serializer of the user's may have made something else of it.
                is_ours = dump is value or (isinstance(dump, dict) and tuple(dump) == kinds.QUOTED_FIELDS)
                return kinds.to_json(value.value) if is_ours else dump
        if isinstance(dump, dict):
            members = _members(value, dump)
            return {str(key): walk(members.get(key), item, [*path, key]) for key, item in dump.items()}
        if isinstance(dump, list):
            items = list(value) if isinstance(value, Iterable) else []
            items = items if len(items) == len(dump) else [None] * len(dump)
            return [walk(items[index], item, [*path, index]) for index, item in enumerate(dump)]
        return str(dump) if isinstance(dump, Quote) else dump

    return walk(value, dump, []), places


def as_plain_data(data: Any) -> Any:
    """JSON data without its quotes' places, and with a float for each number that was kept exact."""
    return json.loads(json.dumps(flattened(data, data)[0], default=float))

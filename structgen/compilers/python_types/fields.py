"""The schema of an object whose fields may have several names, or lie deep inside it.

`AliasPath` puts a field in a nested object or array, and `AliasChoices` gives it several places.
Pydantic reads the first place that it finds filled and drops the others, so an output fills only one.
"""

from __future__ import annotations

import collections
import math
from typing import NamedTuple

from structgen.compilers.python_types.core import Path
from structgen.compilers.python_types.keywords import Schema, all_of, any_of

# The compiler spells out each combination of places. Beyond this many, an output takes the first place
# of every field, or the second of every field, and so on.
_MOST_COMBINATIONS = 32


class Field(NamedTuple):
    """A field's schema, and the places where it may stand."""

    paths: list[Path]
    schema: Schema
    is_required: bool


class _Place(NamedTuple):
    """One place of a field, as a path from some value inside the object."""

    path: Path
    schema: Schema
    is_required: bool


def _by_first_step(places: list[_Place]) -> dict[str | int, list[_Place]]:
    found = collections.defaultdict(list)
    for place in places:
        found[place.path[0]].append(place._replace(path=place.path[1:]))
    return found


def _size_for(index: int) -> int:
    return index + 1 if index >= 0 else -index


def _object(places: list[_Place]) -> Schema:
    inside = _by_first_step(places)
    result: Schema = {"type": "object", "properties": {key: _value(inner) for key, inner in inside.items()}}
    if required := [key for key, inner in inside.items() if any(place.is_required for place in inner)]:
        result["required"] = required
    return result


def _array(places: list[_Place], is_closed: bool) -> Schema:
    """Any item may turn out to be the last, so all of them must fit a field that counts from the end."""
    inside = {int(index): inner for index, inner in _by_first_step(places).items()}
    from_end = [place for index, inner in inside.items() if index < 0 for place in inner]
    needed = [index for index, inner in inside.items() if any(place.is_required for place in inner)]
    result: Schema = {"type": "array", "minItems": max(map(_size_for, needed), default=0)}
    if (count := max(inside) + 1) > 0:
        result["prefixItems"] = [_value(inside.get(index, []) + from_end) for index in range(count)]
    if from_end:
        result["items"] = _value(from_end)
    elif is_closed:
        result["maxItems"] = count
    if is_closed:
        result["minItems"] = max(result["minItems"], min(map(_size_for, inside)))
    return result


def _value(places: list[_Place]) -> Schema:
    """A value that is there only to hold fields holds at least one, and nothing else."""
    own = [place.schema for place in places if not place.path]
    by_key = [place for place in places if place.path and isinstance(place.path[0], str)]
    by_index = [place for place in places if place.path and isinstance(place.path[0], int)]
    holders = []
    if by_key:
        holder = _object(by_key)
        if not own:
            holder["additionalProperties"] = False
            if "required" not in holder:
                holder["minProperties"] = 1
        holders.append(holder)
    if by_index:
        holders.append(_array(by_index, is_closed=not own))
    if own and holders and not any(place.is_required for place in by_key + by_index):
        holders.append({"not": {"type": [holder["type"] for holder in holders]}})
    return all_of(*own, any_of(*holders) if holders else {})


def filled(path: Path) -> Schema:
    """The condition that a value has something at this path."""
    if not path:
        return {}
    step, inner = path[0], filled(path[1:])
    if isinstance(step, str):
        return {"type": "object", "required": [step], **({"properties": {step: inner}} if inner else {})}
    result: Schema = {"type": "array", "minItems": _size_for(step)}
    if inner:
        result |= {"prefixItems": [*[{}] * step, inner]} if step >= 0 else {"items": inner}
    return result


def _only_at(field: Field, rank: int) -> Schema:
    path = field.paths[min(rank, len(field.paths) - 1)]
    others = [{"not": filled(other)} for other in field.paths if other != path]
    return all_of(filled(path) if field.is_required else {}, *others)


def _one_place_each(fields: list[Field]) -> list[Schema]:
    counts = [len(field.paths) for field in fields]
    if math.prod(counts) <= _MOST_COMBINATIONS:
        return [any_of(*[_only_at(field, rank) for rank in range(len(field.paths))]) for field in fields]
    return [any_of(*[all_of(*[_only_at(field, rank) for field in fields]) for rank in range(max(counts))])]


def _without_clashes(field: Field, taken: set[Path]) -> Field:
    """A field gives up a later place that is another's first, or that lies in or around one of its own."""
    kept = field.paths[:1]
    for path in field.paths[1:]:
        if path not in taken and not any(path[: len(other)] == other[: len(path)] for other in kept):
            kept.append(path)
    return field._replace(paths=kept)


def record(fields: list[Field]) -> Schema:
    taken = {field.paths[0] for field in fields}
    fields = [_without_clashes(field, taken) for field in fields]
    places = [
        _Place(path, field.schema, field.is_required and len(field.paths) == 1)
        for field in fields
        for path in field.paths
    ]
    result = _object(places)
    if movable := [field for field in fields if len(field.paths) > 1]:
        result["allOf"] = _one_place_each(movable)
    return result

"""The JSON Schema of an object whose fields may have several names, or lie deep inside it.

A field's places are the paths at which Pydantic looks for it. `AliasPath` puts a field in a nested object or
array, and `AliasChoices` gives it several places. Pydantic reads the first place that it finds filled and
drops the others, so an output may fill only one.
"""

from __future__ import annotations

import collections
import math
from typing import NamedTuple

from structgen.compilers.python_types.core import Path
from structgen.compilers.python_types.keywords import Schema, all_of, any_of

# The schema compiler writes out each combination of the fields' places. If there are more than this, an
# output must use the first place of every field, or the second place of every field, and so on.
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
    """Groups places by the first key or index of their paths, and removes that step from each path."""
    found = collections.defaultdict(list)
    for place in places:
        found[place.path[0]].append(place._replace(path=place.path[1:]))
    return found


def _size_for(index: int) -> int:
    """The fewest items that an array needs to have this index, which may be negative."""
    return index + 1 if index >= 0 else -index


def _object(places: list[_Place]) -> Schema:
    """The schema of an object that holds these places, whose paths all start with a key."""
    inside = _by_first_step(places)
    result: Schema = {"type": "object", "properties": {key: _value(inner) for key, inner in inside.items()}}
    if required := [key for key, inner in inside.items() if any(place.is_required for place in inner)]:
        result["required"] = required
    return result


def _array(places: list[_Place], is_closed: bool) -> Schema:
    """The schema of an array that holds these places, whose paths all start with an index.

    While an array is being written, any item may turn out to be the last. So every item must fit a field
    whose index counts from the end. With `is_closed`, the array reaches at least one place, and ends at its
    last place unless one counts from the end.
    """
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
    """The schema of a value that is a field itself, or holds fields, or both.

    A value that is there only to hold fields must hold at least one, and nothing else.
    """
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
        # The fields inside are optional, so the value may also be of a type that holds none.
        holders.append({"not": {"type": [holder["type"] for holder in holders]}})
    return all_of(*own, any_of(*holders) if holders else {})


def filled(path: Path) -> Schema:
    """The condition that a value has something at this path."""
    if not path:
        return {}
    step, inner = path[0], filled(path[1:])
    if isinstance(step, str):
        holder: Schema = {"type": "object", "required": [step]}
        if inner:
            holder["properties"] = {step: inner}
        return holder
    result: Schema = {"type": "array", "minItems": _size_for(step)}
    if inner and step >= 0:
        result["prefixItems"] = [{}] * step + [inner]
    elif inner:
        result["items"] = inner
    return result


def _only_at(field: Field, rank: int) -> Schema:
    """The condition that a field uses no place but the one with index `rank`, or its last if it has fewer."""
    path = field.paths[min(rank, len(field.paths) - 1)]
    others = [{"not": filled(other)} for other in field.paths if other != path]
    return all_of(filled(path) if field.is_required else {}, *others)


def _one_place_each(fields: list[Field]) -> list[Schema]:
    """The conditions that keep each field to one of its places."""
    counts = [len(field.paths) for field in fields]
    if math.prod(counts) <= _MOST_COMBINATIONS:
        conditions = []
        for field in fields:
            conditions.append(any_of(*[_only_at(field, rank) for rank in range(len(field.paths))]))
        return conditions
    same_rank = []
    for rank in range(max(counts)):
        same_rank.append(all_of(*[_only_at(field, rank) for field in fields]))
    return [any_of(*same_rank)]


def _without_clashes(field: Field, taken: set[Path]) -> Field:
    """The field without the alternative places that would clash. It always keeps its first place.

    A place clashes if it is in `taken`, the first places of all fields, or if it lies inside or around an
    earlier place of this field.
    """
    kept = field.paths[:1]
    for path in field.paths[1:]:
        if path not in taken and not any(path[: len(other)] == other[: len(path)] for other in kept):
            kept.append(path)
    return field._replace(paths=kept)


def record(fields: list[Field]) -> Schema:
    """The schema of the object that holds these fields."""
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

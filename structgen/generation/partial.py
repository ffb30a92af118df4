"""The partial values of a JSON text that arrives in pieces.

A piece changes only the values that are still open. Closed values get their types once, and all later partial
values share them, so the work for a piece does not grow with the text before it.
"""

from __future__ import annotations

import copy
import json
from typing import Any

import pydantic

from structgen.compilers.json_cursor import Event, JsonCursor
from structgen.generation.partial_types import Target

_NOTHING = object()


class _OpenValue:
    """An object, an array or a string that has begun, with the plain data that it has so far."""

    def __init__(self, step: Any, opening: str) -> None:
        self.step = step
        self.data: Any = {"{": {}, "[": [], '"': ""}[opening]
        # These are the closed members with their types, as they are under the type `_typed_as`.
        self._typed: Any = None
        self._typed_as: Any = _NOTHING

    def add(self, step: Any, data: Any) -> None:
        _put(self.data, step, data)
        if self._typed_as is not _NOTHING:
            _put(self._typed, step, _typed(self._target.member_type(step), data))

    def typed_members(self, target: Target) -> Any:
        """A new list or dict of the closed members. They are typed again only if a union's member changes."""
        if target.type is not self._typed_as:
            self._target, self._typed_as = target, target.type
            self._typed = _typed_members(target, self.data)
        return copy.copy(self._typed)


class PartialValues:
    """Reads one JSON text, whose value has the type `annotation`."""

    def __init__(self, annotation: Any) -> None:
        self._annotation, self._cursor = annotation, JsonCursor()
        # The open values are listed from the outermost to the innermost.
        self._open: list[_OpenValue] = []
        self._whole: Any = _NOTHING
        self._last: Any = _NOTHING

    def read(self, piece: str) -> list[Any]:
        """The value so far in a list, or an empty list if this piece has not changed it."""
        events = [event for event in self._cursor.read(piece) if event.kind != "begin"]
        for event in events:
            self._apply(event)
        if not events:
            return []
        value = self._value_at(0, self._annotation) if self._open else self._whole
        if value is _NOTHING or _is_unchanged(self._last, value):
            return []
        self._last = value
        return [value]

    def _apply(self, event: Event) -> None:
        if event.kind == "open":
            self._open.append(_OpenValue(event.step, event.text))
        elif event.kind == "text":
            self._open[-1].data += event.text
        elif event.kind == "close":
            self._add_closed(event.step, self._open.pop().data)
        else:
            try:
                data = json.loads(event.text)
            except ValueError:
                # Only another engine lets such a text through, and the check at its end reports that.
                return
            self._add_closed(event.step, data)

    def _add_closed(self, step: Any, data: Any) -> None:
        if self._open:
            self._open[-1].add(step, data)
        else:
            self._whole = _typed(self._annotation, data)

    def _value_at(self, depth: int, annotation: Any) -> Any:
        own = self._open[depth]
        if isinstance(own.data, str):
            return Target(annotation, own.data).scalar(own.data, is_whole=False)
        inner = self._open[depth + 1] if depth + 1 < len(self._open) else None
        # The key of the open member may be what tells the members of a union apart.
        known = {**own.data, inner.step: None} if inner and isinstance(own.data, dict) else own.data
        target = Target(annotation, known)
        members = own.typed_members(target)
        if inner:
            _put(members, inner.step, self._value_at(depth + 1, target.member_type(inner.step)))
        return target.container(members)


def _put(members: Any, step: Any, value: Any) -> None:
    if isinstance(members, list):
        members.append(value)
    else:
        members[step] = value


def _typed_members(target: Target, data: Any) -> Any:
    if isinstance(data, list):
        return [_typed(target.member_type(index), item) for index, item in enumerate(data)]
    return {key: _typed(target.member_type(key), member) for key, member in data.items()}


def _typed(annotation: Any, data: Any) -> Any:
    """A closed value with its types."""
    target = Target(annotation, data)
    if isinstance(data, list | dict):
        return target.container(_typed_members(target, data))
    return target.scalar(data, is_whole=True)


def _is_unchanged(old: Any, new: Any) -> bool:
    """Compares two successive values. A model's own `__eq__` is the user's code, so it is not asked."""
    if old is new:
        return True
    if type(old) is not type(new):
        return False
    if isinstance(new, pydantic.BaseModel):
        return all(map(_is_unchanged, vars(old).values(), vars(new).values()))
    if isinstance(new, list | dict):
        # All members but the last were closed already.
        last = [next(reversed(own.values() if isinstance(own, dict) else own), None) for own in (old, new)]
        return len(old) == len(new) and _is_unchanged(*last)
    return bool(old == new)

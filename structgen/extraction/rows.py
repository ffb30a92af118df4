"""A row of input, and the prompt that it makes."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from structgen.errors import UsageError
from structgen.files import NOT_TEXT, is_readable

DEFAULT_INSTRUCTION = "Extract the facts from this text as JSON:"
ID_FIELD = "id"

_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\w[\w .-]*)\}")


@dataclass(frozen=True)
class BadRow:
    """What a reader gives in place of a row that it can't read."""

    error: str
    id: Any = None


class Task(NamedTuple):
    id: Any
    prompt: str = ""
    error: str | None = None


def plain_name(name: Any) -> str:
    """As people vary it: in letter case, blanks and underscores."""
    return re.sub(r"[\s_-]+", " ", str(name)).strip().casefold()


def field_of(row: Mapping[Any, Any], name: str) -> Any:
    """Raises KeyError, with a message, unless exactly one field has the name."""
    keys = [name] if name in row else [key for key in row if plain_name(key) == plain_name(name)]
    if len(keys) != 1:
        problem = "more than one field" if keys else "no field"
        raise KeyError(f"the row has {problem} {name!r}. Its fields are {[*row]!r:.200}")
    return row[keys[0]]


def _plain_id(value: Any) -> Any:
    if hasattr(value, "item"):  # of numpy
        value = value.item()
    if isinstance(value, float):  # a spreadsheet's whole number, or its empty cell
        return None if value != value else int(value) if value.is_integer() else str(value)
    return value if isinstance(value, int | str | None) else str(value)


class Template:
    """An instruction with `{field}` in it is the whole prompt. One without stands before the text."""

    def __init__(self, instruction: str | None, text_field: str) -> None:
        if not isinstance(instruction, str | None) or not isinstance(text_field, str):
            raise UsageError("instruction and text_field are strings")
        instruction = DEFAULT_INSTRUCTION if instruction is None else instruction
        named = [found[1] for found in _PLACEHOLDER.finditer(instruction) if found[1]]
        self._instruction, self._is_whole, self.text_field = instruction, bool(named), text_field
        self.identity = [instruction, text_field]
        self.fields = list(dict.fromkeys(named)) or [text_field]

    def tasks(self, rows: Iterable[Any]) -> Iterator[Task]:
        return (self.task(row, number) for number, row in enumerate(rows, 1))

    def task(self, row: Any, number: int | None) -> Task:
        if isinstance(row, BadRow):
            return Task(number if row.id is None else row.id, error=row.error)
        row = {self.text_field: row} if isinstance(row, str) else row
        if not isinstance(row, Mapping):
            return Task(number, error=f"a row is a text or an object with fields, not {row!r:.60}")
        try:
            own = _plain_id(field_of(row, ID_FIELD))
        except KeyError:
            own = None
        name = number if own is None or own == "" else own
        try:
            texts = {field: _as_text(field_of(row, field)) for field in self.fields}
        except KeyError as error:
            return Task(name, error=error.args[0])
        if not any(texts.values()):
            return Task(name, error=f"the field {self.fields[0]!r} is empty")
        if not all(map(is_readable, texts.values())):
            return Task(name, error=f"the row {NOT_TEXT}")
        if not self._is_whole:
            return Task(name, f"{self._instruction}\n{texts[self.text_field]}".lstrip())
        return Task(name, _PLACEHOLDER.sub(lambda m: texts[m[1]] if m[1] else m[0][0], self._instruction))


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="surrogateescape")
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return (
        ""
        if value is None or (isinstance(value, float) and value != value)
        else str(value).rstrip("\0").strip()
    )

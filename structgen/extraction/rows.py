"""Turns each row of an extraction's input into a task: an id with a prompt, or with an error."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from structgen.errors import UsageError
from structgen.extraction.documents.limits import MAX_CHARACTERS
from structgen.files import NOT_TEXT, is_readable

DEFAULT_INSTRUCTION = "Extract the facts from this text as JSON:"
ID_FIELD = "id"
# A row for `evaluate` may list the offsets of its expected quotes here.
SPANS_FIELD = "spans"

# A placeholder is `{field}`. As in a format string, a doubled brace stands for a single one.
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\w[\w .-]*)\}")


@dataclass(frozen=True)
class BadRow:
    """What a reader gives in place of a row that it can't read."""

    error: str
    id: Any = None


class Task(NamedTuple):
    """One row's id and prompt. If the row makes no prompt, `error` says why.

    `source` is the row's document, with any blanks around it, so that a quote's offsets hold in the user's
    own text. `texts` has what each field puts in the prompt, and `kept` the fields that go to the record.
    """

    id: Any
    prompt: str = ""
    error: str | None = None
    source: str = ""
    texts: dict[str, str] | None = None
    kept: dict[str, Any] | None = None


def plain_name(name: Any) -> str:
    """A field's name without what people vary in it: letter case, blanks, hyphens and underscores."""
    return re.sub(r"[\s_-]+", " ", str(name)).strip().casefold()


def field_of(row: Mapping[Any, Any], name: str) -> Any:
    """The value of a row's field. Unless exactly one field has the name, a KeyError says what is wrong."""
    keys = [name] if name in row else [key for key in row if plain_name(key) == plain_name(name)]
    if len(keys) != 1:
        problem = "more than one field" if keys else "no field"
        raise KeyError(f"the row has {problem} {name!r}. Its fields are {[*row]!r:.200}")
    return row[keys[0]]


def _plain_id(value: Any) -> Any:
    """An id as an integer or a string, which JSON can store, or None if it is missing."""
    if hasattr(value, "item"):  # The value is a numpy scalar.
        value = value.item()
    if isinstance(value, float):
        # A spreadsheet gives an empty cell as NaN, and a whole number as a float.
        if math.isnan(value):
            return None
        return int(value) if value.is_integer() else str(value)
    return value if isinstance(value, int | str | None) else str(value)


class Template:
    """Makes a prompt from an instruction and a row.

    An instruction with a `{field}` in it is the whole prompt. One without stands before the row's text.
    """

    def __init__(
        self, instruction: str | None, text_field: str, id_field: str | None = None, keep: Sequence[str] = ()
    ) -> None:
        if (
            not isinstance(instruction, str | None)
            or not isinstance(text_field, str)
            or not isinstance(id_field, str | None)
        ):
            raise UsageError("instruction, text_field and id_field are strings")
        keep = [keep] if isinstance(keep, str) else keep
        if not isinstance(keep, Iterable) or not all(isinstance(name, str) for name in keep):
            raise UsageError(f'keep is a list of the names of fields, such as ["region"], not {keep!r:.60}')
        self.id_field, self.keep = id_field, list(dict.fromkeys(keep))
        instruction = DEFAULT_INSTRUCTION if instruction is None else instruction
        named = [found[1] for found in _PLACEHOLDER.finditer(instruction) if found[1]]
        self._instruction = instruction
        self._is_whole_prompt = bool(named)
        self.text_field = text_field
        # The log stores this, to tell whether a later run has the same template.
        self.identity = [instruction, text_field]
        # These are the fields that make a prompt.
        self.fields = list(dict.fromkeys(named)) or [text_field]
        # This field holds the document, which is quoted and split. Of several, only `text_field` can be it.
        named_as_text = [field for field in self.fields if plain_name(field) == plain_name(text_field)]
        self.document_field = next(iter(self.fields if len(self.fields) == 1 else named_as_text), None)
        # These are all that a row needs. Readers take the first for the one that holds the text.
        needed = [self.document_field, *self.fields, id_field, *self.keep]
        self.wanted = list(dict.fromkeys(filter(None, needed)))

    def for_examples(self) -> Template:
        """An example makes the same prompt as a row, but needs no id and no kept fields."""
        return Template(self._instruction, self.text_field)

    def tasks(self, rows: Iterable[Any]) -> Iterator[Task]:
        return (self.task(row, number) for number, row in enumerate(rows, 1))

    def task(self, row: Any, number: int | None) -> Task:
        """`number` is the row's place in the input, and serves as its id if it has none of its own."""
        if self.id_field:
            number = None  # It could be another row's key, and a join would then mix the two up.
        if isinstance(row, BadRow):
            return Task(number if row.id is None else row.id, error=row.error)
        if isinstance(row, str):
            row = {self.text_field: row}
        if not isinstance(row, Mapping):
            return Task(number, error=f"a row is a text or an object with fields, not {row!r:.60}")
        row_id: Any = number
        kept: dict[str, Any] = {}
        try:
            row_id = self._id_of(row, number)
            kept = {name: _as_data(field_of(row, name)) for name in self.keep}
            whole_texts = {field: _as_text(field_of(row, field)) for field in self.fields}
        except KeyError as error:
            return Task(row_id, error=error.args[0], kept=kept)
        if problem := _problem_with(whole_texts):
            return Task(row_id, error=problem, kept=kept)
        texts = {field: text.strip() for field, text in whole_texts.items()}
        source = whole_texts[self.document_field] if self.document_field else ""
        return Task(row_id, self._prompt(texts), None, source, texts, kept)

    def _id_of(self, row: Mapping[Any, Any], number: int | None) -> Any:
        """A row may lack an "id", but not the field that the user has named as its key."""
        own_id = None
        try:
            own_id = _plain_id(field_of(row, self.id_field or ID_FIELD))
        except KeyError:
            if self.id_field:
                raise
        if own_id not in (None, ""):
            return own_id
        if self.id_field:
            raise KeyError(f"the row's id, in the field {self.id_field!r}, is empty")
        return number

    def prompt_for_part(self, task: Task, part: str) -> str:
        """The task's prompt, with a part of its document in place of the whole."""
        assert task.texts and self.document_field
        return self._prompt(task.texts | {self.document_field: part.strip()})

    def _prompt(self, texts: dict[str, str]) -> str:
        if not self._is_whole_prompt:
            return f"{self._instruction}\n{texts[self.text_field]}".lstrip()

        def replacement(placeholder: re.Match[str]) -> str:
            if field := placeholder[1]:
                return texts[field]
            return "{" if placeholder[0] == "{{" else "}"

        return _PLACEHOLDER.sub(replacement, self._instruction)


def _problem_with(texts: dict[str, str]) -> str | None:
    """What keeps these fields from making a prompt, if anything does."""
    if (size := sum(map(len, texts.values()))) > MAX_CHARACTERS:
        return f"the row has {size:,} characters, which exceeds the limit of {MAX_CHARACTERS:,}. Split it."
    if not any(text.strip() for text in texts.values()):
        return f"the field {next(iter(texts))!r} is empty"
    return None if all(map(is_readable, texts.values())) else f"the row {NOT_TEXT}"


def _as_data(value: Any) -> Any:
    """A kept field as JSON data. NaN means an empty cell, and what JSON lacks becomes text."""
    if hasattr(value, "tolist"):  # The value is a numpy scalar or array.
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _as_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_data, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, str | int | float | None):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else _as_text(value)


def _as_text(value: Any) -> str:
    """A field's value as text. None and NaN both mean an empty cell."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        value = value.decode(errors="surrogateescape")
    return str(value).rstrip("\0")

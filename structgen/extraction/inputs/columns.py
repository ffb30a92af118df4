"""Compares the columns that an input has with those that a run needs.

Wherever a function takes `wanted`, that names the needed columns, with the text's column first.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from structgen.errors import UsageError
from structgen.extraction.rows import ID_FIELD, SPANS_FIELD, plain_name


class NoTextError(UsageError):
    """An input has no column for the text."""


def check_columns(columns: Iterable[Any], wanted: Sequence[str], name: str) -> None:
    names = list(columns)
    present = set(map(plain_name, names))
    for field in wanted:
        if plain_name(field) not in present:
            problem = f"{name} has no column {field!r}, only {[*filter(None, map(str, names))]!r:.300}."
            if field == wanted[0]:
                raise NoTextError(f"{problem}\nName the text's column with --text-field.")
            raise UsageError(f"{problem}\nAdd that column, or name one of these in its place.")


def check_distinct(columns: Iterable[Any], wanted: Sequence[str], place: str) -> None:
    names = list(map(plain_name, columns))
    if twice := [field for field in wanted if names.count(plain_name(field)) > 1]:
        raise UsageError(f"{place} has two columns {twice[0]!r}. Rename one.")


def used_columns(columns: Iterable[Any], wanted: Sequence[str]) -> list[Any]:
    """The columns that a run looks at. A reader may leave out the others."""
    used = set(map(plain_name, [ID_FIELD, SPANS_FIELD, *wanted]))
    return [column for column in columns if plain_name(column) in used]


def fields_in(rows: Iterable[Any], wanted: Sequence[str]) -> list[Any]:
    """The fields of rows that may each have their own. Reading stops once all wanted ones have been seen."""
    fields: dict[Any, None] = {}
    missing = set(map(plain_name, wanted))
    for row in rows:
        for field in [wanted[0]] if isinstance(row, str) else row if isinstance(row, Mapping) else []:
            if field not in fields:
                fields[field] = None
                missing.discard(plain_name(field))
        if not missing:
            break
    return list(fields)

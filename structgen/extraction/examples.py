"""Checks a user's few-shot examples, and writes each as a prompt with the answer that a model should give."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from structgen.compilers import interface, sourcing
from structgen.compilers.base import Constraint
from structgen.compilers.constraints import JsonSchema
from structgen.compilers.json_cursor import Path
from structgen.compilers.quotes import kinds, values
from structgen.compilers.quotes.places import as_plain_data
from structgen.compilers.quotes.source_text import SourceText
from structgen.compilers.schema.drafts import QUOTE
from structgen.compilers.schema.outline import Outline
from structgen.errors import StructgenError, UsageError
from structgen.extraction.input_options import InputOptions
from structgen.extraction.readers import open_rows
from structgen.extraction.rows import Template, field_of
from structgen.guides.check import check

EXPECTED_FIELD = "expected"
Examples = Iterable[tuple[Any, Any]] | str | os.PathLike[str]


def expected_of(row: Any) -> Any:
    """The value that a row of a file expects. It raises `KeyError` or `ValueError` if the row has none."""
    expected = field_of(row if isinstance(row, Mapping) else {}, EXPECTED_FIELD)
    # In a table, the expected value is JSON in a cell.
    is_json = isinstance(expected, str) and expected.lstrip().startswith(("{", "["))
    return json.loads(expected) if is_json else expected


def _pairs_in(
    path: str | os.PathLike[str], template: Template, encoding: str | None
) -> Iterator[tuple[Any, Any]]:
    with open_rows(path, [*template.wanted, EXPECTED_FIELD], (), InputOptions(encoding)) as read:
        for number, row in enumerate(read(), 1):
            try:
                yield row, None if template.task(row, number).error else expected_of(row)
            except (KeyError, ValueError) as error:
                raise UsageError(f"can't use example {number} of {path}: {error.args[0]}") from None


def written_examples(
    examples: Examples,
    answer: Constraint | None,
    template: Template,
    locale: str | None,
    encoding: str | None,
) -> list[tuple[str, str]]:
    """Each example's prompt and answer. An answer that the model could not write itself is refused."""
    if isinstance(examples, str | os.PathLike):
        examples = _pairs_in(examples, template, encoding)
    elif isinstance(examples, Mapping) or not isinstance(examples, Iterable):
        raise UsageError(f"examples are a list of (text, value) pairs, or a path, not {examples!r:.60}")
    written = []
    for number, pair in enumerate(examples, 1):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise UsageError(f"example {number} must be a (text, value) pair, not {pair!r:.80}")
        task = template.task(pair[0], number)
        try:
            if task.error:
                raise UsageError(task.error)
            written.append((task.prompt, _answer_text(answer, pair[1], SourceText(task.source, locale))))
        except StructgenError as error:
            raise UsageError(f"can't use example {number}: {error}") from None
    return written


def _answer_text(answer: Constraint | None, value: Any, source: SourceText) -> str:
    constraint = answer and sourcing.with_source(answer, source)
    if isinstance(constraint, JsonSchema):
        data = _arranged(_as_data(value), interface.outline_of(constraint), [], source)
        separators = (",", ":") if interface.whitespace_of(constraint) == "compact" else None
        value = json.dumps(data, ensure_ascii=False, separators=separators)
    elif not isinstance(value, str):
        raise UsageError(f"its value must be the text of an answer, not {value!r:.60}")
    if constraint and not (verdict := check(constraint, value)):
        raise UsageError(f"its value is {verdict}")
    return str(value)


def converted(expected: Any, schema: JsonSchema, source: SourceText) -> Any:
    """Expected JSON data as a record would have it, however it spells the value of a `Quoted`."""
    schema = sourcing.with_source(schema, source)
    try:
        written = json.dumps(_arranged(_as_data(expected), interface.outline_of(schema), [], source))
        return as_plain_data(sourcing.grounded(schema, written))
    except StructgenError:  # The text lacks what is expected, so no answer can match that part.
        return expected


def _as_data(value: Any) -> Any:
    import pydantic_core  # This import is late because Pydantic takes long to load.

    try:
        return pydantic_core.to_jsonable_python(value, fallback=_fields_of_quoted)
    except (ValueError, TypeError) as error:
        raise UsageError(f"its value can't be written as JSON: {error}") from None


def _fields_of_quoted(value: Any) -> Any:
    if not isinstance(value, values.Quoted):
        raise TypeError(f"it holds a {type(value).__name__}")
    return kinds.fields_of(value)


def _arranged(data: Any, outline: Outline, path: Path, source: SourceText) -> Any:
    """The data with its keys in the schema's order, and with the source's own text for each `Quoted`."""
    if own_kinds := [part[QUOTE] for part in outline.at(path) if isinstance(part.get(QUOTE), str)]:
        if isinstance(data, dict) and "text" in data:
            data = data["text"]
        if isinstance(data, str | int | float):
            return next(filter(None, (_spelling(kind, data, source) for kind in own_kinds)), data)
    if isinstance(data, str) and _may_lose_its_blanks(outline.at(path)):
        return " ".join(data.split())
    if isinstance(data, dict):
        keys = dict.fromkeys([*(key for key in outline.keys(path) if key in data), *data])
        return {key: _arranged(data[key], outline, [*path, key], source) for key in keys}
    if isinstance(data, list):
        return [_arranged(item, outline, [*path, index], source) for index, item in enumerate(data)]
    return data


def _may_lose_its_blanks(parts: list[dict[str, Any]]) -> bool:
    """A quote may be written with one space for each run of blanks, and in a set it must be."""
    is_quote = any(part.get(QUOTE) is True for part in parts)
    return is_quote and not any(part.keys() & {"pattern", "format", "not", "enum", "const"} for part in parts)


def _spelling(kind: str, given: Any, source: SourceText) -> str | None:
    """A text of the source for a `Quoted`, which an example may give as that text or as its value."""
    readings = source.readings(kind)
    if isinstance(given, str) and given in readings:
        return values.text_of(source.occurrences(kind, given)[0])
    try:
        value = kinds.from_json(kind, str(given))
    except (ValueError, ArithmeticError):
        return None
    return max((text for text, found in readings.items() if found[0].value == value), key=len, default=None)

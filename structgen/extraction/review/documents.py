"""Finds the document of each record in the run's input, and refuses an input that is not the run's."""

from __future__ import annotations

import collections
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from structgen.errors import UsageError
from structgen.extraction.review.table_records import without_guard
from structgen.extraction.rows import Task


class Documents(NamedTuple):
    """The text of each record's row, and whether the input has other rows too."""

    texts: list[str]
    has_other_rows: bool


def id_as_text(row_id: Any) -> str:
    return row_id if isinstance(row_id, str) else json.dumps(row_id, default=str)


def _key(row_id: Any) -> str:
    """An id in a form that is the same whether or not it has been through a table's cell."""
    if row_id is None:
        return ""
    return without_guard(id_as_text(row_id).encode(errors="backslashreplace").decode()).strip()


def documents_of(
    records: list[dict[str, Any]], tasks: Iterator[Task], input_name: str, out_name: str
) -> Documents:
    """Matches by id, since someone may have sorted or filtered the records. Repeated ids match in order."""

    def other_input(difference: str) -> UsageError:
        return UsageError(
            f"{input_name} is not the input that {out_name} was made from: {difference}.\n"
            "Give the --input and the --text-field of that run."
        )

    waiting: dict[str, collections.deque[int]] = {}
    for index, record in enumerate(records):
        waiting.setdefault(_key(record["id"]), collections.deque()).append(index)
    texts = [""] * len(records)
    has_other_rows, first_error = False, None
    for number, task in enumerate(tasks, 1):
        if not waiting:
            # The rest is not read, because an unfinished run may have thousands of slow files left.
            has_other_rows = True
            break
        key = _key(task.id)
        if key not in waiting:
            has_other_rows = True
            continue
        index = waiting[key].popleft()
        if not waiting[key]:
            del waiting[key]
        if difference := _misquote(records[index], task):
            raise other_input(f"in row {number} (id {task.id!r}), {difference}")
        texts[index] = task.source
        if task.error and records[index]["error"] is None:
            first_error = first_error or f"in row {number}, {task.error}"
    if waiting:
        index = min(indexes[0] for indexes in waiting.values())
        raise other_input(f"it has no row for record {index + 1}, whose id is {records[index]['id']!r}")
    # One row may lack its text, because an instruction can name other fields. All of them can't.
    if first_error and not any(texts):
        raise other_input(first_error)
    return Documents(texts, has_other_rows)


def _misquote(record: dict[str, Any], task: Task) -> str | None:
    """Says how the row's text differs from the first quote that it does not bear out."""
    for pointer, quote in record["quotes"].items():
        start, end = quote["start"], quote["end"]
        found = task.source[start:end]
        if found != quote["text"] or end > len(task.source):
            return task.error or (
                f"characters {start} to {end} are {found!r:.80}, "
                f"and {pointer or 'the value'} quotes {quote['text']!r:.80}"
            )
    return None

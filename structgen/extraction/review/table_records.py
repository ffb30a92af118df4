"""Turns a table back into records, undoing what `layout` and the writers did.

A table keeps less than the records had. It has one confidence for each top-level key, and an empty cell
stands both for a null and for a key that was left out. CSV does not say whether a column holds text or JSON
either, so that is told from all of the column's cells.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from structgen.compilers.json_cursor import lies_within, pointer_of, steps_of
from structgen.errors import UsageError
from structgen.extraction import log_format
from structgen.extraction.layout import OVERFLOW, OWN_PREFIX, SIDE_COLUMNS
from structgen.extraction.review import typed_columns
from structgen.extraction.review.typed_columns import NOT_JSON, TEXT_COLUMNS, Columns, parsed
from structgen.extraction.rows import BadRow
from structgen.extraction.table_output.to_csv import FORMULA_STARTS
from structgen.extraction.tables import read_table
from structgen.files import lines_of


def not_an_output(path: Path, reason: str) -> UsageError:
    return UsageError(
        f"{path} is not an output of `structgen extract`: {reason}.\n"
        "Name the file that the run wrote, and give the documents as --input."
    )


def without_guard(cell: str) -> str:
    """A cell without the apostrophe that kept a spreadsheet from running it as a formula."""
    rest = cell.removeprefix("'")
    return rest if rest.startswith(("\t", "\r", "\n")) or rest.lstrip().startswith(FORMULA_STARTS) else cell


def read_csv(file: IO[bytes], path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each record with its place. A spreadsheet may have saved the table again in its own dialect."""
    try:
        rows = list(read_table(lines_of(file), ["finish_reason"], str(path)))
    except UsageError:
        raise not_an_output(path, 'it has no header with one column "finish_reason"') from None
    columns: Columns = {}
    for row in rows:
        if isinstance(row, BadRow):
            raise not_an_output(path, row.error.rstrip("."))
        for name, cell in row.items():
            columns.setdefault(without_guard(name), []).append(cell or None)
    if rows:
        yield from _records({name: _csv_values(name, cells) for name, cells in columns.items()}, path)


def _csv_values(name: str, cells: list[str | None]) -> list[Any]:
    """A cell such as `12` counts as text if its column has other text, as a column of postal codes may."""
    texts = [cell and without_guard(cell) for cell in cells]
    if name in TEXT_COLUMNS:
        return texts
    values = [cell and _csv_value(cell) for cell in cells]
    if not any(value is NOT_JSON for value in values):
        return values
    pairs = zip(values, texts, strict=True)
    return [value if isinstance(value, dict | list) else text for value, text in pairs]


def _csv_value(cell: str) -> Any:
    if cell in ("TRUE", "FALSE"):  # A spreadsheet saves booleans in capitals.
        return cell == "TRUE"
    value = parsed(cell)
    # The writer spells a number or a boolean in one way, so a cell such as `2.50` was a string.
    if isinstance(value, dict | list) or (isinstance(value, int | float) and json.dumps(value) == cell):
        return value
    return NOT_JSON


def read_parquet(file: IO[bytes], path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each record with its place."""
    return _records(typed_columns.of_parquet(file, path), path)


def read_xlsx(file: IO[bytes], path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each record with its place."""
    if columns := typed_columns.of_workbook(file, path):
        yield from _records(columns, path)


def _records(columns: Columns, path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    names = list(columns)
    if "id" not in names or "error" not in names[names.index("id") + 2 :]:
        raise not_an_output(path, 'it has no values between a column "id" and a column "error"')
    first_own = names.index("error")
    value_columns = {name: columns[name] for name in names[names.index("id") + 1 : first_own]}
    own = {}
    for name in ["id", *names[first_own:]]:
        own[_own_name(name)] = columns[name]
        if OVERFLOW in own:  # The columns after this one were kept from the input, and may have any name.
            break
    record_keys = [
        key for key in [*log_format.record_keys(log_format.current_version()), OVERFLOW] if key in own
    ]
    records = [
        {"id": None, "error": None}
        | {key: own[key][index] for key in record_keys if own[key][index] is not None}
        for index in range(len(columns["id"]))
    ]
    paths = _paths_of_columns(value_columns, records, "confidence.value" in own)
    for index, record in enumerate(records):
        value, confidence = {}, {}
        for name, steps in paths.items():
            value[steps] = columns[name][index]
            shares = own.get(".".join(["confidence", *steps]))
            if shares and shares[index] is not None:
                confidence[pointer_of(list(steps))] = _probability(shares[index])
        whole = value[()] if () in value else {key: cell for (key,), cell in value.items()}
        whole = _with_overflow(whole, record.pop(OVERFLOW, None))
        yield f"record {index + 1}", record | {"value": whole, "confidence": confidence or None}


def _with_overflow(value: Any, overflow: Any) -> Any:
    """The value with each part that had no place in its cells put back."""
    holder = {"": value}
    for pointer, part in overflow.items() if isinstance(overflow, dict) else ():
        *steps, last = steps_of(f"/{pointer}")
        # Someone may have edited the cells, so that the pointer leads nowhere.
        with contextlib.suppress(LookupError, TypeError, ValueError):
            parent: Any = holder
            for step in steps:
                parent = parent[int(step) if isinstance(parent, list) else step]
            parent[int(last) if isinstance(parent, list) else last] = part
    return holder[""]


def _probability(cell: Any) -> Any:
    """A spreadsheet may have spelled the number again, as `1E-05` or `0,25`. Other text is refused later."""
    try:
        return float(cell.replace(",", ".")) if isinstance(cell, str) else cell
    except ValueError:
        return cell


def _own_name(column: str) -> str:
    """One of our columns has a prefix, perhaps several times, if a key of the values has its name."""
    while column.startswith(OWN_PREFIX):
        column = column.removeprefix(OWN_PREFIX)
    return column


def _paths_of_columns(
    columns: Columns, records: list[dict[str, Any]], has_confidence_of_key: bool
) -> dict[str, tuple[str, ...]]:
    """Where each field's column belongs in the value: under a key or, for an empty path, as all of it."""
    has_prefix = any(f"value.{key}" in columns for key in ("id", "error", "finish_reason"))
    has_prefix = has_prefix and all(_own_name(name).startswith("value.") for name in columns)
    keys = {name: name.removeprefix("value.") if has_prefix else name for name in columns}
    quoted = _pointers(records, "quotes")
    side_columns = set()
    for name, key in keys.items():
        is_quote = pointer_of([key]) in quoted or (name == "value" and "" in quoted)
        for side in SIDE_COLUMNS:
            column = f"{name}.{side}"
            while OWN_PREFIX + column in columns:
                column = OWN_PREFIX + column
            if column in columns and (is_quote or all(cell is None for cell in columns[column])):
                side_columns.add(column)
    paths: dict[str, tuple[str, ...]] = {
        name: (key,) for name, key in keys.items() if name not in side_columns
    }
    if list(paths) == ["value"] and not has_confidence_of_key:
        # A lone column "value" holds the whole value, unless a pointer shows that it is a key's name.
        pointers = quoted.union(*(_pointers(records, key) for key in ("forced", "conflicts", OVERFLOW)))
        if not any(lies_within(pointer, "/value") for pointer in pointers):
            return {"value": ()}
    return paths


def _pointers(records: list[dict[str, Any]], key: str) -> set[str]:
    # The records are checked later, so a cell may still hold anything here.
    cells = [record[key] for record in records if isinstance(record.get(key), dict | list)]
    return {str(pointer) for cell in cells for pointer in cell}

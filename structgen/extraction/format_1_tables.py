"""Reads records back from a CSV or Parquet table of format 1, whose log has only their digests.

A cell does not say all that its record did. In CSV, `12` may have been a number or a string, and an empty
cell a null, an empty string or a key that was left out. So each reading is tried until the digest matches.
"""

from __future__ import annotations

import contextlib
import csv
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from structgen.extraction.run_files import digest
from structgen.extras import require

_ABSENT = object()
# A row that needs more tries than this is not restored, and is extracted again.
_MOST_TRIES = 2000
_LONGEST_CELL = 1 << 26


def _rows(table: Path) -> Iterator[dict[str, Any]]:
    if table.suffix.lower() == ".csv":
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        with table.open(encoding="utf-8", newline="") as file:
            yield from csv.DictReader(file)
    else:
        with table.open("rb") as file:
            for batch in require("pyarrow.parquet", "parquet").ParquetFile(file).iter_batches(1024):
                yield from batch.to_pylist()


def _value_columns(names: list[str]) -> dict[str, str]:
    """The key of each column that stands between "id" and "error"."""
    keys = {name: name.removeprefix("'") for name in names[1 : names.index("error")]}
    has_prefix = any(f"value.{own}" in keys for own in ("id", "error", "finish_reason"))
    return {name: key.removeprefix("value.") if has_prefix else key for name, key in keys.items()}


def value_keys(table: Path) -> list[str]:
    """The keys of the values that a table was made from, or none if it holds each value in one column."""
    with contextlib.closing(_rows(table)) as rows:  # type: ignore[type-var]
        keys = list(_value_columns(list(next(rows, ["id", "error"]))).values())
    return [] if keys == ["value"] else keys


def _readings(cell: Any) -> list[Any]:
    """What a cell may have been made from, the likeliest first."""
    if cell is None or cell == "":
        return [None, _ABSENT, ""]
    if isinstance(cell, float) and cell.is_integer():
        return [cell, int(cell)]
    if isinstance(cell, list) and any(isinstance(item, float) for item in cell):
        return [cell, [_readings(item)[-1] if isinstance(item, float) else item for item in cell]]
    if not isinstance(cell, str):
        return [cell]
    with contextlib.suppress(ValueError, RecursionError):
        return [json.loads(cell), cell]
    return [cell[1:], cell] if cell.startswith("'") else [cell]


class Restorer:
    """Restores the records of one table, in order."""

    def __init__(self, table: Path) -> None:
        self._rows = enumerate(_rows(table))
        # A column tends to be read in one way, so the reading that last matched is tried first.
        self._habits: dict[tuple[str, bool], int] = {}

    def record(self, number: int, record_digest: str) -> dict[str, Any] | None:
        """The record of the row with this index, or None if no reading of it has the digest."""
        row = next((row for at, row in self._rows if at == number), None)
        if row is None:
            return None
        columns = _value_columns(list(row))
        names = ["id", "error", *([] if row["error"] else columns)]
        options = {name: _readings(row[name]) if name != "error" or row[name] else [None] for name in names}
        places = [(name, row[name] in (None, "")) for name in names]
        orders = [
            sorted(range(len(options[name])), key=lambda at: at != self._habits.get((name, empty), 0))
            for name, empty in places
        ]
        for choice in itertools.islice(itertools.product(*orders), _MOST_TRIES):
            cells = {name: options[name][at] for name, at in zip(names, choice, strict=True)}
            for record in self._records(cells, columns, row["finish_reason"] or None):
                if digest(record) == record_digest:
                    self._habits |= zip(places, choice, strict=True)
                    return record
        return None

    def _records(
        self, cells: dict[str, Any], columns: dict[str, str], finish_reason: Any
    ) -> Iterator[dict[str, Any]]:
        members = {
            key: cells[name] for name, key in columns.items() if cells.get(name, _ABSENT) is not _ABSENT
        }
        values = [None] if cells["error"] else [members]
        if list(members) == ["value"]:
            values.append(members["value"])
        if cells["id"] is not _ABSENT:
            for value in values:
                yield {
                    "id": cells["id"],
                    "value": value,
                    "error": cells["error"],
                    "finish_reason": finish_reason,
                }

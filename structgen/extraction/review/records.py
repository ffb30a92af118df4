"""Reads the records of an extraction back from its output file, and refuses a file that has none."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from structgen.errors import UsageError
from structgen.extraction import log_format
from structgen.extraction.review import table_records
from structgen.files import lines_of

_TABLE_READERS: dict[str, Callable[[IO[bytes], Path], Iterator[tuple[str, Any]]]] = {
    ".csv": table_records.read_csv,
    ".parquet": table_records.read_parquet,
    ".xlsx": table_records.read_xlsx,
}


def read_records(path: Path) -> list[dict[str, Any]]:
    """The records in the file's order, each with all of the current keys."""
    read = _TABLE_READERS.get(path.suffix.lower(), _read_json_lines)
    try:
        with path.open("rb") as file:
            records = [_checked(record, place, path) for place, record in read(file, path)]
    except OSError as error:
        if Path(f"{path}.partial").exists() and not path.exists():
            raise UsageError(
                f"{path} is not written yet, because its run has not finished.\n"
                "Wait for it, or run the same `structgen extract` command again."
            ) from None
        raise UsageError(f"can't read {path}: {error.strerror}") from None
    if not records:
        raise UsageError(f"{path} has no records yet")
    return records


def _read_json_lines(file: IO[bytes], path: Path) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(lines_of(file), 1):
        if not line.strip():
            continue
        try:
            yield f"line {number}", json.loads(line)
        except (ValueError, RecursionError):
            # A run that is going on, or was killed, may have written only the start of its last line.
            if line.endswith("\n"):
                raise table_records.not_an_output(path, f"line {number} is not JSON") from None


def _checked(stored: Any, place: str, path: Path) -> dict[str, Any]:
    if not isinstance(stored, dict) or not {"id", "value", "error"} <= stored.keys():
        raise table_records.not_an_output(path, f'{place} is not a record with "id", "value" and "error"')
    record = log_format.with_defaults(stored)
    confidence = {} if record["confidence"] is None else record["confidence"]
    is_well_formed = {
        "error": isinstance(record["error"], str | None),
        "forced": isinstance(record["forced"], list) and all(isinstance(p, str) for p in record["forced"]),
        "confidence": _is_dict_of(confidence, (int, float)),
        "quotes": _is_dict_of(record["quotes"], (dict,)) and all(map(_is_quote, record["quotes"].values())),
        "conflicts": _is_dict_of(record["conflicts"], (list,)),
    }
    for key, holds in is_well_formed.items():
        if not holds:
            raise table_records.not_an_output(path, f'in {place}, "{key}" can\'t be {record[key]!r:.100}')
    return record


def _is_dict_of(value: Any, kinds: tuple[type, ...]) -> bool:
    return isinstance(value, dict) and all(isinstance(item, kinds) for item in value.values())


def _is_quote(quote: dict[str, Any]) -> bool:
    match quote:
        case {"text": str(), "start": int(start), "end": int(end)}:
            return 0 <= start <= end
    return False

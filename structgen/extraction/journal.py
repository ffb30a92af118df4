"""Stores an extraction's progress, so that a run that was stopped can resume.

A run keeps two files. Both only grow, so a kill can at most cut a last line short.

- The records are JSON Lines. They are in the output `OUT` itself or, if that is a table, in `OUT.partial`
  until the table is written.
- The log, `OUT.structgen`, proves what the records were made from. Its first line is a header with the format
  version and the run's settings. Then each row has a line with two digests, of the row and of its record.
  When a table is finished, a last line holds the table's digest and the summary.

`log_format` lists the format versions.
"""

from __future__ import annotations

import contextlib
import csv
import hashlib
import json
import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

from structgen.errors import UsageError
from structgen.extraction import log_format
from structgen.extraction.layout import Layout
from structgen.extraction.rows import Task
from structgen.extraction.writers import TABLE_SUFFIXES, table_writer
from structgen.extras import require

_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
# Every log and every record starts with these bytes, which tell our files from a stranger's.
_LOG_START = b'{"structgen": "extract"'
_RECORD_START = b'{"id": '
# The files are synced to the disk at this interval, so a power cut can lose the rows of this many seconds.
_SYNC_SECONDS = 5


@dataclass
class Summary:
    """The counts of an extraction. They include the rows of earlier runs."""

    rows: int = 0
    errors: int = 0
    closed_by_budget: int = 0
    # The rows with a value that structgen chose or cut. They include those that the budget closed.
    forced: int = 0

    def _count(self, record: dict[str, Any]) -> None:
        self.rows += 1
        self.errors += record["error"] is not None
        self.closed_by_budget += record["finish_reason"] == "budget"
        self.forced += record["error"] is None and bool(record.get("forced"))


class ValueShape(Protocol):
    """What the stored values of one Python type look like."""

    def fits(self, value: Any) -> bool: ...

    def may_have_keys(self, keys: Collection[str]) -> bool: ...


class Format1Schema(NamedTuple):
    """How to recognize this run's schema in a log of format 1.

    Format 1 took a Python type's digest from the mask's schema, which changes as the masks improve. Such a
    log holds `digest`, unless a release with another mask for the same type wrote it. In that case the
    stored values have to vouch for the type, and `shape()` says what they must look like. It returns None
    if the type's mask can't have changed.
    """

    digest: str
    shape: Callable[[], ValueShape | None]


def digest(value: Any) -> str:
    """A short hash of JSON data. Logs store it, so it must never change."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _json_line(value: Any) -> bytes:
    # An id may hold a lone surrogate, which this writes as JSON's own escape.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def _file_digest(path: Path) -> str:
    total = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total.update(block)
    return total.hexdigest()


def _parsed(line: bytes) -> Any:
    """The JSON value of a line, or None if the line was cut short or is not JSON."""
    if not line.endswith(b"\n"):
        return None
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _is_unfinished_record(line: bytes) -> bool:
    """Whether the line is the start of a record whose write was interrupted, perhaps followed by zeros."""
    start = line.rstrip(b"\0")[: len(_RECORD_START)]
    return not line.endswith(b"\n") and _RECORD_START.startswith(start)


def _value_keys(table: Path) -> list[str]:
    """The keys of the values that a table was made from, or none if it holds each value in one column."""
    if table.suffix.lower() == ".csv":
        with table.open(encoding="utf-8", newline="") as file:
            columns = [name.removeprefix("'") for name in next(csv.reader(file))]
    else:
        columns = require("pyarrow.parquet", "parquet").read_schema(table).names
    keys = columns[1 : columns.index("error")]  # The values' columns stand between "id" and "error".
    return [] if keys == ["value"] else [key.removeprefix("value.") for key in keys]


def _sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())


class Journal:
    """The log and the records of one output. It checks what an earlier run left, and adds to it.

    Inside `opened`, call `resume`. Unless that sets `is_finished`, call `add` for each remaining row, and
    then `finish`.
    """

    def __init__(self, out: str | os.PathLike[str], layout: Layout | None = None) -> None:
        self.out = Path(out)
        suffix = self.out.suffix.lower()
        if suffix not in (*_JSON_LINES_SUFFIXES, *TABLE_SUFFIXES):
            raise UsageError(f"the output's name must end in .jsonl, .csv or .parquet, and {out} does not")
        self._table_writer = table_writer(suffix, layout) if layout and suffix in TABLE_SUFFIXES else None
        self._log_path = Path(f"{self.out}.structgen")
        self._scratch_path = Path(f"{self.out}.structgen.tmp")
        self._records_path = Path(f"{self.out}.partial") if suffix in TABLE_SUFFIXES else self.out
        # These are all the files that a run writes. An input folder that holds them must skip them.
        self.paths = {
            path.resolve() for path in (self.out, self._log_path, self._scratch_path, self._records_path)
        }
        self.summary = Summary()
        self.is_finished = False
        self._last_sync = time.monotonic()
        self._log: IO[bytes]
        self._records: IO[bytes]

    @property
    def _results_path(self) -> Path:
        """The file with the results so far. Deleting it makes the next run start anew."""
        return self.out if self.out.exists() else self._records_path

    def _has_no_results(self, header: Any) -> bool:
        """Whether no earlier run has done a row, so that this one begins anew, with any settings."""
        results = self._results_path
        if not results.exists():
            return True
        return bool(header) and results == self._records_path and results.stat().st_size == 0

    def log_version(self) -> int:
        """The format version of the log that `resume` would go on with, or of the one that it would begin.

        This may be called before `opened`. It changes no file, and leaves it to `resume` to refuse a log.
        """
        with contextlib.suppress(OSError), self._log_path.open("rb") as log:
            match header := _parsed(log.readline()):
                case {"version": int(version)} if not self._has_no_results(header):
                    return version
        return log_format.current_version()

    def _refusal(self, reason: str) -> UsageError:
        return UsageError(
            f"{self._results_path} {reason}.\n"
            "Choose another name for the output, or delete that one to start anew."
        )

    def _other_setting(self, name: str) -> UsageError:
        return self._refusal(f"was begun with another {name}, so this run can't resume it")

    def _foreign(self, path: Path) -> UsageError:
        return UsageError(
            f"{path} exists, and is not from this run. Move it, or choose another name for the output."
        )

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Opens and locks the log, and turns any error of the disk into a `UsageError`."""
        try:
            if not self._log_path.exists():
                for path in (self.out, self._records_path, self._scratch_path):
                    if os.path.lexists(path):
                        raise self._foreign(path)
            with contextlib.ExitStack() as self._files:
                self._log = self._files.enter_context(self._log_path.open("a+b"))
                self._lock()
                yield
        except OSError as error:
            raise UsageError(
                f"can't write {error.filename or self.out}: {error.strerror or error}.\n"
                "Mend that and run the same command again: it resumes."
            ) from error

    def _lock(self) -> None:
        """Keeps other runs out until the log is closed, which the system does even after a kill.

        The lock is on the open log itself. That leaves no lock file beside the output, and it is the lock
        that release 0.1.0 takes, so runs of different releases exclude each other too.
        """
        import filelock  # The import is slow, and `import structgen` loads this module.

        if not filelock.lock_descriptor(self._log.fileno(), blocking=False):
            raise UsageError(f"another run is writing {self.out}")

    def resume(self, settings: dict[str, Any], tasks: Iterator[Task], format_1: Format1Schema) -> None:
        """Takes from `tasks` those that an earlier run has done, or begins the files if it has done none.

        No file is changed until all of the finished tasks have been checked against the log.
        """
        self._log.seek(0)
        first_line = self._log.readline()
        if not _LOG_START.startswith(first_line[: len(_LOG_START)]):
            raise self._foreign(self._log_path)
        header = _parsed(first_line)
        if self._has_no_results(header):
            if self._records_path.exists():
                self._records_path.unlink()
            self._begin(settings)
        else:
            self._check_version(header)
            shape = self._check_settings(header, settings, format_1)
            if self._table_writer and self.out.exists():
                self._check_table(tasks, shape)
            else:
                self._resume_records(header["version"], tasks, shape)

    def _begin(self, settings: dict[str, Any]) -> None:
        header = {"structgen": "extract", "version": log_format.current_version(), "settings": settings}
        self._log.truncate(0)
        self._log.write(_json_line(header))
        _sync(self._log)
        self._records = self._files.enter_context(self._records_path.open("xb"))

    def _check_version(self, header: Any) -> None:
        if header is None:
            raise self._foreign(self._results_path)
        if header["version"] not in list(log_format.KEYS_ADDED):
            raise UsageError(
                f"{self._log_path} is in format {header['version']}, and this release reads formats up to "
                f"{log_format.current_version()}. Upgrade structgen to resume it."
            )

    def _check_settings(
        self, header: Any, settings: dict[str, Any], format_1: Format1Schema
    ) -> ValueShape | None:
        """Refuses a log that was begun with other settings.

        Returns the shape that the stored values must have, if the digest can't vouch for the schema.
        """
        stored = header["settings"]
        expected = json.loads(json.dumps(settings))  # The stored settings have been through JSON too.
        shape = None
        if header["version"] == 1:
            expected["schema"] = format_1.digest
            if stored.get("schema") != format_1.digest and (shape := format_1.shape()):
                del expected["schema"]
        for name, value in expected.items():
            if stored.get(name) != value:
                raise self._other_setting(name)
        return shape

    def _resume_records(self, version: int, tasks: Iterator[Task], shape: ValueShape | None) -> None:
        """Checks each record against the log and its task, and cuts both files after the last whole row."""
        accepted_keys = log_format.accepted_keys(version)
        log_size, records_size = self._log.tell(), 0
        with self._records_path.open("rb") as records:
            for number, line in enumerate(records, 1):
                if _is_unfinished_record(line):
                    break
                record, entry = _parsed(line), _parsed(self._log.readline())
                if not isinstance(record, dict) or list(record) not in accepted_keys:
                    raise self._unknown_record(record, entry, number)
                if not isinstance(entry, list):  # A power cut has lost the log's end.
                    break
                if entry[1] != digest(record):
                    raise self._refusal(f"has been changed, at line {number}")
                if shape and record["error"] is None and not shape.fits(record["value"]):
                    raise self._other_setting("schema")
                self._check_row(entry[0], next(tasks, None), number)
                self.summary._count(log_format.with_defaults(record))
                log_size = self._log.tell()
                records_size += len(line)
        self._records = self._files.enter_context(self._records_path.open("ab"))
        self._records.truncate(records_size)
        self._log.truncate(log_size)

    def _unknown_record(self, record: Any, entry: Any, number: int) -> UsageError:
        """The error for a record with unknown keys. If the log vouches for it, a later release wrote it."""
        if isinstance(entry, list) and entry[1:2] == [digest(record)]:
            return UsageError(
                f"{self._records_path} has records of a later format, from line {number}. "
                "Upgrade structgen to resume it."
            )
        return self._foreign(self._records_path)

    def _check_row(self, stored_digest: str, task: Task | None, number: int) -> None:
        # A row's digest covers the first two fields of its task, the id and the prompt.
        if task is None or stored_digest != digest(task[:2]):
            raise self._refusal(f"was begun with another input, which differs at row {number}")

    def _check_table(self, tasks: Iterator[Task], shape: ValueShape | None) -> None:
        """Checks that the existing table is the finished output of these very tasks."""
        entry = None
        for number, entry in enumerate(map(_parsed, self._log), 1):
            if isinstance(entry, list):
                self._check_row(entry[0], next(tasks, None), number)
        if not isinstance(entry, dict) or entry["table"] != _file_digest(self.out):
            raise self._foreign(self.out)
        if shape and (keys := _value_keys(self.out)) and not shape.may_have_keys(keys):
            raise self._other_setting("schema")
        if next(tasks, None):
            raise self._refusal("was made from another input, with fewer rows")
        self.summary = Summary(**{"forced": entry["summary"]["closed_by_budget"], **entry["summary"]})
        self.is_finished = True
        self._records_path.unlink(missing_ok=True)

    def add(self, task_digest: str, record: dict[str, Any]) -> None:
        """Stores one row's record. The log is written first, so that it always covers the records."""
        record = log_format.with_defaults(record)
        self._log.write(_json_line([task_digest, digest(record)]))
        self._log.flush()
        self._records.write(_json_line(record))
        self._records.flush()
        self.summary._count(record)
        if time.monotonic() - self._last_sync > _SYNC_SECONDS:
            _sync(self._log)
            _sync(self._records)
            self._last_sync = time.monotonic()

    def _stored_records(self) -> Iterable[dict[str, Any]]:
        with self._records_path.open("rb") as records:
            for line in records:
                yield log_format.with_defaults(json.loads(line))

    def finish(self) -> None:
        """Syncs the files to the disk and, if the output is a table, writes it.

        The table is written under another name, entered in the log, and only then renamed. So a table that
        exists is whole, and the log vouches for it.
        """
        _sync(self._records)
        if self._table_writer is None:
            _sync(self._log)
            return
        with self._scratch_path.open("wb") as file:
            self._table_writer(self._stored_records, file)
            _sync(file)
        last_entry = {"table": _file_digest(self._scratch_path), "summary": vars(self.summary)}
        self._log.write(_json_line(last_entry))
        _sync(self._log)
        self._records.close()
        if os.path.lexists(self.out):
            raise self._foreign(self.out)
        self._scratch_path.rename(self.out)
        self._records_path.unlink()

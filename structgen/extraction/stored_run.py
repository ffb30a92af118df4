"""Reads what an earlier run has stored, and checks that it is whole and is ours. It changes no file."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from structgen.errors import UsageError
from structgen.extraction import format_1_tables, log_format, run_settings
from structgen.extraction.run_files import RunFiles, digest, file_digest, foreign, parsed
from structgen.extraction.run_settings import Format1Schema, ValueShape
from structgen.extraction.summary import Summary

# Every log and every record starts with these bytes, which tell our files from a stranger's.
_LOG_START = b'{"structgen": "extract"'
_RECORD_START = b'{"id": '
# The settings with which an update or a redo can go on, although they differ.
_CURES = {
    run_settings.INPUT: "To do only the rows that are new or changed, add --update. ",
    run_settings.KEPT: "To change them in all rows, add --update. ",
    run_settings.KEY: "Give the same --id-field as then. ",
    run_settings.MODEL: "To do some rows again with this one, add --redo. ",
    run_settings.OPTIONS: "To do some rows again with these, add --redo. ",
}


class StoredRow(NamedTuple):
    """A row's digest and its record. The record is None if only a table of an older format holds it."""

    task_digest: str
    record: dict[str, Any] | None


def other_setting(files: RunFiles, name: str) -> UsageError:
    return files.refusal(f"was begun with another {name}, so this run can't resume it", _CURES.get(name, ""))


def other_input(files: RunFiles, reason: str) -> UsageError:
    return files.refusal(reason, _CURES[run_settings.INPUT])


def check_version(version: Any, path: object) -> None:
    if version not in list(log_format.KEYS_ADDED):
        raise UsageError(
            f"{path} is in format {version}, and this release reads formats up to "
            f"{log_format.current_version()}. Upgrade structgen to resume it."
        )


def _has_no_results(files: RunFiles, header: Any) -> bool:
    """Whether no earlier run has done a row, so that this one begins anew, with any settings."""
    results = files.results_path
    if not results.exists():
        return True
    return bool(header) and results == files.records_path and results.stat().st_size == 0


def reading_version(files: RunFiles) -> int:
    """The format version by whose rules the earlier run has read its input, or else the current one.

    This may be called before the files are opened, and leaves it to `StoredRun` to refuse a log.
    """
    with contextlib.suppress(OSError), files.log_path.open("rb") as log:
        match header := parsed(log.readline()):
            case {"settings": {run_settings.READING: int(version)}} | {"version": int(version)}:
                if not _has_no_results(files, header):
                    return version
    return log_format.current_version()


def _is_unfinished_record(line: bytes) -> bool:
    """Whether the line is the start of a record whose write was interrupted, perhaps followed by zeros."""
    start = line.rstrip(b"\0")[: len(_RECORD_START)]
    return not line.endswith(b"\n") and _RECORD_START.startswith(start)


class StoredRun:
    """An earlier run, if `exists`. It is refused unless it was begun with each of the given settings."""

    def __init__(self, files: RunFiles, settings: dict[str, Any], format_1: Format1Schema) -> None:
        self._files = files
        files.log.seek(0)
        first_line = files.log.readline()
        if not _LOG_START.startswith(first_line[: len(_LOG_START)]):
            raise foreign(files.log_path)
        self.header = parsed(first_line)
        self.exists = not _has_no_results(files, self.header)
        self.is_finished_table = files.is_table and files.out.exists()
        # Once `rows` has ended, these are the sizes of the two files up to the last whole row.
        self.log_size, self.records_size = len(first_line), 0
        self.has_unlogged_records = False
        self.table_summary = Summary()
        self._shape: ValueShape | None = None
        if self.exists:
            if self.header is None:
                raise foreign(files.results_path)
            check_version(self.header["version"], files.log_path)
            differing, self._shape = run_settings.compare(self.header, settings, format_1)
            if differing:
                raise other_setting(files, differing)

    def rows(self, restores: bool = False) -> Iterator[StoredRow]:
        """With `restores`, the records of an older format's table are read back from that table."""
        return self._rows_of_table(restores) if self.is_finished_table else self._rows_of_records()

    def _rows_of_records(self) -> Iterator[StoredRow]:
        files, accepted_keys = self._files, log_format.accepted_keys(self.header["version"])
        with files.records_path.open("rb") as records:
            for number, line in enumerate(records, 1):
                if _is_unfinished_record(line):
                    break
                record, entry = parsed(line), parsed(files.log.readline())
                if not isinstance(record, dict) or list(record) not in accepted_keys:
                    raise self._unknown_record(record, entry, number)
                if not isinstance(entry, list):  # A power cut has lost the log's end.
                    self.has_unlogged_records = True
                    break
                if entry[1] != digest(record):
                    raise files.refusal(f"has been changed, at line {number}")
                if self._shape and record["error"] is None and not self._shape.fits(record["value"]):
                    raise other_setting(files, run_settings.SCHEMA)
                self.log_size, self.records_size = files.log.tell(), self.records_size + len(line)
                yield StoredRow(entry[0], log_format.with_defaults(record))

    def _unknown_record(self, record: Any, entry: Any, number: int) -> UsageError:
        """The error for a record with unknown keys. If the log vouches for it, a later release wrote it."""
        path = self._files.records_path
        if isinstance(entry, list) and entry[1:2] == [digest(record)]:
            return UsageError(
                f"{path} has records of a later format, from line {number}. Upgrade structgen to resume it."
            )
        return foreign(path)

    def _check_table(self) -> None:
        """Checks that the existing table is the one that the log's last line vouches for."""
        files, last_line = self._files, b""
        for last_line in files.log:  # noqa: B007
            pass
        last = parsed(last_line)
        if not isinstance(last, dict):
            raise foreign(files.out)
        if last["table"] != file_digest(files.out):
            raise files.refusal(
                "is not from this run, or has been changed since", "Put back the file as it was written. "
            )
        if self._shape and self.header["version"] == 1:
            keys = format_1_tables.value_keys(files.out)
            if keys and not self._shape.may_have_keys(keys):
                raise other_setting(files, run_settings.SCHEMA)
        self.table_summary = Summary(**{"forced": last["summary"]["closed_by_budget"], **last["summary"]})
        files.log.seek(self.log_size)

    def _rows_of_table(self, restores: bool) -> Iterator[StoredRow]:
        self._check_table()
        old_table = None
        for number, entry in enumerate(map(parsed, self._files.log)):
            if not isinstance(entry, list):
                continue
            record = entry[2] if len(entry) > 2 else None
            if record is None and restores:
                old_table = old_table or format_1_tables.Restorer(self._files.out)
                record = old_table.record(number, entry[1])
            yield StoredRow(entry[0], record and log_format.with_defaults(record))

"""Stores a run's records in order, so that a run that was stopped can resume.

While a run goes on, the log and the records only grow, so a kill can at most cut a last line short.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from structgen.extraction import log_format, stored_run
from structgen.extraction.rows import Task
from structgen.extraction.run_files import RunFiles, digest, file_digest, foreign, json_line, sync
from structgen.extraction.run_settings import Format1Schema
from structgen.extraction.stored_run import StoredRow, StoredRun
from structgen.extraction.summary import Summary  # Stored pickles name it in this module.
from structgen.extraction.writers import Writer

# Each call starts again at the first row, and gives its task's digest and its record.
Rows = Callable[[], Iterable[tuple[str, dict[str, Any]]]]


def task_digest(task: Task) -> str:
    """A row's digest covers the first two fields of its task, the id and the prompt."""
    return digest(task[:2])


def has_moved(task: Task, record: dict[str, Any]) -> bool:
    """Blanks around a text are not in its prompt, but they move its quotes."""
    return any(task.source[own["start"] : own["end"]] != own["text"] for own in record["quotes"].values())


def _is_for(task: Task, row: StoredRow) -> bool:
    if row.task_digest != task_digest(task):
        return False
    return row.record is None or (row.record["kept"] == (task.kept or {}) and not has_moved(task, row.record))


class Journal:
    """Adds to the open files of one output. `write_table` is None for JSON Lines.

    Call `resume`. Unless that sets `is_finished`, call `add` for each remaining row, and then `finish`.
    """

    def __init__(self, files: RunFiles, write_table: Writer | None = None) -> None:
        self._files, self._write_table = files, write_table
        self.summary = Summary()
        self.is_finished = False
        self._records: IO[bytes]

    def resume(self, settings: dict[str, Any], tasks: Iterator[Task], format_1: Format1Schema) -> None:
        """Takes from `tasks` those that an earlier run has done, or begins the files if it has done none.

        No file is changed until all of the finished tasks have been checked against the log.
        """
        files = self._files
        if files.update_path.exists():
            raise files.refusal("has an unfinished update", "To finish it, add --update. ")
        stored = StoredRun(files, settings, format_1)
        if not stored.exists:
            files.records_path.unlink(missing_ok=True)
            self._begin_log(settings)
            sync(files.log)
            self._records = files.stack.enter_context(files.records_path.open("xb"))
            return
        for number, row in enumerate(stored.rows(), 1):
            if (task := next(tasks, None)) is None or not _is_for(task, row):
                raise stored_run.other_input(
                    files, f"was begun with another input, which differs at row {number}"
                )
            if row.record:
                self.summary._add_record(row.record)
        if stored.is_finished_table:
            if next(tasks, None):
                raise stored_run.other_input(files, "was made from another input, with fewer rows")
            self.summary, self.is_finished = stored.table_summary, True
            files.records_path.unlink(missing_ok=True)
            return
        self._records = files.stack.enter_context(files.records_path.open("ab"))
        self._records.truncate(stored.records_size)
        files.log.truncate(stored.log_size)

    def _begin_log(self, settings: dict[str, Any]) -> None:
        self._files.log.truncate(0)
        self._files.log.write(
            json_line({"structgen": "extract", "version": log_format.current_version(), "settings": settings})
        )

    def _log(self, row_digest: str, record: dict[str, Any]) -> None:
        """A table keeps less than its records have, so the log keeps them for a later update."""
        self._files.log.write(
            json_line([row_digest, digest(record), *([record] if self._write_table else [])])
        )
        self.summary._add_record(record)

    def add(self, row_digest: str, record: dict[str, Any]) -> None:
        """Stores one row's record. The log is written first, so that it always covers the records."""
        record = log_format.with_defaults(record)
        self._log(row_digest, record)
        self._files.log.flush()
        self._records.write(json_line(record))
        self._records.flush()
        self._files.sync_now_and_then(self._files.log, self._records)

    def _stored_records(self) -> Iterable[dict[str, Any]]:
        with self._files.records_path.open("rb") as records:
            for line in records:
                yield log_format.with_defaults(json.loads(line))

    def _write_scratch(self, records: Iterable[dict[str, Any]]) -> None:
        with self._files.scratch_path.open("wb") as file:
            if self._write_table:
                self._write_table(records, file)
            else:
                for record in records:
                    file.write(json_line(record))
            sync(file)

    def _end_log(self) -> None:
        files = self._files
        if self._write_table:
            files.log.write(
                json_line({"table": file_digest(files.scratch_path), "summary": self.summary._of_the_table()})
            )
        sync(files.log)

    def finish(self) -> None:
        """Syncs the files to the disk and, if the output is a table, writes it.

        The table is written under another name, entered in the log, and only then renamed. So a table that
        exists is whole, and the log vouches for it.
        """
        files = self._files
        sync(self._records)
        if not self._write_table:
            self._end_log()
            return
        self._write_scratch(self._stored_records())
        self._end_log()
        self._records.close()
        if os.path.lexists(files.out):
            raise foreign(files.out)
        files.scratch_path.rename(files.out)
        files.records_path.unlink()

    def replace(self, settings: dict[str, Any], rows: Rows, before_changing: Callable[[], None]) -> None:
        """Makes the files those of a finished run of these rows. The output is replaced in one step.

        The log and the output don't match from `before_changing` on, so the caller must be able to retry.
        """
        files = self._files
        self._write_scratch(record for _, record in rows())
        before_changing()
        self._begin_log(settings)
        for row_digest, record in rows():
            self._log(row_digest, record)
        self._end_log()
        if files.out.exists():
            shutil.copymode(files.out, files.scratch_path)
        files.scratch_path.replace(files.out.resolve())
        if files.is_table:
            files.records_path.unlink(missing_ok=True)

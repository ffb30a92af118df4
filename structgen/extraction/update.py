"""Brings an output up to date: it does the rows that are new or changed, and drops those that are gone.

The input is read once, and sorted into the rows that have a record and those that need one. The new records
go to an `UpdateStore`. When all are there, the output is written anew in the input's order.
"""

from __future__ import annotations

import json
import tempfile
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import IO, Any

from structgen.errors import UsageError
from structgen.extraction import log_format, run_settings, stored_run, update_store
from structgen.extraction.file_work import FileWork
from structgen.extraction.journal import Journal, has_moved, task_digest
from structgen.extraction.rows import Task
from structgen.extraction.run_files import RunFiles, json_line
from structgen.extraction.run_settings import INPUT, KEPT, MODEL, OPTIONS, READING, SCHEMA
from structgen.extraction.stored_run import StoredRun
from structgen.extraction.summary import Summary, is_forced
from structgen.extraction.survey import Survey
from structgen.extraction.update_store import Entry, UpdateStore

REDOS = ("errors", "forced")


def checked_redo(redo: str | Collection[str] | None) -> frozenset[str]:
    names = redo.split(",") if isinstance(redo, str) else redo or ()
    if not isinstance(names, Collection) or not all(str(name).strip() in REDOS for name in names):
        raise UsageError(f'redo takes "errors", "forced" or both, not {redo!r:.60}')
    return frozenset(name.strip() for name in names)


def _lines(file: IO[bytes]) -> Iterator[Any]:
    file.seek(0)
    return map(json.loads, file)


class Update:
    """One update of open files. Unless it `takes_changes`, the input must be as it was."""

    def __init__(self, work: FileWork, files: RunFiles, takes_changes: bool, redo: frozenset[str]) -> None:
        self._work, self._files, self._takes_changes, self._redo = work, files, takes_changes, redo
        free = {INPUT, *([KEPT] if takes_changes else []), *([MODEL, OPTIONS] if redo else [])}
        self._fixed_settings = {name: value for name, value in work.settings.items() if name not in free}
        # The limit on errors applies to the rows that this update has done, also before it was interrupted.
        self._done = Summary()
        self._last_error: str | None = None
        self._store = self._open_store()

    def _open_store(self) -> UpdateStore:
        files = self._files
        if files.update_path.exists():
            store = UpdateStore(files)
            if store.is_needed and not store.has_lost_its_results():
                differing, _ = run_settings.compare(store.header, self._fixed_settings, self._work.format_1)
                if differing:
                    raise stored_run.other_setting(files, differing)
                return store
            store.delete()
        stored = StoredRun(files, self._fixed_settings, self._work.format_1)
        if stored.exists:
            # A redo leaves the first run's settings in force, so that the usual command goes on working.
            settings = stored.header["settings"] | {SCHEMA: self._work.settings[SCHEMA]}
            if stored.header["version"] < log_format.FIRST_WITH_DATA_SETS:
                settings[READING] = stored.header["version"]
            update_store.create(files, settings, self._earlier_rows(stored))
        elif self._takes_changes:
            update_store.create(files, self._work.settings, ())
        else:
            raise UsageError(f"{files.out} has no rows to do again. Name an earlier output, or drop --redo.")
        return UpdateStore(files)

    def _earlier_rows(self, stored: StoredRun) -> Iterator[tuple[str, dict[str, Any]]]:
        settings = stored.header["settings"]
        first_settings = run_settings.for_a_record(settings[MODEL], settings[OPTIONS])
        for row_digest, record in stored.rows(restores=True):
            if record:
                yield row_digest, record | {"settings": record["settings"] or first_settings}
        if stored.has_unlogged_records and not self._files.is_table:
            raise self._files.refusal(
                "ends in records that its log lacks",
                "Remove them or, after a power cut, finish that run without --update. ",
            )

    def _check_columns(self) -> None:
        """A redo may have other options, but this one would add columns to all rows, or drop them."""
        had = "confidence" in self._store.header["settings"][OPTIONS]
        if had != ("confidence" in self._work.settings[OPTIONS]):
            raise self._files.refusal(
                f"was begun {'with' if had else 'without'} --confidence", "Do the same in a redo. "
            )

    def _must_generate(self, task: Task, entry: Entry | None) -> bool:
        if entry is None:
            return True
        record = entry.record
        if has_moved(task, record):
            return True
        if record["error"] is not None:
            return "errors" in self._redo
        is_redone = entry.is_new and record["settings"] == self._work.record_settings
        return "forced" in self._redo and is_forced(record) and not is_redone

    def _sort(
        self, tasks: Iterator[Task], survey: Survey, order: IO[bytes], to_do: IO[bytes]
    ) -> tuple[int, int]:
        """Writes each row to `order`, and to `to_do` if it needs the model.

        Returns the number of rows to do, and the number of earlier ids that are gone.
        """
        count, gone, unusable = 0, set(self._store.earlier_ids), {}
        for task in survey.noting(tasks):
            row_digest = task_digest(task)
            entry = self._store.get(row_digest)
            if entry is None and not self._takes_changes:
                raise stored_run.other_input(self._files, f"has no record for row {survey.rows} as it is now")
            gone.discard(str(task.id))
            # What keeps a row from the model is found anew each time, and needs no model.
            order.write(json_line([row_digest, task.kept, task.error and self._work.unusable(task)]))
            if task.error:
                unusable[str(task.id)] = task.error
                self._count_unless_old(row_digest, self._work.unusable(task))
            elif self._must_generate(task, entry):
                to_do.write(json_line(task))
                count += 1
            elif entry and entry.is_new:
                self._count_unless_old(row_digest, entry.record)
        self._check_dropping(gone, unusable)
        return count, len(gone)

    def _count_unless_old(self, row_digest: str, record: dict[str, Any]) -> None:
        """A row that had an error before this update began does not count against the limit again."""
        if record["error"] is not None and self._store.earlier_errors[row_digest]:
            self._store.earlier_errors[row_digest] -= 1
        else:
            self._done._add_record(record)
            self._last_error = record["error"] or self._last_error

    def _check_dropping(self, gone: set[str], unusable: dict[str, str]) -> None:
        """Refuses to drop rows that only seem to be gone. `unusable` has this input's errors, by id."""
        if gone and not self._takes_changes:
            raise stored_run.other_input(
                self._files, f"has a record for the id {min(gone)!r}, which the input lacks"
            )
        folders = {str(folder) for row_id in gone for folder in PurePosixPath(row_id).parents}
        for folder in sorted(folders & unusable.keys()):
            raise UsageError(
                f"{self._files.out} has records of files in {folder}, but {unusable[folder]}.\n"
                "Nothing was changed. Run the same command when the folder is back, or has been removed."
            )
        if gone and gone == self._store.earlier_ids and READING in self._store.header["settings"]:
            raise self._files.refusal(
                "is from an earlier release, and this update would drop all of its records",
                "If that release took each file for one document, add --whole-files. ",
            )

    def _generate(self, to_do: IO[bytes], count: int) -> None:
        total = self._done.rows + count
        self._work.limit.check(self._done, total, self._last_error)
        for task, record in self._work.records((Task(*fields) for fields in _lines(to_do)), count):
            earlier = self._store.get(row_digest := task_digest(task))
            # A value, even a forced one, is worth more than the error of a second try.
            has_a_value = earlier and earlier.record["error"] is None and not has_moved(task, earlier.record)
            if record["error"] is None or not has_a_value:
                self._store.add(row_digest, record)
            self._done._add_record(record)
            self._done.generated += 1
            self._work.limit.check(self._done, total, record["error"])

    def _rows(self, order: IO[bytes]) -> Iterator[tuple[str, dict[str, Any]]]:
        for row_digest, kept, unusable in _lines(order):
            entry = self._store.get(row_digest)
            record = (
                entry.record
                if entry and (not unusable or unusable["error"] == entry.record["error"])
                else unusable
            )
            yield row_digest, log_format.with_defaults(record) | {"kept": kept or {}}

    def run(self, tasks: Iterator[Task], survey: Survey) -> Summary:
        journal, store = Journal(self._files, self._work.write_table), self._store
        try:
            with tempfile.TemporaryFile() as order, tempfile.TemporaryFile() as to_do:
                self._check_columns()
                count, removed = self._sort(tasks, survey, order, to_do)
                survey.check()
                self._generate(to_do, count)
                settings = store.header["settings"] | {INPUT: survey.digest, KEPT: self._work.settings[KEPT]}
                if self._takes_changes:
                    settings.pop(READING, None)
                journal.replace(settings, lambda: self._rows(order), store.begin_replacing)
        except Exception:
            if not store.is_needed:
                store.delete()
            raise
        store.delete()
        journal.summary.generated, journal.summary.removed = self._done.generated, removed
        return journal.summary

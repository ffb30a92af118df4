"""Brings an output up to date: it does the rows that are new or changed, and drops those that are gone.

The input is read once, and sorted into the rows that have a record and those that need one. The new records
go to an `UpdateStore`. When all are there, the output is written anew in the input's order.
"""

from __future__ import annotations

import json
import tempfile
from collections.abc import Collection, Iterator
from typing import IO, Any

from structgen.errors import UsageError
from structgen.extraction import log_format, run_settings, stored_run, update_store
from structgen.extraction.file_work import FileWork
from structgen.extraction.journal import Journal, task_digest
from structgen.extraction.rows import Task
from structgen.extraction.run_files import RunFiles, json_line
from structgen.extraction.run_settings import INPUT, KEPT, MODEL, OPTIONS, SCHEMA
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


def _has_moved(task: Task, record: dict[str, Any]) -> bool:
    """Blanks around a text are not in its prompt, but they move its quotes."""
    return any(task.source[own["start"] : own["end"]] != own["text"] for own in record["quotes"].values())


class Update:
    """One update of open files. Unless it `takes_changes`, the input must be as it was."""

    def __init__(self, work: FileWork, files: RunFiles, takes_changes: bool, redo: frozenset[str]) -> None:
        self._work, self._files, self._takes_changes, self._redo = work, files, takes_changes, redo
        free = {INPUT, KEPT, *([MODEL, OPTIONS] if redo else [])}
        self._fixed_settings = {name: value for name, value in work.settings.items() if name not in free}
        # The limit on errors applies to the rows that this update has done, also before it was interrupted.
        self._done = Summary()
        self._store = self._open_store()

    def _open_store(self) -> UpdateStore:
        files = self._files
        if files.update_path.exists():
            store = UpdateStore(files)
            if store.is_needed and not store.has_lost_its_results():
                if differing := run_settings.compare(store.header, self._fixed_settings, self._work.format_1)[
                    0
                ]:
                    raise stored_run.other_setting(files, differing)
                return store
            store.delete()
        stored = StoredRun(files, self._fixed_settings, self._work.format_1)
        if not stored.exists:
            update_store.create(files, self._work.settings, ())
            return UpdateStore(files)
        # A redo leaves the first run's settings in force, so that the usual command goes on working.
        settings = stored.header["settings"] | {SCHEMA: self._work.settings[SCHEMA]}
        first_settings = run_settings.for_a_record(settings[MODEL], settings[OPTIONS])
        rows = (
            (row.task_digest, row.record | {"settings": row.record["settings"] or first_settings})
            for row in stored.rows(restores=True)
            if row.record
        )
        update_store.create(files, settings, rows)
        return UpdateStore(files)

    def _must_generate(self, task: Task, entry: Entry | None) -> bool:
        if entry is None:
            return True
        record = entry.record
        if _has_moved(task, record):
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
        count, gone = 0, set(self._store.earlier_ids.values())
        for task in survey.noting(tasks):
            row_digest = task_digest(task)
            entry = self._store.get(row_digest)
            if entry is None and not self._takes_changes:
                raise stored_run.other_input(self._files, f"has no record for row {survey.rows} as it is now")
            gone.discard(str(task.id))
            # What keeps a row from the model is found anew each time, and needs no model.
            order.write(json_line([row_digest, task.kept, task.error and self._work.unusable(task)]))
            if task.error:
                if entry is None or entry.is_new:
                    self._done._add_record(self._work.unusable(task))
            elif self._must_generate(task, entry):
                to_do.write(json_line(task))
                count += 1
            elif entry and entry.is_new:
                self._done._add_record(entry.record)
        if gone and not self._takes_changes:
            raise stored_run.other_input(
                self._files, f"has a record for the id {min(gone)!r}, which the input lacks"
            )
        return count, len(gone)

    def _generate(self, to_do: IO[bytes], count: int) -> None:
        total = self._done.rows + count
        self._work.limit.check(self._done, total, None)
        for task, record in self._work.records((Task(*fields) for fields in _lines(to_do)), count):
            earlier = self._store.get(row_digest := task_digest(task))
            # A value, even a forced one, is worth more than the error of a second try.
            has_a_value = earlier and earlier.record["error"] is None and not _has_moved(task, earlier.record)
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
                count, removed = self._sort(tasks, survey, order, to_do)
                survey.check()
                self._generate(to_do, count)
                settings = store.header["settings"] | {INPUT: survey.digest, KEPT: self._work.settings[KEPT]}
                journal.replace(settings, lambda: self._rows(order), store.begin_replacing)
        except Exception:
            if not store.is_needed:
                store.delete()
            raise
        store.delete()
        journal.summary.generated, journal.summary.removed = self._done.generated, removed
        return journal.summary

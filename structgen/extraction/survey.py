"""Counts and digests the rows of an input as they go by, and notices an id that repeats."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator

from structgen.errors import UsageError, warn
from structgen.extraction.journal import task_digest
from structgen.extraction.rows import Task
from structgen.extraction.run_files import digest


class Survey:
    """`name` is what messages call the input, and `has_keys` says that the user has named the ids' field.

    A repeated id is an error then and in an update, and otherwise a warning.
    """

    def __init__(self, name: str, has_keys: bool, is_update: bool) -> None:
        self._name, self._has_keys, self._needs_unique_ids = name, has_keys, has_keys or is_update
        self.rows = 0
        self._total = hashlib.sha256()
        self._has_usable_row, self._first_error = False, ""
        # A table has ids as text, so 1 and "1" are the same. It is None once a repeat has been reported.
        self._rows_by_id: dict[str, int] | None = {}

    @property
    def digest(self) -> str:
        return self._total.hexdigest()

    def noting(self, tasks: Iterable[Task]) -> Iterator[Task]:
        for task in tasks:
            self.rows += 1
            self._total.update(task_digest(task).encode())
            if task.kept:
                self._total.update(digest(task.kept).encode())
            if task.error:
                self._first_error = self._first_error or task.error
            else:
                self._has_usable_row = True
            # An unusable row may have its number for an id, and that may equal another row's own id.
            if task.id is not None and (self._has_keys or not task.error):
                self._note_id(str(task.id))
            yield task

    def _note_id(self, row_id: str) -> None:
        if self._rows_by_id is None or (first := self._rows_by_id.setdefault(row_id, self.rows)) == self.rows:
            return
        message = f"rows {first:,} and {self.rows:,} of {self._name} have the same id, {row_id!r:.80}."
        if self._needs_unique_ids:
            raise UsageError(f"{message}\nRemove one, or name a field that tells them apart with --id-field.")
        warn(UserWarning(f"{message} Their records can't be told apart. See --id-field."))
        self._rows_by_id = None

    def check(self) -> None:
        """Refuses an input without any usable row."""
        if self._has_usable_row:
            return
        reason = f"no row that can be used. In the first, {self._first_error}" if self.rows else "no rows"
        # A document that can't be read says its own cure, and has no fields to name.
        cure = "" if self._first_error.endswith(".") else ".\nSee --text-field, --id-field and --instruction."
        raise UsageError(f"{self._name} has {reason}{cure}")

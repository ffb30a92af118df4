"""The file that holds every record while an update is unfinished, so that a kill loses none of them.

Its first line is a header, with the settings of the first run and the digest of the results that the update
began from. Each later line has a row's digest, its record, and whether this update made it. The last line
for a row counts. One more kind of line says that the log and the output are being replaced. From then on,
only this file can be trusted.
"""

from __future__ import annotations

import collections
import os
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

from structgen.extraction import log_format, stored_run
from structgen.extraction.run_files import RunFiles, file_digest, foreign, json_line, parsed, sync

_REPLACING = {"replacing": True}


class Entry(NamedTuple):
    """A row's record, and whether this update has made it."""

    record: dict[str, Any]
    is_new: bool


def _results_digest(files: RunFiles) -> str | None:
    return file_digest(files.results_path) if files.results_path.exists() else None


def create(files: RunFiles, settings: dict[str, Any], rows: Iterable[tuple[str, dict[str, Any]]]) -> None:
    """Writes the store under another name first, so that one which exists has all of the earlier records."""
    header = {"structgen": "update", "version": log_format.current_version(), "settings": settings}
    try:
        with files.scratch_path.open("wb") as file:
            file.write(json_line(header | {"results": _results_digest(files)}))
            for row_digest, record in rows:
                file.write(json_line([row_digest, record, False]))
            sync(file)
        files.scratch_path.rename(files.update_path)
    finally:
        files.scratch_path.unlink(missing_ok=True)


class UpdateStore:
    """An open store. It keeps only each record's offset in memory."""

    def __init__(self, files: RunFiles) -> None:
        self._files = files
        self._file: IO[bytes] = files.stack.enter_context(files.update_path.open("a+b"))
        self._file.seek(0)
        self.header = parsed(self._file.readline())
        if not isinstance(self.header, dict) or self.header.get("structgen") != "update":
            raise foreign(files.update_path)
        stored_run.check_version(self.header["version"], files.update_path)
        self._offsets: dict[str, int] = {}
        # These are the ids, as text, of the rows that the update began with.
        self.earlier_ids: set[str] = set()
        # This counts those rows' errors by the row's digest, which all rows without a key share.
        self.earlier_errors: collections.Counter[str] = collections.Counter()
        self.is_replacing = self.has_new_records = False
        self._size = self._file.tell()
        for size, entry in self._whole_lines():
            if entry == _REPLACING:
                self.is_replacing = True
            else:
                self._offsets[entry[0]] = self._size
                self.has_new_records |= entry[2]
                if not entry[2]:
                    self._note_earlier(entry[0], entry[1])
            self._size += size
        self._file.truncate(self._size)

    def _note_earlier(self, row_digest: str, record: dict[str, Any]) -> None:
        if record["id"] is not None:
            self.earlier_ids.add(str(record["id"]))
        if record["error"] is not None:
            self.earlier_errors[row_digest] += 1

    def _whole_lines(self) -> Iterator[tuple[int, Any]]:
        while (entry := parsed(line := self._file.readline())) is not None:
            yield len(line), entry

    @property
    def is_needed(self) -> bool:
        """Whether it has anything that the log and the output lack."""
        return self.is_replacing or self.has_new_records

    def has_lost_its_results(self) -> bool:
        """Whether the user has deleted the output, to start anew. One that was changed is refused."""
        current = _results_digest(self._files)
        if self.is_replacing or current == self.header["results"]:
            return False
        if current is not None:
            raise foreign(self._files.results_path)
        return True

    def get(self, row_digest: str) -> Entry | None:
        if row_digest not in self._offsets:
            return None
        self._file.seek(self._offsets[row_digest])
        _, record, is_new = parsed(self._file.readline())
        return Entry(record, is_new)

    def _append(self, value: Any) -> None:
        line = json_line(value)
        self._file.seek(0, os.SEEK_END)
        self._file.write(line)
        self._file.flush()
        self._size += len(line)

    def add(self, row_digest: str, record: dict[str, Any]) -> None:
        self._offsets[row_digest], self.has_new_records = self._size, True
        self._append([row_digest, record, True])
        self._files.sync_now_and_then(self._file)

    def begin_replacing(self) -> None:
        if self.has_lost_its_results():
            raise self._files.refusal("was deleted during the update")
        self.is_replacing = True
        self._append(_REPLACING)
        sync(self._file)

    def delete(self) -> None:
        self._file.close()
        self._files.update_path.unlink()

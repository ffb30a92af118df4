"""The files of one extraction: their names, their lock, and how their lines are written.

- The records are JSON Lines. They are in the output `OUT` itself or, if that is a table, in `OUT.partial`
  until the table is written.
- The log, `OUT.structgen`, proves what the records were made from. Its first line is a header with the format
  version and the run's settings. Then each row has a line with two digests, of the row and of its record.
  For a table, that line has the record too, and a last line has the table's digest and the summary.
- `OUT.structgen.update` exists only while an update is unfinished. `update_store` describes it.

`log_format` lists the format versions.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from structgen.errors import UsageError
from structgen.extraction.writers import TABLE_SUFFIXES

_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
# The files are synced to the disk at this interval, so a power cut can lose the rows of this many seconds.
_SYNC_SECONDS = 5


def digest(value: Any) -> str:
    """A short hash of JSON data. Logs store it, so it must never change."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    total = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total.update(block)
    return total.hexdigest()


def json_line(value: Any) -> bytes:
    # An id may hold a lone surrogate, which this writes as JSON's own escape.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def parsed(line: bytes) -> Any:
    """The JSON value of a line, or None if the line was cut short or is not JSON."""
    if not line.endswith(b"\n"):
        return None
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())


def foreign(path: Path) -> UsageError:
    return UsageError(
        f"{path} exists, and is not from this run. Move it, or choose another name for the output."
    )


class RunFiles:
    """The paths of one output. Inside `opened`, `log` is open and locked, and `stack` closes other files."""

    def __init__(self, out: str | os.PathLike[str]) -> None:
        self.out = Path(out)
        self.suffix = self.out.suffix.lower()
        if self.suffix not in (*_JSON_LINES_SUFFIXES, *TABLE_SUFFIXES):
            raise UsageError(
                f"the output's name must end in .jsonl, {', '.join(TABLE_SUFFIXES)}, and {out} does not"
            )
        self.is_table = self.suffix in TABLE_SUFFIXES
        self.log_path = Path(f"{self.out}.structgen")
        self.scratch_path = Path(f"{self.out}.structgen.tmp")
        self.update_path = Path(f"{self.out}.structgen.update")
        self.records_path = Path(f"{self.out}.partial") if self.is_table else self.out
        self._others = [self.out, self.records_path, self.scratch_path, self.update_path]
        # These are all the files that a run writes. An input folder that holds them must skip them.
        self.paths = {path.resolve() for path in (self.log_path, *self._others)}
        self._last_sync = time.monotonic()
        self.log: IO[bytes]

    @property
    def results_path(self) -> Path:
        """The file with the results so far. Deleting it makes the next run start anew."""
        return self.out if self.out.exists() else self.records_path

    def refusal(self, reason: str, cure: str = "") -> UsageError:
        has_only_an_update = self.update_path.exists() and not self.results_path.exists()
        return UsageError(
            f"{self.update_path if has_only_an_update else self.results_path} {reason}.\n"
            f"{cure}Choose another name for the output, or delete that one to start anew."
        )

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Opens and locks the log, and turns any error of the disk into a `UsageError`."""
        try:
            if not self.log_path.exists():
                for path in filter(os.path.lexists, self._others):
                    raise foreign(path)
            with contextlib.ExitStack() as self.stack:
                self.log = self.stack.enter_context(self.log_path.open("a+b"))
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

        if not filelock.lock_descriptor(self.log.fileno(), blocking=False):
            raise UsageError(f"another run is writing {self.out}")

    def sync_now_and_then(self, *files: IO[bytes]) -> None:
        if time.monotonic() - self._last_sync > _SYNC_SECONDS:
            for file in files:
                sync(file)
            self._last_sync = time.monotonic()

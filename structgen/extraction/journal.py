"""The files from which a run resumes. They only grow, so a kill can at most cut a last line short.

`OUT.structgen` has a line of settings, then digests of each row and its record, and for a table at last a
digest of the table. The records are JSON Lines: in OUT itself or, until a table is written, in `OUT.partial`.

Formats 1 and 2 differ only in the digest of the schema. For a Python type, format 1 took it from the
mask's schema, which changes as the masks improve, so there the stored values have to vouch for the type.
"""

from __future__ import annotations

import contextlib
import csv
import hashlib
import json
import os
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

from structgen.errors import UsageError
from structgen.extraction.rows import Task
from structgen.extraction.writers import WRITERS
from structgen.extras import require

FORMAT_VERSION = 2

_LINES = (".jsonl", ".ndjson")
_SIGN = b'{"structgen": "extract"'
_RECORD_KEYS = ["id", "value", "error", "finish_reason"]
# A power cut can lose the rows of this many seconds.
_SYNC_SECONDS = 5


@dataclass
class Summary:
    """The counts of an extraction. They include the rows of earlier runs."""

    rows: int = 0
    errors: int = 0
    closed_by_budget: int = 0

    def _count(self, record: dict[str, Any]) -> None:
        self.rows += 1
        self.errors += record["error"] is not None
        self.closed_by_budget += record["finish_reason"] == "budget"


class ValueShape(Protocol):
    """What the stored values of one Python type look like."""

    def fits(self, value: Any) -> bool: ...

    def may_have_keys(self, keys: Collection[str]) -> bool: ...


class Format1Schema(NamedTuple):
    """How to recognize this run's schema in a log of format 1.

    That log has `digest`, unless it was written with another mask for the same Python type. Where that
    can be, `shape` gives what its values must then look like, and otherwise None.
    """

    digest: str
    shape: Callable[[], ValueShape | None]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _line(value: Any) -> bytes:
    # An id may hold a lone surrogate, which this writes as JSON's own escape.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def _file_digest(path: Path) -> str:
    total = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total.update(block)
    return total.hexdigest()


def _parsed(line: bytes) -> Any:
    """None for a line that was cut short."""
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(line) if line.endswith(b"\n") else None
    return None


def _value_keys(table: Path) -> list[str]:
    """The keys of the values that a table was made from. There are none if it has them in one column."""
    if table.suffix.lower() == ".csv":
        with table.open(encoding="utf-8", newline="") as file:
            columns = [name.removeprefix("'") for name in next(csv.reader(file))]
    else:
        columns = require("pyarrow.parquet", "parquet").read_schema(table).names
    keys = columns[1:-2]  # The id comes before them, and the error and the finish reason after.
    return [] if keys == ["value"] else [key.removeprefix("value.") for key in keys]


class Journal:
    """The log and the records of one output. It checks what an earlier run left, and adds to it."""

    def __init__(self, out: str | os.PathLike[str]) -> None:
        self.out = Path(out)
        suffix = self.out.suffix.lower()
        if suffix not in (*_LINES, *WRITERS):
            raise UsageError(f"the output's name must end in .jsonl, .csv or .parquet, and {out} does not")
        self._writer = WRITERS[suffix]() if suffix in WRITERS else None
        self._log_path, self._scratch = Path(f"{self.out}.structgen"), Path(f"{self.out}.structgen.tmp")
        self._records_path = Path(f"{self.out}.partial") if self._writer else self.out
        self.paths = {
            path.resolve() for path in (self.out, self._log_path, self._scratch, self._records_path)
        }
        self.summary, self.is_finished, self._synced = Summary(), False, time.monotonic()
        self._log: IO[bytes]
        self._records: IO[bytes]

    @property
    def _begun(self) -> Path:
        return self.out if self.out.exists() else self._records_path

    def _refusal(self, reason: str) -> UsageError:
        return UsageError(
            f"{self._begun} {reason}.\nChoose another name for the output, or delete that one to start anew."
        )

    def _foreign(self, path: Path) -> UsageError:
        return UsageError(
            f"{path} exists, and is not from this run. Move it, or choose another name for the output."
        )

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Keeps other runs out, and words what the disk refuses."""
        try:
            for path in () if self._log_path.exists() else (self.out, self._records_path, self._scratch):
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
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(self._log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(f"another run is writing {self.out}") from None

    def resume(self, settings: dict[str, Any], tasks: Iterator[Task], format_1: Format1Schema) -> None:
        """Takes from `tasks` those that are done. Nothing is changed until all of them have been checked."""
        self._log.seek(0)
        first = self._log.readline()
        if not _SIGN.startswith(first[: len(_SIGN)]):
            raise self._foreign(self._log_path)
        if not self._begun.exists():
            return self._begin(settings)
        if (
            (header := _parsed(first))
            and self._begun == self._records_path
            and not self._begun.stat().st_size
        ):
            self._records_path.unlink()  # no row was done, so the settings are free to change
            return self._begin(settings)
        shape = self._check_settings(header, settings, format_1)
        if self._writer and self.out.exists():
            return self._check_table(tasks, shape)
        log_size, size = self._log.tell(), 0
        with self._records_path.open("rb") as records:
            for line in records:
                if not line.endswith(b"\n") and b'{"id": '.startswith(line.rstrip(b"\0")[:7]):
                    break
                record, entry = _parsed(line), _parsed(self._log.readline())
                if not isinstance(record, dict) or list(record) != _RECORD_KEYS:
                    raise self._foreign(self._records_path)
                if not isinstance(entry, list):  # a power cut has lost the log's end
                    break
                if entry[1] != digest(record):
                    raise self._refusal(f"has been changed, at line {self.summary.rows + 1}")
                if shape and record["error"] is None and not shape.fits(record["value"]):
                    raise self._other_setting("schema")
                self._check_row(entry[0], next(tasks, None), self.summary.rows + 1)
                self.summary._count(record)
                log_size, size = self._log.tell(), size + len(line)
        self._records = self._files.enter_context(self._records_path.open("ab"))
        self._records.truncate(size)
        self._log.truncate(log_size)
        return None

    def _begin(self, settings: dict[str, Any]) -> None:
        self._log.truncate(0)
        self._log.write(_line({"structgen": "extract", "version": FORMAT_VERSION, "settings": settings}))
        self._sync(self._log)
        self._records = self._files.enter_context(self._records_path.open("xb"))

    def _other_setting(self, name: str) -> UsageError:
        return self._refusal(f"was begun with another {name}, so this run can't resume it")

    def _check_settings(
        self, header: Any, settings: dict[str, Any], format_1: Format1Schema
    ) -> ValueShape | None:
        """Returns the shape that the stored values must have, if the digest can't vouch for the schema."""
        if header is None:
            raise self._foreign(self._begun)
        if header["version"] not in (1, FORMAT_VERSION):
            raise UsageError(
                f"{self._log_path} is in format {header['version']}. Upgrade structgen to resume it."
            )
        expected, shape = json.loads(json.dumps(settings)), None
        if header["version"] == 1:
            expected["schema"] = format_1.digest
            if header["settings"].get("schema") != format_1.digest and (shape := format_1.shape()):
                del expected["schema"]
        for name, value in expected.items():
            if header["settings"].get(name) != value:
                raise self._other_setting(name)
        return shape

    def _check_row(self, stored: str, task: Task | None, number: int) -> None:
        if task is None or stored != digest(task[:2]):
            raise self._refusal(f"was begun with another input, which differs at row {number}")

    def _check_table(self, tasks: Iterator[Task], shape: ValueShape | None) -> None:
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
        self.summary, self.is_finished = Summary(**entry["summary"]), True
        self._records_path.unlink(missing_ok=True)

    @staticmethod
    def _sync(file: IO[bytes]) -> None:
        file.flush()
        os.fsync(file.fileno())

    def add(self, task_digest: str, record: dict[str, Any]) -> None:
        """The log goes first, so that it always covers the records."""
        for file, value in ((self._log, [task_digest, digest(record)]), (self._records, record)):
            file.write(_line(value))
            file.flush()
        self.summary._count(record)
        if time.monotonic() - self._synced > _SYNC_SECONDS:
            self._sync(self._log)
            self._sync(self._records)
            self._synced = time.monotonic()

    def _stored(self) -> Iterable[dict[str, Any]]:
        with self._records_path.open("rb") as records:
            yield from map(json.loads, records)

    def finish(self) -> None:
        self._sync(self._records)
        if self._writer:
            with self._scratch.open("wb") as file:
                self._writer(self._stored, file)
                self._sync(file)
            self._log.write(_line({"table": _file_digest(self._scratch), "summary": vars(self.summary)}))
        self._sync(self._log)
        if self._writer:
            self._records.close()
            if os.path.lexists(self.out):
                raise self._foreign(self.out)
            self._scratch.rename(self.out)
            self._records_path.unlink()

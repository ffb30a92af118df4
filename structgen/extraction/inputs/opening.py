"""Gives the bytes of a file, a pipe or a gzip archive as a file that can seek."""

from __future__ import annotations

import contextlib
import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import IO

from structgen.errors import UsageError
from structgen.extraction.inputs import limits
from structgen.extraction.signatures import GZIP_START, start_of

_PIECE_BYTES = 1 << 20


class UnreadableError(UsageError):
    """A file's bytes can't be had. `reason` says why without naming the file, as a row's error does."""

    def __init__(self, name: str, reason: str | None) -> None:
        super().__init__(f"can't read {name}: {reason}")
        self.reason = reason


def name_unpacked(name: str) -> str:
    """The name that a file has once it is unpacked."""
    return name[: -len(".gz")] if name.lower().endswith(".gz") else name


def suffix_of(name: str) -> str:
    return PurePath(name_unpacked(name)).suffix.lower()


@contextlib.contextmanager
def opened(path: Path | None, name: str, unpack: bool = True) -> Iterator[IO[bytes]]:
    """Opens the file, or standard input if `path` is None. Gzip is told by its content."""
    with contextlib.ExitStack() as stack:
        try:
            file: IO[bytes] = sys.stdin.buffer if path is None else stack.enter_context(path.open("rb"))
            if not file.seekable():
                # A pipe can be read only once, so it is copied to a file.
                piped, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(piped, file)
            if unpack and start_of(file).startswith(GZIP_START):
                packed, file = file, stack.enter_context(tempfile.TemporaryFile())
                _unpack(packed, file, name)
        except OSError as error:
            raise UnreadableError(name, error.strerror) from None
        yield file


def _unpack(packed: IO[bytes], target: IO[bytes], name: str) -> None:
    """The archive is unpacked before any row is read, so that one that is cut short gives no rows at all."""
    limit = max(packed.seek(0, io.SEEK_END) * limits.MAX_GZIP_FACTOR, limits.MAX_GZIP_BYTES_AT_ANY_FACTOR)
    packed.seek(0)
    try:
        with gzip.GzipFile(fileobj=packed, mode="rb") as archive:
            while piece := archive.read(_PIECE_BYTES):
                target.write(piece)
                if target.tell() > limit:
                    raise UnreadableError(
                        name,
                        f"it unpacks to more than {limit:,} bytes, which is the limit for an archive of its "
                        "size. If you trust it, unpack it first",
                    )
    except EOFError:
        raise UnreadableError(name, "the gzip archive is cut short. Get a new copy") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise UnreadableError(name, f"the gzip archive is damaged ({error}). Get a new copy") from None

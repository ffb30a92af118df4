"""Opens a file, a folder or standard input as rows that can be read more than once."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from structgen.errors import UsageError
from structgen.extraction import json_rows
from structgen.extraction.rows import ID_FIELD, BadRow, plain_name
from structgen.extraction.tables import read_table
from structgen.extras import require
from structgen.files import NOT_TEXT, lines_of

_PACKED = {
    b"PK\x03\x04": "is a ZIP archive or an Excel workbook. Save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "is an old Office document. Save the sheet as CSV",
    b"\x1f\x8b": "is compressed. Unpack it, or pipe it through gunzip",
    b"%PDF": "is a PDF. Take its text out first",
}


@contextlib.contextmanager
def open_rows(
    source: str | os.PathLike[str], wanted: Sequence[str], skipped: Collection[Path] = ()
) -> Iterator[Callable[[], Iterator[Any]]]:
    """`wanted` are the fields that are needed, the text's first. `skipped` files of a folder are no rows."""
    path = Path(source)
    if path.is_dir():
        yield lambda: _read_folder(path, wanted[0], skipped)
        return
    name = "standard input" if source == "-" else str(path)
    with contextlib.ExitStack() as stack:
        try:
            file: IO[bytes] = sys.stdin.buffer if source == "-" else stack.enter_context(path.open("rb"))
            if not file.seekable():
                piped, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(piped, file)
        except OSError as error:
            raise UsageError(f"can't read {name}: {error.strerror}") from None
        yield lambda: _read_file(file, path.suffix.lower(), wanted, name)


def _read_file(file: IO[bytes], suffix: str, wanted: Sequence[str], name: str) -> Iterator[Any]:
    file.seek(0)
    start = file.read(4)
    if problem := next((problem for sign, problem in _PACKED.items() if start.startswith(sign)), None):
        raise UsageError(f"{name} {problem}.")
    if start == b"PAR1" or suffix == ".parquet":
        return _read_parquet(file, wanted, name)
    with contextlib.closing(lines_of(file, whole=False)) as pieces:  # type: ignore[type-var]
        first = [*itertools.islice(filter(None, map(str.strip, pieces)), 2)]
    if not first:
        raise UsageError(f"{name} is empty")
    is_lines = suffix in (".jsonl", ".ndjson")
    if not is_lines and suffix != ".json" and (suffix in (".csv", ".tsv") or first[0][0] not in "{["):
        return read_table(lines_of(file), wanted, name)
    # Either kind of JSON is often saved under the other's name.
    if first[0] in ("[", "{") or (first[0].startswith("[{") and (len(first) == 1 or not _is_json(first[0]))):
        is_lines = False
    elif len(first) == 2 and _is_json(first[0]):
        is_lines = True
    if is_lines:
        return json_rows.read_lines(lines_of(file))
    return _unwrapped(json_rows.read_values(lines_of(file, whole=False), name), wanted)


def _is_json(line: str) -> bool:
    return not isinstance(next(json_rows.read_lines(iter([line]))), BadRow)


def _unwrapped(values: Iterator[Any], wanted: Sequence[str]) -> Iterator[Any]:
    """The rows of `{"rows": [...]}`, or of an object of columns as pandas writes it. Both are read whole."""
    match first := list(itertools.islice(values, 2)):
        case [dict() as only] if plain_name(wanted[0]) not in map(plain_name, only):
            lists = [value for value in only.values() if isinstance(value, list)]
            if len(lists) == 1 and (len(only) == 1 or all(isinstance(row, dict) for row in lists[0])):
                first = lists[0]
        case [dict() as only] if all(isinstance(column, list | dict) for column in only.values()):
            columns = {name: dict(enumerate(c)) if isinstance(c, list) else c for name, c in only.items()}
            places = dict.fromkeys(place for column in columns.values() for place in column)
            first = [{name: column.get(place) for name, column in columns.items()} for place in places]
    yield from itertools.chain(first, values)


def _read_parquet(file: IO[bytes], wanted: Sequence[str], name: str) -> Iterator[Any]:
    arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
    try:
        table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        names = table.schema_arrow.names
        if missing := [field for field in wanted if plain_name(field) not in map(plain_name, names)]:
            raise UsageError(f"{name} has no column {missing[0]!r}, only {names!r:.300}.\nSee --text-field.")
        columns = [column for column in names if plain_name(column) in map(plain_name, [ID_FIELD, *wanted])]
        for batch in table.iter_batches(256, columns=columns):
            yield from batch.to_pylist()
    except (arrow.ArrowException, OSError) as error:
        raise UsageError(f"can't read {name} as Parquet: {error}") from None


def _read_folder(folder: Path, text_field: str, skipped: Collection[Path]) -> Iterator[Any]:
    """In the order of their paths, which are their ids. Hidden files are left out."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, name) for name in sorted(files) if not name.startswith(".")):
            if path.resolve() in skipped:
                continue
            name = path.relative_to(folder).as_posix()
            try:
                with path.open("rb") if path.is_file() else contextlib.nullcontext() as file:
                    if file is None or file.read(4).startswith(tuple(_PACKED)):
                        yield BadRow(f"the file {NOT_TEXT}", name)
                    else:
                        yield {ID_FIELD: name, text_field: "".join(lines_of(file))}
            except OSError as error:
                yield BadRow(f"can't read the file: {error.strerror}", name)

"""Opens an extraction's input as rows that can be read more than once.

The input is a file, a folder or standard input. A file's format is told from its content as well as its name,
because files are often saved under the wrong suffix.
"""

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

from structgen.errors import UsageError, warn
from structgen.extraction import json_rows, log_format
from structgen.extraction.documents.formats import format_of, read_document
from structgen.extraction.documents.reading import DocumentError, Reading
from structgen.extraction.input_options import InputOptions
from structgen.extraction.rows import ID_FIELD, SPANS_FIELD, BadRow, plain_name
from structgen.extraction.tables import read_table
from structgen.extras import require
from structgen.files import NOT_TEXT, lines_of, read_text

# These are the first bytes of binary formats that are mistaken for input, each with what to tell the user.
_BINARY_FORMATS = {
    b"PK\x03\x04": "is a ZIP archive or an Excel workbook. Save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "is an old Office document. Save the sheet as CSV",
    b"\x1f\x8b": "is compressed. Unpack it, or pipe it through gunzip",
    b"%PDF": "is a PDF. Take its text out first",
}
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
# While a document is open, Office keeps a file beside it whose name starts like this.
_LOCK_FILE_PREFIX = "~$"


@contextlib.contextmanager
def open_rows(
    source: str | os.PathLike[str],
    wanted: Sequence[str],
    skipped: Collection[Path] = (),
    options: InputOptions | None = None,
) -> Iterator[Callable[[], Iterator[Any]]]:
    """Gives a function that reads the rows, and starts again at the first row on each call.

    `wanted` names the fields that are needed, with the text's field first. `skipped` lists the files in a
    folder that are not rows. If `with_documents` is false, the rows are those that a log from before
    `log_format.FIRST_WITH_DOCUMENTS` was made from.
    """
    path = Path(source)
    options = options or InputOptions()
    documents = _Documents(wanted[0], options.log_version >= log_format.FIRST_WITH_DOCUMENTS)
    if path.is_dir():
        yield lambda: _read_folder(path, wanted[0], skipped, documents)
        return
    name = "standard input" if source == "-" else str(path)
    with contextlib.ExitStack() as stack:
        try:
            file: IO[bytes] = sys.stdin.buffer if source == "-" else stack.enter_context(path.open("rb"))
            if not file.seekable():
                # A pipe can be read only once, so it is copied to a file.
                piped, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(piped, file)
        except OSError as error:
            raise UsageError(f"can't read {name}: {error.strerror}") from None

        def read() -> Iterator[Any]:
            if row := documents.row(file, name, None if source == "-" else path.name):
                return iter([row])
            return _read_file(file, path.suffix.lower(), wanted, name)

        yield read


def read_one_text(name: str) -> str:
    """The text of one file, which may be a document, or of standard input."""
    row = None
    if name != "-" and Path(name).is_file():
        with contextlib.suppress(OSError), Path(name).open("rb") as file:
            row = _Documents("text", are_read=True).row(file, name, None)
    if isinstance(row, BadRow):
        raise UsageError(f"can't read {name}: {row.error}")
    return row["text"] if row else read_text(name)


class _Documents:
    """Makes rows of an input's documents. It gives each warning once, however often the input is read."""

    def __init__(self, text_field: str, are_read: bool) -> None:
        self.are_read = are_read
        self._text_field = text_field
        self._given_warnings: set[str] = set()

    def row(self, file: IO[bytes], name: str, row_id: str | None) -> dict[str, Any] | BadRow | None:
        """The file's row, or None if the file is not to be read as a document."""
        kind = format_of(file, name)
        if kind is None:
            return None
        if not self.are_read:
            self._warn_once(
                "this run was begun before structgen could read documents, and goes on in the same way. "
                "To get the text of PDF, DOCX, HTML and e-mail files, choose another name for the output."
            )
            return None
        reading = Reading([name])
        try:
            text = read_document(file, kind, reading)
        except DocumentError as error:
            return BadRow(str(error), row_id)
        for message in reading.warnings:
            self._warn_once(message)
        return {ID_FIELD: row_id, self._text_field: text}

    def _warn_once(self, message: str) -> None:
        if message not in self._given_warnings:
            self._given_warnings.add(message)
            warn(UserWarning(message))


def _read_file(file: IO[bytes], suffix: str, wanted: Sequence[str], name: str) -> Iterator[Any]:
    file.seek(0)
    start = file.read(4)
    for signature, problem in _BINARY_FORMATS.items():
        if start.startswith(signature):
            raise UsageError(f"{name} {problem}.")
    if start == b"PAR1" or suffix == ".parquet":
        return _read_parquet(file, wanted, name)
    with contextlib.closing(lines_of(file, whole=False)) as pieces:  # type: ignore[type-var]
        filled_lines = filter(None, map(str.strip, pieces))
        first_lines = list(itertools.islice(filled_lines, 2))
    if not first_lines:
        raise UsageError(f"{name} is empty")
    if _is_table(suffix, first_lines[0]):
        return read_table(lines_of(file), wanted, name)
    if _is_json_lines(suffix, first_lines):
        return json_rows.read_lines(lines_of(file))
    return _unwrapped(json_rows.read_values(lines_of(file, whole=False), name), wanted)


def _is_table(suffix: str, first_line: str) -> bool:
    if suffix in (".json", *_JSON_LINES_SUFFIXES):
        return False
    return suffix in (".csv", ".tsv") or not first_line.startswith(("{", "["))


def _is_json_lines(suffix: str, first_lines: list[str]) -> bool:
    """Tells JSON Lines from JSON by the first two lines, since either is often saved under the other's name.

    The suffix decides only where the lines don't.
    """
    first = first_lines[0]
    if first in ("[", "{"):
        return False
    if len(first_lines) == 2 and _is_json(first):
        return True
    if first.startswith("[{"):
        return False
    return suffix in _JSON_LINES_SUFFIXES


def _is_json(line: str) -> bool:
    return not isinstance(next(json_rows.read_lines(iter([line]))), BadRow)


def _unwrapped(values: Iterator[Any], wanted: Sequence[str]) -> Iterator[Any]:
    """Yields the rows of a JSON file, also where its only value is an object that holds them.

    That object is like `{"rows": [...]}`, or has a member for each column as pandas writes it. Either kind
    is read into memory whole.
    """
    rows = list(itertools.islice(values, 2))
    match rows:
        case [dict() as only] if plain_name(wanted[0]) not in map(plain_name, only):
            lists = [value for value in only.values() if isinstance(value, list)]
            if len(lists) == 1 and (len(only) == 1 or all(isinstance(row, dict) for row in lists[0])):
                rows = lists[0]
        case [dict() as only] if all(isinstance(column, list | dict) for column in only.values()):
            rows = _rows_from_columns(only)
    yield from itertools.chain(rows, values)


def _rows_from_columns(given: dict[str, Any]) -> list[dict[str, Any]]:
    """Each column is a list of cells, or an object from the labels of rows to their cells."""
    columns = {
        name: dict(enumerate(column)) if isinstance(column, list) else column
        for name, column in given.items()
    }
    labels = dict.fromkeys(label for column in columns.values() for label in column)
    return [{name: column.get(label) for name, column in columns.items()} for label in labels]


def _read_parquet(file: IO[bytes], wanted: Sequence[str], name: str) -> Iterator[Any]:
    arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
    try:
        table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        names = table.schema_arrow.names
        if missing := [field for field in wanted if plain_name(field) not in map(plain_name, names)]:
            raise UsageError(f"{name} has no column {missing[0]!r}, only {names!r:.300}.\nSee --text-field.")
        columns = [
            column
            for column in names
            if plain_name(column) in map(plain_name, [ID_FIELD, SPANS_FIELD, *wanted])
        ]
        for batch in table.iter_batches(256, columns=columns):
            yield from batch.to_pylist()
    except (arrow.ArrowException, OSError) as error:
        raise UsageError(f"can't read {name} as Parquet: {error}") from None


def _read_folder(
    folder: Path, text_field: str, skipped: Collection[Path], documents: _Documents
) -> Iterator[Any]:
    """Yields a row for each file, in the order of their paths, which are their ids.

    Hidden files and folders are left out, and so are Office's lock files.
    """
    left_out = (".", _LOCK_FILE_PREFIX) if documents.are_read else (".",)
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            path = Path(parent, name)
            if not name.startswith(left_out) and path.resolve() not in skipped:
                yield _row_of_file(path, path.relative_to(folder).as_posix(), text_field, documents)


def _row_of_file(path: Path, row_id: str, text_field: str, documents: _Documents) -> dict[str, Any] | BadRow:
    try:
        # Only a regular file is opened, because opening a named pipe could wait forever.
        if path.is_file():
            with path.open("rb") as file:
                if row := documents.row(file, str(path), row_id):
                    return row
                file.seek(0)
                if not file.read(4).startswith(tuple(_BINARY_FORMATS)):
                    return {ID_FIELD: row_id, text_field: "".join(lines_of(file))}
    except OSError as error:
        return BadRow(f"can't read the file: {error.strerror}", row_id)
    return BadRow(f"the file {NOT_TEXT}", row_id)

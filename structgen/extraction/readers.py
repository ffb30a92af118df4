"""Opens an extraction's input as rows that can be read more than once.

The input is a file, a folder or standard input. The package `inputs` has the parts that this is made of.
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import IO

from structgen.errors import UsageError, warn
from structgen.extraction import log_format
from structgen.extraction.documents.formats import format_of
from structgen.extraction.input_options import InputOptions
from structgen.extraction.inputs.columns import NoTextError, check_columns, fields_in
from structgen.extraction.inputs.file_rows import TABLE_SUFFIXES, FileReader, Read
from structgen.extraction.inputs.folders import read_folder
from structgen.extraction.inputs.legacy import LegacyReader
from structgen.extraction.inputs.opening import name_unpacked, opened
from structgen.extraction.inputs.whole_files import check_fields_of_documents
from structgen.extraction.rows import BadRow, plain_name
from structgen.files import read_text


@contextlib.contextmanager
def open_rows(
    source: str | os.PathLike[str],
    wanted: Sequence[str],
    skipped: Collection[Path] = (),
    options: InputOptions | None = None,
) -> Iterator[Read]:
    """Gives a function that reads the rows, and starts again at the first row on each call.

    `wanted` names the fields that are needed, with the text's field first. `skipped` lists the files in a
    folder that are not rows.
    """
    options = options or InputOptions()
    path = None if source == "-" else Path(source)
    reader = FileReader(wanted, options.encoding, _warning_once())
    legacy = None
    # An older run knew neither option, so a user who gives one asks for the current rules.
    if options.log_version < log_format.FIRST_WITH_DATA_SETS and not (
        options.encoding or options.whole_files
    ):
        legacy = LegacyReader(wanted, options.log_version >= log_format.FIRST_WITH_DOCUMENTS, reader.warn)
    if path and path.is_dir():
        if legacy:
            yield functools.partial(legacy.folder_rows, path, skipped)
        else:
            yield read_folder(path, skipped, reader, options.whole_files)
        return
    name, row_id = (str(path), path.name) if path else ("standard input", None)
    with opened(path, name, unpack=not legacy) as file:
        if legacy:
            yield functools.partial(legacy.file_rows, file, name, row_id)
        else:
            yield _read_file(file, name, row_id, reader, options.whole_files)


def _read_file(file: IO[bytes], name: str, row_id: str | None, reader: FileReader, whole_files: bool) -> Read:
    is_whole = whole_files or format_of(file, name_unpacked(name))
    read = None if is_whole else reader.rows(file, name)
    if read is None:
        check_fields_of_documents(reader.wanted, name)
        row = reader.whole(file, name, row_id)
        if row_id is None and not is_whole:
            # A pipe has no suffix to show that a table of one column was meant.
            reader.warn(
                f"{name} has no header with {reader.wanted[0]!r}, and is read as one document. To confirm "
                "that, pass --whole-files."
            )
        return lambda: iter([row])
    try:
        fields = fields_in(read(), reader.wanted)
    except NoTextError as error:
        if name_unpacked(name).lower().endswith((*TABLE_SUFFIXES, ".parquet", ".xlsx")):
            raise
        raise NoTextError(f"{error} If it is one document, pass --whole-files.") from None
    # Each row of JSON has its own fields. One that lacks the text says so itself, as that row's error.
    if plain_name(reader.wanted[0]) in map(plain_name, fields):
        check_columns(fields, reader.wanted, name)
    return read


def read_one_text(name: str, encoding: str | None = None) -> str:
    """The text of one file, which may be a document, or of standard input."""
    row = None
    if name != "-" and Path(name).is_file():
        with contextlib.suppress(OSError), Path(name).open("rb") as file:
            row = FileReader(["text"], encoding, _warning_once()).document(file, name, None)
    if isinstance(row, BadRow):
        raise UsageError(f"can't read {name}: {row.error}")
    return row["text"] if row else read_text(name, encoding)


def _warning_once() -> Callable[[str], None]:
    """Makes a function that gives each warning once, however often the input is read."""
    return functools.cache(lambda message: warn(UserWarning(message)))

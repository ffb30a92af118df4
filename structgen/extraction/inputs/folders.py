"""Decides whether a folder is one data set or a collection of documents, and reads it as that.

A folder that could be either is refused, so that one more file never changes what a nightly job reads.
"""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Collection, Mapping
from pathlib import Path

from structgen.errors import StructgenError, UsageError
from structgen.extraction.inputs import data_sets
from structgen.extraction.inputs.columns import NoTextError, check_columns, fields_in
from structgen.extraction.inputs.file_rows import TABLE_SUFFIXES, FileReader, Read
from structgen.extraction.inputs.listing import Entry, list_files
from structgen.extraction.inputs.opening import UnreadableError, opened, suffix_of
from structgen.extraction.inputs.whole_files import Row, check_fields_of_documents
from structgen.extraction.rows import BadRow, plain_name

AS_DOCUMENTS = "To read each file as one document, pass --whole-files."


def read_folder(folder: Path, skipped: Collection[Path], reader: FileReader, whole_files: bool) -> Read:
    entries = list_files(folder, skipped, reader.warn)
    if not whole_files:
        if parts := _parts(folder, entries, reader):
            return _read_data_set(folder, parts, reader)
        _warn_of_tables(entries, reader)
    check_fields_of_documents(reader.wanted, str(folder))
    return lambda: (_row_of(entry, reader) for entry in entries)


def _parts(folder: Path, entries: list[Entry], reader: FileReader) -> list[Entry]:
    """The parts of the folder's data set. A folder of documents has none."""
    parts: list[Entry] = []
    others: list[Entry] = []
    for entry in itertools.filterfalse(data_sets.is_side_file, entries):
        (parts if data_sets.is_part(entry) else others).append(entry)
    other = next((entry for entry in others if not entry.problem), None)
    if other is None and parts:
        # Leaving out what can't be read would pass some of the rows off as all of them.
        if broken := next((entry for entry in [*parts, *others] if entry.problem), None):
            raise UsageError(f"can't read all of {folder}. At {broken.id}, {broken.problem}.")
        # A link such as "latest.jsonl" may lead to another part.
        by_target = {
            part.path.resolve(): part for part in sorted(parts, key=lambda part: not part.path.is_symlink())
        }
        distinct = set(by_target.values())
        return [part for part in parts if part in distinct]
    if other and (part := next((part for part in parts if _has_rows_of_text(part, reader, 1)), None)):
        raise UsageError(
            f"{folder} has both files of rows, such as {part.id}, and other files, such as {other.id}.\n"
            f"Give each kind a folder of its own. {AS_DOCUMENTS}"
        )
    return []


def _read_data_set(folder: Path, parts: list[Entry], reader: FileReader) -> Read:
    try:
        # Writers of JSON leave out null fields, so a field has to be in only one of the parts.
        if fields := fields_in(data_sets.rows_of_parts(parts, reader), reader.wanted):
            check_columns(fields, reader.wanted, str(folder))
    except NoTextError as error:
        raise NoTextError(f"{error} {AS_DOCUMENTS}") from None
    return lambda: data_sets.rows_of_parts(parts, reader)


def _has_rows_of_text(entry: Entry, reader: FileReader, count: int) -> bool:
    """Whether the file starts with `count` rows that have the text's field."""
    text_field = reader.wanted[0]
    quiet = dataclasses.replace(reader, wanted=[text_field], warn=lambda message: None)
    if not entry.problem:
        with contextlib.suppress(StructgenError):
            rows = list(itertools.islice(data_sets.rows_of_part(entry, quiet), count))
            fields = [map(plain_name, row) for row in rows if isinstance(row, Mapping)]
            return sum(plain_name(text_field) in names for names in fields) == count
    return False


def _warn_of_tables(entries: list[Entry], reader: FileReader) -> None:
    """Only the first file of each suffix is looked at, so that a large folder is not read once more."""
    for suffix in (*TABLE_SUFFIXES, ".json"):
        entry = next((entry for entry in entries if suffix_of(entry.id) == suffix), None)
        if entry and _has_rows_of_text(entry, reader, 2):
            reader.warn(
                f"{entry.path} has rows of its own, but in a folder each {suffix} file is one document. To "
                "get its rows, name the file itself as the input. To confirm one document, use --whole-files."
            )


def _row_of(entry: Entry, reader: FileReader) -> Row:
    if entry.problem:
        return BadRow(entry.problem, entry.id)
    try:
        with opened(entry.path, entry.id) as file:
            return reader.whole(file, str(entry.path), entry.id)
    except UnreadableError as error:
        return BadRow(f"can't read the file: {error.reason}", entry.id)
    except OSError as error:
        return BadRow(f"can't read the file: {error.strerror}", entry.id)

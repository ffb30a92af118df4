"""Reads the parts of a data set, such as Spark, Hive and DuckDB write into a folder, as one table."""

from __future__ import annotations

import dataclasses
import re
import urllib.parse
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from structgen.errors import UsageError
from structgen.extraction.inputs.file_rows import EmptyFileError, FileReader
from structgen.extraction.inputs.listing import Entry
from structgen.extraction.inputs.opening import name_unpacked, opened, suffix_of
from structgen.extraction.json_rows import JSON_LINES_SUFFIXES
from structgen.extraction.rows import BadRow, plain_name
from structgen.extraction.signatures import PARQUET_START, start_of

_PART_SUFFIXES = (*JSON_LINES_SUFFIXES, ".parquet", ".parq", ".pq", ".xlsx", ".xlsm")
# A file of JSON or CSV may well be one document, so it is a part only under the name that Spark gives one.
_SPARK_NAME = re.compile(r"part-\d{5}[\w-]*(\.c\d+)?(\.(json|csv|tsv))?")
_SIDE_FILE = re.compile(
    r"(.*/)?(_SUCCESS|_(common_)?metadata|_(started|committed)_\w+|_temporary/.*|[^/]*\.crc"
    r"|(README|LICEN[CS]E)(\.md|\.txt)?)"
)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_side_file(entry: Entry) -> bool:
    """Whether the file is one that stands beside a data set's parts, and holds none of its rows."""
    return bool(_SIDE_FILE.fullmatch(entry.id))


def is_part(entry: Entry) -> bool:
    suffix = suffix_of(entry.id)
    if suffix in _PART_SUFFIXES or _SPARK_NAME.fullmatch(name_unpacked(entry.path.name)):
        return True
    if suffix or entry.problem:
        return False
    # Hive gives its Parquet files no suffix.
    try:
        with entry.path.open("rb") as file:
            return start_of(file) == PARQUET_START
    except OSError:
        return False


def rows_of_parts(parts: Sequence[Entry], reader: FileReader) -> Iterator[Any]:
    for part in parts:
        yield from rows_of_part(part, reader)


def rows_of_part(part: Entry, reader: FileReader) -> Iterator[Any]:
    name, text_field = str(part.path), reader.wanted[0]
    partition = _partition(part.id)
    in_path = set(map(plain_name, partition))
    wanted = [text_field, *(field for field in reader.wanted[1:] if plain_name(field) not in in_path)]
    with opened(part.path, name) as file:
        try:
            read = dataclasses.replace(reader, wanted=wanted).rows(file, name)
        except EmptyFileError:
            return  # A worker that had no rows leaves an empty part.
        if read is None:
            raise UsageError(
                f"{name} is named like a part of a data set, but has no rows. See --whole-files."
            )
        for row in read():
            if isinstance(row, BadRow):
                yield BadRow(f"in {part.id}, {row.error}", row.id)
            elif partition and isinstance(row, str | dict):
                yield partition | ({text_field: row} if isinstance(row, str) else row)
            else:
                yield row


def _partition(path: str) -> dict[str, str | None]:
    """The columns that a path such as "region=eu/year=2031/part-0.parquet" gives its rows."""
    pairs = [
        map(urllib.parse.unquote, folder.split("=", 1))
        for folder in PurePosixPath(path).parts[:-1]
        if "=" in folder
    ]
    return {column: None if value == _HIVE_NULL else value for column, value in pairs}

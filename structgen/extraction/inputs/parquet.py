"""Reads an extraction's rows from Parquet."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import IO, Any

from structgen.errors import UsageError
from structgen.extraction.documents.limits import MAX_CHARACTERS
from structgen.extraction.inputs.columns import check_columns, used_columns
from structgen.extras import require

_BATCH_ROWS = 256


def read_parquet(file: IO[bytes], wanted: Sequence[str], name: str) -> Iterator[Any]:
    arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
    try:
        table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        check_columns(table.schema_arrow.names, wanted, name)
        for batch in table.iter_batches(_BATCH_ROWS, columns=used_columns(table.schema_arrow.names, wanted)):
            # Very long texts become Python's strings one at a time.
            step = 1 if batch.nbytes > MAX_CHARACTERS else _BATCH_ROWS
            for start in range(0, len(batch), step):
                yield from batch.slice(start, step).to_pylist()
    except (arrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise UsageError(f"can't read {name} as Parquet: {error}") from None

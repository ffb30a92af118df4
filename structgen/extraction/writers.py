"""Picks the writer of a table's format. A writer reads the records once, and never holds them all."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import IO, Any, TypeAlias

from structgen.extraction.layout import Layout
from structgen.extraction.table_output import to_csv, to_parquet, to_xlsx
from structgen.extras import require

Writer: TypeAlias = Callable[[Iterable[dict[str, Any]], IO[bytes]], None]

_FORMATS = {".csv": to_csv.write, ".parquet": to_parquet.write, ".xlsx": to_xlsx.write}
# A format may need a module, which an extra brings.
_NEEDS = {".parquet": ("pyarrow.parquet", "parquet"), ".xlsx": ("openpyxl", "xlsx")}
TABLE_SUFFIXES = tuple(_FORMATS)


def table_writer(suffix: str, layout: Layout) -> Writer:
    """A writer is made before the run, so that a missing package shows at once."""
    if suffix in _NEEDS:
        require(*_NEEDS[suffix])
    return functools.partial(_FORMATS[suffix], layout)

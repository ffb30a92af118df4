"""Takes rows that a program holds in memory: any iterable, or a table of pandas, Polars or pyarrow.

A table is told by its methods, so that none of those libraries has to be installed.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from structgen.errors import UsageError
from structgen.extraction.inputs.columns import check_columns, check_distinct, used_columns

# A table's cells become Python's values this many rows at a time.
_BATCH_ROWS = 1024


def rows_in_memory(rows: Any, wanted: Sequence[str]) -> Iterable[Any]:
    """`wanted` names the fields that are needed, with the text's field first."""
    if hasattr(rows, "iloc"):
        return _from_pandas(rows, wanted)
    if hasattr(rows, "collect_schema"):  # This is a DataFrame or a LazyFrame of Polars.
        return _from_polars(rows, _checked(rows.collect_schema().names(), wanted))
    if hasattr(rows, "to_pylist") and hasattr(rows, "select"):  # This is a Table or a RecordBatch of pyarrow.
        return _from_arrow(rows.select(_checked(rows.schema.names, wanted)))
    if hasattr(rows, "to_pylist"):  # This is one column of pyarrow.
        return _from_arrow(rows)
    if isinstance(rows, dict | bytes) or not isinstance(rows, Iterable):
        raise UsageError(
            f"rows are texts or dicts in any iterable, a DataFrame or a path, not a {type(rows).__name__}"
        )
    return rows


def _checked(columns: list[Any], wanted: Sequence[str]) -> list[Any]:
    check_columns(columns, wanted, "the DataFrame")
    used = used_columns(columns, wanted)
    check_distinct(used, used, "the DataFrame")
    return used


def _from_pandas(table: Any, wanted: Sequence[str]) -> Iterator[Any]:
    is_series = table.ndim == 1
    if is_series and len(table) and isinstance(table.iloc[0], dict):
        return map(_plain, table)
    columns = [(wanted[0], table)] if is_series else list(table.items())
    # An index that was made from a column and kept beside it adds nothing.
    levels = [name for name in table.index.names if name is not None and name not in dict(columns)]
    columns += [(name, table.index.get_level_values(name).to_series()) for name in levels]
    used = _checked([name for name, _ in columns], wanted)
    return _pandas_rows({name: column for name, column in columns if name in used}, len(table))


def _pandas_rows(columns: dict[Any, Any], count: int) -> Iterator[dict[Any, Any]]:
    # Each column is converted on its own, because a row of pandas turns integers beside floats into floats.
    for start in range(0, count, _BATCH_ROWS):
        batch = [_pandas_cells(column.iloc[start : start + _BATCH_ROWS]) for column in columns.values()]
        for cells in zip(*batch, strict=True):
            yield dict(zip(columns, cells, strict=True))


def _pandas_cells(column: Any) -> list[Any]:
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return [None if is_missing else _plain(cell) for cell, is_missing in cells]


def _from_polars(table: Any, columns: list[str]) -> Iterator[dict[str, Any]]:
    for row in table.lazy().select(columns).collect().iter_rows(named=True):
        yield {name: _plain(cell) for name, cell in row.items()}


def _from_arrow(table: Any) -> Iterator[Any]:
    for start in range(0, len(table), _BATCH_ROWS):
        yield from map(_plain, table.slice(start, _BATCH_ROWS).to_pylist())


def _plain(value: Any) -> Any:
    """The value with None for NaN, and with Python's own types for those of numpy."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return None if isinstance(value, float) and math.isnan(value) else value

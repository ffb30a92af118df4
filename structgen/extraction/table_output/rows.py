"""Turns records into the rows of a table, and keeps what has no place in their cells."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from structgen.extraction.layout import Column, Layout
from structgen.extraction.table_output.cells import as_json
from structgen.extraction.table_output.tally import Tally

# This has the parts of one value that their cells don't hold, by their JSON Pointers.
Overflow: TypeAlias = dict[str, Any]
# This function makes a format's cell of JSON data that is not null. It may add to the overflow.
CellMaker: TypeAlias = Callable[[Column, Any, Overflow], Any]


class Rows:
    """The rows of one table."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._overflow_index = layout.columns.index(layout.overflow_column)
        self._overflowed = Tally(
            "values that have no column, or don't fit theirs",
            f'The column "{layout.overflow_column.name}" has them exactly. To give them a cell, declare '
            "their keys, digits or time zones in the schema.",
        )

    def of(self, records: Iterable[dict[str, Any]], make: CellMaker | None = None) -> Iterator[list[Any]]:
        """Yields each record's cells. Without `make`, they stay JSON data, apart from the overflow's text."""
        columns = self._layout.columns
        for record in records:
            cells, overflow = self._layout.cells(record), self._layout.without_column(record["value"])
            if make:
                cells = [
                    None if cell is None else make(column, cell, overflow)
                    for column, cell in zip(columns, cells, strict=True)
                ]
            for pointer in overflow:
                self._overflowed.add(pointer, record["id"])
            if overflow:
                cells[self._overflow_index] = as_json(overflow)
            yield cells

    def report(self) -> None:
        self._overflowed.report()

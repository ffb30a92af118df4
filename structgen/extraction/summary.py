"""The counts of an extraction, and the limit on its errors."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from structgen.errors import StructgenError, UsageError

# A share of errors is judged early only after this many rows, unless the end can no longer be within it.
_ROWS_BEFORE_JUDGING = 50
# An early stop needs so many standard deviations more errors than the limit, so chance seldom causes one.
_DEVIATIONS = 3


@dataclass
class Summary:
    """The counts of an extraction. The first four include the rows of earlier runs."""

    rows: int = 0
    errors: int = 0
    closed_by_budget: int = 0
    # The rows with a value that structgen chose or cut. They include those that the budget closed.
    forced: int = 0
    # These count what this call did: the rows that it gave to the model, and those that an update dropped.
    generated: int = field(default=0, compare=False, repr=False)
    removed: int = field(default=0, compare=False, repr=False)

    def _add_record(self, record: dict[str, Any]) -> None:
        self.rows += 1
        self.errors += record["error"] is not None
        self.closed_by_budget += record["finish_reason"] == "budget"
        self.forced += is_forced(record)

    def _of_the_table(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in ("rows", "errors", "closed_by_budget", "forced")}


def is_forced(record: dict[str, Any]) -> bool:
    return record["error"] is None and bool(record.get("forced"))


class TooManyErrorsError(StructgenError):
    """A run has stopped at `max_errors`. `summary` counts the rows that the limit applied to."""

    def __init__(self, message: str, summary: Summary) -> None:
        super().__init__(message, summary)
        self.summary = summary

    def __str__(self) -> str:
        return str(self.args[0])


class ErrorLimit:
    """`limit` is a count if it is an int, and a share if it is a float."""

    def __init__(self, limit: float | None) -> None:
        is_count = isinstance(limit, int) and not isinstance(limit, bool) and limit >= 0
        if not (limit is None or is_count or (isinstance(limit, float) and 0 <= limit <= 1)):
            raise UsageError(
                f"max_errors is a count, such as 10, or a share from 0.0 to 1.0, not {limit!r:.60}"
            )
        self._limit = limit

    def _is_exceeded(self, errors: int, rows: int, total: int | None) -> bool:
        if self._limit is None or isinstance(self._limit, int):
            return self._limit is not None and errors > self._limit
        if total is not None and errors > round(self._limit * max(total, rows), 9):
            return True
        expected = self._limit * rows
        return rows >= _ROWS_BEFORE_JUDGING and errors > expected + _DEVIATIONS * math.sqrt(expected)

    def check(self, summary: Summary, total: int | None, last_error: str | None) -> None:
        """Raises if the rows so far have too many errors. `total` is the number of rows to do, if known."""
        if self._is_exceeded(summary.errors, summary.rows, total):
            example = f" The last is: {last_error}" if last_error else ""
            raise TooManyErrorsError(
                f"the run stopped, since {summary.errors:,} of {summary.rows:,} rows have an error, and "
                f"max_errors is {self._limit}.{example}\n"
                "Its rows are kept. Mend the cause and add --update --redo errors, or raise the limit.",
                summary,
            )

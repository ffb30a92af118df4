"""Takes rows that a program holds in memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from structgen.errors import UsageError


def rows_in_memory(rows: Any, wanted: Sequence[str]) -> Iterable[Any]:
    """`wanted` names the fields that are needed, with the text's field first."""
    if hasattr(rows, "iterrows") or isinstance(rows, dict | bytes) or not isinstance(rows, Iterable):
        raise UsageError(f"rows are texts or dicts in any iterable, or a path, not a {type(rows).__name__}")
    return rows

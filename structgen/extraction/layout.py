"""The columns of an extraction's table."""

from __future__ import annotations

from collections.abc import Sequence

from structgen.compilers.base import Constraint


class Layout:
    """The columns for the values of one constraint, with these input fields kept."""

    def __init__(
        self, constraint: Constraint, kept: Sequence[str] = (), has_confidence: bool = False
    ) -> None:
        self.constraint, self.kept, self.has_confidence = constraint, kept, has_confidence

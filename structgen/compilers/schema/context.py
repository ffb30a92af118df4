"""What one compile shares: its allowance of work, and the keywords that it has relaxed."""

from __future__ import annotations

from typing import NamedTuple

from structgen.compilers.schema.documents import Node
from structgen.errors import LimitError, UnsupportedError

# A step is one pair of shapes combined, or a few of their keys, and takes about 3 µs.
MAX_STEPS = 250_000


class Keyword(NamedTuple):
    """A keyword at its place in a schema."""

    path: str
    name: str
    reason: str = ""

    def __str__(self) -> str:
        return f'"{self.name}" at {self.path}' + (f": {self.reason}" if self.reason else "")


class Context:
    def __init__(self, relax: bool) -> None:
        self.relax = relax
        self.relaxed: dict[Keyword, None] = {}
        self.place: Node | None = None  # the schema that is being combined
        self._steps = 0

    def spend(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise LimitError(
                f"the schema passes the limit of {MAX_STEPS:,} steps to combine its alternatives, near "
                f"{self.place.path if self.place else '#'}.\n"
                'Use "anyOf" for "oneOf", or give the alternatives a "const" property that tells them apart.'
            )

    def unsupported(self, node: Node, keyword: str, reason: str, cure: str = "Rewrite it") -> None:
        """Refuses, unless the caller asked to go on without what can't be enforced."""
        if not self.relax:
            separator = "\n" if reason.startswith(" ") else ": "
            raise UnsupportedError(
                f'can\'t enforce "{keyword}" at {node.path}{separator}{reason}\n'
                f'{cure}, or pass unsupported="relax" to generate without it.'
            )
        self.relaxed[Keyword(node.path, keyword, reason.rpartition("^ ")[2])] = None

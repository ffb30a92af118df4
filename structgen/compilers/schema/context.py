"""What the stages of one compile share: the work done so far, and the keywords that were relaxed."""

from __future__ import annotations

from typing import NamedTuple

from structgen.compilers.quotes.source_text import SourceText
from structgen.compilers.schema.documents import Node
from structgen.errors import LimitError, UnsupportedError

# This is the work limit. One step combines a pair of shapes, or a few of their keys, and takes about 3 µs.
MAX_STEPS = 250_000


class Keyword(NamedTuple):
    """A keyword at its place in a schema."""

    path: str
    name: str
    reason: str = ""

    def __str__(self) -> str:
        return f'"{self.name}" at {self.path}' + (f": {self.reason}" if self.reason else "")


class Context:
    """Counts one compile's work, and decides what happens to a keyword that can't be enforced."""

    def __init__(self, relax: bool, source: SourceText | None = None) -> None:
        self.relax, self.source = relax, source
        self.relaxed: dict[Keyword, None] = {}
        # This is the subschema that is being combined, which the error names if the work limit is exceeded.
        self.place: Node | None = None
        self._steps = 0

    def spend(self, steps: int = 1) -> None:
        """Counts work, and raises `LimitError` once the total exceeds the work limit."""
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise LimitError(
                f"the schema exceeds the limit of {MAX_STEPS:,} steps to combine its alternatives, near "
                f"{self.place.path if self.place else '#'}.\n"
                'Use "anyOf" for "oneOf", or give the alternatives a "const" property that tells them apart.'
            )

    def unsupported(self, node: Node, keyword: str, reason: str, cure: str = "Rewrite it") -> None:
        """Raises `UnsupportedError` for a keyword, or records it as relaxed if the user asked for that.

        `reason` is a clause, or else an indented excerpt of a pattern with carets and a note. Of an excerpt,
        only the note is recorded. `cure` tells the user what to do.
        """
        if not self.relax:
            separator = "\n" if reason.startswith(" ") else ": "
            raise UnsupportedError(
                f'can\'t enforce "{keyword}" at {node.path}{separator}{reason}\n'
                f'{cure}, or pass unsupported="relax" to generate without it.'
            )
        self.relaxed[Keyword(node.path, keyword, reason.rpartition("^ ")[2])] = None

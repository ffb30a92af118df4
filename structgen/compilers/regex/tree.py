"""The syntax tree of a regular expression.

It has only five kinds of node. Groups leave no node, flags are applied while parsing, and anchors and word
boundaries are written as lookarounds. Nodes are compared by identity.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from structgen.compilers import charsets
from structgen.compilers.charsets import CharSet


@dataclass(slots=True, eq=False)
class Chars:
    """Matches one character out of a set."""

    chars: CharSet


@dataclass(slots=True, eq=False)
class Sequence:
    """Matches its items one after another."""

    items: tuple[Tree, ...]


@dataclass(slots=True, eq=False)
class Either:
    """Matches any one of its options."""

    options: tuple[Tree, ...]


@dataclass(slots=True, eq=False)
class Repeat:
    """Matches its item `low` to `high` times. A `high` of None sets no limit."""

    item: Tree
    low: int
    high: int | None
    # Laziness only chooses among the possible matches, so it matters only to a grammar's terminal.
    lazy: bool = False


@dataclass(slots=True, eq=False)
class Look:
    """A lookahead or a lookbehind. It reads no character, and tests whether `body` matches at this place."""

    body: Tree
    ahead: bool
    negated: bool


Tree: TypeAlias = Chars | Sequence | Either | Repeat | Look

ANY = Chars(charsets.ANY)
NEWLINE = Chars(charsets.of("\n"))
# The start of a text is the place with no character behind it, and the end has none ahead.
START = Look(ANY, ahead=False, negated=True)
END = Look(ANY, ahead=True, negated=True)
# Python's "$" also matches before a last line break.
END_OR_LAST_LINE = Look(Sequence((Repeat(NEWLINE, 0, 1), END)), ahead=True, negated=False)


def has_look(tree: Tree) -> bool:
    """Whether a tree has any lookaround, including an anchor or a word boundary."""
    match tree:
        case Chars():
            return False
        case Sequence(parts) | Either(parts):
            return any(map(has_look, parts))
        case Repeat(item):
            return has_look(item)
    return True


def lengths(tree: Tree) -> tuple[int, float]:
    """A lower and an upper bound on the number of characters in a match. The upper one may be infinite."""
    match tree:
        case Chars():
            return 1, 1
        case Sequence(items):
            spans = [lengths(item) for item in items]
            return sum(low for low, _ in spans), sum(high for _, high in spans)
        case Either(options):
            spans = [lengths(option) for option in options]
            return min(low for low, _ in spans), max(high for _, high in spans)
        case Repeat(item, low, high):
            least, most = lengths(item)
            if high == 0 or most == 0:
                return 0, 0
            unbounded = high is None or most * high > 2**53
            return min(least * low, 2**53), float("inf") if unbounded else most * (high or 0)
    return 0, 0

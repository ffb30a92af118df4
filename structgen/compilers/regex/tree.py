"""The syntax tree of a regular expression. Anchors and word boundaries are lookarounds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from structgen.compilers import charsets
from structgen.compilers.charsets import CharSet


@dataclass(slots=True, eq=False)
class Chars:
    chars: CharSet


@dataclass(slots=True, eq=False)
class Sequence:
    items: tuple[Tree, ...]


@dataclass(slots=True, eq=False)
class Either:
    options: tuple[Tree, ...]


@dataclass(slots=True, eq=False)
class Repeat:
    item: Tree
    low: int
    high: int | None
    lazy: bool = False  # it picks among matches, so it matters only to a grammar's terminal


@dataclass(slots=True, eq=False)
class Look:
    body: Tree
    ahead: bool
    negated: bool


Tree: TypeAlias = Chars | Sequence | Either | Repeat | Look

ANY = Chars(charsets.ANY)
NEWLINE = Chars(charsets.of("\n"))
START = Look(ANY, ahead=False, negated=True)
END = Look(ANY, ahead=True, negated=True)
# Python's "$" also matches before a last line break.
END_OR_LAST_LINE = Look(Sequence((Repeat(NEWLINE, 0, 1), END)), ahead=True, negated=False)


def has_look(tree: Tree) -> bool:
    match tree:
        case Chars():
            return False
        case Sequence(parts) | Either(parts):
            return any(map(has_look, parts))
        case Repeat(item):
            return has_look(item)
    return True


def lengths(tree: Tree) -> tuple[int, float]:
    """Bounds on the characters in a match."""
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

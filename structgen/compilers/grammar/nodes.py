"""The syntax tree of a grammar, which is the same for Lark and for GBNF.

Nodes compare and hash by identity, so the later stages can share a node and use it as a key cheaply.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn, TypeAlias

from structgen.compilers.expr import Expr
from structgen.compilers.regex.parser import excerpt
from structgen.compilers.regex.tree import Tree
from structgen.errors import ConstraintError, StructgenError


class Place(NamedTuple):
    """A span of a grammar's text, for error messages. `text` is the whole grammar."""

    text: str
    start: int
    end: int

    def fail(self, note: str, error: type[StructgenError] = ConstraintError) -> NoReturn:
        """Raises an error that gives the line and column, and shows `note` under the marked span."""
        line = self.text.count("\n", 0, self.start) + 1
        line_start = self.text.rfind("\n", 0, self.start) + 1
        column = self.start - line_start
        shown = self.text[line_start:].partition("\n")[0]
        carets = excerpt(shown, column, min(self.end - line_start, len(shown)), note)
        raise error(f"at line {line}, column {column + 1}\n{carets}")


@dataclass(slots=True, eq=False)
class Name:
    """A use of a rule or a terminal. A name that the compiler has added has no place."""

    name: str
    place: Place | None = None
    arguments: tuple[Node, ...] = ()  # Only a use of a Lark template has arguments.


@dataclass(slots=True, eq=False)
class Pattern:
    """A string, a character class or a regex, as a parsed regex."""

    tree: Tree
    place: Place


@dataclass(slots=True, eq=False)
class Special:
    """A token of the model's vocabulary, given by its name or its id."""

    token: str | int
    place: Place


@dataclass(slots=True, eq=False)
class Terminal:
    """A compiled leaf. `resolution` makes one of each `Pattern`, `Special`, and `Name` of a terminal."""

    expression: Expr
    nullable: bool  # This is true if the terminal matches the empty text.
    is_lexeme: bool = False  # This is true if it has a repetition, which many tokens may fit inside.


@dataclass(slots=True, eq=False)
class Sequence:
    """The items, one after another."""

    items: tuple[Node, ...]


@dataclass(slots=True, eq=False)
class Either:
    """Any one of the items."""

    items: tuple[Node, ...]


@dataclass(slots=True, eq=False)
class Repeat:
    """From `low` to `high` repetitions of the item. A `high` of None sets no upper bound."""

    item: Node
    low: int
    high: int | None


Node: TypeAlias = Name | Pattern | Special | Terminal | Sequence | Either | Repeat
Rules: TypeAlias = dict[str, Node]

EMPTY = Sequence(())
COUNTS: dict[str, tuple[int, int | None]] = {"*": (0, None), "+": (1, None), "?": (0, 1)}


class Definition(NamedTuple):
    """What a grammar says about one rule or terminal. A Lark template has parameters."""

    body: Node | None  # The body is None for a name that is only declared, with %declare.
    place: Place
    is_terminal: bool = False
    parameters: tuple[str, ...] = ()


@dataclass
class Source:
    """A grammar as it was written: its default start rule, its definitions, and what it ignores."""

    start: str
    definitions: dict[str, Definition] = field(default_factory=dict)
    ignored: list[Node] = field(default_factory=list)

    def define(self, name: str, definition: Definition) -> None:
        if name in self.definitions:
            definition.place.fail(f"{name} is defined twice. Join the definitions with |")
        self.definitions[name] = definition


def sequence(*items: Node) -> Node:
    """The items in order. `EMPTY` items are dropped, and a single item is returned as it is."""
    kept = [item for item in items if item is not EMPTY]
    if not kept:
        return EMPTY
    return kept[0] if len(kept) == 1 else Sequence(tuple(kept))


def either(*items: Node) -> Node:
    return items[0] if len(items) == 1 else Either(items)


def names_in(node: Node) -> Iterator[Name]:
    """Every use of a name in the node, including those in a template's arguments."""
    match node:
        case Name(arguments=items) | Sequence(items) | Either(items):
            if isinstance(node, Name):
                yield node
            for item in items:
                yield from names_in(item)
        case Repeat(item):
            yield from names_in(item)

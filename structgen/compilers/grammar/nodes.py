"""A grammar as both syntaxes give it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn, TypeAlias

from structgen.compilers.expr import Expr
from structgen.compilers.regex.parser import excerpt
from structgen.compilers.regex.tree import Tree
from structgen.errors import ConstraintError, StructgenError


class Place(NamedTuple):
    text: str
    start: int
    end: int

    def fail(self, note: str, error: type[StructgenError] = ConstraintError) -> NoReturn:
        line, line_start = self.text.count("\n", 0, self.start) + 1, self.text.rfind("\n", 0, self.start) + 1
        shown, column = self.text[line_start:].partition("\n")[0], self.start - line_start
        carets = excerpt(shown, column, min(self.end - line_start, len(shown)), note)
        raise error(f"at line {line}, column {column + 1}\n{carets}")


@dataclass(slots=True, eq=False)
class Name:
    name: str
    place: Place | None = None
    arguments: tuple[Node, ...] = ()  # of a Lark template


@dataclass(slots=True, eq=False)
class Pattern:
    tree: Tree
    place: Place


@dataclass(slots=True, eq=False)
class Special:
    token: str | int
    place: Place


@dataclass(slots=True, eq=False)
class Terminal:
    """What the three above become, unless they name a rule."""

    expression: Expr
    nullable: bool
    is_lexeme: bool = False


@dataclass(slots=True, eq=False)
class Sequence:
    items: tuple[Node, ...]


@dataclass(slots=True, eq=False)
class Either:
    items: tuple[Node, ...]


@dataclass(slots=True, eq=False)
class Repeat:
    item: Node
    low: int
    high: int | None


Node: TypeAlias = Name | Pattern | Special | Terminal | Sequence | Either | Repeat
Rules: TypeAlias = dict[str, Node]

EMPTY = Sequence(())
COUNTS: dict[str, tuple[int, int | None]] = {"*": (0, None), "+": (1, None), "?": (0, 1)}


class Definition(NamedTuple):
    body: Node | None  # None if it is only declared
    place: Place
    is_terminal: bool = False
    parameters: tuple[str, ...] = ()


@dataclass
class Source:
    start: str
    definitions: dict[str, Definition] = field(default_factory=dict)
    ignored: list[Node] = field(default_factory=list)

    def define(self, name: str, definition: Definition) -> None:
        if name in self.definitions:
            definition.place.fail(f"{name} is defined twice. Join the definitions with |")
        self.definitions[name] = definition


def sequence(*items: Node) -> Node:
    kept = [item for item in items if item is not EMPTY]
    return EMPTY if not kept else kept[0] if len(kept) == 1 else Sequence(tuple(kept))


def either(*items: Node) -> Node:
    return items[0] if len(items) == 1 else Either(items)


def names_in(node: Node) -> Iterator[Name]:
    match node:
        case Name(arguments=items) | Sequence(items) | Either(items):
            yield from [node] if isinstance(node, Name) else []
            for item in items:
                yield from names_in(item)
        case Repeat(item):
            yield from names_in(item)

"""The syntax tree of a grammar, which is the same for Lark and for GBNF.

Nodes compare and hash by identity, so the later stages can share a node and use it as a key cheaply.
"""

from __future__ import annotations

from collections import abc
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn, TypeAlias

from structgen.compilers import expr
from structgen.compilers.expr import Expr
from structgen.compilers.regex.parser import excerpt
from structgen.compilers.regex.tree import Tree
from structgen.errors import ConstraintError, StructgenError


class Place(NamedTuple):
    """A span of a grammar's text, for error messages. `text` is the whole grammar."""

    text: str
    start: int
    end: int
    file: str = ""  # Only an imported file has a name here.

    def fail(self, note: str, error: type[StructgenError] = ConstraintError) -> NoReturn:
        """Raises an error that gives the line and column, and shows `note` under the marked span."""
        line = self.text.count("\n", 0, self.start) + 1
        line_start = self.text.rfind("\n", 0, self.start) + 1
        column = self.start - line_start
        shown = self.text[line_start:].partition("\n")[0]
        carets = excerpt(shown, column, min(self.end - line_start, len(shown)), note)
        raise error(f"{self.file and f'in {self.file}, '}at line {line}, column {column + 1}\n{carets}")


@dataclass(slots=True, eq=False)
class Name:
    """A use of a rule or a terminal. A name that the compiler has added has no place."""

    name: str
    place: Place | None = None
    arguments: tuple[Node, ...] = ()  # Only a use of a Lark template has arguments.


@dataclass(slots=True, eq=False)
class Literal:
    """A string."""

    text: str
    place: Place
    ignores_case: bool = False


@dataclass(slots=True, eq=False)
class Pattern:
    """A character class or a regex, parsed and as it was written."""

    tree: Tree
    place: Place
    source: str
    flags: str = ""


@dataclass(slots=True, eq=False)
class Special:
    """One token of the model's vocabulary: the one with a name, any in some ranges of ids, or any other."""

    tokens: str | tuple[tuple[int, int], ...]
    place: Place
    is_negated: bool = False


@dataclass(slots=True, eq=False)
class Json:
    """The values of a JSON Schema."""

    text: str
    place: Place


@dataclass(slots=True, eq=False)
class Both:
    """In a terminal, the texts that both parts match."""

    left: Node
    right: Node
    place: Place


@dataclass(slots=True, eq=False)
class Not:
    """In a terminal, the texts that the item does not match."""

    item: Node
    place: Place


@dataclass(slots=True, eq=False)
class Earliest:
    """A terminal's body that ends at its first match. `stop` is its last part, if that came from `stop=`."""

    item: Node
    stop: Node | None


@dataclass(slots=True, eq=False)
class Terminal:
    """A compiled leaf. In a rule, it stands for those of its texts that are not empty."""

    expression: Expr
    nullable: bool
    is_lexeme: bool = False  # This is true if it has a repetition, which many tokens may fit inside.
    # A string or a regex has its node here, and all but a plain string has its regex too.
    written: Node | None = None
    pattern: Tree | None = None
    # This is true if its matches depend on the text around them. Only `lexer` knows its texts then.
    needs_context: bool = False
    # These are its alternatives, if each has to be matched on its own.
    options: abc.Sequence[Terminal] = ()

    def nonempty(self) -> Expr:
        return expr.minus(self.expression, expr.EMPTY) if self.nullable else self.expression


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


Node: TypeAlias = (
    Name | Literal | Pattern | Special | Json | Both | Not | Earliest | Terminal | Sequence | Either | Repeat
)
Rules: TypeAlias = dict[str, Node]

EMPTY = Sequence(())
COUNTS: dict[str, tuple[int, int | None]] = {"*": (0, None), "+": (1, None), "?": (0, 1)}


class Definition(NamedTuple):
    """What a grammar says about one rule or terminal. A Lark template has parameters."""

    body: Node | None  # The body is None for a name that is only declared, with %declare.
    place: Place
    is_terminal: bool = False
    parameters: tuple[str, ...] = ()
    priority: int = 0
    uses: abc.Sequence[Name] = ()  # These are the names in the body, but for its parameters.


class Import(NamedTuple):
    """One name that a grammar imports from a module, and the name that it gets."""

    module: str
    place: Place
    name: Name
    alias: Name


@dataclass
class Source:
    """A grammar as it was written: its default start rule, its definitions, and what it ignores."""

    start: str
    definitions: dict[str, Definition] = field(default_factory=dict)
    ignored: list[Node] = field(default_factory=list)
    ignored_uses: list[Name] = field(default_factory=list)
    imports: list[Import] = field(default_factory=list)
    # Each has "override" or "extend", a name, and a definition.
    changes: list[tuple[str, str, Definition]] = field(default_factory=list)

    def define(self, name: str, definition: Definition) -> None:
        if name in self.definitions:
            definition.place.fail(f"{name} is defined twice. Join the definitions with |")
        self.definitions[name] = definition


def sequence(*items: Node) -> Node:
    """The items in order. `EMPTY` items are dropped, and a single item is returned as it is."""
    kept = [item for item in items if item is not EMPTY] if EMPTY in items else items
    if not kept:
        return EMPTY
    return kept[0] if len(kept) == 1 else Sequence(tuple(kept))


def either(*items: Node) -> Node:
    return items[0] if len(items) == 1 else Either(items)

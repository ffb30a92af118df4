"""A grammar's terminals as expressions, with what Lark ignores after each."""

from __future__ import annotations

from collections.abc import Mapping

from structgen import _kernel
from structgen.compilers import charsets, expr
from structgen.compilers.expr import Expr
from structgen.compilers.grammar import nodes
from structgen.compilers.grammar.nodes import Name, Node, Pattern, Place, Source, Terminal
from structgen.compilers.regex import lowering, tree
from structgen.compilers.regex.tree import Tree
from structgen.errors import LimitError, UnsupportedError

# Of a grammar with its terminals and templates written out, which can be exponentially large.
MAX_PARTS = 400_000

_LINE_BREAKS = charsets.of("\r\n")


def given_terminal(expression: Expr) -> Terminal:
    return Terminal(expression, _kernel.Recognizer(_kernel.Program(expression)).matches(b""))


def _repeats(pattern: Tree) -> list[tree.Repeat]:
    match pattern:
        case tree.Sequence(parts) | tree.Either(parts):
            return [run for part in parts for run in _repeats(part)]
        case tree.Repeat(item):
            return [pattern, *_repeats(item)]
    return []


def _looks_outside(pattern: Tree, ahead: bool) -> bool:
    """Whether a lookaround stands at the terminal's edge, and faces away from it."""
    match pattern:
        case tree.Look():
            return pattern.ahead == ahead
        case tree.Either(options):
            return any(_looks_outside(option, ahead) for option in options)
        case tree.Repeat(item):
            return _looks_outside(item, ahead)
        case tree.Sequence(items):
            for item in reversed(items) if ahead else items:
                if _looks_outside(item, ahead):
                    return True
                if tree.lengths(item)[0]:
                    break
    return False


def _rest_of_line(pattern: Tree) -> charsets.CharSet:
    """The line breaks that end the pattern, if it is a comment that takes all else."""
    match pattern:
        case tree.Sequence([*_, last]):
            return _rest_of_line(last)
        case tree.Repeat(tree.Chars(chars), high=None, lazy=False):
            stops = charsets.complement(chars)
            return () if charsets.subtract(stops, _LINE_BREAKS) else stops
    return ()


class Terminals:
    def __init__(self, source: Source, given: Mapping[str, Terminal]) -> None:
        self._source, self._given = source, given
        self._named: dict[str, Node] = {}
        self._parts_left = MAX_PARTS
        blanks: list[Expr] = []
        # A comment can't stop short of its line's end, or the rest of the line would count as code.
        self._comments: list[tuple[Expr, Expr]] = []
        ignored = [option for node in source.ignored for option in self._options(node)]
        bodies = [self._lowered(*option).expression for option in ignored]
        for (pattern, _), body in zip(ignored, bodies, strict=True):
            if stops := _rest_of_line(pattern):
                self._comments.append((body, expr.concat(charsets.utf8(stops), expr.ANY_BYTES)))
            else:
                blanks.append(body)
        blank = expr.union(*blanks)
        closed = [expr.concat(comment, expr.both(blank, stop)) for comment, stop in self._comments]
        gap = expr.lexeme(expr.repeat(expr.union(blank, *closed)))
        self._gap = Terminal(gap, nullable=True, is_lexeme=True) if ignored else nodes.EMPTY

    def spend(self, parts: int) -> None:
        self._parts_left -= parts
        if self._parts_left < 0:
            raise LimitError(
                f"written out, it passes the limit of {MAX_PARTS:,} parts.\nUse rules, which are shared."
            )

    def _options(self, node: Node) -> list[tuple[Tree, Place | None]]:
        pattern = self._tree(node, ())
        place = node.place if isinstance(node, Name | Pattern) else None
        return [
            (option, place) for option in (pattern.options if isinstance(pattern, tree.Either) else [pattern])
        ]

    def around(self, start: Node) -> Node:
        """With what may be ignored before the first terminal and after the last."""
        last = [Terminal(expr.lexeme(comment), nullable=False) for comment, _ in self._comments]
        return nodes.sequence(self._gap, start, nodes.either(nodes.EMPTY, *last))

    def named(self, name: Name) -> Node:
        if name.name not in self._named:
            given = self._given.get(name.name)
            self._named[name.name] = self.spaced(given) if given else self.written(name)
        return self._named[name.name]

    def written(self, node: Name | Pattern) -> Node:
        terminal = self._lowered(self._tree(node, ()), node.place)
        if terminal.is_lexeme:
            terminal.expression = expr.lexeme(terminal.expression)
        return self.spaced(terminal)

    def spaced(self, terminal: Terminal) -> Node:
        options = [terminal]
        for comment, stop in self._comments:
            self.spend(20)
            after = expr.both(terminal.expression, stop)
            if not _kernel.Recognizer(_kernel.Program(after)).is_empty():
                options.append(Terminal(expr.lexeme(expr.concat(comment, after)), nullable=False))
        return nodes.sequence(nodes.either(*options), self._gap)

    def _lowered(self, pattern: Tree, place: Place | None) -> Terminal:
        if place and tree.has_look(pattern) and any(_looks_outside(pattern, way) for way in (True, False)):
            place.fail(
                "a terminal can't look past its own text. Write what follows as a rule", UnsupportedError
            )
        body, repeats = lowering.whole_match(pattern, charsets.utf8), _repeats(pattern)
        if any(run.lazy for run in repeats):
            body = expr.earliest(body)
        nullable = not tree.lengths(pattern)[0] and given_terminal(body).nullable
        return Terminal(body, nullable, is_lexeme=any(run.high != 1 for run in repeats))

    def _tree(self, node: Node, within: tuple[str, ...]) -> Tree:
        self.spend(node.place.end - node.place.start if isinstance(node, Pattern) else 3)
        match node:
            case Pattern(pattern):
                return pattern
            case nodes.Either(items):
                return tree.Either(tuple(self._tree(item, within) for item in items))
            case nodes.Sequence(items):
                parts = [self._tree(item, within) for item in items]
                return tree.Sequence(
                    tuple(
                        p
                        for part in parts
                        for p in (part.items if isinstance(part, tree.Sequence) else [part])
                    )
                )
            case nodes.Repeat(item, low, high):
                return tree.Repeat(self._tree(item, within), low, high)
        assert isinstance(node, Name) and node.place
        definition = self._source.definitions.get(node.name)
        if node.name in self._given or not (definition and definition.is_terminal and definition.body):
            node.place.fail(f"{node.name} is a rule or a given definition, so no terminal can hold it")
        if node.name in within:
            node.place.fail("a terminal can't hold itself. Make it a rule, with a lower-case name")
        return self._tree(definition.body, (*within, node.name))

"""Compiles a grammar's terminals to expressions, together with the text that `%ignore` allows.

There is no lexer that could skip ignored text. Instead, a gap of ignored text may follow every terminal, and
may stand at the start of the output.

An ignored comment that runs to the end of its line needs more care. If it could end anywhere, the rest of its
line would count as code. So such a comment is allowed only where a line break follows it, as ignored text or
as the start of a terminal, and at the very end of the output.
"""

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

# This limits the size of a grammar once its terminals and templates are written out, which can make it
# exponentially larger than its text.
MAX_PARTS = 400_000

_LINE_BREAKS = charsets.of("\r\n")


def given_terminal(expression: Expr) -> Terminal:
    """The terminal for an expression that is already compiled, such as one from `definitions=`."""
    return Terminal(expression, _kernel.Recognizer(_kernel.Program(expression)).matches(b""))


def _repeats(pattern: Tree) -> list[tree.Repeat]:
    """Every repetition in the pattern, outside its lookarounds."""
    match pattern:
        case tree.Sequence(parts) | tree.Either(parts):
            return [run for part in parts for run in _repeats(part)]
        case tree.Repeat(item):
            return [pattern, *_repeats(item)]
    return []


def _looks_outside(pattern: Tree, ahead: bool) -> bool:
    """Whether the pattern can end with a lookahead (if `ahead`), or start with a lookbehind (if not)."""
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
                if tree.lengths(item)[0]:  # This item is never empty, so no later one is at the edge.
                    break
    return False


def _rest_of_line(pattern: Tree) -> charsets.CharSet:
    """The line breaks that stop a pattern whose end takes the rest of a line. Other patterns have none."""
    match pattern:
        case tree.Sequence([*_, last]):
            return _rest_of_line(last)
        case tree.Repeat(tree.Chars(chars), high=None, lazy=False):
            stops = charsets.complement(chars)
            return () if charsets.subtract(stops, _LINE_BREAKS) else stops
    return ()


class Terminals:
    """Compiles the terminals of one grammar, and counts the grammar's parts against `MAX_PARTS`."""

    def __init__(self, source: Source, given: Mapping[str, Terminal]) -> None:
        self._source, self._given = source, given
        self._named: dict[str, Node] = {}
        self._parts_left = MAX_PARTS
        blanks: list[Expr] = []
        # Each pair is a line comment, and the expression for any text that starts with a line break that ends
        # it.
        self._comments: list[tuple[Expr, Expr]] = []
        ignored = [option for node in source.ignored for option in self._options(node)]
        bodies = [self._lowered(*option).expression for option in ignored]
        for (pattern, _), body in zip(ignored, bodies, strict=True):
            if stops := _rest_of_line(pattern):
                self._comments.append((body, expr.concat(charsets.utf8(stops), expr.ANY_BYTES)))
            else:
                blanks.append(body)
        blank = expr.union(*blanks)
        # Inside a gap, a comment must be followed by ignored text that starts with its line break.
        closed = [expr.concat(comment, expr.both(blank, stop)) for comment, stop in self._comments]
        gap = expr.lexeme(expr.repeat(expr.union(blank, *closed)))
        self._gap = Terminal(gap, nullable=True, is_lexeme=True) if ignored else nodes.EMPTY

    def spend(self, parts: int) -> None:
        """Counts some parts of the written-out grammar, and raises once there are too many."""
        self._parts_left -= parts
        if self._parts_left < 0:
            raise LimitError(
                f"written out, it exceeds the limit of {MAX_PARTS:,} parts.\nUse rules, which are shared."
            )

    def _options(self, node: Node) -> list[tuple[Tree, Place | None]]:
        """The alternatives of one `%ignore`, each with its place for error messages."""
        pattern = self._tree(node, ())
        place = node.place if isinstance(node, Name | Pattern) else None
        options = pattern.options if isinstance(pattern, tree.Either) else [pattern]
        return [(option, place) for option in options]

    def around(self, start: Node) -> Node:
        """The start rule, with a gap before it and an optional last comment that no line break ends."""
        last = [Terminal(expr.lexeme(comment), nullable=False) for comment, _ in self._comments]
        return nodes.sequence(self._gap, start, nodes.either(nodes.EMPTY, *last))

    def named(self, name: Name) -> Node:
        """The node for a use of a named terminal, or of a name from `definitions=`. Each is built once."""
        if name.name not in self._named:
            given = self._given.get(name.name)
            self._named[name.name] = self.spaced(given) if given else self.written(name)
        return self._named[name.name]

    def written(self, node: Name | Pattern) -> Node:
        """The node for a terminal that the grammar's own text defines."""
        terminal = self._lowered(self._tree(node, ()), node.place)
        if terminal.is_lexeme:
            terminal.expression = expr.lexeme(terminal.expression)
        return self.spaced(terminal)

    def spaced(self, terminal: Terminal) -> Node:
        """The terminal and the gap after it. If it can start with a line break, a comment may precede it."""
        options = [terminal]
        for comment, stop in self._comments:
            self.spend(20)
            after = expr.both(terminal.expression, stop)
            if not _kernel.Recognizer(_kernel.Program(after)).is_empty():
                options.append(Terminal(expr.lexeme(expr.concat(comment, after)), nullable=False))
        return nodes.sequence(nodes.either(*options), self._gap)

    def _lowered(self, pattern: Tree, place: Place | None) -> Terminal:
        """Compiles a terminal's regex. A regex with a lazy repetition ends at its first match."""
        if (
            place
            and tree.has_look(pattern)
            and (_looks_outside(pattern, ahead=True) or _looks_outside(pattern, ahead=False))
        ):
            place.fail(
                "a terminal can't look past its own text. Write what follows as a rule", UnsupportedError
            )
        body, repeats = lowering.whole_match(pattern, charsets.utf8), _repeats(pattern)
        if any(run.lazy for run in repeats):
            body = expr.earliest(body)
        # The shortest length is cheap to check. A lookaround may still ban the empty text, so the kernel
        # decides.
        nullable = not tree.lengths(pattern)[0] and given_terminal(body).nullable
        return Terminal(body, nullable, is_lexeme=any(run.high != 1 for run in repeats))

    def _tree(self, node: Node, within: tuple[str, ...]) -> Tree:
        """The node as one regex, with the terminals that it names written out.

        `within` has the terminals that are being written out, to detect one that holds itself.
        """
        self.spend(node.place.end - node.place.start if isinstance(node, Pattern) else 3)
        match node:
            case Pattern(pattern):
                return pattern
            case nodes.Either(items):
                return tree.Either(tuple(self._tree(item, within) for item in items))
            case nodes.Sequence(items):
                flattened: list[Tree] = []
                for item in items:
                    part = self._tree(item, within)
                    flattened += part.items if isinstance(part, tree.Sequence) else [part]
                return tree.Sequence(tuple(flattened))
            case nodes.Repeat(item, low, high):
                return tree.Repeat(self._tree(item, within), low, high)
        assert isinstance(node, Name) and node.place
        definition = self._source.definitions.get(node.name)
        if node.name in self._given or not (definition and definition.is_terminal and definition.body):
            node.place.fail(f"{node.name} is a rule or a given definition, so no terminal can hold it")
        if node.name in within:
            node.place.fail("a terminal can't hold itself. Make it a rule, with a lower-case name")
        return self._tree(definition.body, (*within, node.name))

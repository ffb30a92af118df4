"""Compiles each terminal of a grammar on its own. `spacing` or `lexer` then says how they join up."""

from __future__ import annotations

import json
from collections.abc import Hashable, Mapping
from functools import cache

from structgen import _kernel
from structgen.compilers import charsets, expr
from structgen.compilers.composition import ANY_TEXT
from structgen.compilers.constraints import JsonSchema
from structgen.compilers.expr import Expr
from structgen.compilers.grammar import nodes, patterns
from structgen.compilers.grammar.nodes import Literal, Name, Node, Pattern, Place, Source, Terminal
from structgen.compilers.regex import first_match, lowering, tree
from structgen.compilers.regex.tree import Tree
from structgen.compilers.token_bytes import TokenBytes
from structgen.errors import LimitError, StructgenError, UnsupportedError

# This limits the size of a grammar once its terminals and templates are written out, which can make it
# exponentially larger than its text.
MAX_PARTS = 400_000


def recognizer(expression: Expr) -> _kernel.Recognizer:
    return _kernel.Recognizer(_kernel.Program(expression))


def leaf(expression: Expr, is_lexeme: bool = False) -> Terminal:
    """The terminal for an expression that is no regex, such as one from `definitions=`."""
    return Terminal(expression, recognizer(expression).matches(b""), is_lexeme)


def schema_leaf(node: nodes.Json, token_bytes: TokenBytes) -> Terminal:
    options = json.loads(node.text).get("x-guidance", {})
    if not isinstance(options, dict) or options.keys() - {"whitespace_flexible"}:
        node.place.fail('of "x-guidance", only "whitespace_flexible" is supported', UnsupportedError)
    try:
        schema = JsonSchema(node.text, whitespace="flexible" if all(options.values()) else "compact")
        return leaf(schema._compile(token_bytes).program)
    except StructgenError as error:
        node.place.fail(f"in this schema:\n{error}", type(error))


@cache
def _in_either_case(byte: int) -> Expr:
    plain = bytes([byte])
    return expr.one_byte_of(plain.lower() + plain.upper()) if plain.isalpha() else plain


def _key(node: Node | None) -> Hashable:
    """Literals that are written alike have one key. Any other node has its own."""
    if isinstance(node, Literal):
        return node.text, node.ignores_case
    return (node.source, node.flags) if isinstance(node, Pattern) else node


class Terminals:
    """Compiles the terminals of one grammar, and counts the grammar's parts against `MAX_PARTS`."""

    def __init__(self, source: Source, given: Mapping[str, Expr], has_lexer: bool) -> None:
        self._source, self._given, self._has_lexer = source, given, has_lexer
        self._parts_left = MAX_PARTS
        self.patterns = patterns.Patterns(source, given, self.spend)
        self._known: dict[Hashable, Terminal] = {}
        # To a lexer, a literal is the named terminal that is written alike.
        self._names = {
            _key(one.body): Name(name, one.place)
            for name, one in (source.definitions.items() if has_lexer else ())
            if one.is_terminal and name not in given
        }
        self.ignored = [terminal for node in source.ignored for terminal in self._ignored(node)]

    def spend(self, parts: int) -> None:
        """Counts some parts of the written-out grammar, and raises once there are too many."""
        self._parts_left -= parts
        if self._parts_left < 0:
            raise LimitError(
                f"written out, it exceeds the limit of {MAX_PARTS:,} parts.\nUse rules, which are shared."
            )

    def _ignored(self, node: Node) -> list[Terminal]:
        """Without a lexer, each alternative is a terminal of its own, since some may be line comments."""
        if self._has_lexer:
            return [self._once(node)]
        whole = self._once(node)
        options = whole.pattern.options if isinstance(whole.pattern, tree.Either) else ()
        return [self._from_regex(option, None) for option in options] or [whole]

    def get(self, node: Node) -> Terminal:
        """The terminal for a literal or a name in a rule."""
        return self._once(self._names.get(_key(node), node))

    def _once(self, node: Node) -> Terminal:
        key = node.name if isinstance(node, Name) else _key(node)
        if key not in self._known:
            is_given = isinstance(key, str) and key in self._given
            self._known[key] = leaf(self._given[str(key)]) if is_given else self._compiled(node)
        return self._known[key]

    def _compiled(self, node: Node) -> Terminal:
        if isinstance(node, Literal) and node.text.isascii():
            # Most terminals are of this kind, and need no regex.
            self.spend(len(text := node.text.encode()))
            body = expr.concat(*map(_in_either_case, text)) if node.ignores_case else text
            return Terminal(body, not text, written=node)
        try:
            terminal = self._from_regex(self.patterns.written(node).tree, getattr(node, "place", None))
        except patterns.NoRegexError:
            return leaf(self._with_operators(node, ()), is_lexeme=True)
        terminal.written = node
        return terminal

    def _from_regex(self, pattern: Tree, place: Place | None) -> Terminal:
        runs, least = patterns.repeats(pattern), tree.lengths(pattern)[0]
        terminal = Terminal(expr.NOTHING, not least, any(run.high != 1 for run in runs), pattern=pattern)
        behind, ahead = (patterns.looks_at_edge(pattern, ahead) for ahead in (False, True))
        if place and any(tree.lengths(look.body) != (1, 1) for look in behind):
            place.fail("at a terminal's start, a lookbehind can see only one character", UnsupportedError)
        if place and not least and (behind or ahead or self._has_lexer):
            place.fail("this terminal must match at least one character. Make it optional", UnsupportedError)
        is_lazy = any(run.lazy for run in runs)
        if place and (is_lazy or self._has_lexer) and patterns.repeats_an_empty_choice(runs):
            place.fail("a repeated part prefers the empty text. Make it match a character", UnsupportedError)
        if (behind or ahead or is_lazy) and not self._has_lexer and isinstance(pattern, tree.Either):
            # Without a lexer, any alternative may match, whatever the others do.
            terminal.options = [self._from_regex(option, place) for option in pattern.options]
            terminal.needs_context = any(option.needs_context for option in terminal.options)
            terminal.expression = expr.union(*[option.expression for option in terminal.options])
        elif behind or ahead or self._has_lexer:
            terminal.needs_context = True
        elif is_lazy and not patterns.ends_at_its_earliest_match(pattern):
            matches = first_match.matches(pattern)
            terminal.needs_context = any(match.follows is not expr.ANY_BYTES for match in matches)
            terminal.expression = expr.union(
                *[match.body for match in matches], expr.NOTHING if least else expr.EMPTY
            )
        else:
            body = lowering.whole_match(pattern, charsets.utf8)
            terminal.expression = expr.earliest(body) if is_lazy else body
        # The shortest length is cheap to check. A lookaround may still ban the empty text, so the kernel
        # decides.
        terminal.nullable = not least and recognizer(terminal.expression).matches(b"")
        return terminal

    def _with_operators(self, node: Node, within: tuple[str, ...]) -> Expr:
        """The texts of a terminal that has llguidance's `&`, `~` or `[lazy]` in it."""

        def inner(part: Node) -> Expr:
            return self._with_operators(part, within)

        self.spend(3)
        match node:
            case Name(name):
                return self._with_operators(self.patterns.body_of(node, within), (*within, name))
            case nodes.Both(left, right):
                return expr.both(inner(left), inner(right))
            case nodes.Not(item):
                return expr.minus(ANY_TEXT, inner(item))
            case nodes.Earliest(item):
                return expr.earliest(inner(item))
            case nodes.Sequence(items):
                return expr.concat(*map(inner, items))
            case nodes.Either(items):
                return expr.union(*map(inner, items))
            case nodes.Repeat(item, low, high):
                return expr.repeat(inner(item), low, high)
        return lowering.whole_match(self.patterns.written(node).tree, charsets.utf8)

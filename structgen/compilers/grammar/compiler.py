"""Compiles the text of a grammar to an expression, in five stages.

1. `lark_syntax` with `imports`, or `gbnf`, reads the text into the classes of `nodes`.
2. `resolution` checks the names, expands the templates, and has `terminals` compile the terminals.
3. `analysis` checks that every rule can finish, and `rivals` adds what a lexer has to know.
4. `left_recursion` rewrites the rules that can start with themselves.
5. `_Emitter` turns the rules into one expression, whose terminals `spacing` or `lexer` joins.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from structgen.compilers import expr
from structgen.compilers.expr import Expr
from structgen.compilers.grammar import analysis, gbnf, imports, left_recursion, nodes, rivals
from structgen.compilers.grammar.lexer import Lexer
from structgen.compilers.grammar.nodes import Name, Node, Rules, Terminal
from structgen.compilers.grammar.resolution import ROOT, check_names, resolve
from structgen.compilers.grammar.spacing import Spacing
from structgen.compilers.grammar.terminals import Terminals
from structgen.compilers.token_bytes import TokenBytes
from structgen.errors import UsageError

_GBNF_RULE = re.compile(r"^[ \t]*[\w.-]+(?:\[[^\]\n]*\])?\s*::=", re.MULTILINE)
# A repeated item with more parts than this is not marked as a lexeme, since few tokens would fit inside it.
_LEXEME_PARTS = 40


class Settings(NamedTuple):
    """`given` replaces rules and terminals by name, and `files` has the texts that the grammar may import."""

    start: str | None
    given: Mapping[str, Expr]
    files: Mapping[str, str]
    has_lexer: bool


def expression(text: str, settings: Settings, token_bytes: TokenBytes) -> Expr:
    start, given, files, has_lexer = settings
    is_gbnf = "::=" in text and _GBNF_RULE.search(text)
    if is_gbnf and has_lexer:
        raise UsageError("GBNF has no terminals for a lexer to choose among. Leave lexer= out.")
    source = gbnf.read(text) if is_gbnf else imports.read(text, files)
    check_names(source, start or source.start, given)
    terminals = Terminals(source, given, has_lexer)
    grammar = resolve(source, start or source.start, given, terminals, token_bytes)
    analysis.check_finishing(grammar)
    used = [*grammar.leaves]
    needs_lexer = has_lexer or any(one.needs_context for one in [*used, *terminals.ignored])
    joiner = Lexer(source, terminals, used, has_lexer) if needs_lexer else Spacing(terminals)
    leaves: dict[Node, Expr] = {terminal: joiner.terminal(terminal) for terminal in used}
    if isinstance(joiner, Lexer) and (own := joiner.rivals()):
        rivals.add(grammar, own)
        leaves |= {rival: rival.expression for rival in own.values()}
    rules = left_recursion.remove(grammar)
    return joiner.whole(_Emitter(rules, leaves, not needs_lexer and not terminals.ignored).root())


class _Emitter:
    """Turns rules without left recursion into an expression.

    Each rule becomes a list, which other rules can refer to before it is filled. A node that several rules
    share is emitted once.
    """

    def __init__(self, rules: Rules, leaves: dict[Node, Expr], finds_lexemes: bool) -> None:
        self._rules, self._emitted, self._finds_lexemes = rules, leaves, finds_lexemes
        self._lists: dict[str, list[Expr]] = {name: [] for name in rules}

    def root(self) -> Expr:
        for name, body in self._rules.items():
            self._lists[name].append(self._emit(body))
        return self._lists[ROOT]

    def _emit(self, node: Node) -> Expr:
        if isinstance(node, Name):
            return self._lists[node.name]
        if node not in self._emitted:
            self._emitted[node] = self._emit_uncached(node)
        return self._emitted[node]

    def _emit_uncached(self, node: Node) -> Expr:
        if isinstance(node, nodes.Sequence):
            return expr.concat(*map(self._emit, node.items))
        if isinstance(node, nodes.Either):
            return expr.union(*map(self._emit, node.items))
        assert isinstance(node, nodes.Repeat)
        run = expr.repeat(self._emit(node.item), node.low, node.high)
        return (
            expr.lexeme(run) if self._finds_lexemes and node.high != 1 and self._is_small(node.item) else run
        )

    def _is_small(self, item: Node) -> bool:
        """Whether a repetition of the item should be a lexeme: it has few parts, and none is unbounded.

        GBNF has no terminals, and writes a string's body as a repetition of a small rule. Such a repetition
        would otherwise never be marked as a lexeme.
        """
        pending = [item]
        for _ in range(_LEXEME_PARTS):
            match pending.pop():
                case Name(name):
                    pending.append(self._rules[name])
                case nodes.Sequence(items) | nodes.Either(items):
                    pending += items
                case nodes.Repeat(high=None) | Terminal(is_lexeme=True):
                    return False
                case nodes.Repeat(inner):
                    pending.append(inner)
            if not pending:
                return True
        return False

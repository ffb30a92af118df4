"""Compiles the text of a grammar to an expression, in five stages.

1. `lark_syntax` or `gbnf` reads the text into the classes of `nodes`.
2. `resolution` checks the names, expands the templates, and has `terminals` compile the terminals.
3. `analysis` checks that every rule can finish.
4. `left_recursion` rewrites the rules that can start with themselves.
5. `_Emitter` turns the rules into one expression.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from structgen.compilers import expr
from structgen.compilers.expr import Expr
from structgen.compilers.grammar import analysis, gbnf, lark_syntax, left_recursion, nodes
from structgen.compilers.grammar.nodes import Name, Node, Rules, Terminal
from structgen.compilers.grammar.resolution import ROOT, resolve
from structgen.compilers.grammar.terminals import given_terminal
from structgen.compilers.token_bytes import TokenBytes

_GBNF_RULE = re.compile(r"^[ \t]*[\w-]+\s*::=", re.MULTILINE)
# A repeated item with more parts than this is not marked as a lexeme, since few tokens would fit inside it.
_LEXEME_PARTS = 40


def expression(text: str, start: str | None, given: Mapping[str, Expr], token_bytes: TokenBytes) -> Expr:
    """The expression for a grammar's text. `given` replaces rules and terminals, by name."""
    source = gbnf.read(text) if _GBNF_RULE.search(text) else lark_syntax.read(text)
    terminals = {name: given_terminal(body) for name, body in given.items()}
    rules, places = resolve(source, start or source.start, terminals, token_bytes)
    analysis.check_finishing(rules, places)
    return _Emitter(left_recursion.remove(rules)).root()


class _Emitter:
    """Turns rules without left recursion into an expression.

    Each rule becomes a list, which other rules can refer to before it is filled. A node that several rules
    share is emitted once.
    """

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._lists: dict[str, list[Expr]] = {name: [] for name in rules}
        self._emitted: dict[Node, Expr] = {}

    def root(self) -> Expr:
        for name, body in self._rules.items():
            self._lists[name].append(self._emit(body))
        return self._lists[ROOT]

    def _emit(self, node: Node) -> Expr:
        if node not in self._emitted:
            self._emitted[node] = self._emit_uncached(node)
        return self._emitted[node]

    def _emit_uncached(self, node: Node) -> Expr:
        match node:
            case Name(name):
                return self._lists[name]
            case nodes.Sequence(items):
                return expr.concat(*map(self._emit, items))
            case nodes.Either(items):
                return expr.union(*map(self._emit, items))
            case nodes.Repeat(item, low, high):
                run = expr.repeat(self._emit(item), low, high)
                return expr.lexeme(run) if high != 1 and self._is_small(item) else run
        assert isinstance(node, Terminal)
        return node.expression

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

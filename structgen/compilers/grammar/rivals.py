"""Keeps keywords apart from names wherever Lark's LALR table does.

After the last terminal of a rule, Lark's lexer tries whatever can follow that rule anywhere in the grammar.
So it reads `classA` as a name even where only `class` may come next. Here such a terminal gets a rival after
it: a name that the lexer tries too, although the parser does not take it.
"""

from __future__ import annotations

from collections.abc import Mapping

from structgen.compilers.grammar import analysis, nodes
from structgen.compilers.grammar.nodes import Name, Node, Terminal
from structgen.compilers.grammar.resolution import Resolved


def add(grammar: Resolved, rivals: Mapping[Terminal, Terminal]) -> None:
    """`rivals` maps each terminal that has keywords to the leaf that stands for it as a rival."""
    follows = _Follows(grammar, rivals)
    for name, body in grammar.rules.items():
        if after := [nodes.Repeat(rivals[one], 0, 1) for one in rivals if one in follows.of_rule[name]]:
            grammar.rules[name] = _with_after(body, nodes.sequence(*after), follows.nullable)


def _with_after(node: Node, after: Node, nullable: set[str]) -> Node:
    """The node with `after` behind each terminal that can end it."""
    if isinstance(node, Terminal):
        return nodes.sequence(node, after)
    if isinstance(node, nodes.Repeat):
        return nodes.Repeat(_with_after(node.item, after, nullable), node.low, node.high)
    if isinstance(node, nodes.Either):
        return nodes.either(*[_with_after(item, after, nullable) for item in node.items])
    if not isinstance(node, nodes.Sequence):
        return node
    items = list(node.items)
    for at in reversed(range(len(items))):
        items[at] = _with_after(items[at], after, nullable)
        if not analysis.can_derive(node.items[at], nullable, takes_terminals=False):
            break
    return nodes.sequence(*items)


class _Follows:
    """Finds which of some terminals can start each rule, and which can follow it."""

    def __init__(self, grammar: Resolved, wanted: Mapping[Terminal, Terminal]) -> None:
        self.nullable, self._wanted = analysis.nullable_rules(grammar), wanted
        self._firsts: dict[str, set[Terminal]] = {name: set() for name in grammar.rules}
        self.of_rule: dict[str, set[Terminal]] = {name: set() for name in grammar.rules}
        pending = dict.fromkeys(grammar.rules)
        while pending:
            name, _ = pending.popitem()
            if (found := self._first(grammar.rules[name])) != self._firsts[name]:
                self._firsts[name] = found
                pending.update(grammar.users[name])
        self._changed = dict.fromkeys(reversed(grammar.rules))
        while self._changed:
            name, _ = self._changed.popitem()
            self._pass_on(grammar.rules[name], self.of_rule[name])

    def _is_nullable(self, node: Node) -> bool:
        return analysis.can_derive(node, self.nullable, takes_terminals=False)

    def _first(self, node: Node) -> set[Terminal]:
        if isinstance(node, Name):
            return self._firsts[node.name]
        if isinstance(node, nodes.Repeat):
            return self._first(node.item)
        if not isinstance(node, nodes.Sequence | nodes.Either):
            return {node} if isinstance(node, Terminal) and node in self._wanted else set()
        found: set[Terminal] = set()
        for item in node.items:
            found |= self._first(item)
            if isinstance(node, nodes.Sequence) and not self._is_nullable(item):
                break
        return found

    def _pass_on(self, node: Node, after: set[Terminal]) -> None:
        """Records that these terminals can follow the node."""
        if isinstance(node, Name) and not after <= self.of_rule[node.name]:
            self.of_rule[node.name] = self.of_rule[node.name] | after
            self._changed[node.name] = None
        elif isinstance(node, nodes.Repeat):
            self._pass_on(node.item, after if node.high == 1 else after | self._first(node.item))
        elif isinstance(node, nodes.Sequence | nodes.Either):
            for item in reversed(node.items):
                self._pass_on(item, after)
                if isinstance(node, nodes.Sequence):
                    after = self._first(item) | (after if self._is_nullable(item) else set())

"""Finds the rules that can match the empty text, and the rules that can finish at all.

Both are one question: can a rule be expanded until no name is left? Terminals may be left for the second, and
not for the first.
"""

from __future__ import annotations

from structgen.compilers.grammar import nodes
from structgen.compilers.grammar.nodes import Name, Node
from structgen.compilers.grammar.resolution import Resolved


def can_derive(node: Node, rules: set[str], takes_terminals: bool) -> bool:
    """Whether the node can be expanded into nothing but these `rules`, and perhaps terminals."""
    if isinstance(node, Name):
        return node.name in rules
    if isinstance(node, nodes.Sequence | nodes.Either):
        # One item settles it: for alternatives one that can, and for a sequence one that can't.
        settling = isinstance(node, nodes.Either)
        for item in node.items:
            if can_derive(item, rules, takes_terminals) == settling:
                return settling
        return not settling
    if isinstance(node, nodes.Repeat):
        return not node.low or can_derive(node.item, rules, takes_terminals)
    return takes_terminals


def _rules_deriving(grammar: Resolved, takes_terminals: bool) -> set[str]:
    """Each time that a rule is found, the rules that use it are tried again."""
    found: set[str] = set()
    pending = dict.fromkeys(grammar.rules)
    while pending:
        name, _ = pending.popitem()
        if name not in found and can_derive(grammar.rules[name], found, takes_terminals):
            found.add(name)
            pending.update(grammar.users[name])
    return found


def nullable_rules(grammar: Resolved) -> set[str]:
    return _rules_deriving(grammar, takes_terminals=False)


def check_finishing(grammar: Resolved) -> None:
    """Raises if a rule has no finite text. The error points to a rule of the cycle that is to blame."""
    finishing = _rules_deriving(grammar, takes_terminals=True)
    stuck = [name for name in grammar.rules if name not in finishing]
    used = {user: name for name in reversed(stuck) for user in grammar.users[name]}
    name, seen = next(iter(stuck), None), set()
    # A rule that can't finish uses another such rule, so following those uses leads into a cycle.
    while name is not None:
        if name in seen:
            grammar.places[name].fail(
                "this rule can never finish. Give it an alternative that does not lead back to it"
            )
        seen.add(name)
        name = used[name]

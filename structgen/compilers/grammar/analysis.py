"""Finds the rules that can match the empty text, and the rules that can finish at all.

Both are one question: can a rule be expanded until only terminals of a certain kind are left? The kind is
"can be empty" (nullable) for the first, and any terminal for the second.
"""

from __future__ import annotations

import collections
from collections.abc import Callable

from structgen.compilers.grammar import nodes
from structgen.compilers.grammar.nodes import Name, Node, Place, Rules, Terminal


def can_derive(node: Node, rules: set[str], accepts: Callable[[Terminal], bool]) -> bool:
    """Whether the node can be expanded into nothing but these `rules` and terminals that `accepts` takes."""
    match node:
        case Name(name):
            return name in rules
        case nodes.Sequence(items):
            return all(can_derive(item, rules, accepts) for item in items)
        case nodes.Either(items):
            return any(can_derive(item, rules, accepts) for item in items)
        case nodes.Repeat(item, low):
            return not low or can_derive(item, rules, accepts)
    return isinstance(node, Terminal) and accepts(node)


def _rules_deriving(rules: Rules, accepts: Callable[[Terminal], bool]) -> set[str]:
    """The rules that can be expanded into nothing but terminals that `accepts` takes.

    Each time a rule is found, the rules that use it are tried again.
    """
    users = collections.defaultdict(set)
    for name, body in rules.items():
        for use in nodes.names_in(body):
            users[use.name].add(name)
    found: set[str] = set()
    pending = dict.fromkeys(rules)
    while pending:
        name, _ = pending.popitem()
        if name not in found and can_derive(rules[name], found, accepts):
            found.add(name)
            pending.update(dict.fromkeys(users[name]))
    return found


def is_nullable(terminal: Terminal) -> bool:
    return terminal.nullable


def nullable_rules(rules: Rules) -> set[str]:
    return _rules_deriving(rules, is_nullable)


def check_finishing(rules: Rules, places: dict[str, Place]) -> None:
    """Raises if a rule has no finite text. The error points to a rule of the cycle that is to blame."""
    finishing = _rules_deriving(rules, lambda _: True)
    name = next((name for name in rules if name not in finishing), None)
    seen = set()
    # A rule that can't finish uses another such rule, so following those uses leads into a cycle.
    while name is not None:
        if name in seen:
            places[name].fail(
                "this rule can never finish. Give it an alternative that does not lead back to it"
            )
        seen.add(name)
        name = next(use.name for use in nodes.names_in(rules[name]) if use.name not in finishing)

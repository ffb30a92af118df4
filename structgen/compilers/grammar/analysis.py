"""Which rules can be empty, and which can finish at all."""

from __future__ import annotations

import collections
from collections.abc import Callable

from structgen.compilers.grammar import nodes
from structgen.compilers.grammar.nodes import Name, Node, Place, Rules, Terminal


def holds(node: Node, rules: set[str], of_terminal: Callable[[Terminal], bool]) -> bool:
    """Whether the node has a text that is made only of such rules and terminals."""
    match node:
        case Name(name):
            return name in rules
        case nodes.Sequence(items):
            return all(holds(item, rules, of_terminal) for item in items)
        case nodes.Either(items):
            return any(holds(item, rules, of_terminal) for item in items)
        case nodes.Repeat(item, low):
            return not low or holds(item, rules, of_terminal)
    return isinstance(node, Terminal) and of_terminal(node)


def _least_set(rules: Rules, of_terminal: Callable[[Terminal], bool]) -> set[str]:
    users = collections.defaultdict(set)
    for name, body in rules.items():
        for use in nodes.names_in(body):
            users[use.name].add(name)
    found: set[str] = set()
    pending = dict.fromkeys(rules)
    while pending:
        name, _ = pending.popitem()
        if name not in found and holds(rules[name], found, of_terminal):
            found.add(name)
            pending.update(dict.fromkeys(users[name]))
    return found


def is_nullable(terminal: Terminal) -> bool:
    return terminal.nullable


def nullable_rules(rules: Rules) -> set[str]:
    return _least_set(rules, is_nullable)


def check_finishing(rules: Rules, places: dict[str, Place]) -> None:
    finishing = _least_set(rules, lambda _: True)
    name = next((name for name in rules if name not in finishing), None)
    seen = set()
    while name is not None:  # on to a rule of the cycle that is to blame
        if name in seen:
            places[name].fail(
                "this rule can never finish. Give it an alternative that does not lead back to it"
            )
        seen.add(name)
        name = next(use.name for use in nodes.names_in(rules[name]) if use.name not in finishing)

"""Rewrites a grammar so that no rule can start with itself.

The kernel takes a derivative by expanding whatever stands first, so it would expand a left-recursive rule
for ever. The cure for one rule is well known: A = A·a | rest has the same texts as A = rest·a*.

Rules can also start with each other, or with themselves after a part that may be empty. So the non-empty
texts of each rule are written as a linear equation, A = A·a | B·b | ... | rest, whose unknowns are the
rules that can stand first. Gaussian elimination solves the system, one rule at a time. Parts are shared
and never copied, so hidden and mutual recursion cost no more than the plain kind.
"""

from __future__ import annotations

from typing import TypeAlias

from structgen.compilers.grammar import analysis, nodes
from structgen.compilers.grammar.nodes import EMPTY, Name, Node, Repeat, Rules, either, sequence
from structgen.compilers.grammar.resolution import Resolved
from structgen.errors import LimitError

MAX_SUBSTITUTIONS = 100_000

# This is the right side of an equation. It maps each unknown that can stand first to the alternatives that
# may follow it. The key None has the alternatives that start with no unknown.
_Equation: TypeAlias = dict[str | None, list[Node]]


def _nonempty(name: str) -> str:
    """The name of the added rule that has a rule's non-empty texts. No grammar can write such a name."""
    return f"{name}+"


def _add(total: _Equation, part: _Equation, after: Node = EMPTY) -> _Equation:
    """Adds the alternatives of `part`, each followed by `after`, to `total`, and returns `total`."""
    for first, rests in part.items():
        total.setdefault(first, []).append(sequence(either(*rests), after))
    return total


def remove(grammar: Resolved) -> Rules:
    """Rules with the same texts and no left recursion."""
    rules, nullable = grammar.rules, analysis.nullable_rules(grammar)
    unknowns = _among_cycles(rules, nullable)
    if not unknowns:
        return rules
    splitter, result = _Splitter(nullable, unknowns), dict(rules)
    # The equations may name the non-empty texts of any other nullable rule, so each gets a rule for those.
    for name in nullable - unknowns:
        result[_nonempty(name)] = either(*splitter.split(rules[name]).get(None, []))
    solved: dict[str, _Equation] = {}
    in_order = [name for name in rules if name in unknowns]
    order = {name: number for number, name in enumerate(in_order)}
    work = 0
    for name in order:
        equation = splitter.split(rules[name])
        # Substituting the solved rules, earliest first, leaves only this rule and later ones as unknowns.
        while earlier := [first for first in equation if first is not None and first in solved]:
            first = min(earlier, key=order.__getitem__)
            _add(equation, solved[first], either(*equation.pop(first)))
            work += len(equation)
            if work > MAX_SUBSTITUTIONS:
                raise LimitError(
                    f"its left recursion exceeds the limit of {MAX_SUBSTITUTIONS:,} substitutions"
                )
        # Here A = A·a | rest becomes A = rest·a*, and `loop` is a*.
        loop = Repeat(either(*equation.pop(name)), 0, None) if name in equation else EMPTY
        solved[name] = _add({}, equation, loop)
        starts = [
            sequence(EMPTY if first is None else Name(_nonempty(first)), either(*rests))
            for first, rests in equation.items()
        ]
        result[_nonempty(name)] = sequence(either(*starts), loop)
        nonempty = Name(_nonempty(name))
        result[name] = either(nonempty, EMPTY) if name in nullable else nonempty
    return result


def _add_firsts(node: Node, nullable: set[str], firsts: set[str]) -> bool:
    """Adds the rules that the node can start with. Returns whether it can be empty."""
    if isinstance(node, Name):
        firsts.add(node.name)
        return node.name in nullable
    if isinstance(node, nodes.Sequence):
        return all(_add_firsts(item, nullable, firsts) for item in node.items)
    if isinstance(node, nodes.Either):
        return True in [_add_firsts(item, nullable, firsts) for item in node.items]
    return isinstance(node, Repeat) and (_add_firsts(node.item, nullable, firsts) or not node.low)


def _among_cycles(rules: Rules, nullable: set[str]) -> set[str]:
    """The rules that are left-recursive, or that lead from one such rule to another."""
    firsts: dict[str, set[str]] = {name: set() for name in rules}
    for name, body in rules.items():
        _add_firsts(body, nullable, firsts[name])
    # The first round drops the rules that lead to no cycle, and the second those to which no cycle leads.
    for _ in range(2):
        users: dict[str, set[str]] = {name: set() for name in firsts}
        for name, own in firsts.items():
            for first in own:
                users[first].add(name)
        free = [name for name, own in firsts.items() if not own]
        for name in free:  # The loop appends to this list.
            for user in users.pop(name):
                firsts[user].remove(name)
                if not firsts[user]:
                    free.append(user)
        firsts = users
    return set(firsts)


class _Splitter:
    """Writes nodes as equations, in which the rules named in `unknowns` are the unknowns."""

    def __init__(self, nullable: set[str], unknowns: set[str]) -> None:
        self._nullable, self._unknowns = nullable, unknowns

    def _is_nullable(self, node: Node) -> bool:
        return analysis.can_derive(node, self._nullable, takes_terminals=False)

    def split(self, node: Node) -> _Equation:
        """The node's non-empty texts, grouped by the unknown that stands first."""
        equation: _Equation = {}
        match node:
            case Name(name) if name in self._unknowns:
                equation[name] = [EMPTY]
            case Name(name):
                equation[None] = [Name(_nonempty(name)) if name in self._nullable else node]
            case nodes.Terminal():
                equation[None] = [node]
            case nodes.Either(items):
                for item in items:
                    _add(equation, self.split(item))
            case nodes.Sequence(items):
                for number, item in enumerate(items):
                    _add(equation, self.split(item), sequence(*items[number + 1 :]))
                    if not self._is_nullable(item):
                        break
            case Repeat(item, low, high) if high != 0:
                # One repetition stands first. If the item can be empty, none of the others is needed.
                fewer = 0 if self._is_nullable(item) else max(low - 1, 0)
                remaining = Repeat(item, fewer, None if high is None else high - 1)
                _add(equation, self.split(item), remaining)
        return equation

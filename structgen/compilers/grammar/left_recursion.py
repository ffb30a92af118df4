"""Removes left recursion, which a derivative would follow for ever.

The texts of each rule that are not empty form a linear equation, A = A·a | B·b | ... | rest, over the
rules that can stand first in it. Gaussian elimination solves the system, with A = A·a | rest becoming
A = rest·a*. Parts are shared, not copied, so hidden and mutual recursion cost no more than the plain kind.
"""

from __future__ import annotations

import collections
from typing import TypeAlias

from structgen.compilers import expr
from structgen.compilers.grammar import analysis, nodes
from structgen.compilers.grammar.nodes import EMPTY, Name, Node, Repeat, Rules, Terminal, either, sequence
from structgen.errors import LimitError

MAX_SUBSTITUTIONS = 100_000

# What may follow each rule that can stand first. Under None, the texts that start with none of them.
_Equation: TypeAlias = dict[str | None, list[Node]]


def _filled(name: str) -> str:
    """The rule for those texts of a rule that are not empty."""
    return f"{name}+"


def _add(total: _Equation, part: _Equation, after: Node = EMPTY) -> _Equation:
    for first, rests in part.items():
        total.setdefault(first, []).append(sequence(either(*rests), after))
    return total


def remove(rules: Rules) -> Rules:
    nullable = analysis.nullable_rules(rules)
    tangled = _reaching_a_cycle(rules, nullable)
    if not tangled:
        return rules
    splitter, result = _Splitter(nullable, tangled), dict(rules)
    for name in nullable - tangled:
        result[_filled(name)] = either(*splitter.split(rules[name]).get(None, []))
    solved: dict[str, _Equation] = {}
    order = {name: number for number, name in enumerate(name for name in rules if name in tangled)}
    work = 0
    for name in order:
        equation = splitter.split(rules[name])
        while earlier := [first for first in equation if first is not None and first in solved]:
            first = min(earlier, key=order.__getitem__)
            _add(equation, solved[first], either(*equation.pop(first)))
            if (work := work + len(equation)) > MAX_SUBSTITUTIONS:
                raise LimitError(
                    f"its left recursion passes the limit of {MAX_SUBSTITUTIONS:,} substitutions"
                )
        loop = Repeat(either(*equation.pop(name)), 0, None) if name in equation else EMPTY
        solved[name] = _add({}, equation, loop)
        starts = [
            sequence(EMPTY if first is None else Name(_filled(first)), either(*rests))
            for first, rests in equation.items()
        ]
        result[_filled(name)] = sequence(either(*starts), loop)
        result[name] = either(Name(_filled(name)), *[EMPTY] * (name in nullable))
    return result


def _reaching_a_cycle(rules: Rules, nullable: set[str]) -> set[str]:
    """The rules that remain when those with no rule left to stand first are taken away, again and again."""
    splitter = _Splitter(nullable, set(rules))
    firsts = {name: splitter.split(body).keys() - {None} for name, body in rules.items()}
    users = collections.defaultdict(list)
    for name, own in firsts.items():
        for first in own:
            users[first].append(name)
    free = [name for name, own in firsts.items() if not own]
    for name in free:  # which grows meanwhile
        for user in users[name]:
            firsts[user].remove(name)
            free += [user] * (not firsts[user])
    return rules.keys() - free


class _Splitter:
    def __init__(self, nullable: set[str], unknowns: set[str]) -> None:
        self._nullable, self._unknowns = nullable, unknowns

    def _is_nullable(self, node: Node) -> bool:
        return analysis.holds(node, self._nullable, analysis.is_nullable)

    def split(self, node: Node) -> _Equation:
        """The node's texts that are not empty, by what stands first."""
        equation: _Equation = {}
        match node:
            case Name(name) if name in self._unknowns:
                equation[name] = [EMPTY]
            case Name(name):
                equation[None] = [Name(_filled(name)) if name in self._nullable else node]
            case Terminal(body, nullable):
                equation[None] = [Terminal(expr.minus(body, expr.EMPTY), False) if nullable else node]
            case nodes.Either(items):
                for item in items:
                    _add(equation, self.split(item))
            case nodes.Sequence(items):
                for number, item in enumerate(items):
                    _add(equation, self.split(item), sequence(*items[number + 1 :]))
                    if not self._is_nullable(item):
                        break
            case Repeat(item, low, high) if high != 0:
                fewer = 0 if self._is_nullable(item) else max(low - 1, 0)
                _add(equation, self.split(item), Repeat(item, fewer, high and high - 1))
        return equation

"""Finds the match that `re` takes at a place in a longer text, as a grammar's lexer needs it.

`re` tries the ways to match in a fixed order, and takes the first that succeeds. So the threads of the
automaton in `lookaround` are kept in that order here. A thread that has matched wins if its lookaheads hold,
and if no earlier thread matches later on. Both depend on the text after the match, so each match comes with a
rule for that text.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TypeAlias

from structgen.compilers import charsets, expr
from structgen.compilers.expr import Expr, Match
from structgen.compilers.regex.lookaround import (
    FINAL,
    MATCHED,
    NO_DEBTS,
    Automaton,
    Behind,
    Thread,
    Threads,
    owe,
)
from structgen.compilers.regex.tree import Tree

# A state has the threads of each lookbehind's search, and those of the pattern in order. A thread at FINAL
# has matched just now, and one at MATCHED did so earlier and waits for its lookaheads.
_State: TypeAlias = tuple[tuple[Threads, ...], tuple[Thread, ...]]


def matches(pattern: Tree, before: str = "", takes_any: bool = False) -> list[Match]:
    """The matches that are not empty, after the character `before`. With `takes_any`, every match wins."""
    return _FirstMatch(pattern, takes_any).matches(before)


class _FirstMatch:
    """Builds the ordered automaton for one pattern."""

    def __init__(self, pattern: Tree, takes_any: bool) -> None:
        self._automaton, self._takes_any = Automaton(pattern, charsets.utf8, is_open_ended=True), takes_any

    def matches(self, before: str) -> list[Match]:
        automaton, start = self._automaton, [(self._automaton.start, NO_DEBTS)]
        behind = automaton.searches_after(before)
        states, edges = self._explore(self._state(start, behind))
        # States with one rule for the rest of the text end the same kind of match.
        endings: dict[int, tuple[Expr, list[_State]]] = {}
        for state in states:
            if rest := self._rest(state[1]):
                follows = automaton.expression((*state[0], rest))
                endings.setdefault(id(follows), (follows, []))[1].append(state)
        starts = _shared(automaton.expression((*behind.values(), automaton.settle(start, behind))))
        found = []
        for follows, last_states in endings.values():
            rules: dict[_State, list[Expr]] = {state: [] for state in states}
            for state, own in zip(states, edges, strict=True):
                automaton.spend(len(own))
                rules[state] += [expr.concat(character, rules[target]) for character, target in own]
            body = expr.union(*rules[states[0]])
            for state in last_states:
                rules[state].append(expr.EMPTY)
            found.append(Match(expr.shared(body), _shared(follows), starts))
        return found

    def _explore(self, first: _State) -> tuple[list[_State], list[list[tuple[Expr, _State]]]]:
        """The states that can be reached, and the moves from each."""
        states, seen, edges = [first], {first}, []
        for searches, threads in states:  # The loop appends the states that it finds.
            edges.append(self._automaton.moves(searches, partial(self._after, threads)))
            states += [target for _, target in edges[-1] if target not in seen]
            seen.update(target for _, target in edges[-1])
        return states, edges

    def _state(self, threads: Iterable[Thread], behind: Behind) -> _State:
        """The state after every move that reads no character."""
        kept: list[Thread] = []
        for position, debts in self._settled(threads, behind):
            kept.append((position, debts))
            if position in (FINAL, MATCHED) and not debts and not self._takes_any:
                break  # No later thread can win any more.
        # An earlier match matters only to the threads after it.
        while kept and kept[-1][0] == MATCHED:
            kept.pop()
        return tuple(behind.values()), tuple(
            sorted({*kept}, key=hash) if self._takes_any else dict.fromkeys(kept)
        )

    def _settled(self, threads: Iterable[Thread], behind: Behind) -> Iterator[Thread]:
        for is_waiting, own in itertools.groupby(threads, lambda thread: thread[0] == FINAL):
            if is_waiting:
                yield from ((MATCHED, debts) for _, debts in own)
                continue
            for position, debts in self._automaton.settled_in_order(own, behind):
                yield FINAL if position == MATCHED else position, debts

    def _after(self, threads: tuple[Thread, ...], accepting: set[int], behind: Behind) -> _State | None:
        """The threads that have matched already go to `_state` at FINAL, which no other thread reaches."""
        moved: list[Thread] = []
        for position, debts in threads:
            if position not in (FINAL, MATCHED):
                moved += self._automaton.moved([(position, debts)], accepting, behind)
            elif not self._takes_any:
                moved += [
                    (FINAL, left) for _, left in self._automaton.moved([(MATCHED, debts)], accepting, behind)
                ]
        state = self._state(moved, behind)
        return state if state[1] else None

    def _rest(self, threads: tuple[Thread, ...]) -> Threads:
        """The threads that read the rest of the text, if a match that ends here is to win."""
        found, earlier = [], set[Thread]()
        for position, debts in threads:
            if position == FINAL and (total := owe(debts, True, frozenset(earlier))) is not None:
                found.append((MATCHED, total))
            if not self._takes_any:
                earlier.add((MATCHED if position == FINAL else position, debts))
        return frozenset(found)


def _shared(expression: Expr) -> Expr:
    return expression if expression is expr.ANY_BYTES else expr.shared(expression)

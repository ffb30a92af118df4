"""A deterministic automaton for a pattern with any lookarounds, nested or inside loops.

A thread is a position in the pattern with its debts: the lookaheads that it has passed, each a set
of threads of its own that the rest of the text must settle. A lookbehind is a search that runs from
the start of the text beside the pattern, and is asked whether a match ends here.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from structgen.compilers import charsets, expr
from structgen.compilers.charsets import CharSet, Spelling
from structgen.compilers.expr import Expr
from structgen.compilers.regex import tree
from structgen.compilers.regex.tree import Chars, Either, Look, Repeat, Sequence, Tree
from structgen.errors import LimitError

# A step takes about 2 µs.
MAX_STEPS = 400_000

Debts: TypeAlias = frozenset[tuple[bool, "Threads"]]  # whether it is negated, and what must match
Thread: TypeAlias = tuple[int, Debts]
Threads: TypeAlias = frozenset[Thread]

_MATCHED = 0  # a lookaround's body has matched, whatever follows
_FINAL = 1  # a match ends here
_NO_DEBTS: Debts = frozenset()
_SETTLED: Thread = (_MATCHED, _NO_DEBTS)


def automaton(pattern: Tree, spell: Spelling) -> Expr:
    """The texts that the pattern matches from start to end."""
    return _Automaton(pattern).expression(spell)


def _owe(debts: Debts, negated: bool, threads: Threads) -> Debts | None:
    """The debts with one more, or None if it can't be paid."""
    if threads and _SETTLED not in threads:
        return debts | {(negated, threads)}
    return debts if bool(threads) != negated else None


def _may_end(threads: Threads) -> bool:
    return any(
        position <= _FINAL and all(_may_end(owed) != negated for negated, owed in debts)
        for position, debts in threads
    )


class _Automaton:
    def __init__(self, pattern: Tree) -> None:
        self.steps = 0
        self.positions = 2
        self.reads: dict[int, tuple[CharSet, int]] = {_MATCHED: (charsets.ANY, _MATCHED)}
        self.forks: dict[int, list[int]] = {}
        self.looks: dict[int, tuple[Look, int]] = {}
        self.bodies: dict[Look, int] = {}
        self.searches: list[Look] = []  # lookbehinds, inner ones first
        self.start = self.build(pattern, _FINAL)

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise LimitError(
                f"a pattern with lookarounds passes the limit of {MAX_STEPS:,} steps to build.\n"
                "Lower its counts, or move its lookaheads to the front and drop its lookbehinds."
            )

    def build(self, pattern: Tree, after: int) -> int:
        self.spend()
        here = self.positions
        self.positions += 1
        match pattern:
            case Chars(chars):
                self.reads[here] = chars, after
            case Sequence(items):
                for item in reversed(items):
                    after = self.build(item, after)
                return after
            case Either(options):
                self.forks[here] = [self.build(option, after) for option in options]
            case Repeat(item, low, high):
                self.forks[here] = [after]
                if high is None:
                    self.forks[here].append(self.build(item, here))
                for _ in range(low, high or 0):
                    longer = self.build(item, here)
                    here = self.positions
                    self.positions += 1
                    self.forks[here] = [after, longer]
                for _ in range(low):
                    here = self.build(item, here)
            case Look(body, ahead):
                if pattern not in self.bodies:
                    search = Sequence((Repeat(tree.ANY, 0, None), body))
                    self.bodies[pattern] = self.build(*((body, _MATCHED) if ahead else (search, _FINAL)))
                    self.searches += [] if ahead else [pattern]
                self.looks[here] = pattern, after
        return here

    def settle(self, threads: Iterable[Thread], behind: dict[Look, Threads]) -> Threads:
        """Follows every move that reads no character."""
        pending = list(threads)
        seen = set(pending)
        while pending:
            self.spend()
            position, debts = pending.pop()
            moves = [(target, debts) for target in self.forks.get(position, ())]
            if position in self.looks:
                look, after = self.looks[position]
                if look.ahead:
                    owed = self.settle([(self.bodies[look], _NO_DEBTS)], behind)
                else:
                    owed = frozenset((_MATCHED, more) for at, more in behind[look] if at == _FINAL)
                if (total := _owe(debts, look.negated, owed)) is not None:
                    moves.append((after, total))
            pending += [move for move in moves if move not in seen]
            seen.update(moves)
        return frozenset(thread for thread in seen if thread[0] in self.reads or thread[0] == _FINAL)

    def read(self, threads: Threads, takers: set[int], behind: dict[Look, Threads]) -> Threads:
        """The threads after a character that the positions in `takers` read."""
        moved = []
        self.spend(1 + len(threads) // 4)
        for position, debts in threads:
            remaining = _NO_DEBTS if position in takers else None
            for negated, owed in debts:
                if remaining is not None:
                    remaining = _owe(remaining, negated, self.read(owed, takers, behind))
            if remaining is not None:
                moved.append((self.reads[position][1], remaining))
        return self.settle(moved, behind)

    def alphabet(self) -> list[tuple[CharSet, set[int]]]:
        """The classes of characters that the pattern tells apart, each with its readers."""
        readers: dict[CharSet, set[int]] = {}
        for position, (chars, _) in self.reads.items():
            readers.setdefault(chars, set()).add(position)
        parts: list[tuple[CharSet, set[int]]] = [(charsets.SCALARS, set())]
        for chars, positions in readers.items():
            self.spend(sum(len(part) + len(chars) for part, _ in parts) // 2)
            inside = [(charsets.intersect(part, chars), takers | positions) for part, takers in parts]
            outside = [(charsets.subtract(part, chars), takers) for part, takers in parts]
            parts = [(part, takers) for part, takers in inside + outside if part]
        return parts

    def expression(self, spell: Spelling) -> Expr:
        behind: dict[Look, Threads] = {}
        for look in self.searches:
            behind[look] = self.settle([(self.bodies[look], _NO_DEBTS)], behind)
        first = (*behind.values(), self.settle([(self.start, _NO_DEBTS)], behind))
        rules: dict[tuple[Threads, ...], list[Expr]] = {first: []}
        alphabet = self.alphabet()
        spellings: dict[tuple[int, ...], Expr] = {}
        pending = [first]
        while pending:
            state = pending.pop()
            moves: dict[tuple[Threads, ...], list[int]] = {}
            for number, (_, takers) in enumerate(alphabet):
                behind = {}
                for look, search in zip(self.searches, state, strict=False):
                    behind[look] = self.read(search, takers, behind)
                if threads := self.read(state[-1], takers, behind):
                    moves.setdefault((*behind.values(), threads), []).append(number)
            for target, numbers in moves.items():
                if target not in rules:
                    rules[target] = []
                    pending.append(target)
                if (key := tuple(numbers)) not in spellings:
                    chars = charsets.merge(pair for number in key for pair in alphabet[number][0])
                    self.spend(len(chars) * 4)
                    spellings[key] = spell(chars)
                rules[state].append(expr.concat(spellings[key], rules[target]))
            if _may_end(state[-1]):
                rules[state].append(expr.EMPTY)
        return rules[first]

"""Builds a deterministic automaton for a pattern with any lookarounds, even nested or inside loops.

This is the subset construction, extended for lookarounds. The pattern first becomes a graph of numbered
positions. A state of the automaton is then a set of *threads*, one for each way that a match may be going.

A thread is a position together with its *debts*: the lookaheads that it has gone through, and that the text
has not decided yet. Each debt is itself a set of threads, which run through the lookahead's body as more
characters are read. A thread dies when one of its debts can no longer be paid.

A lookbehind is a search for its body, which runs beside the pattern from the start of the text. When a thread
reaches the lookbehind, it asks that search whether a match ends here.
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

# This is the work limit for building one automaton. A step takes about 2 µs.
MAX_STEPS = 400_000

# A debt says whether its lookahead is negated, and has the threads that are matching the lookahead's body.
Debts: TypeAlias = frozenset[tuple[bool, "Threads"]]
Thread: TypeAlias = tuple[int, Debts]
Threads: TypeAlias = frozenset[Thread]

# At this position a lookaround's body has matched. It reads any character and stays, so the match holds
# whatever follows.
_MATCHED = 0
# At this position a match of the pattern, or of a lookbehind's search, ends exactly here.
_FINAL = 1
_NO_DEBTS: Debts = frozenset()
# A debt that has this thread is decided: the body has matched, and nothing further is owed for it.
_SETTLED: Thread = (_MATCHED, _NO_DEBTS)


def automaton(pattern: Tree, spell: Spelling) -> Expr:
    """The texts that the pattern matches from start to end."""
    return _Automaton(pattern).expression(spell)


def _owe(debts: Debts, negated: bool, threads: Threads) -> Debts | None:
    """Adds a debt to `debts`, unless it is already decided. Returns None if it can't be paid.

    A debt is decided once its body has matched, or has no thread left with which to match.
    """
    if threads and _SETTLED not in threads:
        return debts | {(negated, threads)}
    has_matched = bool(threads)
    return debts if has_matched != negated else None


def _may_end(threads: Threads) -> bool:
    """Whether some thread has matched, with all its debts paid, if the text ends here."""
    return any(
        position in (_MATCHED, _FINAL) and all(_may_end(owed) != negated for negated, owed in debts)
        for position, debts in threads
    )


class _Automaton:
    """The graph of one pattern's positions, and the construction of an automaton from it."""

    def __init__(self, pattern: Tree) -> None:
        self.steps = 0
        # The first two positions are `_MATCHED` and `_FINAL`.
        self.positions = 2
        # A position reads a character, forks without reading, or tests a lookaround. Each of these three
        # tables also has the positions that come next.
        self.reads: dict[int, tuple[CharSet, int]] = {_MATCHED: (charsets.ANY, _MATCHED)}
        self.forks: dict[int, list[int]] = {}
        self.looks: dict[int, tuple[Look, int]] = {}
        # This is the first position of each lookaround's body.
        self.bodies: dict[Look, int] = {}
        # These are the lookbehinds. Inner ones come first, because an outer one needs their results.
        self.searches: list[Look] = []
        self.start = self.build(pattern, _FINAL)

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise LimitError(
                f"a pattern with lookarounds exceeds the limit of {MAX_STEPS:,} steps to build.\n"
                "Lower its counts, or move its lookaheads to the front and drop its lookbehinds."
            )

    def build(self, pattern: Tree, after: int) -> int:
        """Adds the positions for a pattern that leads on to position `after`, and returns the first one."""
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
                    if ahead:
                        self.bodies[pattern] = self.build(body, _MATCHED)
                    else:
                        search = Sequence((Repeat(tree.ANY, 0, None), body))
                        self.bodies[pattern] = self.build(search, _FINAL)
                        self.searches.append(pattern)
                self.looks[here] = pattern, after
        return here

    def settle(self, threads: Iterable[Thread], behind: dict[Look, Threads]) -> Threads:
        """The threads after every move that reads no character.

        `behind` has the threads of each lookbehind's search at this place in the text.
        """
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
                    # A match of the lookbehind may have debts of its own, which this thread takes on.
                    owed = frozenset((_MATCHED, more) for at, more in behind[look] if at == _FINAL)
                if (total := _owe(debts, look.negated, owed)) is not None:
                    moves.append((after, total))
            pending += [move for move in moves if move not in seen]
            seen.update(moves)
        return frozenset(thread for thread in seen if thread[0] in self.reads or thread[0] == _FINAL)

    def read(self, threads: Threads, accepting: set[int], behind: dict[Look, Threads]) -> Threads:
        """The threads after one character. `accepting` has the positions that can read that character."""
        moved = []
        self.spend(1 + len(threads) // 4)
        for position, debts in threads:
            remaining = _NO_DEBTS if position in accepting else None
            for negated, owed in debts:
                if remaining is not None:
                    remaining = _owe(remaining, negated, self.read(owed, accepting, behind))
            if remaining is not None:
                moved.append((self.reads[position][1], remaining))
        return self.settle(moved, behind)

    def alphabet(self) -> list[tuple[CharSet, set[int]]]:
        """The classes of characters that the pattern tells apart, each with the positions that read it."""
        readers: dict[CharSet, set[int]] = {}
        for position, (chars, _) in self.reads.items():
            readers.setdefault(chars, set()).add(position)
        parts: list[tuple[CharSet, set[int]]] = [(charsets.SCALARS, set())]
        for chars, positions in readers.items():
            self.spend(sum(len(part) + len(chars) for part, _ in parts) // 2)
            inside = [(charsets.intersect(part, chars), accepting | positions) for part, accepting in parts]
            outside = [(charsets.subtract(part, chars), accepting) for part, accepting in parts]
            parts = [(part, accepting) for part, accepting in inside + outside if part]
        return parts

    def expression(self, spell: Spelling) -> Expr:
        """The automaton as an expression, with one rule for each state that can be reached.

        A state has the threads of each lookbehind's search, and last the threads of the pattern itself.
        """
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
            for number, (_, accepting) in enumerate(alphabet):
                behind = {}
                for look, search in zip(self.searches, state, strict=False):
                    behind[look] = self.read(search, accepting, behind)
                if threads := self.read(state[-1], accepting, behind):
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

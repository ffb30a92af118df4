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

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias, TypeVar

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
# These are the threads of each lookbehind's search at one place in the text.
Behind: TypeAlias = dict[Look, Threads]
StateT = TypeVar("StateT")

# At this position a lookaround's body has matched. It reads any character and stays, so the match holds
# whatever follows.
MATCHED = 0
# At this position a match of the pattern, or of a lookbehind's search, ends exactly here.
FINAL = 1
NO_DEBTS: Debts = frozenset()
# A debt that has this thread is decided: the body has matched, and nothing further is owed for it.
_SETTLED: Thread = (MATCHED, NO_DEBTS)
# What may follow where a text ends: nothing, or a special token and then anything.
END_OF_TEXT = expr.optional(expr.concat(expr.SPECIAL_BYTE, expr.ANY_BYTES))


def automaton(pattern: Tree, spell: Spelling) -> Expr:
    """The texts that the pattern matches from start to end."""
    built = Automaton(pattern, spell)
    behind = built.searches_after("")
    return built.expression((*behind.values(), built.settle([(built.start, NO_DEBTS)], behind)))


def owe(debts: Debts, negated: bool, threads: Threads) -> Debts | None:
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
        position in (MATCHED, FINAL) and all(_may_end(owed) != negated for negated, owed in debts)
        for position, debts in threads
    )


class Automaton:
    """The graph of one pattern's positions, and the construction of an automaton from it.

    With `is_open_ended`, any text may follow a match, and a special token counts as the end of the text.
    """

    def __init__(self, pattern: Tree, spell: Spelling, is_open_ended: bool = False) -> None:
        self.spell, self.is_open_ended, self.steps = spell, is_open_ended, 0
        # The first two positions are `MATCHED` and `FINAL`.
        self.positions = 2
        # A position reads a character, forks without reading, or tests a lookaround. Each of these three
        # tables also has the positions that come next.
        self.reads: dict[int, tuple[CharSet, int]] = {MATCHED: (charsets.ANY, MATCHED)}
        self.forks: dict[int, list[int]] = {}
        self.looks: dict[int, tuple[Look, int]] = {}
        # This is the first position of each lookaround's body.
        self.bodies: dict[Look, int] = {}
        # These are the lookbehinds. Inner ones come first, because an outer one needs their results.
        self.searches: list[Look] = []
        self.start = self.build(pattern, MATCHED if is_open_ended else FINAL)
        self.classes = self.alphabet()
        self.spellings: dict[tuple[int, ...], Expr] = {}
        self.rules: dict[tuple[Threads, ...], list[Expr]] = {}

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise LimitError(
                f"a pattern with lookarounds, or a lexer's terminal, exceeds the limit of {MAX_STEPS:,} "
                "steps to build.\n"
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
            case Repeat(item, low, high, lazy):
                # A fork lists its ways in the order in which `re` tries them.
                self.forks[here] = [after]
                if high is None:
                    self.forks[here].insert(lazy, self.build(item, here))
                for _ in range(low, high or 0):
                    longer = self.build(item, here)
                    here = self.positions
                    self.positions += 1
                    self.forks[here] = [after, longer] if lazy else [longer, after]
                for _ in range(low):
                    here = self.build(item, here)
            case Look(body, ahead):
                if pattern not in self.bodies:
                    if ahead:
                        self.bodies[pattern] = self.build(body, MATCHED)
                    else:
                        search = Sequence((Repeat(tree.ANY, 0, None), body))
                        self.bodies[pattern] = self.build(search, FINAL)
                        self.searches.append(pattern)
                self.looks[here] = pattern, after
        return here

    def settle(self, threads: Iterable[Thread], behind: Behind) -> Threads:
        return frozenset(self.settled_in_order(threads, behind))

    def settled_in_order(self, threads: Iterable[Thread], behind: Behind) -> Iterator[Thread]:
        """The threads after every move that reads no character, in the order in which `re` tries them."""
        pending, seen = list(threads)[::-1], set()
        while pending:
            self.spend()
            if (thread := pending.pop()) in seen:
                continue
            seen.add(thread)
            position, debts = thread
            if position in self.reads or position == FINAL:
                yield thread
            moves = [(target, debts) for target in self.forks.get(position, ())]
            if position in self.looks:
                look, after = self.looks[position]
                if look.ahead:
                    owed = self.settle([(self.bodies[look], NO_DEBTS)], behind)
                else:
                    # A match of the lookbehind may have debts of its own, which this thread takes on.
                    owed = frozenset((MATCHED, more) for at, more in behind[look] if at == FINAL)
                if (total := owe(debts, look.negated, owed)) is not None:
                    moves.append((after, total))
            pending += reversed(moves)

    def read(self, threads: Threads, accepting: set[int], behind: Behind) -> Threads:
        """The threads after one character. `accepting` has the positions that can read that character."""
        self.spend(1 + len(threads) // 4)
        return self.settle(self.moved(threads, accepting, behind), behind)

    def moved(self, threads: Iterable[Thread], accepting: set[int], behind: Behind) -> list[Thread]:
        moved = []
        for position, debts in threads:
            remaining = NO_DEBTS if position in accepting else None
            for negated, owed in debts:
                if remaining is not None:
                    remaining = owe(remaining, negated, self.read(owed, accepting, behind))
            if remaining is not None:
                moved.append((self.reads[position][1], remaining))
        return moved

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

    def searches_after(self, before: str) -> Behind:
        """The lookbehinds' searches at the start of the text, or after the one character `before`."""
        behind: Behind = {}
        for look in self.searches:
            behind[look] = self.settle([(self.bodies[look], NO_DEBTS)], behind)
        for chars, accepting in self.classes:
            if before and charsets.clip(chars, ord(before), ord(before)):
                return self.searches_on(tuple(behind.values()), accepting)
        return behind

    def searches_on(self, searches: tuple[Threads, ...], accepting: set[int]) -> Behind:
        behind: Behind = {}
        for look, search in zip(self.searches, searches, strict=True):
            behind[look] = self.read(search, accepting, behind)
        return behind

    def moves(
        self, searches: tuple[Threads, ...], after: Callable[[set[int], Behind], StateT | None]
    ) -> list[tuple[Expr, StateT]]:
        """Each state that `after` gives for some classes of characters, with the expression for those."""
        targets: dict[StateT, list[int]] = {}
        for number, (_, accepting) in enumerate(self.classes):
            self.spend()
            if (target := after(accepting, self.searches_on(searches, accepting))) is not None:
                targets.setdefault(target, []).append(number)
        for key in map(tuple, targets.values()):
            if key not in self.spellings:
                chars = charsets.merge(pair for number in key for pair in self.classes[number][0])
                self.spend(len(chars) * 4)
                self.spellings[key] = self.spell(chars)
        return [(self.spellings[tuple(numbers)], target) for target, numbers in targets.items()]

    def expression(self, first: tuple[Threads, ...]) -> Expr:
        """The automaton from a state on, with one rule for each state that can be reached.

        A state has the threads of each lookbehind's search, and last the threads of the pattern itself.
        """
        pending = []

        def rule_for(state: tuple[Threads, ...]) -> Expr:
            if self.is_open_ended and _SETTLED in state[-1]:
                return expr.ANY_BYTES
            if state not in self.rules:
                self.rules[state] = []
                pending.append(state)
            return self.rules[state]

        def after(accepting: set[int], behind: Behind) -> tuple[Threads, ...] | None:
            threads = self.read(state[-1], accepting, behind)
            return (*behind.values(), threads) if threads else None

        root = rule_for(first)
        while pending:
            state = pending.pop()
            rule = self.rules[state]
            rule += [expr.concat(chars, rule_for(target)) for chars, target in self.moves(state[:-1], after)]
            if _may_end(state[-1]):
                rule.append(END_OF_TEXT if self.is_open_ended else expr.EMPTY)
        return root

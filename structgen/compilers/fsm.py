"""The constraint for a finite-state machine over characters, such as one that `interegular` has built."""

from __future__ import annotations

from typing import Any

from structgen import _kernel
from structgen.compilers import charsets, expr
from structgen.compilers.base import Compiled, Constraint
from structgen.compilers.expr import Expr
from structgen.compilers.token_bytes import TokenBytes
from structgen.errors import ConstraintError


def is_interegular(value: object) -> bool:
    """Whether the value is an `interegular.FSM`. Comparing names avoids importing that package."""
    return any((kind.__module__, kind.__name__) == ("interegular.fsm", "FSM") for kind in type(value).__mro__)


class Fsm(Constraint):
    """The texts that a finite-state machine accepts.

    Each state is `[is_final, moves]`, and each move is `[ranges of code points, target]`, where the target is
    the index of a state. The machine starts in state 0.
    """

    _kind = "fsm"

    def __init__(self, states: Any) -> None:
        try:
            self._states = [
                (bool(final), [(charsets.merge(map(tuple, chars)), target) for chars, target in moves])
                for final, moves in states
            ]
            is_valid = self._states and all(
                target in range(len(states)) and all(0 <= a <= b <= charsets.LAST for a, b in chars)
                for _, moves in self._states
                for chars, target in moves
            )
        except (TypeError, ValueError):
            is_valid = False
        if not is_valid:
            raise ConstraintError("a state of an FSM is [is_final, [[ranges of code points, target], ...]]")

    @classmethod
    def from_interegular(cls, machine: Any) -> Fsm:
        named = [symbol for symbol in machine.alphabet if isinstance(symbol, str)]
        if long := [symbol for symbol in named if len(symbol) != 1]:
            raise ConstraintError(f"an FSM's symbols must be single characters, and {long[0]!r} is not")
        others = charsets.complement(charsets.of(named))  # These are interegular's `anything_else`.
        # interegular puts the symbols that always lead to the same state into one class, under a key.
        classes: dict[Any, list[tuple[int, int]]] = {}
        for key, symbols in machine.alphabet.by_transition.items():
            classes[key] = []
            for symbol in symbols:
                classes[key] += charsets.of(symbol) if isinstance(symbol, str) else others
        order = [machine.initial, *(state for state in machine.states if state != machine.initial)]
        numbers = {state: number for number, state in enumerate(order)}

        def moves(state: Any) -> list[Any]:
            ranges: dict[int, list[tuple[int, int]]] = {}
            for key, target in machine.map.get(state, {}).items():
                ranges.setdefault(numbers[target], []).extend(classes.get(key, ()))
            return [(chars, target) for target, chars in ranges.items()]

        return cls([(state in machine.finals, moves(state)) for state in order])

    def _fields(self, typed: bool) -> dict[str, Any]:
        return {"fsm": self._states}

    def _compile(self, token_bytes: TokenBytes) -> Compiled:
        # Each state becomes a list, which is a union that moves can refer to before it is filled.
        rules: list[list[Expr]] = [[expr.EMPTY] if final else [] for final, _ in self._states]
        for rule, (_, moves) in zip(rules, self._states, strict=True):
            rule += [expr.concat(charsets.utf8(chars), rules[target]) for chars, target in moves]
        return Compiled(_kernel.Program(expr.lexeme(rules[0])))

    def __repr__(self) -> str:
        return f"<FSM of {len(self._states)} states>"

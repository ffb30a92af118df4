"""A guide is a constraint compiled for a vocabulary. It hands out a matcher for each output."""

from __future__ import annotations

import pickle
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from structgen import _kernel
from structgen.compilers import expr, interface
from structgen.compilers.base import Compiled, Constraint, from_data, to_data
from structgen.compilers.reasoning import Reasoning
from structgen.compilers.schema.context import Keyword
from structgen.errors import BudgetError, UnsatisfiableError, UsageError
from structgen.guides.matcher import Matcher
from structgen.guides.thought_cap import Budgets, ThinkingMatcher
from structgen.guides.vocabulary import Vocabulary

Engine = Literal["structgen", "outlines-core", "lm-format-enforcer"]
OWN_ENGINE: Engine = "structgen"


@dataclass(frozen=True)
class Instruction:
    """The tokens that may come next."""

    tokens: list[int]


class State:
    """An immutable, hashable point in a guide. Equal states allow the same continuations."""

    __slots__ = ("_guide", "_sequence")

    def __init__(self, guide: Guide, sequence: _kernel.Sequence) -> None:
        self._guide, self._sequence = guide, sequence

    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and self._sequence.same_state(other._sequence)

    def __hash__(self) -> int:
        return self._sequence.state_hash()

    def __repr__(self) -> str:
        return f"<State after {self._sequence.length()} tokens>"


class Guide:
    """A token-level state machine, from `compile`. It is immutable, picklable, and safe between threads."""

    _engine: str = OWN_ENGINE
    _keeps_budget = True
    _has_lost_its_type = False
    # Under `Reasoning`, this follows the thought alone, to tell when it has ended.
    _thought: _kernel.Sequence | None = None
    # If the thought is optional, this follows its first marker, to tell whether it has begun.
    _opening: _kernel.Sequence | None = None

    def __init__(
        self, constraint: Constraint, vocabulary: Vocabulary, compiled: Compiled | None = None
    ) -> None:
        """`compiled` is the constraint's program, if another process has compiled it already."""
        spelling = vocabulary._table.spelling
        program, self._relaxed = compiled or interface.compile_program(constraint, spelling)
        self._constraint, self._vocabulary = constraint, vocabulary
        self._start = vocabulary._index.start(program)
        if not self._start.viable():
            raise _unsatisfiable(constraint, program, vocabulary)
        if isinstance(constraint, Reasoning):
            self._thought = self._follower_of(interface.thought_of(constraint, spelling))
            if opening := interface.optional_opening_of(constraint, spelling):
                self._opening = self._follower_of(opening)

    def _follower_of(self, beginning: expr.Expr) -> _kernel.Sequence:
        """A sequence that is complete from the token on which a part at the output's beginning ends."""
        return self._vocabulary._index.start(_kernel.Program(expr.concat(beginning, expr.ANY_BYTES)))

    @property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary

    @property
    def relaxed(self) -> tuple[Keyword, ...]:
        """The keywords that `unsupported="relax"` let it go without."""
        return self._relaxed

    @property
    def annotations(self) -> tuple[Keyword, ...]:
        """The keywords that constrain nothing, such as descriptions and unknown formats."""
        return tuple(interface.keywords_of(self._constraint)[1])

    def matcher(self, max_tokens: int | None = None) -> Matcher:
        """A matcher for one sequence. With `max_tokens`, it ends within that many, end token included."""
        if max_tokens is None:
            return self._begin(self._start.fork(), _kernel.NO_LIMIT)
        if isinstance(max_tokens, bool) or not hasattr(max_tokens, "__index__") or max_tokens < 0:
            raise UsageError(f"max_tokens must be a whole number of tokens or None, not {max_tokens!r}")
        budget = min(int(max_tokens), _kernel.NO_LIMIT)
        sequence = self._start.with_budget(budget)
        if not sequence.fits():
            raise BudgetError(int(max_tokens), sequence.tokens_needed())
        return self._begin(sequence, budget)

    def _begin(self, sequence: _kernel.Sequence, budget: int) -> Matcher:
        if self._thought is None:
            return Matcher(sequence, self._vocabulary)
        assert isinstance(self._constraint, Reasoning)
        needed, cap = sequence.tokens_needed(), interface.thought_cap(self._constraint)
        if cap is None:
            cap = (budget - needed) // 2
        budgets = Budgets(thinking=min(needed + cap, budget), answering=budget)
        opening = self._opening and self._opening.fork()
        return ThinkingMatcher(sequence, self._vocabulary, self._thought.fork(), budgets, opening)

    def _verify(self, text: str) -> None:
        """Raises if a finished text is invalid, which only another engine's can be."""

    @property
    def initial_state(self) -> State:
        return State(self, self._start)

    def get_next_instruction(self, state: State) -> Instruction:
        mask = self._vocabulary.new_mask()
        self._sequence_of(state).fill_mask(mask)
        bits = np.unpackbits(mask.astype("<i4", copy=False).view(np.uint8), bitorder="little")
        return Instruction(np.flatnonzero(bits).tolist())

    def get_next_state(self, state: State, token_id: int) -> State:
        sequence = self._sequence_of(state).fork()
        if not sequence.advance(self._vocabulary._table.checked_id(token_id)):
            raise UsageError(
                f"token {token_id} is not allowed in this state. Pick one from get_next_instruction."
            )
        return State(self, sequence)

    def is_final_state(self, state: State) -> bool:
        """Whether the text so far satisfies the constraint."""
        return self._sequence_of(state).complete()

    def _sequence_of(self, state: State) -> _kernel.Sequence:
        if not isinstance(state, State) or state._guide is not self:
            raise UsageError(f"{state!r:.60} is not a state of this guide. Start from guide.initial_state.")
        return state._sequence

    def __getstate__(self) -> dict[str, Any]:
        state = {
            "constraint": to_data(self._constraint),
            "vocabulary": self._vocabulary,
            "engine": self._engine,
        }
        if self._has_lost_its_type:
            state["typed_constraint"] = None
        elif interface.has_python_types(self._constraint):
            state["typed_constraint"] = _pickled_or_none(self._constraint)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        typed = _unpickled_or_none(state.get("typed_constraint"))
        self._has_lost_its_type = "typed_constraint" in state and typed is None
        self._restore(typed or from_data(state["constraint"]), state["vocabulary"], state["engine"])

    def _restore(self, constraint: Constraint, vocabulary: Vocabulary, engine: str) -> None:
        Guide.__init__(self, constraint, vocabulary)

    def __deepcopy__(self, memo: Any) -> Guide:
        return self

    def __repr__(self) -> str:
        return f"<Guide for {self._constraint!r:.200}>"


def _pickled_or_none(constraint: Constraint) -> bytes | None:
    """A guide must pickle even if its type can't, as a class inside a function can't."""
    try:
        return pickle.dumps(constraint)
    except (pickle.PicklingError, AttributeError, TypeError):
        return None


def _unpickled_or_none(data: bytes | None) -> Constraint | None:
    """A guide must open even where its type can't be imported, as in a host's worker."""
    try:
        constraint: Constraint | None = pickle.loads(data) if data else None
    except (ImportError, AttributeError):
        return None
    return constraint


def _unsatisfiable(
    constraint: Constraint, program: _kernel.Program, vocabulary: Vocabulary
) -> UnsatisfiableError:
    """The error for a guide that allows no output. It blames the constraint or the vocabulary."""
    recognizer = _kernel.Recognizer(program)
    if recognizer.is_empty():
        return UnsatisfiableError(interface.why_empty(constraint))
    example = recognizer.read(b"")[3].decode(errors="ignore")
    texts = b"\xff".join(filter(None, vocabulary._table.texts))
    missing = next((symbol for symbol in example if symbol.encode() not in texts), None)
    reason = f"no token holds {missing!r}" if missing else f"its tokens can't be joined into {example!r}"
    return UnsatisfiableError(
        f"the vocabulary can't spell any output of this constraint: {reason}.\n"
        "Use a model whose tokenizer can, or a Regex or Choice that this one can write."
    )

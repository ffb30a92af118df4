"""A constraint compiled for a vocabulary."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from structgen import _kernel
from structgen.compilers import expr
from structgen.compilers.base import Compiled, Constraint, from_data, one_of, to_data
from structgen.compilers.constraints import as_constraint
from structgen.compilers.reasoning import Reasoning
from structgen.compilers.schema.context import Keyword
from structgen.errors import BudgetError, UnsatisfiableError, UsageError
from structgen.guides.matcher import Matcher
from structgen.guides.thought_cap import ThinkingMatcher
from structgen.guides.vocabulary import Vocabulary

Engine = Literal["structgen", "outlines-core", "lm-format-enforcer"]
OWN_ENGINE: Engine = "structgen"


def compile(output: Any, vocabulary: Vocabulary, *, engine: Engine = OWN_ENGINE) -> Guide:
    """Compiles a Python type, a JSON Schema dict or a constraint for a vocabulary."""
    if not isinstance(vocabulary, Vocabulary):
        raise UsageError(
            f"compile takes a Vocabulary, not a {type(vocabulary).__name__}.\n"
            "Make one, once, with Vocabulary.from_tokenizer(tokenizer)."
        )
    if engine == OWN_ENGINE:
        return Guide(as_constraint(output), vocabulary)
    from structgen.guides.engines.guide import ForeignGuide

    return ForeignGuide(as_constraint(output), vocabulary, one_of("engine", engine, get_args(Engine)))


@dataclass(frozen=True)
class Instruction:
    """What may come next."""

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
    _thought: _kernel.Sequence | None = None

    def __init__(
        self, constraint: Constraint, vocabulary: Vocabulary, compiled: Compiled | None = None
    ) -> None:
        program, self._relaxed = compiled or constraint._compile(vocabulary._token_bytes)
        self._constraint, self._vocabulary = constraint, vocabulary
        self._start = vocabulary._engine.start(program)
        if not self._start.viable():
            raise _unsatisfiable(constraint, program, vocabulary)
        if isinstance(constraint, Reasoning):
            thought = expr.concat(constraint._thought(vocabulary._token_bytes), expr.ANY_BYTES)
            self._thought = vocabulary._engine.start(_kernel.Program(thought))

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
        return tuple(self._constraint._keywords()[1])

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
        needed, cap = sequence.tokens_needed(), self._constraint._max_tokens
        early = min(needed + ((budget - needed) // 2 if cap is None else cap), budget)
        return ThinkingMatcher(sequence, self._vocabulary, self._thought.fork(), (early, budget))

    def _matcher_within(self, limit: int | None) -> Matcher:
        """For a host's own limit on length, at which another engine's output is cut off."""
        return self.matcher(limit if self._keeps_budget else None)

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
        if not sequence.advance(self._vocabulary._checked_id(token_id)):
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
        return {
            "constraint": to_data(self._constraint),
            "vocabulary": self._vocabulary,
            "engine": self._engine,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        constraint = from_data(state["constraint"])
        vars(self).update(vars(compile(constraint, state["vocabulary"], engine=state["engine"])))

    def __deepcopy__(self, memo: Any) -> Guide:
        return self

    def __repr__(self) -> str:
        return f"<Guide for {self._constraint!r:.200}>"


def _unsatisfiable(
    constraint: Constraint, program: _kernel.Program, vocabulary: Vocabulary
) -> UnsatisfiableError:
    recognizer = _kernel.Recognizer(program)
    if recognizer.is_empty():
        return UnsatisfiableError(constraint._why_empty())
    example = recognizer.read(b"")[3].decode(errors="ignore")
    texts = b"\xff".join(filter(None, vocabulary._texts))
    missing = next((symbol for symbol in example if symbol.encode() not in texts), None)
    reason = f"no token holds {missing!r}" if missing else f"its tokens can't be joined into {example!r}"
    return UnsatisfiableError(
        f"the vocabulary can't spell any output of this constraint: {reason}.\n"
        "Use a model whose tokenizer can, or a Regex or Choice that this one can write."
    )

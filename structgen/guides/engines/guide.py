"""A guide that another engine computes. It has none of our promises, so its results are checked."""

from __future__ import annotations

import json
import re
from collections.abc import Callable

from structgen.compilers.base import Constraint
from structgen.compilers.constraints import Choice, JsonSchema, Regex
from structgen.errors import OutputError, StructgenError, UnsupportedError
from structgen.guides.engines.lm_format_enforcer import Enforcer
from structgen.guides.engines.outlines_core import Index
from structgen.guides.engines.refusal import refusal
from structgen.guides.engines.sequence import Automaton, start_of
from structgen.guides.guide import Guide
from structgen.guides.matcher import Matcher
from structgen.guides.vocabulary import Vocabulary

_AUTOMATA: dict[str, Callable[[str | JsonSchema, Vocabulary], Automaton]] = {
    "outlines-core": Index,
    "lm-format-enforcer": Enforcer,
}
_FLAGS = {re.IGNORECASE: "i", re.DOTALL: "s"}


def _source(constraint: Constraint, engine: str) -> str | JsonSchema:
    """A pattern or a schema, which is what both engines take."""
    match constraint:
        case Choice():
            return (
                "(" + "|".join(re.sub(r"[][\\.^$*+?{}()|]", r"\\\g<0>", s) for s in constraint._strings) + ")"
            )
        case Regex():
            if constraint._flags & ~int(sum(_FLAGS)):
                raise refusal(engine, "flags other than re.I and re.S")
            letters = "".join(letter for flag, letter in _FLAGS.items() if constraint._flags & flag)
            return f"(?{letters}){constraint._pattern}" if letters else constraint._pattern
        case JsonSchema():
            if constraint._documents != "{}":
                raise refusal(engine, "documents=")
            if constraint._dialect:
                raise refusal(engine, "dialect=")
            if constraint._unsupported == "relax":
                raise refusal(engine, 'unsupported="relax", since it does not say what it leaves out')
            return constraint
    raise refusal(engine, f"a {type(constraint).__name__}")


class ForeignGuide(Guide):
    _keeps_budget = False

    def __init__(self, constraint: Constraint, vocabulary: Vocabulary, engine: str) -> None:
        self._constraint, self._vocabulary, self._engine, self._relaxed = constraint, vocabulary, engine, ()
        source = _source(constraint, engine)
        try:
            self._start = start_of(_AUTOMATA[engine](source, vocabulary), vocabulary)
            self._start.fill_mask(vocabulary.new_mask())
        except StructgenError:
            raise
        except Exception as error:  # each engine raises what it likes
            raise UnsupportedError(
                f'{engine} can\'t compile {constraint!r:.100}: {error!s:.300}\nUse engine="structgen".'
            ) from error

    def matcher(self, max_tokens: int | None = None) -> Matcher:
        if max_tokens is not None:
            raise refusal(self._engine, "max_tokens, since it can't close an output in time")
        return super().matcher()

    def _verify(self, text: str) -> None:
        constraint, reason = self._constraint, None
        if isinstance(constraint, JsonSchema):
            try:
                errors = constraint._violations(json.loads(text))
                reason = "it can't be validated" if errors is None else errors[0].message if errors else None
            except (ValueError, RecursionError) as error:
                reason = f"it is not JSON: {error}"
        elif isinstance(constraint, Regex):
            reason = (
                None if re.fullmatch(constraint._pattern, text, constraint._flags) else "it does not match"
            )
        elif isinstance(constraint, Choice) and text not in constraint._strings:
            reason = "it is none of the choices"
        if reason:
            raise OutputError(f"{self._engine} let an invalid output through: {reason:.300}", text)

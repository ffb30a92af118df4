"""A guide that another engine computes. It has none of our promises, so its results are checked."""

from __future__ import annotations

import json
import re
from collections.abc import Callable

from structgen.compilers import interface, sourcing
from structgen.compilers.base import Constraint, to_data
from structgen.compilers.constraints import Choice, JsonSchema, Regex
from structgen.errors import OutputError, StructgenError, UnsupportedError
from structgen.guides.engines.lm_format_enforcer import Enforcer
from structgen.guides.engines.outlines_core import Index
from structgen.guides.engines.refusal import refusal
from structgen.guides.engines.sequence import Automaton, Schema, Source, start_of
from structgen.guides.guide import Guide
from structgen.guides.matcher import Matcher
from structgen.guides.vocabulary import Vocabulary

_AUTOMATA: dict[str, Callable[[Source, Vocabulary], Automaton]] = {
    "outlines-core": Index,
    "lm-format-enforcer": Enforcer,
}
_FLAGS = {re.IGNORECASE: "i", re.DOTALL: "s"}


def _source(constraint: Constraint, engine: str) -> Source:
    """The constraint as a pattern or a schema, which is what both engines take."""
    fields = to_data(constraint)
    match constraint:
        case Choice():
            escaped = (re.sub(r"[][\\.^$*+?{}()|]", r"\\\g<0>", text) for text in fields["choice"])
            return f"({'|'.join(escaped)})"
        case Regex():
            if fields["flags"] & ~int(sum(_FLAGS)):
                raise refusal(engine, "flags other than re.I and re.S")
            letters = "".join(letter for flag, letter in _FLAGS.items() if fields["flags"] & flag)
            return f"(?{letters}){fields['regex']}" if letters else str(fields["regex"])
        case JsonSchema():
            if fields["documents"]:
                raise refusal(engine, "documents=")
            if sourcing.has_quotes(constraint):
                raise refusal(engine, "quotes")
            if "dialect" in fields:
                raise refusal(engine, "dialect=")
            if fields["unsupported"] == "relax":
                raise refusal(engine, 'unsupported="relax", since it does not say what it leaves out')
            return Schema(json.dumps(fields["json_schema"]), fields["key_order"], fields["whitespace"])
    raise refusal(engine, f"a {type(constraint).__name__}")


class ForeignGuide(Guide):
    """A guide whose masks come from outlines-core or lm-format-enforcer. It can't keep a budget."""

    _keeps_budget = False

    def __init__(self, constraint: Constraint, vocabulary: Vocabulary, engine: str) -> None:
        self._constraint, self._vocabulary, self._engine, self._relaxed = constraint, vocabulary, engine, ()
        source = _source(constraint, engine)
        try:
            self._start = start_of(_AUTOMATA[engine](source, vocabulary), vocabulary)
            self._start.fill_mask(vocabulary.new_mask())
        except StructgenError:
            raise
        except Exception as error:
            # Each engine raises errors of its own kinds.
            raise UnsupportedError(
                f'{engine} can\'t compile {constraint!r:.100}: {error!s:.300}\nUse engine="structgen".'
            ) from error

    def matcher(self, max_tokens: int | None = None) -> Matcher:
        if max_tokens is not None:
            raise refusal(self._engine, "max_tokens, since it can't close an output in time")
        return super().matcher()

    def _restore(self, constraint: Constraint, vocabulary: Vocabulary, engine: str) -> None:
        ForeignGuide.__init__(self, constraint, vocabulary, engine)

    def _verify(self, text: str) -> None:
        if reason := _fault_in(text, self._constraint):
            raise OutputError(f"{self._engine} let an invalid output through: {reason:.300}", text)


def _fault_in(text: str, constraint: Constraint) -> str | None:
    """The reason why a text is invalid, or None if it is valid."""
    if isinstance(constraint, JsonSchema):
        try:
            errors = interface.violations(constraint, json.loads(text))
        except (ValueError, RecursionError) as error:
            return f"it is not JSON: {error}"
        if errors is None:
            return "it can't be validated"
        return errors[0].message if errors else None
    if isinstance(constraint, Choice):
        return None if text in interface.choices_of(constraint) else "it is none of the choices"
    fields = to_data(constraint)
    return None if re.fullmatch(fields["regex"], text, fields["flags"]) else "it does not match"

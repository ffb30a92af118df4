"""What the layers above may ask of a vocabulary, a guide or a matcher, beyond their public methods.

Users hold those objects, so each public name on one is a promise for good. Other packages call these
functions instead of reading private names.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from structgen import _kernel
from structgen.compilers.base import Constraint, to_data
from structgen.compilers.constraints import as_constraint
from structgen.errors import UsageError, warn
from structgen.guides.engines.sequence import GivenTokens, start_of
from structgen.guides.guide import OWN_ENGINE, Guide, State
from structgen.guides.matcher import Matcher
from structgen.guides.token_table import TokenTable
from structgen.guides.vocabulary import Vocabulary

# Vocabularies.


def tokens_of(vocabulary: Vocabulary) -> TokenTable:
    return vocabulary._table


def with_cache_bytes(vocabulary: Vocabulary, cache_bytes: int) -> dict[str, Any]:
    """The keywords from which `Vocabulary` makes a copy with a cache of another size."""
    return vocabulary._arguments() | {"cache_bytes": cache_bytes}


# Guides.


def constraint_of(guide: Guide) -> Constraint:
    return guide._constraint


def typed_constraint_of(guide: Guide) -> Constraint:
    """The constraint with which to parse a guide's outputs. It warns if the Python type was lost."""
    if guide._has_lost_its_type:
        warn(
            UserWarning(
                "this guide was pickled without its Python type, so it gives plain JSON data. Define the "
                "type at the top level of a module, or pass the type itself as the output."
            )
        )
    return guide._constraint


def engine_of(guide: Guide) -> str:
    return guide._engine


def as_json(output: Any) -> str:
    """A guide, or any other output, as JSON text. It names the engine unless that is our own."""
    if not isinstance(output, Guide):
        return json.dumps(to_data(as_constraint(output)))
    engine = {} if output._engine == OWN_ENGINE else {"engine": output._engine}
    return json.dumps(to_data(output._constraint) | engine)


def check_vocabulary(guide: Guide, vocabulary: Vocabulary) -> None:
    """Refuses a guide whose masks would mean other tokens to this model."""
    if guide.vocabulary is not vocabulary and guide.vocabulary._table.texts != vocabulary._table.texts:
        raise UsageError("the guide must be compiled for this model: compile(output, model.vocabulary)")


def keeps_budget(guide: Guide) -> bool:
    """Whether the guide can close an output in time. Another engine's can't."""
    return guide._keeps_budget


def matcher_within(guide: Guide, max_tokens: int | None) -> Matcher:
    """A matcher for an output that is cut off at `max_tokens`. It keeps that budget if it can."""
    return guide.matcher(max_tokens if guide._keeps_budget else None)


def verify(guide: Guide, text: str) -> None:
    """Raises if a finished text is invalid, which only another engine's can be."""
    guide._verify(text)


# Matchers.


def matcher_for_tokens(tokens: Sequence[int | None], vocabulary: Vocabulary) -> Matcher:
    """A matcher that allows only these tokens, and then an end token. None stands for any end token."""
    return Matcher(start_of(GivenTokens(tokens, vocabulary), vocabulary), vocabulary)


def vocabulary_of(matcher: Matcher) -> Vocabulary:
    return matcher._vocabulary


def without_budget(matcher: Matcher) -> Matcher:
    """A copy at the same place, whose mask has all that the constraint allows."""
    return matcher._without_budget()


def forced_text(matcher: Matcher) -> bytes:
    """The bytes that must come next."""
    return matcher._sequence.forced_text()


def certain_tokens(matcher: Matcher, forced: bytes, tokens: list[int]) -> list[int]:
    """The first tokens of the forced text, up to one that the text after it could make longer."""
    return matcher._certain(forced, tokens)


def state_hash(matcher: Matcher) -> int:
    """A number that is the same for equal states, and mostly differs for others."""
    return matcher._sequence.state_hash()


def state_of(guide: Guide, matcher: Matcher) -> State:
    """The matcher's place as a state of its guide."""
    return State(guide, matcher._sequence.with_budget(_kernel.NO_LIMIT))

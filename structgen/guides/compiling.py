"""`compile`, which makes a guide with structgen's own engine or with another."""

from __future__ import annotations

from typing import Any, get_args

from structgen.compilers.base import one_of
from structgen.compilers.constraints import as_constraint
from structgen.errors import UsageError
from structgen.guides.engines.guide import ForeignGuide
from structgen.guides.guide import OWN_ENGINE, Engine, Guide
from structgen.guides.vocabulary import Vocabulary


def compile(output: Any, vocabulary: Vocabulary, *, engine: Engine = OWN_ENGINE) -> Guide:
    """Compiles a Python type, a JSON Schema dict or a constraint for a vocabulary."""
    if not isinstance(vocabulary, Vocabulary):
        raise UsageError(
            f"compile takes a Vocabulary, not a {type(vocabulary).__name__}.\n"
            "Make one, once, with Vocabulary.from_tokenizer(tokenizer)."
        )
    if engine == OWN_ENGINE:
        return Guide(as_constraint(output), vocabulary)
    return ForeignGuide(as_constraint(output), vocabulary, one_of("engine", engine, get_args(Engine)))

"""A constraint as the string that travels with a request to an engine's workers."""

from __future__ import annotations

import json
from typing import Any

from structgen.compilers.base import Constraint, from_data, to_data
from structgen.compilers.constraints import as_constraint
from structgen.errors import StructgenError, UsageError
from structgen.guides.guide import OWN_ENGINE, Guide, compile
from structgen.guides.vocabulary import Vocabulary


def dumps(output: Any) -> str:
    if not isinstance(output, Guide):
        return json.dumps(to_data(as_constraint(output)))
    engine = {} if output._engine == OWN_ENGINE else {"engine": output._engine}
    return json.dumps(to_data(output._constraint) | engine)


def loads(text: Any) -> tuple[Constraint, Any]:
    """The constraint, and the engine for it."""
    try:
        data = json.loads(text)
        engine = data.pop("engine", OWN_ENGINE) if isinstance(data, dict) else OWN_ENGINE
        return from_data(data), engine
    except StructgenError:
        raise
    except (ValueError, TypeError, RecursionError) as error:
        raise UsageError(
            f'a constraint travels as JSON in a string, such as \'{{"regex": "[0-9]+"}}\': {error}'
        ) from None


def guide_from(text: str, vocabulary: Vocabulary) -> Guide:
    constraint, engine = loads(text)
    return compile(constraint, vocabulary, engine=engine)

"""Reads the string in which a constraint travels with a request to a host's workers.

`guides.interface.as_json` writes that string. Clients may also write it by hand.
"""

from __future__ import annotations

import json
from typing import Any

from structgen.compilers.base import Constraint, from_data
from structgen.errors import StructgenError, UsageError
from structgen.guides.compiling import compile
from structgen.guides.guide import OWN_ENGINE, Guide
from structgen.guides.vocabulary import Vocabulary


def loads(text: Any) -> tuple[Constraint, Any]:
    """The constraint, and the name of the engine that is to compile it."""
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

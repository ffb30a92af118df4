"""Reads a schema from a file of JSON or YAML."""

from __future__ import annotations

import json
from typing import Any

from structgen.compilers.regex.parser import excerpt
from structgen.errors import ConstraintError, LimitError
from structgen.files import read_text


def read_schema(name: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, value in pairs:
            if members.setdefault(key, value) != value:
                raise ConstraintError(f"{name} has the key {key!r} twice in one object, so one would be lost")
        return members

    text = read_text(name)
    try:
        schema = json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        line = text.split("\n")[error.lineno - 1]
        place = excerpt(line, error.colno - 1, error.colno, error.msg)
        raise ConstraintError(
            f"{name} is not JSON, at line {error.lineno}, column {error.colno}\n{place}"
        ) from None
    except RecursionError:
        raise LimitError(f"{name} passes the limit on nesting, which is Python's recursion limit") from None
    except ValueError as error:
        raise ConstraintError(
            str(error) if isinstance(error, ConstraintError) else f"can't read {name}: {error}"
        ) from None
    if not isinstance(schema, dict | bool):
        raise ConstraintError(
            f"{name} must hold a JSON Schema, which is an object, not a {type(schema).__name__}"
        )
    return schema

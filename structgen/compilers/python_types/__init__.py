"""Turns a Python type into a JSON Schema of what Pydantic's validation accepts, and parses its outputs.

Pydantic's own JSON Schema is meant as documentation. It allows much that validation then rejects (extra
keys, any text as an `int` key, any string as a bounded `Decimal`), and it omits much that validation
accepts. So this package works from the type's "core schema", the dicts that tell Pydantic how to validate.
Here, a parameter named `schema` is a core schema unless it has the type `Schema`, which is a JSON Schema.

- `generator` builds the schema that the mask enforces, with help from a module for each family of types.
- `described` builds the shorter schema that a model is shown.
- `digits` prepares an output for validation, and `overwrites` checks the output afterwards.
- `quotes` hands an answer's quotes to Pydantic.
- `dumps` builds the schema of a dumped value, and `losses` finds the fields that a dump loses.
- `stored` recognizes a type in the files of an earlier extraction.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pydantic

from structgen.compilers.python_types import quotes
from structgen.compilers.python_types.described import Describer, as_json_data
from structgen.compilers.python_types.digits import DigitKeeper
from structgen.compilers.python_types.generator import Generator
from structgen.compilers.python_types.overwrites import OverwriteCheck
from structgen.errors import ConstraintError


def read_type(output_type: Any) -> tuple[pydantic.TypeAdapter[Any], dict[str, Any]]:
    """The type's Pydantic adapter, and the JSON Schema that the mask enforces for it."""
    try:
        adapter = pydantic.TypeAdapter(output_type)
        return adapter, adapter.json_schema(schema_generator=Generator)
    except Exception as error:  # Pydantic raises many kinds of error, and runs the type's own code.
        reason = (str(error).splitlines() or [type(error).__name__])[0]
        raise ConstraintError(
            f"{output_type!r:.100} can't be an output: {reason}\n"
            "Use a type that Pydantic can read from JSON, a JSON Schema, a Regex or a Choice."
        ) from error


def describe(adapter: pydantic.TypeAdapter[Any]) -> dict[str, Any]:
    """The JSON Schema that a model is shown in its prompt."""
    return as_json_data(adapter.json_schema(schema_generator=Describer))


def parser(adapter: pydantic.TypeAdapter[Any]) -> Callable[[str, Any], Any]:
    """Returns a function that turns an output's text, and the validators' context, into its value."""
    digits, overwrites = DigitKeeper(adapter.core_schema), OverwriteCheck(adapter.core_schema)
    validator = quotes.validator_for(adapter)

    def parse(text: str, context: Any) -> Any:
        value = validator.validate_json(digits.quoted(text), context=context)
        overwrites.check(text)
        return value

    return parse

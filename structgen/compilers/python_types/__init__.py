"""The JSON Schema of what a Python type accepts.

Pydantic's own schema describes a type for documentation. It allows much that validation then rejects
(extra keys, any text as an `int` key, any string as a bounded `Decimal`), and this narrows those places.
"""

from __future__ import annotations

from typing import Any

import pydantic

from structgen.compilers.python_types.generator import Generator
from structgen.errors import ConstraintError


def read_type(output_type: Any) -> tuple[pydantic.TypeAdapter[Any], dict[str, Any]]:
    try:
        adapter = pydantic.TypeAdapter(output_type)
        return adapter, adapter.json_schema(schema_generator=Generator)
    except Exception as error:  # Pydantic raises many kinds, and runs the type's own hooks
        reason = (str(error).splitlines() or [type(error).__name__])[0]
        raise ConstraintError(
            f"{output_type!r:.100} can't be an output: {reason}\n"
            "Use a type that Pydantic can read from JSON, a JSON Schema, a Regex or a Choice."
        ) from error

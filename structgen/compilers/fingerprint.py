"""Tells whether a constraint is still the one that a stored result was made with.

The schema that structgen derives from a Python type can change between releases, so a type is identified by
a fingerprint of the type itself.
"""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from structgen.compilers.base import Constraint
from structgen.compilers.constraints import JsonSchema
from structgen.compilers.reasoning import answer_of
from structgen.compilers.tools.constraint import Tools

if TYPE_CHECKING:
    from structgen.compilers.python_types.stored import DumpShape


def fingerprint(constraint: Constraint) -> Any:
    """The constraint as JSON data, in which a fingerprint stands for each Python type."""
    return json.loads(json.dumps(constraint, default=_fields_of))


def _fields_of(part: Constraint) -> dict[str, Any]:
    fields = part._fields(typed=False)
    if isinstance(part, JsonSchema):
        fields["json_schema"] = _schema_of(part)
    elif isinstance(part, Tools):
        fields["tools"] = [tool.definition(_schema_of(tool.arguments)) for tool in part._tools.values()]
    return fields


def _schema_of(part: JsonSchema) -> Any:
    if not part._adapter:
        return json.loads(part._text)
    # This import is late because Pydantic takes long to load.
    from structgen.compilers.python_types import stored

    return stored.fingerprint(part._adapter)


def value_shape(constraint: Constraint) -> DumpShape | None:
    """The shape of the constraint's stored values, or None if every release gave it the same mask."""
    from structgen.compilers.python_types import stored

    if all(stored.is_plain(part._adapter, part._text) for part in constraint._typed_parts()):
        return None
    answer = answer_of(constraint)
    if not isinstance(answer, JsonSchema):
        # The value is a reply with tool calls, or else a text.
        answer = JsonSchema(dict[str, Any] if isinstance(answer, Tools) else str)
    return stored.DumpShape(answer._adapter)

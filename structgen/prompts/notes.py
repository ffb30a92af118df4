"""The texts that tell a model about the schema or the tools."""

from __future__ import annotations

import collections
import json
from typing import Any

from structgen.compilers.schema.documents import subschemas
from structgen.compilers.tools.formats import Format


def _dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def schema_note(schema: Any) -> str:
    return f"Answer in JSON that fits this schema:\n{_dumps(schema)}"


def tools_note(definitions: list[dict[str, Any]], call_format: Format) -> str:
    """The tools and a sample call, for a chat template that has no place for tools."""
    listed = "\n".join(_dumps(tool["function"]) for tool in definitions)
    example = call_format.write("tool_name", {"argument": "value"})
    return f"You have these tools:\n{listed}\n\nTo call one, write:\n{example}"


def fields_note(schema: Any) -> str:
    """Only what the mask can't tell the model: the keys to come, and what they mean.

    A schema that lists no keys is shown whole.
    """
    keys = schema.get("properties") if isinstance(schema, dict) else None
    if not isinstance(keys, dict) or not keys:
        return schema_note(schema)
    lines = [str(schema["description"])] if schema.get("description") else []
    lines.append(f"Answer in JSON with these keys: {', '.join(map(_described, keys, keys.values()))}")
    if deeper := _deeper_descriptions(schema):
        lines.append(f"Inside them: {', '.join(deeper)}")
    return "\n".join(lines)


def _described(name: str, part: Any) -> str:
    # The description stands in brackets, since a small model would copy "key: description" as a value.
    description = part.get("description") if isinstance(part, dict) else None
    return f"{name} ({description})" if isinstance(description, str) else name


def _deeper_descriptions(schema: dict[str, Any]) -> list[str]:
    """Each subschema that has a description, other than the top-level keys, under its nearest name."""
    found = []
    pending = collections.deque([(schema, "")])
    while pending:
        part, name = pending.popleft()
        for inner, steps in subschemas(part):
            inner_name = steps[-1] if len(steps) > 1 and isinstance(steps[-1], str) else name
            pending.append((inner, inner_name))
            is_top_level_key = part is schema and steps[0] == "properties"
            if "description" in inner and not is_top_level_key:
                found.append(_described(inner_name, inner))
    return found

"""The short note about a schema: its keys, each with what it means and how its value is written.

A small model does better with this than with the whole schema. `docs/accuracy.md` has the measurements.
"""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import Any

from structgen.compilers.constraints import JsonSchema
from structgen.compilers.interface import described, outline_of
from structgen.compilers.schema.documents import subschemas
from structgen.compilers.schema.outline import Outline, Path
from structgen.prompts.notes import schema_note

_TYPE_HINTS = {"boolean": "true or false", "integer": "integer", "number": "number"}
# A longer list of values, or a longer pattern, would crowd out the text.
_LONGEST_VALUES, _LONGEST_PATTERN = 400, 40


def fields_note(constraint: JsonSchema) -> str:
    """A schema that lists no keys is shown whole."""
    schema, outline = described(constraint), outline_of(constraint)
    keys = schema.get("properties") if isinstance(schema, dict) else None
    if not isinstance(keys, dict) or not keys:
        return schema_note(schema)
    lines = [str(schema["description"])] if schema.get("description") else []
    top = [_remarked(key, [_hint(outline, [key]), _description(part)]) for key, part in keys.items()]
    lines.append(f"Answer in JSON with these keys: {', '.join(top)}")
    deeper: dict[str, list[str]] = collections.defaultdict(list)
    for name, remark in (*_deeper_hints(outline), *_deeper_descriptions(schema)):
        if remark and remark not in deeper[name]:
            deeper[name].append(remark)
    if deeper:
        lines.append(f"Inside them: {', '.join(map(_remarked, deeper, deeper.values()))}")
    return "\n".join(lines)


def _remarked(name: str, remarks: list[str]) -> str:
    # The remarks stand in brackets, since a small model would copy "key: description" as a value.
    text = "; ".join(filter(None, remarks))
    return f"{name} ({text})" if text else name


def _description(part: Any) -> str:
    description = part.get("description") if isinstance(part, dict) else None
    return description if isinstance(description, str) else ""


def _hint(outline: Outline, path: Path) -> str:
    """The value's choices, format, pattern or type, where the model could not tell it from the key."""
    parts = outline.at(path)
    types = {name for part in parts for name in _listed(part.get("type", []))}
    values = [value for part in parts for value in _values_of(part)]
    if values:
        # A small model that sees the choices picks one even for a fact that its text lacks.
        may_be_null = None in values or "null" in types or any(part.get("nullable") for part in parts)
        text = " or ".join(dict.fromkeys(map(str, values)))
        return "" if may_be_null or len(text) > _LONGEST_VALUES else text
    types.discard("null")
    if len(types) == 1 and (hint := _TYPE_HINTS.get(min(types))):
        return hint
    for part in parts if types <= {"string"} else []:
        if "format" in part:
            return str(part["format"])
        if 0 < len(part.get("pattern", "")) <= _LONGEST_PATTERN:
            return f"matching {part['pattern']}"
    return ""


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _values_of(part: dict[str, Any]) -> list[Any]:
    values = [part["const"]] if "const" in part else part.get("enum", [])
    return [value for value in values if not isinstance(value, dict | list)]


def _deeper_hints(outline: Outline) -> Iterator[tuple[str, str]]:
    """The hint of each value below the top-level keys, under its nearest key."""
    pending: collections.deque[tuple[str, Path]] = collections.deque((key, [key]) for key in outline.keys([]))
    seen = set()
    while pending:
        name, path = pending.popleft()
        # A recursive schema comes back to the same subschemas.
        identity = tuple(map(id, outline.at(path)))
        if not identity or identity in seen:
            continue
        seen.add(identity)
        if len(path) > 1:
            yield name, _hint(outline, path)
        pending.append((name, [*path, 0]))
        pending += [(key, [*path, key]) for key in outline.keys(path)]


def _deeper_descriptions(schema: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The description of each subschema other than the top-level keys, under its nearest name."""
    pending = collections.deque([(schema, "")])
    while pending:
        part, name = pending.popleft()
        for inner, steps in subschemas(part):
            inner_name = steps[-1] if len(steps) > 1 and isinstance(steps[-1], str) else name
            pending.append((inner, inner_name))
            if not (part is schema and steps[0] == "properties"):
                yield inner_name, _description(inner)

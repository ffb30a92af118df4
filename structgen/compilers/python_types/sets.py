"""What a set asks of its items, beyond the distinct JSON values that "uniqueItems" gives."""

from __future__ import annotations

from typing import Any

from structgen.compilers.python_types import core, keys
from structgen.compilers.python_types.keywords import Schema, all_of, any_of, unenforceable

HASHABLE_JSON = ("string", "number", "boolean", "null")

_UNHASHABLE = {"any", "list", "set", "deque", "typed-dict", *core.MAPPINGS} - {"frozendict"}
_RECORDS = {"model", "dataclass"}
_CONTAINERS = {"tuple", "frozenset", "call", "named-tuple", *_RECORDS}
# Distinct JSON is distinct values of these types, and of what is built from them alone.
_FAITHFUL = {
    *("int", "float", "str", "bool", "none", "date", "enum", "literal", "nullable", "definition-ref"),
    *("model-fields", "model-field", "dataclass-args", "dataclass-field", "arguments", "named-tuple-field"),
    *(_CONTAINERS - {"frozenset"}),
}
_CHANGING_SETTINGS = {"strip_whitespace", "to_lower", "to_upper"}


def _is_array_or_object(part: Any) -> bool:
    return part["type"] in _CONTAINERS | _UNHASHABLE and part["type"] != "any" and not part.get("root_model")


def _is_unhashable(part: Any) -> bool:
    return part["type"] in _UNHASHABLE or (part["type"] in _RECORDS and part["cls"].__hash__ is None)


def _may_merge(part: Any, config: Any) -> bool:
    """Whether two JSON values may become equal here, as a default does with the value that it stands for."""
    config = part.get("config", config)
    return (
        part["type"] not in _FAITHFUL
        or any(part.get(name) or config.get(f"str_{name}") for name in _CHANGING_SETTINGS)
        or any(config.get(name) for name in ("validate_by_name", "populate_by_name"))
        or isinstance(part.get("validation_alias"), list)
    )


def _parts_of_items(schema: Any, definitions: dict[str, Any]) -> list[Any]:
    return list(core.parts(schema.get("items_schema", {"type": "any"}), definitions))


def _has_minimum(schema: Any) -> bool:
    return (schema.get("min_length") or 0) > 1


def item_condition(schema: Any, definitions: dict[str, Any], config: Any) -> Schema:
    """An item must be hashable. Under a minimum size, validation must not make two strings equal."""
    parts = _parts_of_items(schema, definitions)
    if any(map(_is_array_or_object, parts)):
        return {}
    conditions: list[Schema] = []
    for part in parts:
        if part["type"] == "any":
            conditions.append({"type": list(HASHABLE_JSON)})
        elif part["type"] == "str" and _has_minimum(schema) and (unchanged := keys.unchanged(part, config)):
            conditions.append(any_of(unchanged, {"not": {"type": "string"}}))
    return all_of(*conditions)


def refusal(schema: Any, definitions: dict[str, Any], config: Any) -> Schema:
    """The mark for a set that an output could fail to fill, or nothing."""
    parts = _parts_of_items(schema, definitions)
    if any(map(_is_array_or_object, parts)):
        if any(map(_is_unhashable, parts)):
            return unenforceable("a set of items that may not be hashable")
        may_shrink = any(_may_merge(part, config) for part in parts)
    else:
        kinds = set(map(core.kind_of, parts))
        has_true_and_one = "any" in kinds or {"bool", "int"} <= kinds or {"bool", "float"} <= kinds
        may_shrink = has_true_and_one or bool(kinds & core.RESPELLED)
    return unenforceable("min_length") if may_shrink and _has_minimum(schema) else {}

"""The conditions on a set's items, beyond the distinct JSON values that "uniqueItems" ensures.

An item must be hashable. Also, validation can turn two different JSON values into one item, so a set with a
minimum size may come out too small. This module prevents both where it can, and otherwise marks the schema as
unenforceable.
"""

from __future__ import annotations

from typing import Any

from structgen.compilers.python_types import core, keys
from structgen.compilers.python_types.keywords import Schema, all_of, any_of, unenforceable

HASHABLE_JSON = ("string", "number", "boolean", "null")

_UNHASHABLE = {"any", "list", "set", "deque", "typed-dict", *core.MAPPINGS} - {"frozendict"}
_RECORDS = {"model", "dataclass"}
_CONTAINERS = {"tuple", "frozenset", "call", "named-tuple", *_RECORDS}
# For these types, and whatever is built from them alone, different JSON values give different items.
_FAITHFUL = {
    *("int", "float", "str", "bool", "none", "date", "enum", "literal", "nullable", "definition-ref"),
    *("model-fields", "model-field", "dataclass-args", "dataclass-field", "arguments", "named-tuple-field"),
    *(_CONTAINERS - {"frozenset"}),
}
# With one of these settings, validation changes a string.
_CHANGING_SETTINGS = {"strip_whitespace", "to_lower", "to_upper"}


def _is_array_or_object(part: Any) -> bool:
    return part["type"] in _CONTAINERS | _UNHASHABLE and part["type"] != "any" and not part.get("root_model")


def _is_unhashable(part: Any) -> bool:
    return part["type"] in _UNHASHABLE or (part["type"] in _RECORDS and part["cls"].__hash__ is None)


def _may_merge(part: Any, config: Any) -> bool:
    """Whether this part may read two JSON values as one, such as an omitted field and its default."""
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
    """Whether the set needs several items. Merging items can't take a set below a minimum of one."""
    return (schema.get("min_length") or 0) > 1


def item_condition(schema: Any, definitions: dict[str, Any], config: Any) -> Schema:
    """The condition that a scalar item is hashable and, under a minimum size, is unchanged by validation."""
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
    """The "unenforceable" mark if an output could fail the set's validation, or else an empty schema."""
    parts = _parts_of_items(schema, definitions)
    if any(map(_is_array_or_object, parts)):
        if any(map(_is_unhashable, parts)):
            return unenforceable("a set of items that may not be hashable")
        may_shrink = any(_may_merge(part, config) for part in parts)
    else:
        kinds = set(map(core.kind_of, parts))
        # In Python, True equals 1 and 1.0.
        has_true_and_one = "any" in kinds or {"bool", "int"} <= kinds or {"bool", "float"} <= kinds
        may_shrink = has_true_and_one or bool(kinds & core.RESPELLED)
    return unenforceable("min_length") if may_shrink and _has_minimum(schema) else {}

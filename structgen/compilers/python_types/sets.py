"""What a set asks of its items, beyond the distinct JSON values that "uniqueItems" gives."""

from __future__ import annotations

from typing import Any

from structgen.compilers.python_types import core
from structgen.compilers.python_types.keywords import Schema, unenforceable

HASHABLE_JSON = ("string", "number", "boolean", "null")

# Distinct JSON can be one value of these types, which would break a minimum size.
RESPELLED = {"uuid", "decimal", "datetime", "time", "timedelta", "url"}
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


def refusal(schema: Any, definitions: dict[str, Any], config: Any) -> Schema:
    """The mark for a set that an output could fail to fill, or nothing."""
    items = schema.get("items_schema", {"type": "any"})
    parts = list(core.parts(items, definitions))
    has_minimum = (schema.get("min_length") or 0) > 1
    if not any(map(_is_array_or_object, parts)):
        is_respelled = core.innermost(items)["type"] in RESPELLED
        return unenforceable("min_length") if has_minimum and is_respelled else {}
    if any(map(_is_unhashable, parts)):
        return unenforceable("a set of items that may not be hashable")
    return unenforceable("min_length") if has_minimum and any(_may_merge(p, config) for p in parts) else {}

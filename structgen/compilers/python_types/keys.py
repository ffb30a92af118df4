"""JSON Schemas for a dict's keys, which are strings in JSON whatever type Pydantic reads them as.

The mask never allows the same text twice as a key. But a second spelling of one value, such as "07" after
"7", would get around that and overwrite the first entry. So a key is narrowed to one spelling wherever that
loses no value. For the other types, `overwrites` checks the finished output.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import pydantic_core

from structgen.compilers.python_types import core, numbers, patterns, strings
from structgen.compilers.python_types.keywords import Schema, all_of, text, unenforceable
from structgen.compilers.python_types.patterns import either

# Pydantic reads up to 4,300 characters as an integer, and the sign is one of them.
_INTEGER_DIGITS = 4299
# Two numbers with at most this many digits are never the same double.
_FLOAT_DIGITS = 15


def schema_of(mapping: Any) -> Any:
    """The core schema of a mapping's keys."""
    return mapping.get("keys_schema", {"type": "any"})


def may_merge(schema: Any, definitions: dict[str, Any]) -> bool:
    """Whether the mask allows two texts that are read as one key."""
    kinds = core.kinds_in(schema, definitions)
    return bool(kinds & (core.RESPELLED - {"uuid"})) or {"int", "float"} <= kinds


def reader(schema: Any, definitions: dict[str, Any], config: Any) -> Callable[[str], list[Any]]:
    """Returns a function that reads a text as a key, the way Pydantic does.

    That function returns a list of the one key, or an empty list if Pydantic rejects the text.
    """
    used = {part["schema_ref"] for part in core.parts(schema, definitions) if "schema_ref" in part}
    mapping: Any = {"type": "dict", "keys_schema": schema}
    whole = pydantic_core.core_schema.definitions_schema(mapping, [definitions[name] for name in used])
    validator = pydantic_core.SchemaValidator(whole, config)

    def read(key: str) -> list[Any]:
        try:
            return list(validator.validate_json(json.dumps({key: None})))
        except pydantic_core.ValidationError:
            return []

    return read


def readable(texts: list[str], schema: Any, definitions: dict[str, Any], config: Any) -> list[str]:
    """Those of the texts that Pydantic can read as keys. It is an error if there are none.

    For example, Pydantic reads "1" as a member of an `IntEnum`, but not of a plain `Enum` or a `Literal`.
    """
    if not texts or core.has_user_code(schema, definitions):
        return texts
    if found := list(filter(reader(schema, definitions, config), texts)):
        return found
    raise TypeError("Pydantic reads none of a dict's keys from JSON, so use strings or an IntEnum for them")


def _refusal_of_multiples(schema: Any) -> Schema:
    return {} if schema.get("multiple_of") is None else unenforceable("multiple_of on a key")


def integer(schema: Any) -> Schema:
    """The schema of an `int` key, which has no plus sign and no leading zeros."""
    low, high = numbers.multiples_within(numbers.bounds_of(schema), 1, 10**_INTEGER_DIGITS - 1)
    return text(patterns.signed(low, high, patterns.naturals)) | _refusal_of_multiples(schema)


def _fraction(most: int) -> str:
    """The regex for up to `most` digits after a point, the last of which is not 0."""
    return f"[0-9]{{0,{most - 1}}}[1-9]"


def floating(schema: Any) -> Schema:
    """The schema of a `float` key, which is spelled as `repr` and `json.dumps` spell it.

    They write an exponent only for numbers below 1e-4, and from 1e16 on.
    """
    options = [rf"0\.0{{0,3}}[1-9](?:{_fraction(_FLOAT_DIGITS - 1)})?"]
    for whole in range(1, _FLOAT_DIGITS):
        options.append(rf"[1-9][0-9]{{{whole - 1}}}\.(?:0|{_fraction(_FLOAT_DIGITS - whole)})")
    options.append(rf"[1-9][0-9]{{{_FLOAT_DIGITS - 1}}}0?\.0")
    exponent = rf"(?:\+{patterns.naturals(16, 307)}|-0[5-9]|-{patterns.naturals(10, 307)})"
    options.append(rf"[1-9](?:\.{_fraction(_FLOAT_DIGITS - 1)})?e{exponent}")
    bounds = numbers.bounds_of(schema)
    within = text(numbers.decimal_pattern(bounds)) if bounds else {}
    return all_of(text(rf"0\.0|-?{either(options)}"), within) | _refusal_of_multiples(schema)


def uuid(schema: Any) -> Schema:
    """The schema of a `UUID` key, which is in lowercase and has hyphens."""
    return text("-".join(strings.uuid_groups(schema, "[0-9a-f]")))


def isoformat() -> Schema:
    """The condition that a time or a datetime is spelled as `isoformat` spells it."""
    microseconds = patterns.padded(1, 999_999, 6)
    return text(rf"(?:[0-9-]{{10}}T)?[0-9:]{{8}}(?:\.{microseconds})?(?:Z|[+-][0-9:]{{5}})?")


def unchanged(schema: Any, config: Any) -> Schema:
    """The condition that validation leaves a string as it is, so that different strings stay different."""
    conditions = []
    if strings.setting(schema, config, "strip_whitespace"):
        conditions.append(text(strings.STRIPPED))
    if strings.setting(schema, config, "to_lower"):
        conditions.append(text(r"\P{Changes_When_Lowercased}*"))
    elif strings.setting(schema, config, "to_upper"):
        conditions.append(text(r"\P{Changes_When_Uppercased}*"))
    return all_of(*conditions)


def listed(value: Schema) -> Schema:
    """The schema of the keys for an enum or a `Literal`, given the JSON Schema of its values."""
    values = value["enum"] if "enum" in value else [value["const"]]
    if value.get("type") in ("integer", "number", "boolean"):
        return {"enum": [json.dumps(one) for one in values]}
    return {"enum": [one for one in values if isinstance(one, str)]}

"""Helpers that read Pydantic's core schemas, which are the dicts that say how a type is validated.

A core schema's "type" is often too vague, because Pydantic validates types such as `EmailStr` with a Python
function, and their type says only that. `kind_of` gives these types names of their own, which this package
calls kinds.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

# A path is the keys and indices that lead from an object to a value inside it.
Path = tuple[str | int, ...]

MAPPINGS = {"dict", "frozendict", "ordered-dict", "counter"}
SETS = {"set", "frozenset"}
# For these kinds, different texts can mean the same value, as "1.5" and "1.50" do.
RESPELLED = {
    *("decimal", "fraction", "complex", "byte-size", "datetime", "time", "timedelta", "uuid", "file-path"),
    *("url", "multi-host-url", "email", "name-email", "ip-address", "ip-interface", "ip-network"),
    *("ipv4-interface", "ipv4-network", "ipv6-address", "ipv6-interface", "ipv6-network"),
}

# This table gives the kind of each type that Pydantic validates in Python, by the name of its validator.
_KINDS_BY_VALIDATOR = {
    "EmailStr._validate": "email",
    "NameEmail._validate": "name-email",
    "IPvAnyAddress._validate": "ip-address",
    "IPvAnyInterface._validate": "ip-interface",
    "IPvAnyNetwork._validate": "ip-network",
    "ip_v6_address_validator": "ipv6-address",
    "ip_v4_interface_validator": "ipv4-interface",
    "ip_v6_interface_validator": "ipv6-interface",
    "ip_v4_network_validator": "ipv4-network",
    "ip_v6_network_validator": "ipv6-network",
    "path_validator": "file-path",
    "fraction_validator": "fraction",
    "ByteSize._validate": "byte-size",
    "PaymentCardNumber.validate": "card-number",
    "validate_str_is_valid_iana_tz": "time-zone",
    "pattern_either_validator": "regex",
    "pattern_str_validator": "regex",
    "pattern_bytes_validator": "regex",
    "EncodedBytes.decode": "encoded-bytes",
    "EncodedStr.decode_str": "encoded-str",
}
# A schema that wraps another has it under one of these keys. The first that is present applies to JSON.
_WRAPPED_KEYS = ("json_schema", "lax_schema", "schema")
# These keys play no part in validating JSON. They hold the user's own data, settings, or schemas for
# serializing and for Python input.
_NOT_VALIDATION = {"metadata", "default", "expected", "serialization", "python_schema", "config"}


def function_of(schema: Any) -> Any:
    """The Python function that a validator's schema calls, or None for any other schema."""
    return schema["function"]["function"] if schema["type"].startswith("function-") else None


def is_from_pydantic(function: Any) -> bool:
    """Whether the function is Pydantic's own, and not the user's."""
    if isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__module__", "")).startswith("pydantic.")


def kind_of(schema: Any) -> str:
    """A schema's type, or our own name for it if Pydantic validates that type in Python."""
    function = function_of(schema.get("lax_schema", schema))
    name = getattr(function, "__qualname__", "") if is_from_pydantic(function) else ""
    return _KINDS_BY_VALIDATOR.get(name.rpartition("<locals>.")[2]) or str(schema["type"])


def innermost(schema: Any) -> Any:
    """The schema that is left when the validators and defaults around it are removed."""
    while kind_of(schema).startswith(("function-", "lax-", "json-or", "default")):
        if not (key := next((key for key in _WRAPPED_KEYS if key in schema), None)):
            break
        schema = schema[key]
    return schema


def choices(union: Any) -> list[Any]:
    """The branches of a union, without their tags or labels."""
    listed = union["choices"].values() if isinstance(union["choices"], dict) else union["choices"]
    return [choice[0] if isinstance(choice, tuple) else choice for choice in listed]


def parts(schema: Any, definitions: dict[str, Any] | None = None) -> Iterator[Any]:
    """Yields a schema and every schema inside it. With `definitions`, references are followed too."""
    pending, seen = [schema], set()
    while pending:
        part = pending.pop()
        if isinstance(part, list | tuple):
            pending += part
        elif isinstance(part, dict) and id(part) not in seen:
            seen.add(id(part))
            # This dict is no schema, but maps names or tags to schemas.
            if not isinstance(part.get("type"), str):
                pending += part.values()
                continue
            yield part
            pending += [value for key, value in part.items() if key not in {*_NOT_VALIDATION, "function"}]
            if definitions and part["type"] == "definition-ref":
                pending.append(definitions.get(part["schema_ref"]))


def kinds_in(schema: Any, definitions: dict[str, Any]) -> set[str]:
    return {kind_of(part) for part in parts(schema, definitions)}


def has_user_code(schema: Any, definitions: dict[str, Any]) -> bool:
    """Whether validating the schema would call a function of the user's.

    Such a function may have side effects, or need its model's other fields, so we never run it ourselves.
    """
    functions = map(function_of, parts(schema, definitions))
    return any(function and not is_from_pydantic(function) for function in functions)


def definitions_in(schema: Any) -> dict[str, Any]:
    """The schemas that a reference may point to, by the name that the reference uses."""
    return {part["ref"]: part for part in parts(schema) if "ref" in part}


def paths_of(name: str, field: Any, config: Any) -> list[Path]:
    """The paths at which Pydantic looks for a field, in the order in which it tries them."""
    alias = field.get("validation_alias")
    if alias is None or config.get("validate_by_alias") is False:
        return [(name,)]
    if isinstance(alias, str):
        alias = [alias]
    # An alias is one path, or a list of paths for `AliasChoices`.
    paths: list[Path] = [tuple(path) for path in alias] if isinstance(alias[0], list) else [tuple(alias)]
    if config.get("validate_by_name") or config.get("populate_by_name"):
        paths.append((name,))
    return list(dict.fromkeys(paths))

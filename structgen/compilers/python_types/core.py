"""Reading Pydantic's core schemas, which are the dicts that say how a type is validated."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

Path = tuple[str | int, ...]

MAPPINGS = {"dict", "frozendict", "ordered-dict", "counter"}
SETS = {"set", "frozenset"}
# Texts that differ can be one value of these kinds.
RESPELLED = {
    *("decimal", "fraction", "complex", "byte-size", "datetime", "time", "timedelta", "uuid", "file-path"),
    *("url", "multi-host-url", "email", "name-email", "ip-address", "ip-interface", "ip-network"),
    *("ipv4-interface", "ipv4-network", "ipv6-address", "ipv6-interface", "ipv6-network"),
}

# The types that Pydantic validates in Python, by the name of the function that does it.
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
_WRAPPED_KEYS = ("json_schema", "lax_schema", "schema")
# These keys hold the user's own data, or what only Python's input goes through.
_NOT_VALIDATION = {"metadata", "default", "expected", "serialization", "python_schema", "config"}


def function_of(schema: Any) -> Any:
    """The function of a validator in Python, or None for any other schema."""
    return schema["function"]["function"] if schema["type"].startswith("function-") else None


def is_from_pydantic(function: Any) -> bool:
    if isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__module__", "")).startswith("pydantic.")


def kind_of(schema: Any) -> str:
    """A schema's type, or our name for it if it is one that Pydantic validates in Python."""
    function = function_of(schema.get("lax_schema", schema))
    name = getattr(function, "__qualname__", "") if is_from_pydantic(function) else ""
    return _KINDS_BY_VALIDATOR.get(name.rpartition("<locals>.")[2]) or str(schema["type"])


def innermost(schema: Any) -> Any:
    """The schema under any validators and defaults."""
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
    """A schema and all those inside it. With `definitions`, references are followed too."""
    pending, seen = [schema], set()
    while pending:
        part = pending.pop()
        if isinstance(part, list | tuple):
            pending += part
        elif isinstance(part, dict) and id(part) not in seen:
            seen.add(id(part))
            if not isinstance(part.get("type"), str):  # It maps names or tags to schemas.
                pending += part.values()
                continue
            yield part
            pending += [value for key, value in part.items() if key not in {*_NOT_VALIDATION, "function"}]
            if definitions and part["type"] == "definition-ref":
                pending.append(definitions.get(part["schema_ref"]))


def kinds_in(schema: Any, definitions: dict[str, Any]) -> set[str]:
    return {kind_of(part) for part in parts(schema, definitions)}


def has_user_code(schema: Any, definitions: dict[str, Any]) -> bool:
    """A user's validator may have effects or need its model's other fields, so we never run it ourselves."""
    functions = map(function_of, parts(schema, definitions))
    return any(function and not is_from_pydantic(function) for function in functions)


def definitions_in(schema: Any) -> dict[str, Any]:
    return {part["ref"]: part for part in parts(schema) if "ref" in part}


def paths_of(name: str, field: Any, config: Any) -> list[Path]:
    """The places in an object where Pydantic looks for a field, in the order in which it tries them."""
    alias = field.get("validation_alias")
    if alias is None or config.get("validate_by_alias") is False:
        return [(name,)]
    if isinstance(alias, str):
        alias = [alias]
    paths: list[Path] = [tuple(path) for path in alias] if isinstance(alias[0], list) else [tuple(alias)]
    if config.get("validate_by_name") or config.get("populate_by_name"):
        paths.append((name,))
    return list(dict.fromkeys(paths))

"""Pydantic's schema generator, made to follow validation."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from structgen.compilers.python_types import scalars
from structgen.compilers.python_types.scalars import BOUNDS, Schema, text, unenforceable

_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x", re.ASCII: "a"}
# Classes, which are Unicode's in Pydantic, and what Rust reads differently inside brackets.
_NEEDS_RUST_READING = re.compile(r"\\[dDwWbB<>]|\[\^?\]|\[[^\]]*(?:\[|&&|--|~~)")
# One spelling for each value, so that keys that differ as text differ as values.
_KEY_PATTERNS = {
    "integer": "0|-?[1-9][0-9]{0,17}",
    "number": r"(?!-0$)-?(?:0|[1-9][0-9]{0,8})(?:\.[0-9]{0,5}[1-9])?",
    "boolean": "true|false",
}
_MAPPINGS = {"dict", "ordered-dict", "counter"}
_SIZED = {"str", "bytes", "list", "tuple", "set", "frozenset", "deque", "url", *_MAPPINGS}
_ORDERED = {"int", "float", "decimal", "date", "datetime", "time", "timedelta"}
# The constraints that can follow a validator, each with the types that can state it.
_STATED_BY = {
    **dict.fromkeys([*BOUNDS, "multiple_of"], _ORDERED),
    **dict.fromkeys(["min_length", "max_length"], _SIZED),
    **{name: {"decimal"} for name in ("max_digits", "decimal_places")},
}
_INNER_KEYS = ("json_schema", "lax_schema", "schema")
# Distinct JSON can be one value of these types, which would break a minimum size.
_RESPELLED = {"uuid", "decimal", "datetime", "time", "timedelta", "url"}


def _scalar(function: Callable[[Any], Schema]) -> Any:
    return lambda self, schema: function(schema)


def _closed(result: Schema) -> Schema:
    if "properties" in result:
        result.setdefault("additionalProperties", False)
    return result


def _innermost(schema: Any) -> Any:
    while schema["type"].startswith(("function-", "lax-", "json-or", "default")):
        if not (key := next((key for key in _INNER_KEYS if key in schema), None)):
            break
        schema = schema[key]
    return schema


def _late_constraint(schema: Any) -> dict[str, Any]:
    """A `Field` bound on a union or after a validator is a validator of Pydantic's own."""
    function = schema["function"]["function"] if schema["type"] == "function-after" else None
    if isinstance(function, functools.partial) and getattr(function.func, "__module__", "").startswith(
        "pydantic."
    ):
        return {name: value for name, value in function.keywords.items() if name in _STATED_BY}
    return {}


class Generator(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default", "skipped-discriminator"}  # noqa: RUF012

    float_schema = _scalar(scalars.floating)
    decimal_schema = _scalar(scalars.decimal)
    complex_schema = _scalar(scalars.complex_number)
    date_schema = _scalar(scalars.date)
    datetime_schema = time_schema = _scalar(scalars.clock)
    timedelta_schema = _scalar(scalars.duration)
    uuid_schema = _scalar(scalars.uuid)
    url_schema = multi_host_url_schema = _scalar(scalars.url)

    def generate_inner(self, schema: Any) -> Schema:
        if constraint := _late_constraint(schema):
            return {"allOf": [self.generate_inner(schema["schema"]), self._stating(schema, constraint)]}
        result = super().generate_inner(schema)
        if result.get("format") == "email" and "pattern" not in result:  # as `email-validator` reads one
            result |= text(scalars.EMAIL)
        members = _innermost(schema.get("keys_schema") or {"type": "any"})
        if schema["type"] in ("set", "frozenset"):
            members = _innermost(schema.get("items_schema", members))
        if members["type"] in _RESPELLED and schema.get("min_length", 0) > 1:
            result |= unenforceable("min_length")
        return result

    def _stating(self, schema: Any, constraint: dict[str, Any]) -> Schema:
        """The schema of the type under the validators, as if it had the constraint itself."""
        schema = _innermost(schema)
        if schema["type"] == "nullable":  # the constraint's validator rejects None
            return self._stating(schema["schema"], constraint)
        if schema["type"] == "union":
            choices = [choice[0] if isinstance(choice, tuple) else choice for choice in schema["choices"]]
            return {"anyOf": [self._stating(choice, constraint) for choice in choices]}
        if any(schema["type"] not in _STATED_BY[name] for name in constraint):
            return unenforceable(", ".join(constraint))
        return self.generate_inner({key: value for key, value in schema.items() if key != "ref"} | constraint)

    def chain_schema(self, schema: Any) -> Schema:
        """A string's constraints after a validator are further steps."""
        first = super().chain_schema(schema)
        steps = [_innermost(step) for step in schema["steps"][1:]]
        more = [self.generate_inner(step) for step in steps if step["type"] == "str"]
        return {"allOf": [first, *more]} if more and first.get("type") in ("string", None) else first

    def json_schema(self, schema: Any) -> Schema:
        return {"type": "string"} | unenforceable("Json")

    def int_schema(self, schema: Any) -> Schema:
        return {"type": "integer", **scalars.limits(schema)}

    def literal_schema(self, schema: Any) -> Schema:
        return super().literal_schema(schema) | self._readable(schema["expected"], "Literal")

    def enum_schema(self, schema: Any) -> Schema:
        return super().enum_schema(schema) | self._readable([m.value for m in schema["members"]], "Enum")

    @staticmethod
    def _readable(values: list[Any], name: str) -> Schema:
        """Pydantic compares parsed JSON with the values as they are."""
        if all(isinstance(value, str | int | float | list | dict | None) for value in values):
            return {}
        raise TypeError(f"JSON can't hold some of this {name}'s values, so Pydantic would reject them")

    def str_schema(self, schema: Any) -> Schema:
        result, config = super().str_schema(schema), self._config
        for setting, keyword in ((config.str_min_length, "minLength"), (config.str_max_length, "maxLength")):
            if setting:
                result.setdefault(keyword, setting)
        if "pattern" in result:
            bits = getattr(schema["pattern"], "flags", 0)
            flags = "".join(letter for flag, letter in _FLAGS.items() if bits & flag)
            flags += "u" if "a" not in flags and _NEEDS_RUST_READING.search(result["pattern"]) else ""
            result["pattern"] = (f"(?{flags})" if flags else "") + result["pattern"]
        strips = schema.get("strip_whitespace", config.str_strip_whitespace)
        if strips and result.keys() & {"minLength", "pattern"}:  # those checks see it stripped
            result["allOf"] = [text(r"|\S(?:[\s\S]*\S)?")]
        return result

    def bytes_schema(self, schema: Any) -> Schema:
        if self._config.val_json_bytes != "utf8":
            return scalars.encoded_bytes(schema, self._config.val_json_bytes)
        result = super().bytes_schema(schema)
        return result | text(r"[\x00-\x7f]*") if "maxLength" in result else result  # it counts bytes

    def model_schema(self, schema: Any) -> Schema:
        return _closed(super().model_schema(schema))

    def dataclass_schema(self, schema: Any) -> Schema:
        return _closed(super().dataclass_schema(schema))

    def typed_dict_schema(self, schema: Any) -> Schema:
        return _closed(super().typed_dict_schema(schema))

    def _named_required_fields_schema(self, named_required_fields: Sequence[Any]) -> Schema:
        result = super()._named_required_fields_schema(named_required_fields)
        by_name = self._config.populate_by_name or getattr(self._config, "validate_by_name", False)
        for name, required, field in named_required_fields:
            key = self._get_alias_name(field, name)
            paths = field.get("validation_alias")
            readable = by_name or not isinstance(paths, list) or [key] in paths or paths == [key]
            if required and not (readable and key in result["properties"]):
                raise TypeError(
                    f"the required field {name!r} is skipped in its schema, or has a nested alias"
                )
            if not readable:
                result["properties"].pop(key, None)
            elif by_name and key != name and self._config.extra == "allow":  # it would fill the field
                result["properties"].setdefault(name, False)
        return result

    def tagged_union_schema(self, schema: Any) -> Schema:
        """The tag picks the branch, so it is needed even where its field has a default."""
        result = super().tagged_union_schema(schema)
        result["anyOf"] = result.pop("oneOf")
        if tag := result.pop("discriminator", {}).get("propertyName"):
            result["required"] = [tag]
        return result

    def dict_schema(self, schema: Any) -> Schema:
        values = schema.get("values_schema", {"type": "int" if schema["type"] == "counter" else "any"})
        result = {"type": "object", "additionalProperties": self.generate_inner(values)}
        self.update_with_validations(result, schema, self.ValidationsMapping.object)
        keys = schema.get("keys_schema", {"type": "any"})
        if _innermost(keys)["type"] == "literal" and not all(
            isinstance(v, str) for v in _innermost(keys)["expected"]
        ):
            raise TypeError("Pydantic can't read a key as a Literal that is not a string")
        names = self._as_key(self.generate_inner(keys))
        return result if names in ({}, {"type": "string"}) else result | {"propertyNames": names}

    ordered_dict_schema = counter_schema = dict_schema

    def _as_key(self, key: Schema) -> Schema:
        """A key is text, whatever it is read as."""
        key = self.resolve_ref_schema(key)
        for combinator in ("anyOf", "allOf"):
            if combinator in key and "type" not in key:
                return {combinator: [self._as_key(option) for option in key[combinator]]}
        if "enum" in key or "const" in key:
            values = key["enum"] if "enum" in key else [key["const"]]
            numeric = key.get("type") in _KEY_PATTERNS
            return {
                "enum": [json.dumps(v) if numeric else v for v in values if numeric or isinstance(v, str)]
            }
        if key.get("type") in _KEY_PATTERNS:
            narrowed = key.keys() & {*BOUNDS.values(), "multipleOf"} or any(key.get("anyOf", ()))
            return text(_KEY_PATTERNS[key["type"]]) | (unenforceable("a bound on a key") if narrowed else {})
        return key

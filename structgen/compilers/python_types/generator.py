"""Generates the JSON Schema that the mask enforces for a Python type.

`Generator` extends Pydantic's schema generator, and overrides it wherever Pydantic's schema and its
validation disagree. Most overrides hand the work to the module for that family of types.

In this module, a "constraint" is Pydantic's word for a setting such as `gt` or `max_length`.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Hashable
from typing import Any

from structgen.compilers.python_types import (
    addresses,
    binary,
    core,
    durations,
    emails,
    fields,
    keys,
    numbers,
    sets,
    strings,
    times,
    urls,
)
from structgen.compilers.python_types.described import Describer
from structgen.compilers.python_types.keywords import Schema, all_of, any_of, text, unenforceable
from structgen.compilers.quotes import core_schemas
from structgen.compilers.schema.drafts import DISTINCT_KEYS

# Pydantic validates these types in Python, and its own schema lets them be any string.
_VALIDATED_IN_PYTHON: dict[str, Callable[[Any], Schema]] = {
    "email": emails.email,
    "name-email": emails.name_and_email,
    "fraction": numbers.fraction,
    "byte-size": numbers.byte_size,
    "card-number": strings.card_number,
    "time-zone": strings.time_zone,
    "regex": strings.regex,
    "encoded-bytes": binary.encoded,
    "encoded-str": binary.encoded,
}
# The kinds in this set have a length, and those in the next have an order.
_SIZED = {
    *("str", "bytes", "list", "tuple", "deque", "url", *core.SETS, *core.MAPPINGS),
    *("email", "name-email", "card-number", "encoded-bytes", "encoded-str"),
}
_ORDERED = {"int", "float", "decimal", "fraction", "date", "datetime", "time", "timedelta"}
# Pydantic can apply these constraints after a validator. Each maps to the kinds whose own core schema can
# state it.
_STATED_BY = {
    **dict.fromkeys(numbers.BOUNDS, _ORDERED),
    "multiple_of": _ORDERED - {"fraction"},
    **dict.fromkeys(["min_length", "max_length"], _SIZED),
    **{name: {"decimal"} for name in ("max_digits", "decimal_places")},
}
# These kinds have a schema of their own as the keys of a dict.
_KEYS: dict[str, Callable[[Any], Schema]] = {"int": keys.integer, "float": keys.floating, "uuid": keys.uuid}


def _as_method(function: Callable[[Any], Schema]) -> Any:
    """Wraps a function of a core schema as a method, for a type that needs none of the generator's state."""
    return lambda self, schema: function(schema)


def _late_constraint(schema: Any) -> dict[str, Any]:
    """The constraint that this schema checks in Python, such as `{"gt": 0}`, or an empty dict.

    When a `Field` constrains a union, or follows a validator, Pydantic can't put the constraint in the type's
    core schema. It wraps the schema in a validator of its own, which is a `functools.partial`.
    """
    function = core.function_of(schema)
    if not isinstance(function, functools.partial) or not core.is_from_pydantic(function):
        return {}
    return {name: value for name, value in function.keywords.items() if name in _STATED_BY}


def _meets(value: Any, check: Callable[[Any], Any]) -> bool:
    """Whether the validator `check` accepts the value."""
    try:
        check(value)
    except (ValueError, TypeError):
        return False
    return True


def _standing_for(result: Schema, schema: Any, metadata: Any) -> Any:
    """A core schema that stands in for `schema`, and for which Pydantic generates `result`.

    The stand-in has the same reference as `schema`, so other uses of a shared type find `result` too.
    """
    stand_in = {"type": "any", "metadata": {**metadata, "pydantic_js_functions": [lambda *_: dict(result)]}}
    return stand_in | {"ref": schema["ref"]} if "ref" in schema else stand_in


def _check_readable(values: list[Any], name: str) -> None:
    """Raises unless JSON can hold all the values, since Pydantic compares them with parsed JSON as it is."""
    if not all(isinstance(value, str | int | float | list | dict | None) for value in values):
        raise TypeError(f"JSON can't hold some of this {name}'s values, so Pydantic would reject them")


class Generator(Describer):
    """Generates the schema that the mask enforces. Pydantic calls `<type>_schema` for each core schema."""

    # This is true while the schema of a dict's keys is being generated.
    _is_in_key = False
    # This becomes true if the type allows keys that it says nothing about, as `Any` and `extra="allow"` do.
    # The whole schema is then marked, so that the mask keeps those keys from repeating too.
    _has_free_keys = False

    int_schema = _as_method(numbers.integer)
    float_schema = _as_method(numbers.floating)
    decimal_schema = _as_method(numbers.decimal)
    date_schema = _as_method(times.date)
    time_schema = _as_method(times.time)
    uuid_schema = _as_method(strings.uuid)

    def generate(self, schema: Any, mode: Any = "validation") -> Schema:
        result = super().generate(schema, mode)
        return result | {DISTINCT_KEYS: True} if self._has_free_keys else result

    def any_schema(self, schema: Any) -> Schema:
        self._has_free_keys = True
        return super().any_schema(schema)

    def _closed(self, result: Schema) -> Schema:
        """Bans keys other than an object's fields, unless the type asks for extra ones."""
        if "properties" in result and result.setdefault("additionalProperties", False) is True:
            self._has_free_keys = True
        return result

    def generate_inner(self, schema: Any) -> Schema:
        if self._is_in_key:
            return self._key(schema)
        return self._value(schema)

    def _value(self, schema: Any) -> Schema:
        """Generates any schema but a key's. It handles the kinds that have no `<type>_schema` method."""
        kind = core.kind_of(schema)
        if constraint := _late_constraint(schema):
            stated = self._with_constraint(schema, constraint, core.function_of(schema))
            result = {"allOf": [self.generate_inner(schema["schema"]), stated]}
            schema = _standing_for(result, schema, {})
        elif kind in _VALIDATED_IN_PYTHON:
            result = all_of(_VALIDATED_IN_PYTHON[kind](schema), self._checked_first(schema))
            schema = _standing_for(result, schema, schema.get("metadata", {}))
        elif kind.startswith("ip"):
            schema = _standing_for(text(addresses.by_kind()[kind]), schema, schema.get("metadata", {}))
        return super().generate_inner(schema)

    def _checked_first(self, schema: Any) -> Schema:
        """The constraints that a string must meet before a validator of Pydantic's sees it."""
        inner = core.innermost(schema.get("schema", schema))
        if inner["type"] not in ("str", "bytes") or core.kind_of(schema) == "card-number":
            return {}
        result = self._value(inner)
        return result if result.keys() - {"type", "format"} else {}

    def _with_constraint(
        self, schema: Any, constraint: dict[str, Any], check: Callable[[Any], Any]
    ) -> Schema:
        """The JSON Schema of the type under the validators, as if that type had the constraint itself.

        `check` is Pydantic's validator for the constraint. It picks the allowed values of an enum or a
        `Literal`.
        """
        schema = core.innermost(schema)
        if (shared := self._core_definitions.get(schema.get("schema_ref"))) and shared["type"] == "enum":
            schema = shared
        kind = core.kind_of(schema)
        if kind == "nullable":  # The constraint's validator rejects None.
            return self._with_constraint(schema["schema"], constraint, check)
        if kind == "union":
            return {
                "anyOf": [self._with_constraint(choice, constraint, check) for choice in core.choices(schema)]
            }
        if kind in ("enum", "literal"):
            values = schema["members" if kind == "enum" else "expected"]
            return {"enum": [getattr(one, "value", one) for one in values if _meets(one, check)]}
        if quoted := core_schemas.kind_of(schema):
            if constraint.keys() <= set(numbers.BOUNDS):
                return core_schemas.keywords_for(quoted, constraint)
            return unenforceable(f"{', '.join(constraint)} outside of Quoted[Annotated[T, Field(...)]]")
        if any(kind not in _STATED_BY[name] for name in constraint):
            return unenforceable(", ".join(constraint))
        if kind in ("datetime", "time"):
            constraint = times.compared_in_python(constraint)
        if kind == "url":
            return urls.normalized_lengths(schema, constraint)
        return self.generate_inner({key: value for key, value in schema.items() if key != "ref"} | constraint)

    def _is_strict(self, schema: Any) -> bool:
        return bool(schema.get("strict", self._core_config.get("strict")))

    def chain_schema(self, schema: Any) -> Schema:
        """Generates a chain of validation steps, of which Pydantic's schema has only the first.

        Later steps may hold a string's constraints after a validator, or the check that a value is hashable.
        """
        first = super().chain_schema(schema)
        steps = [core.innermost(step) for step in schema["steps"][1:]]
        if not first and any(step.get("cls") is Hashable for step in steps):
            return {"type": list(sets.HASHABLE_JSON)}
        more = [self.generate_inner(step) for step in steps if step["type"] == "str"]
        return {"allOf": [first, *more]} if more and first.get("type") in ("string", None) else first

    def json_schema(self, schema: Any) -> Schema:
        """Refuses `Json[...]`, which is a string that holds JSON of its own."""
        return {"type": "string"} | unenforceable("Json")

    def literal_schema(self, schema: Any) -> Schema:
        _check_readable(schema["expected"], "Literal")
        return super().literal_schema(schema)

    def enum_schema(self, schema: Any) -> Schema:
        _check_readable([member.value for member in schema["members"]], "Enum")
        return super().enum_schema(schema)

    def str_schema(self, schema: Any) -> Schema:
        return strings.constrained(schema, self._core_config)

    def bytes_schema(self, schema: Any) -> Schema:
        return binary.configured(schema, self._core_config.get("val_json_bytes", "utf8"))

    def complex_schema(self, schema: Any) -> Schema:
        return numbers.complex_number(self._is_strict(schema))

    def datetime_schema(self, schema: Any) -> Schema:
        return times.date_and_time(schema, self._is_strict(schema))

    def timedelta_schema(self, schema: Any) -> Schema:
        """A bare number shows no unit, so it is allowed only where the type is serialized as seconds."""
        config = self._core_config
        in_seconds = (
            config.get("ser_json_timedelta") == "float" or config.get("ser_json_temporal") == "seconds"
        )
        return durations.duration(schema, in_seconds and not self._is_strict(schema))

    def url_schema(self, schema: Any) -> Schema:
        return urls.url(schema, self._is_strict(schema))

    multi_host_url_schema = url_schema

    def model_schema(self, schema: Any) -> Schema:
        return self._closed(super().model_schema(schema))

    def dataclass_schema(self, schema: Any) -> Schema:
        return self._closed(super().dataclass_schema(schema))

    def typed_dict_schema(self, schema: Any) -> Schema:
        return self._closed(super().typed_dict_schema(schema))

    def _offered(self, paths: list[core.Path]) -> list[core.Path]:
        """The mask allows a field at any of its paths."""
        return paths

    def tagged_union_schema(self, schema: Any) -> Schema:
        """The tag picks the branch, so the tag is required even where its field has a default."""
        result = super().tagged_union_schema(schema)
        result["anyOf"] = result.pop("oneOf")
        if tag := result.pop("discriminator", {}).get("propertyName"):
            # Pydantic lists the tag's name and then its alias. A branch that accepts the name accepts the
            # alias too, so the tag may stand at either.
            places = schema["discriminator"]
            if isinstance(places, list) and places[0] == [tag] and places[-1] != [tag]:
                result["allOf"] = [any_of(*[fields.filled(tuple(path)) for path in places])]
            else:
                result["required"] = [tag]
        return result

    def set_schema(self, schema: Any) -> Schema:
        result = super().set_schema(schema)
        condition = sets.item_condition(schema, self._core_definitions, self._core_config)
        result["items"] = all_of(result["items"], condition)
        return result | sets.refusal(schema, self._core_definitions, self._core_config)

    frozenset_schema = set_schema

    def dict_schema(self, schema: Any) -> Schema:
        """Generates any mapping. Its keys are generated by `_key`, as strings."""
        values = schema.get("values_schema", {"type": "int" if schema["type"] == "counter" else "any"})
        result = {"type": "object", "additionalProperties": self.generate_inner(values)}
        self.update_with_validations(result, schema, self.ValidationsMapping.object)
        key = keys.schema_of(schema)
        was_in_key, self._is_in_key = self._is_in_key, True
        try:
            names = self.generate_inner(key)
        finally:
            self._is_in_key = was_in_key
        if "enum" in names:
            names["enum"] = keys.readable(names["enum"], key, self._core_definitions, self._core_config)
        if names not in ({}, {"type": "string"}):
            result["propertyNames"] = names
        # If two texts can be one key, enough entries in the JSON may still be too few in the dict.
        if (schema.get("min_length") or 0) > 1 and keys.may_merge(key, self._core_definitions):
            result |= unenforceable("min_length")
        return result

    frozendict_schema = ordered_dict_schema = counter_schema = dict_schema

    def _key(self, schema: Any) -> Schema:
        """Generates the schema of a dict's keys.

        A type has different schemas as a key and as a value, so references are resolved here and never
        shared.
        """
        if schema["type"] == "definition-ref":
            schema = self._core_definitions[schema["schema_ref"]]
        schema = {name: value for name, value in schema.items() if name != "ref"}
        kind = core.kind_of(schema)
        if kind in _KEYS:
            return _KEYS[kind](schema)
        if kind == "bool":
            return text("true|false")
        if kind in ("model", "dataclass", "tuple", "list") and not schema.get("root_model"):
            return {"enum": []}  # Pydantic reads no string as one of these, so no key is allowed.
        # As a key, Pydantic reads a single member of a Flag, but no combination.
        if kind == "enum" and issubclass(schema["cls"], enum.Flag):
            return {"enum": [str(member.value) for member in schema["members"]]}
        result = self._value(schema)
        if kind in ("enum", "literal"):
            return keys.listed(result)
        if kind in ("time", "datetime"):
            return all_of(result, keys.isoformat())
        return all_of(result, keys.unchanged(schema, self._core_config)) if kind == "str" else result

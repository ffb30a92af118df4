"""The JSON Schema of what a Python type accepts.

Pydantic's own schema describes a type for documentation. It allows much that validation then rejects
(extra keys, any text as an `int` key, any string as a bounded `Decimal`), and this narrows those places.
"""

from __future__ import annotations

import datetime
import json
import re
from decimal import Decimal
from typing import Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema

from structgen.compilers.schema import drafts, formats
from structgen.errors import ConstraintError

Schema = dict[str, Any]

_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x", re.ASCII: "a"}
_INTEGER = "(?:0|-?[1-9][0-9]{0,17})"
_DECIMAL = r"-?(?:0|[1-9][0-9]{0,27})(?:\.[0-9]{1,28})?"
_KEY_PATTERNS = {"integer": _INTEGER, "number": _DECIMAL, "boolean": "true|false"}
_HOST = r"(?:[A-Za-z0-9]+(?:-[A-Za-z0-9]+)*\.)"
_HEX = "[0-9a-fA-F]"


def adapter_for(output_type: Any) -> pydantic.TypeAdapter[Any]:
    try:
        return pydantic.TypeAdapter(output_type)
    except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation, TypeError) as error:
        raise _unusable(output_type, error) from None


def schema_for(adapter: pydantic.TypeAdapter[Any], output_type: Any) -> Schema:
    try:
        return adapter.json_schema(schema_generator=_Generator)
    except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as error:
        raise _unusable(output_type, error) from None


def _unusable(output_type: Any, error: Exception) -> ConstraintError:
    return ConstraintError(
        f"{output_type!r:.100} can't be an output: {str(error).splitlines()[0]}\n"
        "Use a type that Pydantic can read from JSON, a JSON Schema, a Regex or a Choice."
    )


def _text(pattern: str, format_name: str | None = None) -> Schema:
    return {"type": "string", "pattern": f"^(?:{pattern})$"} | (
        {"format": format_name} if format_name else {}
    )


def _closed(result: Schema) -> Schema:
    if "properties" in result:
        result.setdefault("additionalProperties", False)
    return result


def _unenforceable(result: Schema, schema: Any, names: tuple[str, ...]) -> Schema:
    present = [name for name in names if schema.get(name) is not None]
    return result | {drafts.UNENFORCEABLE: ", ".join(present)} if present else result


def _dates_from(day: datetime.date, upward: bool) -> str:
    """ISO dates sort as text: a pattern for those from `day` on, or up to it."""
    text = day.isoformat()
    options = [text]
    for at, symbol in enumerate(text):
        others = "".join(d for d in "0123456789" if (d > symbol if upward else d < symbol))
        options += [f"{text[:at]}[{others}]"] if others and symbol != "-" else []
    return f"^(?:{'|'.join(options)})"


class _Generator(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default", "skipped-discriminator"}  # noqa: RUF012

    def model_schema(self, schema: Any) -> Schema:
        return _closed(super().model_schema(schema))

    def dataclass_schema(self, schema: Any) -> Schema:
        return _closed(super().dataclass_schema(schema))

    def typed_dict_schema(self, schema: Any) -> Schema:
        return _closed(super().typed_dict_schema(schema))

    def tagged_union_schema(self, schema: Any) -> Schema:
        """The tag picks the branch, so it is needed even where its field has a default."""
        result = super().tagged_union_schema(schema)
        result["anyOf"] = result.pop("oneOf")
        if tag := result.pop("discriminator", {}).get("propertyName"):
            result["required"] = [tag]
        return result

    def str_schema(self, schema: Any) -> Schema:
        result = super().str_schema(schema)
        config = self._config
        for setting, keyword in ((config.str_min_length, "minLength"), (config.str_max_length, "maxLength")):
            if setting:
                result.setdefault(keyword, setting)
        if "pattern" in result:
            bits = getattr(schema["pattern"], "flags", 0)
            flags = "".join(letter for flag, letter in _FLAGS.items() if bits & flag)
            # Unlike a JSON Schema's, Pydantic's classes are Unicode's.
            flags += (
                "u" if "a" not in flags and re.search(r"\\[dDwWbB]|\[\^?\]|\[:|&&", result["pattern"]) else ""
            )
            result["pattern"] = (f"(?{flags})" if flags else "") + result["pattern"]
        if schema.get("strip_whitespace", config.str_strip_whitespace) and result.keys() & {
            "minLength",
            "pattern",
        }:
            result["allOf"] = [{"pattern": r"^(?:\S(?:[\s\S]*\S)?)?$"}]  # the checks see it stripped
        return result

    def bytes_schema(self, schema: Any) -> Schema:
        result = super().bytes_schema(schema)
        if result.get("format") == "base64url":
            return _unenforceable(
                _text("(?:[A-Za-z0-9_-]{4})*(?:[A-Za-z0-9_-][AQgw]==|[A-Za-z0-9_-]{2}[AEIMQUYcgkosw048]=)?"),
                schema,
                ("min_length", "max_length"),
            )
        return result | _text(r"[\x00-\x7f]*") if "maxLength" in result else result  # it counts bytes

    def decimal_schema(self, schema: Any) -> Schema:
        def plain(number: Any) -> float | int:
            return int(number) if Decimal(number) % 1 == 0 else float(number)

        names = _BOUNDS | {"multiple_of": "multipleOf"}
        limits = {keyword: plain(schema[name]) for name, keyword in names.items() if name in schema}
        digits, places = schema.get("max_digits"), schema.get("decimal_places")
        if digits is None:
            splits = [(28, places)]
        else:
            splits = [
                (digits - after, after) for after in ([places] if places is not None else range(digits + 1))
            ]
        numbers, texts = [], []
        for before, after in splits:
            # Pydantic counts a lone 0 as a whole digit.
            size = {"exclusiveMinimum": -(10**before), "exclusiveMaximum": 10**before} if digits else {}
            step = {} if after is None else {"multipleOf": float(Decimal(1).scaleb(-min(after, 14)))}
            numbers.append(size | step | ({} if before else {"not": {"const": 0}}))
            fraction = rf"\.[0-9]{{1,{28 if after is None else after}}}" if after != 0 else ""
            whole = f"(?:0|[1-9][0-9]{{0,{before - 1}}})"
            texts.append(f"-?{whole}(?:{fraction})?" if before else rf"-?0(?=\.0*[1-9]){fraction}")
        number = {"type": "number", **limits, "anyOf": numbers}
        return number if limits else {"anyOf": [number, _text("|".join(texts))]}

    def date_schema(self, schema: Any) -> Schema:
        limits = [(name, schema[name]) for name in _BOUNDS if name in schema]
        conditions = [{"pattern": _dates_from(day, name[0] == "g")} for name, day in limits]
        conditions += [{"not": {"const": day.isoformat()}} for name, day in limits if name[1] == "t"]  # type: ignore[dict-item]
        result = {"type": "string", "format": "date"} | ({"allOf": conditions} if conditions else {})
        return _unenforceable(result, schema, ("now_op",))

    def _clock(self, schema: Any, before: str, title: str) -> Schema:
        zone = schema.get("tz_constraint")
        offset = {"naive": "", "aware": formats.OFFSET}.get(zone, formats.OFFSET + "?")
        result = _text(before + formats.CLOCK + offset) | {"title": title}
        fixed_zone = ("tz_constraint",) if isinstance(zone, int) else ()
        return _unenforceable(result, schema, (*_BOUNDS, "now_op", *fixed_zone))

    def datetime_schema(self, schema: Any) -> Schema:
        return self._clock(schema, formats.DATE + "T", "ISO 8601 date and time")

    def time_schema(self, schema: Any) -> Schema:
        return self._clock(schema, "", "ISO 8601 time")

    def timedelta_schema(self, schema: Any) -> Schema:
        count = "[0-9]{1,5}"  # more could overflow
        time = rf"T(?=[0-9])(?:{count}H)?(?:{count}M)?(?:{count}(?:\.[0-9]{{1,6}})?S)?"
        days = f"(?:{count}Y)?(?:{count}M)?(?:{count}W)?(?:{count}D)?"
        result = _text(f"-?P(?=[0-9T]){days}(?:{time})?") | {"title": "ISO 8601 duration"}
        return _unenforceable(result, schema, tuple(_BOUNDS))

    def uuid_schema(self, schema: Any) -> Schema:
        if not (version := schema.get("version")):
            return {"type": "string", "format": "uuid"}
        return _text(f"{_HEX}{{8}}-{_HEX}{{4}}-{version}{_HEX}{{3}}-[89abAB]{_HEX}{{3}}-{_HEX}{{12}}")

    def url_schema(self, schema: Any) -> Schema:
        schemes = (
            "|".join(map(re.escape, schema.get("allowed_schemes") or ())) or "(?!file:)[a-z][a-z0-9+.-]*"
        )
        host = f"(?:{_HOST}*[A-Za-z]{{2,63}}|{formats.IPV4})(?::[0-9]{{1,4}})?"
        rest = f"(?:[/?]{formats.uri_character(':@/?')}*)?(?:#{formats.uri_character(':@/?')}*)?"
        if schemes == "file":
            host = "(?=/)"
        return super().url_schema(schema) | _text(f"(?:{schemes})://{host}{rest}") | {"format": "url"}

    def dict_schema(self, schema: Any) -> Schema:
        result = super().dict_schema(schema)
        result.pop("patternProperties", None)
        result["additionalProperties"] = self.generate_inner(schema.get("values_schema", {"type": "any"}))
        result["propertyNames"] = self._as_key(
            self.generate_inner(schema.get("keys_schema", {"type": "any"}))
        )
        if result["propertyNames"] in ({}, {"type": "string"}):
            del result["propertyNames"]
        return result

    def _as_key(self, key: Schema) -> Schema:
        """A key is text, whatever it is read as."""
        key = self.resolve_ref_schema(key)
        if "anyOf" in key and "type" not in key:
            return {"anyOf": [self._as_key(option) for option in key["anyOf"]]}
        if "enum" in key or "const" in key:
            values = key["enum"] if "enum" in key else [key["const"]]
            return {"enum": [value if isinstance(value, str) else json.dumps(value) for value in values]}
        if key.get("type") in _KEY_PATTERNS:
            return _unenforceable(
                _text(_KEY_PATTERNS[key["type"]]), key, (*_BOUNDS.values(), "multipleOf", "anyOf")
            )
        return key

    def generate_inner(self, schema: Any) -> Schema:
        result = super().generate_inner(schema)
        if result.get("format") == "email" and "pattern" not in result:  # as `email-validator` reads one
            result |= _text(rf"(?=[^@]{{1,64}}@.{{1,63}}$){formats.dot_atom()}@{_HOST}+[A-Za-z]{{2,}}")
        # Bounds that are put on a validator's result keep Pydantic's names.
        for name, keyword in (_BOUNDS | {"multiple_of": "multipleOf"}).items():
            if type(result.get(name)) in (int, float):
                result.setdefault(keyword, result.pop(name))
        return result

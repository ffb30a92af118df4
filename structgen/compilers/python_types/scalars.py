"""Schemas for the scalar types whose JSON forms Pydantic does not pin down. Each takes a core schema."""

from __future__ import annotations

import datetime
import math
import re
from decimal import Decimal
from typing import Any

from structgen.compilers.schema import drafts, formats

Schema = dict[str, Any]

BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_HOST = r"(?:[A-Za-z0-9]+(?:-[A-Za-z0-9]+)*\.)"
_HEX = "[0-9a-fA-F]"
_BASE64 = "(?:[A-Za-z0-9]{4})*(?:[A-Za-z0-9][AQgw]==|[A-Za-z0-9]{2}[AEIMQUYcgkosw048]=)?"
EMAIL = rf"(?=[^@]{{1,64}}@.{{1,63}}$){formats.dot_atom()}@{_HOST}+[A-Za-z]{{2,}}"


def text(pattern: str) -> Schema:
    return {"type": "string", "pattern": f"^(?:{pattern})$"}


def unenforceable(what: str) -> Schema:
    return {drafts.UNENFORCEABLE: what}


def refusing(result: Schema, schema: Any, *names: str) -> Schema:
    """`result`, refused if the type has any of these constraints."""
    present = [name for name in names if schema.get(name) is not None]
    return result | unenforceable(", ".join(present)) if present else result


def limits(schema: Any) -> Schema:
    """A number's bounds and step, as JSON numbers. One that a double can't hold is moved inward."""
    result: Schema = {}
    for name, keyword in (BOUNDS | {"multiple_of": "multipleOf"}).items():
        if name in schema and (exact := Decimal(str(schema[name]))).is_finite():
            number = int(exact) if exact == exact.to_integral_value() else float(exact)
            if isinstance(number, float) and Decimal(repr(number)) != exact:
                if name == "multiple_of":
                    return unenforceable(name)
                number = math.nextafter(number, math.inf if name[0] == "g" else -math.inf)
            result[keyword] = number
    return result


def floating(schema: Any) -> Schema:
    result = limits(schema)
    for name, direction in (("gt", math.inf), ("lt", -math.inf)):
        if 2**53 <= abs(bound := result.get(BOUNDS[name], 0)) < 1e308:  # the next integer rounds back to it
            result[BOUNDS[name]] = math.nextafter(bound, direction)
    return {"type": "number", **result}


def decimal(schema: Any) -> Schema:
    digits, places = schema.get("max_digits"), schema.get("decimal_places")
    splits = [(28, places)]
    if digits is not None:
        splits = [(digits - after, after) for after in (range(digits + 1) if places is None else [places])]
    numbers, texts = [], []
    for before, after in splits:
        size = {"exclusiveMinimum": -(10**before), "exclusiveMaximum": 10**before} if digits else {}
        step = {} if after is None else {"multipleOf": float(Decimal(1).scaleb(-min(after, 14)))}
        # Pydantic counts a lone 0 as a whole digit.
        numbers.append(size | step | ({} if before else {"not": {"const": 0}}))
        fraction = rf"\.[0-9]{{1,{28 if after is None else after}}}" if after != 0 else ""
        whole = f"(?:0|[1-9][0-9]{{0,{before - 1}}})"
        texts.append(f"-?{whole}(?:{fraction})?" if before else rf"-?0(?=\.0*[1-9]){fraction}")
    bounds = limits(schema)
    number = {"type": "number", **bounds, "anyOf": numbers}
    return number if bounds else {"anyOf": [number, text("|".join(texts))]}


def _dates_from(day: str, upward: bool) -> str:
    """ISO dates sort as text: a pattern for those from `day` on, or up to it."""
    options = [day]
    for at, symbol in enumerate(day):
        others = "".join(d for d in "0123456789" if (d > symbol if upward else d < symbol))
        options += [f"{day[:at]}[{others}]"] if others and symbol != "-" else []
    return f"^(?:{'|'.join(options)})"


def date(schema: Any) -> Schema:
    conditions: list[Schema] = []
    for name in BOUNDS.keys() & schema.keys():
        day = datetime.date.fromisoformat(str(schema[name])[:10]).isoformat()
        conditions.append({"pattern": _dates_from(day, upward=name[0] == "g")})
        conditions += [{"not": {"const": day}}] if name[1] == "t" else []
    result = {"type": "string", "format": "date", "allOf": sorted(conditions, key=str)}
    return refusing(result if conditions else {"type": "string", "format": "date"}, schema, "now_op")


def clock(schema: Any) -> Schema:
    zone = schema.get("tz_constraint")
    offset = {"naive": "", "aware": formats.OFFSET}.get(zone, formats.OFFSET + "?")
    day = formats.DATE + "T" if schema["type"] == "datetime" else ""
    fixed_zone = ["tz_constraint"] if isinstance(zone, int) else []
    return refusing(text(day + formats.CLOCK + offset), schema, *BOUNDS, "now_op", *fixed_zone)


def duration(schema: Any) -> Schema:
    count = "[0-9]{1,5}"  # more could overflow
    time = rf"T(?=[0-9])(?:{count}H)?(?:{count}M)?(?:{count}(?:\.[0-9]{{1,6}})?S)?"
    days = f"(?:{count}Y)?(?:{count}M)?(?:{count}W)?(?:{count}D)?"
    return refusing(text(f"-?P(?=[0-9T]){days}(?:{time})?"), schema, *BOUNDS)


def uuid(schema: Any) -> Schema:
    if not (version := schema.get("version")):
        return {"type": "string", "format": "uuid"}
    return text(f"{_HEX}{{8}}-{_HEX}{{4}}-{version}{_HEX}{{3}}-[89abAB]{_HEX}{{3}}-{_HEX}{{12}}")


def url(schema: Any) -> Schema:
    schemes = "|".join(map(re.escape, schema.get("allowed_schemes") or ())) or "(?!file:)[a-z][a-z0-9+.-]*"
    host = f"(?:{_HOST}*[A-Za-z]{{2,63}}|{formats.IPV4})(?::[0-9]{{1,4}})?"
    part = formats.uri_character(":@/?") + "*"
    result = text(f"(?:{schemes})://{'(?=/)' if schemes == 'file' else host}(?:[/?]{part})?(?:#{part})?")
    return result | ({"maxLength": schema["max_length"]} if schema.get("max_length") else {})


def complex_number(schema: Any) -> Schema:
    part = r"(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,17})?"
    return text(f"-?{part}(?:j|[+-]{part}j)?")


def encoded_bytes(schema: Any, encoding: str) -> Schema:
    pattern = f"(?:{_HEX}{{2}})*" if encoding == "hex" else _BASE64.replace("0-9]", "0-9_-]")
    return refusing(text(pattern), schema, "min_length", "max_length")

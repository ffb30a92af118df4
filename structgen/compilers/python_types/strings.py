"""Schemas for `str`, and for the small types that are written as one. Each takes a core schema."""

from __future__ import annotations

import re
import string
import zoneinfo
from functools import cache
from typing import Any

from structgen.compilers.python_types.keywords import ASCII_TEXT, Schema, lengths, text
from structgen.compilers.python_types.patterns import HEX, either

STRIPPED = r"|\S(?:[\s\S]*\S)?"

_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x", re.ASCII: "a"}
# This finds classes, which are Unicode's in Pydantic, and what Rust reads differently inside brackets.
_NEEDS_RUST_READING = re.compile(r"\\[dDwWbB<>]|\[\^?\]|\[[^\]]*(?:\[|&&|--|~~)")
_DEEPEST_GROUPS = 5


def setting(schema: Any, config: Any, name: str) -> Any:
    """A string's own constraint, or else that of its model."""
    return config.get(f"str_{name}") if schema.get(name) is None else schema[name]


def constrained(schema: Any, config: Any) -> Schema:
    """Pydantic strips a string, then checks it, and changes its case last."""
    sizes = {name: setting(schema, config, name) for name in ("min_length", "max_length")}
    if "min_length" not in schema and not sizes["min_length"]:
        del sizes["min_length"]
    result: Schema = {"type": "string", **lengths(sizes)}
    if (pattern := schema.get("pattern")) is not None:
        source, bits = getattr(pattern, "pattern", pattern), getattr(pattern, "flags", 0)
        flags = "".join(letter for flag, letter in _FLAGS.items() if bits & flag)
        if "a" not in flags and _NEEDS_RUST_READING.search(source):
            flags += "u"
        result["pattern"] = f"(?{flags}){source}" if flags else source
    conditions = []
    if setting(schema, config, "strip_whitespace") and result.keys() & {"minLength", "pattern"}:
        conditions.append(text(STRIPPED))
    if schema.get("ascii_only"):
        conditions.append(text(ASCII_TEXT))
    return result | {"allOf": conditions} if conditions else result


def uuid_groups(schema: Any, digit: str = HEX) -> list[str]:
    version = schema.get("version")
    variant = "[89abAB]" if digit == HEX else "[89ab]"
    middle = [f"{version}{digit}{{3}}", f"{variant}{digit}{{3}}"] if version else [f"{digit}{{4}}"] * 2
    return [f"{digit}{{8}}", f"{digit}{{4}}", *middle, f"{digit}{{12}}"]


def uuid(schema: Any) -> Schema:
    groups = uuid_groups(schema)
    hyphenated = "-".join(groups)
    return text(rf"(?:urn:uuid:)?{hyphenated}|\{{{hyphenated}\}}|{''.join(groups)}")


def card_number(schema: Any) -> Schema:
    """The check digit is left to validation, so that a number that was misread fails aloud."""
    return text("[0-9]{12,19}") | lengths(schema)


@cache
def _zone_names() -> tuple[str, ...]:
    return tuple(sorted(zoneinfo.available_timezones()))


def time_zone(schema: Any) -> Schema:
    names = _zone_names()
    return {"type": "string", "enum": list(names)} if names else {"type": "string"}


def _regex_class() -> str:
    runs = (string.digits, string.ascii_lowercase, string.ascii_uppercase)
    ranges = [f"{first}-[{first}-{run[-1]}]" for run in runs for first in run]
    ranges += [r"[ !]-~", r"[À-ÿ]-[ÿ-\uffff]", r"\\x[0-3][0-9a-fA-F]-\\x[4-9a-fA-F][0-9a-fA-F]"]
    member = either([r"[^\\\[\]^-]", r"\\[^A-Za-z0-9]", r"\\[dDwWsSnrtfv]", *ranges])
    return rf"\[\^?(?:-|-?{member}(?:{member}|\^)*-?)\]"


def _regex(depth: int) -> str:
    single = either(
        [r"[^\\^$*+?()\[{|]", r"\\[^A-Za-z0-9]", r"\\[dDwWsSnrtfv]", rf"\\x{HEX}{{2}}", _regex_class()]
    )
    atom = single
    if depth:
        atom += rf"|\((?:\?(?:[=!]|[ims]?:|P<[A-Za-z_][A-Za-z0-9_]*>))?{_regex(depth - 1)}\)"
    counts = ["[0-9]{1,4},?", "[0-9]?,[1-9][0-9]{1,3}", "[1-9][0-9],[1-9][0-9]{2,3}", ",[0-9]"]
    counts += [f"{n},[{n}-9]" for n in range(10)]
    counts += [f"{n}(?:0,{n}|[0-9],[{n + 1}-9])[0-9]" for n in range(1, 9)]
    repeat = rf"(?:[*+?]|\{{{either(counts)}\}})\??"
    return rf"(?:[|^$]|\\[bBAZ]|\(\?<[=!](?:{single})+\)|(?:{atom})(?:{repeat})?)*"


def regex(schema: Any) -> Schema:
    """Regexes are no regular language, so this is the everyday part of Python's syntax."""
    return text(r"(?:\(\?[ims]{1,3}\))?" + _regex(_DEEPEST_GROUPS))

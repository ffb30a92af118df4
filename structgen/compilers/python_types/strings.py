"""JSON Schemas for `str`, and for types written as strings: UUIDs, card numbers, time zones and regexes."""

from __future__ import annotations

import re
import string
import zoneinfo
from functools import cache
from typing import Any

from structgen.compilers.python_types.keywords import ASCII_TEXT, Schema, lengths, text
from structgen.compilers.python_types.patterns import HEX, either

# This regex matches the texts that have no whitespace at either end.
STRIPPED = r"|\S(?:[\s\S]*\S)?"

_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x", re.ASCII: "a"}
# Pydantic matches patterns with Rust's regex library. This finds what Rust reads differently: the escapes for
# classes and word boundaries, which follow Unicode there, and some syntax inside brackets. The flag "u" tells
# our regex parser to read such a pattern as Rust does.
_NEEDS_RUST_READING = re.compile(r"\\[dDwWbB<>]|\[\^?\]|\[[^\]]*(?:\[|&&|--|~~)")
_DEEPEST_GROUPS = 5


def setting(schema: Any, config: Any, name: str) -> Any:
    """A setting such as `max_length` from the string's own schema, or else from its model's configuration."""
    return config.get(f"str_{name}") if schema.get(name) is None else schema[name]


def constrained(schema: Any, config: Any) -> Schema:
    """The schema of a `str` with its lengths and pattern.

    Pydantic strips a string first, then checks it, and changes its case last. So a string that is both
    stripped and checked must be written already stripped, and a change of case needs no condition.
    """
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
    """The regexes for a UUID's five groups of digits. A required version fixes a digit in two of them."""
    version = schema.get("version")
    variant = "[89abAB]" if digit == HEX else "[89ab]"
    middle = [f"{version}{digit}{{3}}", f"{variant}{digit}{{3}}"] if version else [f"{digit}{{4}}"] * 2
    return [f"{digit}{{8}}", f"{digit}{{4}}", *middle, f"{digit}{{12}}"]


def uuid(schema: Any) -> Schema:
    """The schema of a `UUID`: with hyphens, as a URN, in braces, or as 32 plain digits."""
    groups = uuid_groups(schema)
    hyphenated = "-".join(groups)
    return text(rf"(?:urn:uuid:)?{hyphenated}|\{{{hyphenated}\}}|{''.join(groups)}")


def card_number(schema: Any) -> Schema:
    """The schema of a `PaymentCardNumber`.

    The check digit is left to validation, so that a misread number is an error, and is not made valid by an
    invented digit.
    """
    return text("[0-9]{12,19}") | lengths(schema)


@cache
def _zone_names() -> tuple[str, ...]:
    return tuple(sorted(zoneinfo.available_timezones()))


def time_zone(schema: Any) -> Schema:
    """The schema of a `ZoneInfo`: the zones that this machine knows, or any string if it knows none."""
    names = _zone_names()
    return {"type": "string", "enum": list(names)} if names else {"type": "string"}


def _regex_class() -> str:
    """A regex that matches the text of a valid character class, such as "[a-z_]"."""
    runs = (string.digits, string.ascii_lowercase, string.ascii_uppercase)
    ranges = [f"{first}-[{first}-{run[-1]}]" for run in runs for first in run]
    ranges += [r"[ !]-~", r"[À-ÿ]-[ÿ-\uffff]", r"\\x[0-3][0-9a-fA-F]-\\x[4-9a-fA-F][0-9a-fA-F]"]
    member = either([r"[^\\\[\]^-]", r"\\[^A-Za-z0-9]", r"\\[dDwWsSnrtfv]", *ranges])
    return rf"\[\^?(?:-|-?{member}(?:{member}|\^)*-?)\]"


def _regex(depth: int) -> str:
    """A regex that matches the text of a valid regex, whose groups nest at most `depth` deep."""
    single = either(
        [r"[^\\^$*+?()\[{|]", r"\\[^A-Za-z0-9]", r"\\[dDwWsSnrtfv]", rf"\\x{HEX}{{2}}", _regex_class()]
    )
    atom = single
    if depth:
        atom += rf"|\((?:\?(?:[=!]|[ims]?:|P<[A-Za-z_][A-Za-z0-9_]*>))?{_regex(depth - 1)}\)"
    # In "{m,n}", m can't exceed n. A regex can't compare numbers, so these list the cases where that holds.
    counts = ["[0-9]{1,4},?", "[0-9]?,[1-9][0-9]{1,3}", "[1-9][0-9],[1-9][0-9]{2,3}", ",[0-9]"]
    counts += [f"{n},[{n}-9]" for n in range(10)]
    counts += [f"{n}(?:0,{n}|[0-9],[{n + 1}-9])[0-9]" for n in range(1, 9)]
    repeat = rf"(?:[*+?]|\{{{either(counts)}\}})\??"
    return rf"(?:[|^$]|\\[bBAZ]|\(\?<[=!](?:{single})+\)|(?:{atom})(?:{repeat})?)*"


def regex(schema: Any) -> Schema:
    """The schema of a `re.Pattern`. No regex can match all valid regexes, so it allows everyday syntax."""
    return text(r"(?:\(\?[ims]{1,3}\))?" + _regex(_DEEPEST_GROUPS))

"""JSON Schemas for bytes, which are written as text, in hexadecimal or in Base64.

Pydantic's limits on length count the decoded bytes, and JSON Schema's count characters, so the limits become
regexes.
"""

from __future__ import annotations

import collections
import string
from functools import cache
from typing import Any

from structgen.compilers.python_types import core
from structgen.compilers.python_types.keywords import Schema, all_of, any_of, lengths, text, with_few_wide
from structgen.compilers.python_types.patterns import HEX, NOTHING, ceiling_division, either, one_of, optional

_STANDARD = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
_URL_SAFE = _STANDARD[:-2] + "-_"
# These are the last characters that take 1, 2, 3 and 4 bytes of UTF-8.
_LAST_CHARACTERS = (r"\x7f", r"\u07ff", r"\uffff", r"\U0010ffff")

# This automaton accepts valid UTF-8. Each state maps ranges of bytes to the next state.
_BETWEEN = "between characters"
_UTF8 = {
    _BETWEEN: {
        (0x00, 0x7F): _BETWEEN,
        (0xC2, 0xDF): "one more",
        (0xE0, 0xE0): "after E0",
        (0xE1, 0xEC): "two more",
        (0xED, 0xED): "after ED",
        (0xEE, 0xEF): "two more",
        (0xF0, 0xF0): "after F0",
        (0xF1, 0xF3): "three more",
        (0xF4, 0xF4): "after F4",
    },
    "one more": {(0x80, 0xBF): _BETWEEN},
    "two more": {(0x80, 0xBF): "one more"},
    "after E0": {(0xA0, 0xBF): "one more"},
    "after ED": {(0x80, 0x9F): "one more"},
    "three more": {(0x80, 0xBF): "two more"},
    "after F0": {(0x90, 0xBF): "two more"},
    "after F4": {(0x80, 0x8F): "two more"},
}
_END = "end"


def _counted(pattern: str, least: int, most: int | None) -> str:
    """The regex for `least` to `most` repetitions of a pattern. A `most` of None sets no upper bound."""
    least = max(least, 0)
    if most is not None and most < least:
        return NOTHING
    if most is None and not least:
        return f"(?:{pattern})*"
    return f"(?:{pattern}){{{least},{'' if most is None else most}}}"


def _base64(alphabet: str, schema: Any, may_omit_padding: bool = False) -> str:
    """The regex for Base64 that decodes to as many bytes as the schema allows.

    Each group of four characters spells three bytes, and the last group may spell only one or two.
    """
    low, high = schema.get("min_length") or 0, schema.get("max_length")
    digit = one_of(alphabet)
    maybe = "?" if may_omit_padding else ""
    # These endings spell 0, 1 and 2 bytes. The unused bits of their last character must be 0.
    endings = [
        "",
        f"{digit}{one_of(alphabet[::16])}(?:==){maybe}",
        f"{digit}{{2}}{one_of(alphabet[::4])}={maybe}",
    ]
    by_groups = collections.defaultdict(list)
    for extra, ending in enumerate(endings):
        least = ceiling_division(low - extra, 3)
        most = None if high is None else (high - extra) // 3
        by_groups[_counted(f"{digit}{{4}}", least, most)].append(ending)
    return either(groups + either(same) for groups, same in by_groups.items() if groups != NOTHING)


@cache
def _moves(alphabet: str, state: str, held: str) -> dict[tuple[str, str], str]:
    """The Base64 characters that keep the UTF-8 valid, grouped by the state and held bits they lead to.

    A character gives six bits. `held` has the earlier bits that don't yet fill a byte, as "0" and "1".
    """
    moves: dict[tuple[str, str], str] = collections.defaultdict(str)
    for value, character in enumerate(alphabet):
        bits = f"{held}{value:06b}"
        if len(bits) < 8:
            moves[state, bits] += character
            continue
        for (low, high), following in _UTF8[state].items():
            if low <= int(bits[:8], 2) <= high:
                moves[following, bits[8:]] += character
    return moves


@cache
def _spelling(alphabet: str, state: str, target: str, count: int, held: str = "") -> str:
    """The regex for the Base64 of `count` bytes that take `_UTF8` from `state` to `target`."""
    if not count:
        return "" if state == target and "1" not in held else NOTHING
    left = count - 1 if held else count  # A character ends a byte unless it is the first of its group.
    by_rest: dict[str, str] = collections.defaultdict(str)
    for (following, bits), characters in _moves(alphabet, state, held).items():
        by_rest[_spelling(alphabet, following, target, left, bits)] += characters
    return either(one_of(characters) + rest for rest, characters in by_rest.items() if rest != NOTHING)


@cache
def _base64_of_utf8(alphabet: str) -> str:
    """The regex for Base64 that decodes to valid UTF-8.

    `steps` is an automaton with the states of `_UTF8`, whose moves are regexes for one group of four
    characters. Its states are removed one by one, and each path through a removed state becomes a direct
    move. What remains is a loop on the start state, and a move to the end.
    """
    steps = {(state, to): _spelling(alphabet, state, to, 3) for state in _UTF8 for to in _UTF8}
    for state in _UTF8:
        last = {count: _spelling(alphabet, state, _BETWEEN, count) for count in (1, 2)}
        steps[state, _END] = either(
            group + "=" * (3 - count) for count, group in last.items() if group != NOTHING
        )
    left = list(_UTF8)
    while (removed := left.pop()) != _BETWEEN:
        loop = "" if steps[removed, removed] == NOTHING else f"(?:{steps[removed, removed]})*"
        for state in left:
            for to in (*left, _END):
                if NOTHING not in (steps[state, removed], steps[removed, to]):
                    detour = steps[state, removed] + loop + steps[removed, to]
                    steps[state, to] = either([steps[state, to], detour])
    return f"(?:{steps[_BETWEEN, _BETWEEN]})*{optional(steps[_BETWEEN, _END])}"


def configured(schema: Any, encoding: str) -> Schema:
    """The schema of `bytes`, in the encoding that the model's `val_json_bytes` setting names."""
    low, high = schema.get("min_length") or 0, schema.get("max_length")
    if encoding == "hex":
        return text(_counted(f"{HEX}{{2}}", low, high))
    if encoding == "base64":
        return text(either(_base64(one, schema, may_omit_padding=True) for one in (_URL_SAFE, _STANDARD)))
    if high is None:
        return {"type": "string", "format": "binary", **lengths(schema)}
    # A regex can't add up the bytes of characters of mixed widths, so two safe estimates are offered. One
    # counts every character as the widest of its text. The other is for ASCII with a few wide characters.
    widths = enumerate(_LAST_CHARACTERS, 1)
    uniform = text(either(_counted(rf"[\x00-{last}]", low, high // width) for width, last in widths))
    mostly_ascii = with_few_wide("", r"[\x00-\x7f]", r"[\x80-\uffff]", width=3, limit=high)
    return any_of(uniform, *[option | {"minLength": low} for option in mostly_ascii])


def encoded(schema: Any) -> Schema:
    """The schema of `Base64Bytes`, `Base64Str` and similar types. A user's encoder is left to validation."""
    encoder = core.function_of(schema).__self__.encoder
    name = encoder.get_json_format() if core.is_from_pydantic(encoder.decode) else None
    if name not in ("base64", "base64url"):
        return {"type": "string", **lengths(schema)}
    alphabet = _STANDARD if name == "base64" else _URL_SAFE
    sized = text(_base64(alphabet, schema))
    if core.kind_of(schema) == "encoded-bytes":
        return sized
    return all_of(text(_base64_of_utf8(alphabet)), sized if lengths(schema) else {})

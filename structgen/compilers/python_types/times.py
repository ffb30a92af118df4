"""Schemas for dates, times and datetimes. Each function takes a core schema.

Bounds become ranges of nanoseconds, and each range a pattern. Pydantic compares two values as instants
if both have an offset, and by what their clocks show otherwise. So under a bound with an offset, each
offset that a text may end in has a range of its own.
"""

from __future__ import annotations

import collections
import datetime
from typing import Any

import pydantic

from structgen.compilers.python_types import patterns
from structgen.compilers.python_types.keywords import Schema, all_of, text, unenforceable
from structgen.compilers.python_types.numbers import BOUNDS
from structgen.compilers.python_types.patterns import either, optional
from structgen.compilers.schema import formats

_MICROSECOND = 1000
_SECOND = 10**9
_MINUTE = 60 * _SECOND
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR
_LAST_DAY = datetime.date.max.toordinal()

_HOURS, _SIXTY = "(?:[01][0-9]|2[0-3])", "[0-5][0-9]"
_SEPARATOR = "[Tt ]"
_ANY_CLOCK = rf"{_HOURS}:{_SIXTY}(?::{_SIXTY}(?:\.[0-9]{{1,24}})?)?"
_ANY_OFFSET = f"(?:[Zz]|[+-]{_HOURS}:?{_SIXTY})"
# These offsets, in minutes, cover the world's time zones. Close to a bound, only they can be written.
_USUAL_OFFSETS = sorted({*range(-12 * 60, 14 * 60 + 1, 30), 5 * 60 + 45, 8 * 60 + 45, 12 * 60 + 45})


def _moving_bound(schema: Any) -> Schema:
    """The line between past and future moves while a guide is in use, so no mask can hold it."""
    return unenforceable("now_op") if schema.get("now_op") else {}


def _dates_from(day: str, upward: bool) -> str:
    """ISO dates sort as text, so this is a pattern for those from `day` on, or up to it."""
    options = [day]
    for at, symbol in enumerate(day):
        others = "".join(d for d in "0123456789" if (d > symbol if upward else d < symbol))
        if others and symbol != "-":
            options.append(f"{day[:at]}[{others}]")
    return f"^(?:{'|'.join(options)})"


def date(schema: Any) -> Schema:
    conditions: list[Schema] = []
    for name in BOUNDS.keys() & schema.keys():
        day = datetime.date.fromisoformat(str(schema[name])[:10]).isoformat()
        conditions.append({"pattern": _dates_from(day, upward=name[0] == "g")})
        if name in ("gt", "lt"):
            conditions.append({"not": {"const": day}})
    result: Schema = {"type": "string", "format": "date"}
    if conditions:
        result["allOf"] = sorted(conditions, key=str)
    return result | _moving_bound(schema)


def _days(first: int, last: int) -> str:
    """The texts that sort between two dates, which are given as ordinals. Not all of them are dates."""
    low, high = (int(datetime.date.fromordinal(day).isoformat().replace("-", "")) for day in (first, last))
    options = []
    for fixed, digit, free in patterns.blocks(low, high, len("YYYYMMDD")):
        options.append("{}{}{}{}-{}{}-{}{}".format(*fixed, digit, *["[0-9]"] * free))
    return either(options)


def _seconds(low: int, high: int) -> str:
    pattern = ":" + either(
        patterns.padded(first, last, 2) + patterns.fractions(least, most, 9)
        for first, last, least, most in patterns.split(low, high, _SECOND)
    )
    return pattern if low else optional(pattern)


def _minutes(low: int, high: int) -> str:
    return ":" + either(
        patterns.padded(first, last, 2) + _seconds(least, most)
        for first, last, least, most in patterns.split(low, high, _MINUTE)
    )


def _clocks(low: int, high: int) -> str:
    return either(
        patterns.padded(first, last, 2) + _minutes(least, most)
        for first, last, least, most in patterns.split(low, high, _HOUR)
    )


def _offset(minutes: int) -> str:
    if not minutes:
        return "(?:[Zz]|[+-]00:?00)"
    return "{}{:02}:?{:02}".format(r"\+" if minutes > 0 else "-", *divmod(abs(minutes), 60))


def _offset_of(bound: Any) -> int | None:
    offset = bound.utcoffset()
    return None if offset is None else round(offset.total_seconds() / 60)


def _allowed_range(bounds: dict[str, Any], offset: int | None) -> tuple[int, int]:
    """What the clock of a text with this offset may show. A datetime counts from the ordinal day 0."""
    low, high = 0, (_LAST_DAY + 1) * _DAY - 1
    for name, bound in bounds.items():
        at = bound.hour * _HOUR + bound.minute * _MINUTE + bound.second * _SECOND
        at += bound.microsecond * _MICROSECOND
        if isinstance(bound, datetime.datetime):
            at += bound.toordinal() * _DAY
        if offset is not None and (own_offset := _offset_of(bound)) is not None:
            at += (offset - own_offset) * _MINUTE
        # Pydantic drops the digits after the microseconds.
        if name in ("ge", "gt"):
            low = max(low, at if name == "ge" else at + _MICROSECOND)
        else:
            high = min(high, at + _MICROSECOND - 1 if name == "le" else at - 1)
    return low, high


def _any_ending(zone: Any) -> str:
    if isinstance(zone, int):
        return _offset(zone // 60)
    return {"naive": "", "aware": _ANY_OFFSET}.get(zone, _ANY_OFFSET + "?")


def _ranges_by_ending(bounds: dict[str, Any], zone: Any) -> dict[str, tuple[int, int]]:
    own_offsets = {offset for offset in map(_offset_of, bounds.values()) if offset is not None}
    if not own_offsets or zone == "naive":
        return {_any_ending(zone): _allowed_range(bounds, None)}
    offsets = [zone // 60] if isinstance(zone, int) else sorted({*_USUAL_OFFSETS, *own_offsets})
    ranges = {_offset(offset): _allowed_range(bounds, offset) for offset in offsets}
    return ranges if zone is not None else ranges | {"": _allowed_range(bounds, None)}


def _clocks_on(day: int, ranges: dict[str, tuple[int, int]]) -> str:
    endings = collections.defaultdict(list)
    for ending, (low, high) in ranges.items():
        endings[max(low - day * _DAY, 0), min(high - day * _DAY, _DAY - 1)].append(ending)
    return either(_clocks(low, high) + either(same) for (low, high), same in endings.items() if low <= high)


def _bounded_datetimes(bounds: dict[str, Any], zone: Any, may_omit_clock: bool) -> str:
    """The days on which every clock and offset is allowed share a pattern, and each other has its own."""
    ranges = _ranges_by_ending(bounds, zone)
    extremes = [_allowed_range(bounds, offset) for offset in (-24 * 60, 24 * 60)]
    first_free = max(1, *[-(-low // _DAY) for low, _ in extremes])
    last_free = min(_LAST_DAY, *[(high + 1) // _DAY - 1 for _, high in extremes])
    options = []
    if first_free <= last_free:
        clock = _SEPARATOR + _ANY_CLOCK + _any_ending(zone)
        options.append(_days(first_free, last_free) + (optional(clock) if may_omit_clock else clock))
    first = max(1, min(low for low, _ in extremes) // _DAY)
    last = min(_LAST_DAY, max(high for _, high in extremes) // _DAY)
    low, high = _allowed_range(bounds, None)
    for day in sorted(
        {*range(first, min(first_free, last + 1)), *range(max(last_free + 1, first), last + 1)}
    ):
        clock = _SEPARATOR + _clocks_on(day, ranges)
        if may_omit_clock and low <= day * _DAY <= high:
            clock = optional(clock)
        options.append(datetime.date.fromordinal(day).isoformat() + clock)
    return either(options)


def _bounds(schema: Any, kind: type) -> dict[str, Any]:
    """A bound may be given as anything that Pydantic reads as that type, such as a date or a text."""
    given = {name: schema[name] for name in BOUNDS if schema.get(name) is not None}
    return {name: pydantic.TypeAdapter(kind).validate_python(bound) for name, bound in given.items()}


def compared_in_python(bounds: dict[str, Any]) -> dict[str, Any]:
    """After a validator, Python checks a bound, and it can't compare a naive value with an aware one."""
    is_aware = any(getattr(bound, "tzinfo", None) for bound in bounds.values())
    return bounds | {"tz_constraint": "aware" if is_aware else "naive"}


def time(schema: Any) -> Schema:
    zone = schema.get("tz_constraint")
    if bounds := _bounds(schema, datetime.time):
        return text(_clocks_on(0, _ranges_by_ending(bounds, zone)))
    return text(_ANY_CLOCK + _any_ending(zone))


def date_and_time(schema: Any, is_strict: bool) -> Schema:
    zone = schema.get("tz_constraint")
    may_omit_clock = not is_strict and zone in (None, "naive")
    if bounds := _bounds(schema, datetime.datetime):
        within = text(_bounded_datetimes(bounds, zone, may_omit_clock))
        return all_of(within, {"pattern": f"^{formats.DATE}"}) | _moving_bound(schema)
    clock = _SEPARATOR + _ANY_CLOCK + _any_ending(zone)
    return text(formats.DATE + (optional(clock) if may_omit_clock else clock)) | _moving_bound(schema)

"""JSON Schemas for `date`, `time` and `datetime`.

The bounds become ranges of nanoseconds, from `low` to `high`, and each range becomes a regex. Pydantic
compares two values as instants if both have an offset from UTC, and otherwise by what their clocks show. So
under a bound with an offset, each offset that a text may end in has a range of its own.

A "clock" is a time of day, and an "ending" is the regex for the offset after it. A `zone` is Pydantic's
`tz_constraint`: "naive", "aware", a required offset in seconds, or None.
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
    """Refuses past and future types. The present moves while a guide is in use, so no mask can track it."""
    return unenforceable("now_op") if schema.get("now_op") else {}


def _dates_from(day: str, upward: bool) -> str:
    """A regex for the dates from `day` on (if `upward`) or up to it. This works as ISO dates sort as text."""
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
        conditions.append({"pattern": _dates_from(day, upward=name in ("ge", "gt"))})
        if name in ("gt", "lt"):
            conditions.append({"not": {"const": day}})
    result: Schema = {"type": "string", "format": "date"}
    if conditions:
        result["allOf"] = sorted(conditions, key=str)  # The loop's order varies between processes.
    return result | _moving_bound(schema)


def _days(first: int, last: int) -> str:
    """A regex for the texts that sort between two dates, given as ordinals. Not all are real dates."""
    low, high = (int(datetime.date.fromordinal(day).isoformat().replace("-", "")) for day in (first, last))
    options = []
    for fixed, digit, free in patterns.blocks(low, high, len("YYYYMMDD")):
        digits = [*fixed, digit] + ["[0-9]"] * free
        options.append("{}{}{}{}-{}{}-{}{}".format(*digits))
    return either(options)


def _seconds(low: int, high: int) -> str:
    """The regex for ":SS" and a fraction, for a range within a minute. Seconds of 0 may be left out."""
    pattern = ":" + either(
        patterns.padded(first, last, 2) + patterns.fractions(least, most, 9)
        for first, last, least, most in patterns.split(low, high, _SECOND)
    )
    return pattern if low else optional(pattern)


def _minutes(low: int, high: int) -> str:
    """The regex for ":MM" and the seconds, for a range within an hour."""
    return ":" + either(
        patterns.padded(first, last, 2) + _seconds(least, most)
        for first, last, least, most in patterns.split(low, high, _MINUTE)
    )


def _clocks(low: int, high: int) -> str:
    """The regex for "HH:MM" and the seconds, for a range within a day."""
    return either(
        patterns.padded(first, last, 2) + _minutes(least, most)
        for first, last, least, most in patterns.split(low, high, _HOUR)
    )


def _offset(minutes: int) -> str:
    """The regex for the spellings of one offset from UTC."""
    if not minutes:
        return "(?:[Zz]|[+-]00:?00)"
    sign = r"\+" if minutes > 0 else "-"
    hours, rest = divmod(abs(minutes), 60)
    return f"{sign}{hours:02}:?{rest:02}"


def _offset_of(bound: Any) -> int | None:
    """A bound's offset from UTC in minutes, or None if the bound is naive."""
    offset = bound.utcoffset()
    return None if offset is None else round(offset.total_seconds() / 60)


def _allowed_range(bounds: dict[str, Any], offset: int | None) -> tuple[int, int]:
    """The range that a text may show within the bounds, if it ends in this offset (in minutes, or None).

    A time counts its nanoseconds from midnight, and a datetime from the day with the ordinal 0.
    """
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
    """The regex for every ending that the zone allows."""
    if isinstance(zone, int):
        return _offset(zone // 60)
    return {"naive": "", "aware": _ANY_OFFSET}.get(zone, _ANY_OFFSET + "?")


def _ranges_by_ending(bounds: dict[str, Any], zone: Any) -> dict[str, tuple[int, int]]:
    """Maps each ending that a text may have to the range that the text may then show."""
    own_offsets = {offset for offset in map(_offset_of, bounds.values()) if offset is not None}
    if not own_offsets or zone == "naive":
        return {_any_ending(zone): _allowed_range(bounds, None)}
    offsets = [zone // 60] if isinstance(zone, int) else sorted({*_USUAL_OFFSETS, *own_offsets})
    ranges = {_offset(offset): _allowed_range(bounds, offset) for offset in offsets}
    return ranges if zone is not None else ranges | {"": _allowed_range(bounds, None)}


def _clocks_on(day: int, ranges: dict[str, tuple[int, int]]) -> str:
    """The regex for the clocks and endings that the ranges allow on one day, which is given as an ordinal."""
    endings = collections.defaultdict(list)
    for ending, (low, high) in ranges.items():
        within_day = max(low - day * _DAY, 0), min(high - day * _DAY, _DAY - 1)
        endings[within_day].append(ending)
    return either(_clocks(low, high) + either(same) for (low, high), same in endings.items() if low <= high)


def _bounded_datetimes(bounds: dict[str, Any], zone: Any, may_omit_clock: bool) -> str:
    """The regex for the datetimes within the bounds.

    A day far from the bounds is "free": it allows every clock and offset, so all free days share one
    alternative. Each day close to a bound has an alternative of its own.
    """
    ranges = _ranges_by_ending(bounds, zone)
    extremes = [_allowed_range(bounds, offset) for offset in (-24 * 60, 24 * 60)]
    first_free = max(1, *[patterns.ceiling_division(low, _DAY) for low, _ in extremes])
    last_free = min(_LAST_DAY, *[(high + 1) // _DAY - 1 for _, high in extremes])
    options = []
    if first_free <= last_free:
        clock = _SEPARATOR + _ANY_CLOCK + _any_ending(zone)
        options.append(_days(first_free, last_free) + (optional(clock) if may_omit_clock else clock))
    first = max(1, min(low for low, _ in extremes) // _DAY)
    last = min(_LAST_DAY, max(high for _, high in extremes) // _DAY)
    low, high = _allowed_range(bounds, None)
    days_before = range(first, min(first_free, last + 1))
    days_after = range(max(last_free + 1, first), last + 1)
    for day in sorted({*days_before, *days_after}):
        clock = _SEPARATOR + _clocks_on(day, ranges)
        # A date alone means its midnight.
        if may_omit_clock and low <= day * _DAY <= high:
            clock = optional(clock)
        options.append(datetime.date.fromordinal(day).isoformat() + clock)
    return either(options)


def _bounds(schema: Any, kind: type) -> dict[str, Any]:
    """The bounds as values of `kind`. Each may be given in any form that Pydantic reads, such as a text."""
    given = {name: schema[name] for name in BOUNDS if schema.get(name) is not None}
    return {name: pydantic.TypeAdapter(kind).validate_python(bound) for name, bound in given.items()}


def compared_in_python(bounds: dict[str, Any]) -> dict[str, Any]:
    """Adds a zone to bounds that follow a validator, so that values are aware only if the bounds are.

    Pydantic checks such a bound in Python, which can't compare a naive value with an aware one.
    """
    is_aware = any(getattr(bound, "tzinfo", None) for bound in bounds.values())
    return bounds | {"tz_constraint": "aware" if is_aware else "naive"}


def time(schema: Any) -> Schema:
    zone = schema.get("tz_constraint")
    if bounds := _bounds(schema, datetime.time):
        return text(_clocks_on(0, _ranges_by_ending(bounds, zone)))
    return text(_ANY_CLOCK + _any_ending(zone))


def date_and_time(schema: Any, is_strict: bool) -> Schema:
    """The schema of a `datetime`. A date alone is allowed, unless the type is strict or needs an offset."""
    zone = schema.get("tz_constraint")
    may_omit_clock = not is_strict and zone in (None, "naive")
    if bounds := _bounds(schema, datetime.datetime):
        within = text(_bounded_datetimes(bounds, zone, may_omit_clock))
        return all_of(within, {"pattern": f"^{formats.DATE}"}) | _moving_bound(schema)
    clock = _SEPARATOR + _ANY_CLOCK + _any_ending(zone)
    return text(formats.DATE + (optional(clock) if may_omit_clock else clock)) | _moving_bound(schema)

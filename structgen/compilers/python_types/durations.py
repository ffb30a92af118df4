"""The JSON Schema of a `timedelta`: an ISO 8601 duration, or the form "2 days, 1:30:00" of `str`.

A regex can't add, so under a bound only the first unit of a text may be of any size: "PT90M" and "PT1H30M"
can be written, and "PT1H90M" can't. In this module, `low` and `high` are the ends of a range of microseconds,
and a private function returns the regex for one way to write that range.
"""

from __future__ import annotations

import datetime
from fractions import Fraction
from typing import Any, NamedTuple

import pydantic

from structgen.compilers.python_types import numbers, patterns
from structgen.compilers.python_types.keywords import Schema, any_of, text
from structgen.compilers.python_types.patterns import either, optional


class _Unit(NamedTuple):
    """A unit of ISO 8601: its letter, its microseconds, and the most digits that can't overflow.

    Months and years have the fixed lengths that Pydantic gives them.
    """

    letter: str
    size: int
    digits: int


_SECOND = _Unit("S", 10**6, 9)
_MINUTE = _Unit("M", 60 * _SECOND.size, 7)
_HOUR = _Unit("H", 60 * _MINUTE.size, 5)
_DAY = _Unit("D", 24 * _HOUR.size, 8)
_WEEK = _Unit("W", 7 * _DAY.size, 7)
_MONTH = _Unit("M", 30 * _DAY.size, 6)
_YEAR = _Unit("Y", 365 * _DAY.size, 6)
_DATE_UNITS = (_YEAR, _MONTH, _WEEK, _DAY)
_TIME_UNITS = (_HOUR, _MINUTE, _SECOND)
_LONGEST = 10**_YEAR.digits * _YEAR.size


def _any_iso() -> str:
    """Any ISO duration, for a type without bounds: one or more amounts, from the largest unit down.

    Only the last amount may have a fraction, so there is an alternative for each unit as the last.
    """
    options, before = [], "P"
    for unit in (*_DATE_UNITS, *_TIME_UNITS):
        if unit is _HOUR:
            before += "T"
        amount = f"[0-9]{{1,{unit.digits}}}"
        options.append(rf"{before}{amount}(?:\.[0-9]{{1,9}})?{unit.letter}")
        before += optional(amount + unit.letter)
    return either(options)


def _amounts(units: tuple[_Unit, ...], low: int, high: int, may_skip: bool = True) -> str:
    """An amount of the first unit, and then of the smaller units, as in "1H30M".

    Each later amount is less than one of the unit before it, and is optional where it may be 0. With
    `may_skip`, the first amount is optional in the same way.
    """
    unit, *smaller = units
    if unit is _SECOND:
        seconds = patterns.decimals(low, high, 6) + unit.letter
        return optional(seconds) if may_skip and not low else seconds
    options = []
    for first, last, least, most in patterns.split(low, high, unit.size):
        amount = patterns.naturals(first, last) + unit.letter
        rest = _amounts(tuple(smaller), least, most)
        if unit is _DAY:
            rest = "T" + rest if least else optional("T" + rest)
        options.append((optional(amount) if may_skip and not first else amount) + rest)
    return either(options)


def _iso(low: int, high: int) -> str:
    """The ISO durations in a range. Any unit may come first, with smaller units or a fraction after it."""
    options = []
    for unit in (*_DATE_UNITS, *_TIME_UNITS):
        top = min(high, 10**unit.digits * unit.size - 1)
        if low > top:
            continue
        start = "PT" if unit in _TIME_UNITS else "P"
        smaller = [other for other in (_DAY, *_TIME_UNITS) if other.size < unit.size]
        options.append(start + _amounts((unit, *smaller), low, top, may_skip=False))
        thousandth = unit.size // 1000
        first, last = patterns.ceiling_division(low, thousandth), top // thousandth
        if smaller and first <= last:
            options.append(start + patterns.decimals(first, last, 3) + unit.letter)
    return either(options)


def _after_hours(low: int, high: int) -> str:
    """The minutes and seconds of a clock, as in ":30:00.5"."""
    options = []
    for first, last, least, most in patterns.split(low, high, _MINUTE.size):
        seconds = either(
            patterns.padded(start, end, 2) + patterns.fractions(smallest, largest, 6)
            for start, end, smallest, largest in patterns.split(least, most, _SECOND.size)
        )
        options.append(f":{patterns.padded(first, last, 2)}:{seconds}")
    return either(options)


def _clock(low: int, high: int) -> str:
    """The durations in a range that are written as "1:30:00", with fewer than 1,000 hours."""
    options = []
    for first, last, least, most in patterns.split(low, min(high, 1000 * _HOUR.size - 1), _HOUR.size):
        hours = [patterns.naturals(first, last), patterns.padded(first, min(last, 9), 2)]
        options.append(either(hours) + _after_hours(least, most))
    return either(options)


def _days_and_clock(low: int, high: int) -> str:
    """The durations in a range that are written as "2 days" or "2 days, 1:30:00". None is negative."""
    options = []
    top = min(high, 10**_DAY.digits * _DAY.size - 1)
    for first, last, least, most in patterns.split(max(low, 0), top, _DAY.size):
        clock = ",? " + _clock(least, most)
        options.append(f"{patterns.naturals(first, last)} days?{clock if least else optional(clock)}")
    return either(options)


def _bounds(schema: Any) -> numbers.Bounds:
    """The bounds in microseconds. Each may be given as anything that Pydantic reads as a `timedelta`."""
    bounds = {}
    for name in numbers.BOUNDS:
        if schema.get(name) is not None:
            bound = pydantic.TypeAdapter(datetime.timedelta).validate_python(schema[name])
            bounds[name] = Fraction(bound // datetime.timedelta(microseconds=1))
    return bounds


def duration(schema: Any, as_seconds_too: bool) -> Schema:
    """The schema of a `timedelta`. With `as_seconds_too`, a bare number of seconds is also allowed."""
    low, high = numbers.multiples_within(_bounds(schema), 1, _LONGEST)

    def unsigned(least: int, most: int) -> str:
        iso = _any_iso() if (least, most) == (0, _LONGEST) else _iso(least, most)
        return either([iso, _clock(least, most)])

    # The form with days takes no sign, since Pydantic and Python read "-1 day, 23:00:00" as different
    # lengths.
    string = text(either([patterns.signed(low, high, unsigned, minus_zero=True), _days_and_clock(low, high)]))
    if not as_seconds_too:
        return string
    seconds = numbers.limits({"ge": Fraction(low, _SECOND.size), "le": Fraction(high, _SECOND.size)})
    return any_of({"type": "number", **seconds}, string)

"""Schemas for numbers, bare and in strings. Each function takes a core schema."""

from __future__ import annotations

import enum
import functools
import itertools
import math
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any

import pydantic

from structgen.compilers.python_types import patterns
from structgen.compilers.python_types.keywords import Schema, all_of, any_of, text, unenforceable
from structgen.compilers.python_types.patterns import either, optional

Bounds = dict[str, Fraction]

BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_MIRRORED = {"ge": "le", "gt": "lt", "le": "ge", "lt": "gt"}
# A number in a string has up to this many digits on either side of its point, as a bare one has.
_DIGITS = 64
_LARGEST_EXPONENT = 999
_UNSIGNED = rf"(?:[0-9]{{1,{_DIGITS}}}(?:\.[0-9]{{1,{_DIGITS}}})?|\.[0-9]{{1,{_DIGITS}}})"
_ANY_DECIMAL = f"[+-]?{_UNSIGNED}(?:[eE][+-]?[0-9]{{1,3}})?"
# Pydantic divides a Decimal by its step, and fails if the quotient exceeds the default precision.
_LARGEST_QUOTIENT = 10**28
_MOST_LISTED_FLAGS = 4096
# Each denominator up to this one has its own range of numerators, at a cost in compile time.
_EXACT_DENOMINATORS = 1000


def _exact(number: Any) -> Fraction | None:
    """A float stands for the decimal that was written for it. An infinite bound is None."""
    if isinstance(number, float | Decimal) and not Decimal(number).is_finite():
        return None
    return Fraction(str(number))


def bounds_of(schema: Any) -> Bounds:
    given = {name: _exact(schema[name]) for name in BOUNDS if schema.get(name) is not None}
    return {name: bound for name, bound in given.items() if bound is not None}


def multiples_within(bounds: Bounds, step: Fraction | int, most: int) -> tuple[int, int]:
    """The first and last count of steps that meets the bounds, and has a size of at most `most`."""
    low, high = -most, most
    for name, bound in bounds.items():
        steps = bound / step
        if name in ("ge", "gt"):
            low = max(low, math.ceil(steps) if name == "ge" else math.floor(steps) + 1)
        else:
            high = min(high, math.floor(steps) if name == "le" else math.ceil(steps) - 1)
    return low, high


def limits(schema: Any) -> Schema:
    """A number's bounds and step, as JSON numbers. A bound that a double can't hold is moved inward."""
    result: Schema = {}
    for name, keyword in (BOUNDS | {"multiple_of": "multipleOf"}).items():
        if schema.get(name) is not None and (exact := _exact(schema[name])) is not None:
            number = int(exact) if exact.denominator == 1 else float(exact)
            if _exact(number) != exact:
                if name == "multiple_of":
                    return unenforceable(name)
                number = math.nextafter(number, math.inf if name[0] == "g" else -math.inf)
            result[keyword] = number
    return result


def integer(schema: Any) -> Schema:
    return {"type": "integer", **limits(schema)}


def floating(schema: Any) -> Schema:
    result = limits(schema)
    for name, direction in (("gt", math.inf), ("lt", -math.inf)):
        if 2**53 <= abs(bound := result.get(BOUNDS[name], 0)) < 1e308:  # The next integer rounds back to it.
            result[BOUNDS[name]] = math.nextafter(bound, direction)
    return {"type": "number", **result}


def _magnitude(number: Fraction) -> int:
    """The exponent of a number above 0 in scientific notation."""
    guess = len(str(number.numerator)) - len(str(number.denominator))
    return guess if Fraction(10) ** guess <= number else guess - 1


def _plain(bounds: Bounds, before: int | None, after: int | None) -> str:
    """Numbers without an exponent, with limits on the digits before and after the point."""
    magnitudes = [_magnitude(abs(bound)) for bound in bounds.values() if bound]
    before = _DIGITS + max([0, *magnitudes]) if before is None else before
    places = _DIGITS - min([0, *magnitudes]) if after is None else after
    low, high = multiples_within(bounds, Fraction(1, 10**places), 10 ** (before + places) - 1)
    return patterns.signed(low, high, functools.partial(patterns.decimals, places=places), minus_zero=True)


def _exponents(first: int, last: int) -> str:
    options = [r"\+?0?" + patterns.naturals(max(first, 0), last)] if last >= 0 else []
    if first < 0:
        options.append("-0?" + patterns.naturals(max(-last, 1), -first))
    return "[eE]" + either(options)


def _scientific(bounds: Bounds) -> str:
    """Numbers above 0 with one digit before the point and an exponent."""
    edges = {-_LARGEST_EXPONENT, _LARGEST_EXPONENT + 1}
    for bound in bounds.values():
        if bound > 0:
            edges |= {_magnitude(bound), _magnitude(bound) + 1}
    options = []
    for first, end in itertools.pairwise(sorted(edges)):  # Between two edges, the same digits are allowed.
        low, high = multiples_within(bounds, Fraction(10) ** (first - _DIGITS), 10 ** (_DIGITS + 1) - 1)
        if (low := max(low, 10**_DIGITS)) <= high:
            options.append(patterns.decimals(low, high, _DIGITS) + _exponents(first, end - 1))
    return either(options)


def decimal_pattern(bounds: Bounds) -> str:
    """The decimal numbers within the bounds, as they stand in a string."""
    if not bounds:
        return _ANY_DECIMAL
    options = [_plain(bounds, None, None), _scientific(bounds)]
    negative = _scientific({_MIRRORED[name]: -bound for name, bound in bounds.items()})
    return either(options if negative == patterns.NOTHING else [*options, "-" + negative])


def _digit_splits(schema: Any) -> list[tuple[int | None, int | None]]:
    """The ways in which a Decimal may share its digits between the two sides of the point."""
    digits, places = schema.get("max_digits"), schema.get("decimal_places")
    if digits is None:
        return [(None, places)]
    counts = range(digits + 1) if places is None else [min(places, digits)]
    return [(digits - after, after) for after in counts]


def _bare_decimal(before: int | None, after: int | None) -> Schema:
    result: Schema = {}
    if before is not None:
        result |= {"exclusiveMinimum": -(10**before), "exclusiveMaximum": 10**before}
    if after is not None:
        result["multipleOf"] = float(f"1e-{after}")
    if before == 0:  # Pydantic counts a lone 0 as a whole digit.
        result["not"] = {"const": 0}
    return result


def _multiples_in_text(step: Fraction) -> Schema | None:
    """None unless the digits after the point tell a multiple, as they do for 1, 0.01 and 0.25."""
    places = next((count for count in range(_DIGITS) if (step * 10**count).denominator == 1), _DIGITS)
    if step * 10**places == 1:
        return text("[^.]*" + patterns.fractions(0, 10**places - 1, places))
    if step.numerator == 1 and step.denominator <= 1000:
        tails = range(0, 10**places, int(step * 10**places))
        return text("[^.]*" + either(patterns.fractions(tail, tail, places) for tail in tails))
    return None


def decimal(schema: Any) -> Schema:
    bounds, splits = bounds_of(schema), _digit_splits(schema)
    step = None if schema.get("multiple_of") is None else _exact(schema["multiple_of"])
    if not step and splits == [(None, None)]:
        return any_of({"type": "number", **limits(schema)}, text(decimal_pattern(bounds)))
    if step:
        largest = step * _LARGEST_QUOTIENT
        bounds["gt"] = max(bounds.get("gt", -largest), -largest)
        bounds["lt"] = min(bounds.get("lt", largest), largest)
    number = all_of(
        {"type": "number", **limits(bounds | {"multiple_of": step})},
        any_of(*[_bare_decimal(before, after) for before, after in splits]),
    )
    string = text(either(_plain(bounds, before, after) for before, after in splits))
    if all(before == 0 for before, _ in splits):  # "0.0" has no whole digit, but "0" has one.
        string["minLength"] = len("0.0")
    multiples = _multiples_in_text(step) if step else {}
    if multiples is None:
        return number
    return any_of(number, all_of(string, multiples))


def _denominator_runs() -> Iterator[tuple[int, int]]:
    """The small denominators stand alone. Of the larger ones, so does each power of ten."""
    yield from ((one, one) for one in range(1, _EXACT_DENOMINATORS))
    start = _EXACT_DENOMINATORS
    while start < 10**9:
        yield start, start
        yield from ((max(digit * start, start + 1), (digit + 1) * start - 1) for digit in range(1, 10))
        start *= 10


def _ratios(bounds: Bounds) -> str:
    """No pattern can divide, so a numerator must meet the bounds with every denominator of its run."""
    most = 10**_DIGITS - 1
    options = []
    for first, last in _denominator_runs() if any(bounds.values()) else [(1, most)]:
        lows, highs = zip(
            *(multiples_within(bounds, Fraction(1, d), most) for d in (first, last)), strict=True
        )
        if (numerators := patterns.signed(max(lows), min(highs), patterns.naturals)) != patterns.NOTHING:
            options.append(f"{numerators}/{patterns.naturals(first, last)}")
    return either(options)


def fraction(schema: Any) -> Schema:
    bounds = bounds_of(schema)
    string = text(either([decimal_pattern(bounds), _ratios(bounds)]))
    return any_of({"type": "number", **limits(schema)}, string)


def complex_number(is_strict: bool) -> Schema:
    part = f"{_UNSIGNED}(?:[eE][+-]?[0-9]{{1,2}})?"
    number = f"[+-]?(?:{part}|(?:{part}[+-])?{optional(part)}[jJ])"
    string = text(rf"{number}|\({number}\)")
    return string if is_strict else any_of({"type": "number"}, string)


def byte_size(schema: Any) -> Schema:
    units = either(map(patterns.any_case, pydantic.ByteSize.byte_sizes))
    return any_of({"type": "integer", "minimum": 0}, text(f"{_UNSIGNED}(?: ?{units})?"))


def flags(kind: type[enum.Flag]) -> Schema:
    """Every combination of a Flag's members."""
    values = {member.value for member in kind.__members__.values() if member.value >= 0}
    every = functools.reduce(int.__or__, values, 0)
    span = {"type": "integer", "minimum": 0, "maximum": every}
    if all(1 << bit in values for bit in range(every.bit_length())):
        return span
    combinations = {0}
    for value in values:
        combinations |= {value | other for other in combinations}
        if len(combinations) > _MOST_LISTED_FLAGS:
            return span
    return {"type": "integer", "enum": sorted(combinations)}

"""JSON Schemas for numbers, both bare (as JSON numbers) and inside strings.

JSON Schema's keywords can bound a bare number, but not a number in a string, such as a `Decimal` written as
"19.90". For those, this module turns the bounds into a regex. It computes with `Fraction`, so no bound is
rounded.
"""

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

# This maps Pydantic's name for each bound to JSON Schema's keyword.
BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
# A bound on a number becomes this bound on the number's negation.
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
    """A number as a `Fraction`, or None if it is not finite. A float means the decimal that it prints as."""
    if isinstance(number, float | Decimal) and not Decimal(number).is_finite():
        return None
    return Fraction(str(number))


def bounds_of(schema: Any) -> Bounds:
    """The finite bounds of a core schema, under Pydantic's names for them."""
    given = {name: _exact(schema[name]) for name in BOUNDS if schema.get(name) is not None}
    return {name: bound for name, bound in given.items() if bound is not None}


def multiples_within(bounds: Bounds, step: Fraction | int, most: int) -> tuple[int, int]:
    """The lowest and highest integer n for which `n * step` meets the bounds, and `abs(n) <= most`."""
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
            if _exact(number) != exact:  # The double is not the number that was asked for.
                if name == "multiple_of":
                    return unenforceable(name)
                number = math.nextafter(number, math.inf if name in ("ge", "gt") else -math.inf)
            result[keyword] = number
    return result


def integer(schema: Any) -> Schema:
    return {"type": "integer", **limits(schema)}


def floating(schema: Any) -> Schema:
    """The schema of a `float`."""
    result = limits(schema)
    for name, direction in (("gt", math.inf), ("lt", -math.inf)):
        bound = result.get(BOUNDS[name], 0)
        # From 2**53 on, the integer next to an exclusive bound can round back to the bound.
        if 2**53 <= abs(bound) < 1e308:
            result[BOUNDS[name]] = math.nextafter(bound, direction)
    return {"type": "number", **result}


def _magnitude(number: Fraction) -> int:
    """The exponent that a positive number has in scientific notation."""
    guess = len(str(number.numerator)) - len(str(number.denominator))
    return guess if Fraction(10) ** guess <= number else guess - 1


def _plain(bounds: Bounds, before: int | None, after: int | None) -> str:
    """The regex for numbers within the bounds that have no exponent.

    They have at most `before` digits before the point and `after` digits after it. None stands for the
    default of `_DIGITS`, plus as many as a very large or very small bound needs.
    """
    magnitudes = [_magnitude(abs(bound)) for bound in bounds.values() if bound]
    before = _DIGITS + max([0, *magnitudes]) if before is None else before
    places = _DIGITS - min([0, *magnitudes]) if after is None else after
    low, high = multiples_within(bounds, Fraction(1, 10**places), 10 ** (before + places) - 1)
    return patterns.signed(low, high, functools.partial(patterns.decimals, places=places), minus_zero=True)


def _exponents(first: int, last: int) -> str:
    """The regex for an exponent from `first` to `last`, with its "e"."""
    options = [r"\+?0?" + patterns.naturals(max(first, 0), last)] if last >= 0 else []
    if first < 0:
        options.append("-0?" + patterns.naturals(max(-last, 1), -first))
    return "[eE]" + either(options)


def _scientific(bounds: Bounds) -> str:
    """The regex for positive numbers within the bounds, with one digit before the point and an exponent."""
    edges = {-_LARGEST_EXPONENT, _LARGEST_EXPONENT + 1}
    for bound in bounds.values():
        if bound > 0:
            edges |= {_magnitude(bound), _magnitude(bound) + 1}
    options = []
    # All the exponents between two edges allow the same digits before them.
    for first, end in itertools.pairwise(sorted(edges)):
        low, high = multiples_within(bounds, Fraction(10) ** (first - _DIGITS), 10 ** (_DIGITS + 1) - 1)
        if (low := max(low, 10**_DIGITS)) <= high:
            options.append(patterns.decimals(low, high, _DIGITS) + _exponents(first, end - 1))
    return either(options)


def decimal_pattern(bounds: Bounds) -> str:
    """The regex for the decimal numbers within the bounds, as they are written in a string."""
    if not bounds:
        return _ANY_DECIMAL
    options = [_plain(bounds, None, None), _scientific(bounds)]
    negative = _scientific({_MIRRORED[name]: -bound for name, bound in bounds.items()})
    return either(options if negative == patterns.NOTHING else [*options, "-" + negative])


def _digit_splits(schema: Any) -> list[tuple[int | None, int | None]]:
    """The ways to divide a Decimal's `max_digits` between the two sides of the point.

    Each pair has the most digits before the point and after it. None means no limit.
    """
    digits, places = schema.get("max_digits"), schema.get("decimal_places")
    if digits is None:
        return [(None, places)]
    counts = range(digits + 1) if places is None else [min(places, digits)]
    return [(digits - after, after) for after in counts]


def _bare_decimal(before: int | None, after: int | None) -> Schema:
    """The condition that a bare number has at most so many digits before and after its point."""
    result: Schema = {}
    if before is not None:
        result |= {"exclusiveMinimum": -(10**before), "exclusiveMaximum": 10**before}
    if after is not None:
        result["multipleOf"] = float(f"1e-{after}")
    if before == 0:  # Pydantic counts a lone 0 as a whole digit.
        result["not"] = {"const": 0}
    return result


def _multiples_in_text(step: Fraction) -> Schema | None:
    """The condition that a number in a string is a multiple of `step`, or None if we can't state it.

    We can state it if the digits after the point decide it alone, as they do for 1, 0.01 and 0.25.
    """
    places = next((count for count in range(_DIGITS) if (step * 10**count).denominator == 1), _DIGITS)
    if step * 10**places == 1:
        return text("[^.]*" + patterns.fractions(0, 10**places - 1, places))
    if step.numerator == 1 and step.denominator <= 1000:
        tails = range(0, 10**places, int(step * 10**places))
        return text("[^.]*" + either(patterns.fractions(tail, tail, places) for tail in tails))
    return None


def decimal(schema: Any) -> Schema:
    """The schema of a `Decimal`: a bare number or a string, within its bounds, digit counts and step."""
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
    """Yields ranges of denominators, as (first, last), that share one range of numerators.

    Each small denominator has a run of its own, and so does each power of ten. The other denominators are
    grouped by their length and first digit.
    """
    yield from ((one, one) for one in range(1, _EXACT_DENOMINATORS))
    start = _EXACT_DENOMINATORS
    while start < 10**9:
        yield start, start
        yield from ((max(digit * start, start + 1), (digit + 1) * start - 1) for digit in range(1, 10))
        start *= 10


def _ratios(bounds: Bounds) -> str:
    """The regex for ratios within the bounds, such as "22/7".

    A regex can't divide, so a numerator is allowed only if it meets the bounds with every denominator of its
    run.
    """
    most = 10**_DIGITS - 1
    options = []
    # A bound of 0 limits only the sign, so one run can then hold every denominator.
    runs = _denominator_runs() if any(bounds.values()) else [(1, most)]
    for first, last in runs:
        first_low, first_high = multiples_within(bounds, Fraction(1, first), most)
        last_low, last_high = multiples_within(bounds, Fraction(1, last), most)
        numerators = patterns.signed(max(first_low, last_low), min(first_high, last_high), patterns.naturals)
        if numerators != patterns.NOTHING:
            options.append(f"{numerators}/{patterns.naturals(first, last)}")
    return either(options)


def fraction(schema: Any) -> Schema:
    """The schema of a `Fraction`: a bare number, or a string that holds a decimal or a ratio."""
    bounds = bounds_of(schema)
    string = text(either([decimal_pattern(bounds), _ratios(bounds)]))
    return any_of({"type": "number", **limits(schema)}, string)


def complex_number(is_strict: bool) -> Schema:
    """The schema of a `complex`: a string such as "1+2j", or a bare number unless validation is strict."""
    part = f"{_UNSIGNED}(?:[eE][+-]?[0-9]{{1,2}})?"
    number = f"[+-]?(?:{part}|(?:{part}[+-])?{optional(part)}[jJ])"
    string = text(rf"{number}|\({number}\)")
    return string if is_strict else any_of({"type": "number"}, string)


def byte_size(schema: Any) -> Schema:
    """The schema of a `ByteSize`: a count of bytes, or a string such as "1.5 GB"."""
    units = either(map(patterns.any_case, pydantic.ByteSize.byte_sizes))
    return any_of({"type": "integer", "minimum": 0}, text(f"{_UNSIGNED}(?: ?{units})?"))


def flags(kind: type[enum.Flag]) -> Schema:
    """The schema for every combination of a Flag's members.

    If the combinations leave gaps and are too many to list, every integer up to the largest is allowed.
    """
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

"""How numbers are spelled in JSON.

A number is judged after `json.loads`, which rounds a fraction to a double. Rounding keeps order, so
bounds can be compared digit by digit. It keeps the value only up to 15 digits, so a fraction that
must be, or must not be, a multiple of something has no more.
"""

from __future__ import annotations

import math
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from structgen.compilers import expr
from structgen.compilers.expr import Expr
from structgen.compilers.schema.intersection import common_multiple
from structgen.compilers.schema.shapes import Bound, Exact, Number

MAX_DIGITS = 64
EXACT_DIGITS = 15
# From here on, doubles have no fractions.
_WHOLE_DOUBLES = 2**53

_DIGIT = expr.byte_in((0x30, 0x39))
_NONZERO = expr.byte_in((0x31, 0x39))
_SIGN = expr.optional(b"-")
_NATURAL = expr.union(b"0", expr.concat(_NONZERO, expr.repeat(_DIGIT, 0, MAX_DIGITS - 1)))
_FRACTION = expr.optional(expr.concat(b".", expr.repeat(_DIGIT, 1, MAX_DIGITS)))
_E = expr.one_byte_of(b"eE")


class ModulusError(Exception):
    """A step has more digits than the kernel's arithmetic holds."""


def _digit_in(low: int, high: int) -> Expr:
    return expr.byte_in((0x30 + low, 0x30 + high)) if low <= high else expr.NOTHING


def _digit_strings(low: str, high: str, padded: bool) -> Expr:
    """Digits from `low` to `high`, which are equally long. If `padded`, last zeros may be left out."""
    width = len(low)

    def any_digits(start: int) -> Expr:
        return expr.repeat(_DIGIT, 0 if padded else width - start, width - start)

    def side(digits: str, upward: bool, start: int) -> Expr:
        """From `start` on, the strings that are at least, or at most, `digits`."""
        end = max(start, len(digits.rstrip("0" if upward else "9")))
        rest = any_digits(end)
        if not upward and end == width:
            end = max(start, len(digits.rstrip("0")))
            rest = expr.repeat(b"0", 0 if padded else width - end, width - end)
        for at in range(end - 1, start - 1, -1):
            digit = int(digits[at])
            others = _digit_in(digit + 1, 9) if upward else _digit_in(0, digit - 1)
            rest = expr.union(expr.concat(digits[at].encode(), rest), expr.concat(others, any_digits(at + 1)))
            rest = expr.optional(rest) if padded and not upward else rest
        return rest

    shared = next((at for at in range(width) if low[at] != high[at]), width)
    rest = expr.EMPTY
    if shared < width:
        first, last = int(low[shared]), int(high[shared])
        options = []
        if low[shared + 1 :].strip("0"):
            options.append(expr.concat(low[shared].encode(), side(low, True, shared + 1)))
            first += 1
        if high[shared + 1 :].strip("9"):
            options.append(expr.concat(high[shared].encode(), side(high, False, shared + 1)))
            last -= 1
        rest = expr.union(*options, expr.concat(_digit_in(first, last), any_digits(shared + 1)))
    needed = len(low.rstrip("0")) if padded else width
    for at in range(shared, needed - 1, -1):
        rest = expr.optional(expr.concat(b"0", rest) if at < shared else rest) if padded else rest
    return expr.concat(low[: min(shared, needed)].encode(), rest)


def _naturals(low: int, high: int) -> Expr:
    if low > high:
        return expr.NOTHING
    first, last = str(low), str(high)
    if len(first) == len(last):
        return _digit_strings(first, last, padded=False)
    options = [_digit_strings(first, "9" * len(first), padded=False)]
    longest_free = len(last)
    if last.strip("9"):
        options.append(_digit_strings("1".ljust(len(last), "0"), last, padded=False))
        longest_free -= 1
    if longest_free > len(first):
        options.append(expr.concat(_NONZERO, expr.repeat(_DIGIT, len(first), longest_free - 1)))
    return expr.union(*options)


def _decimals(low: int, high: int, places: int, padded: bool) -> Expr:
    """From `low` to `high`, in units of the last of `places` digits after the point."""
    if low > high or not places:
        return _naturals(low, high)

    def part(whole: Expr, least: int, most: int) -> Expr:
        digits = _digit_strings(str(least).zfill(places), str(most).zfill(places), padded)
        return expr.concat(whole, b".", expr.minus(digits, expr.EMPTY) if padded and not least else digits)

    unit = 10**places
    (first, least), (last, most) = divmod(low, unit), divmod(high, unit)
    if first == last:
        return part(b"%d" % first, least, most)
    options = []
    if least:
        options.append(part(b"%d" % first, least, unit - 1))
        first += 1
    if most < unit - 1:
        options.append(part(b"%d" % last, 0, most))
        last -= 1
    any_fraction = expr.repeat(_DIGIT, 1 if padded else places, places)
    return expr.union(*options, expr.concat(_naturals(first, last), b".", any_fraction))


def _signed(low: Bound | None, high: Bound | None, places: int, limit: int, padded: bool = False) -> Expr:
    """The numbers between the bounds with `places` digits after the point, and a size below `limit`."""
    unit = 10**places
    least, most = 1 - limit * unit, limit * unit - 1
    if low:
        least = max(least, math.floor(low.value * unit) + 1 if low.strict else math.ceil(low.value * unit))
    if high:
        most = min(most, math.ceil(high.value * unit) - 1 if high.strict else math.floor(high.value * unit))
    options = [_decimals(max(least, 0), most, places, padded)] if most >= 0 else []
    if least < 0:  # "-0.0" is a double of its own, but "-0" is no integer's spelling
        options.append(expr.concat(b"-", _decimals(max(-most, 0 if places else 1), -least, places, padded)))
    return expr.union(*options)


def _places(number: Exact) -> int:
    places = 0
    while 10**places % number.denominator:
        places += 1
    return places


def _next_double(bound: Bound | None, direction: float) -> Bound | None:
    """A strict bound as the first double past it, since a fraction just past it would round back."""
    if not bound or not bound.strict or not -_WHOLE_DOUBLES < bound.value < _WHOLE_DOUBLES:
        return bound
    return Bound(Fraction(repr(math.nextafter(bound.value, direction))), False)


def _fractions(low: Bound | None, high: Bound | None) -> Expr:
    places = 20 + max([4, *[_places(bound.value) for bound in (low, high) if bound]])
    low, high = _next_double(low, math.inf), _next_double(high, -math.inf)
    return _signed(low, high, places, _WHOLE_DOUBLES - 1, padded=True)


def _multiple(step: Exact, places: int) -> Expr | None:
    """Says that a number with so many places is a multiple of `step`. None if all are."""
    modulus = (step * 10**places).numerator
    if modulus > expr.MAX_MODULUS:
        raise ModulusError
    return expr.multiple_of(modulus) if modulus > 1 else None


def _on_grid(texts: Expr, places: int, step: Exact | None, off_steps: tuple[Exact, ...]) -> Expr:
    if step and (multiple := _multiple(step, places)):
        texts = expr.both(texts, multiple)
    for off_step in off_steps:
        multiple = _multiple(off_step, places)
        texts = expr.minus(texts, multiple) if multiple else expr.NOTHING
    return texts


@lru_cache(maxsize=512)
def _between(
    integer: bool, low: Bound | None, high: Bound | None, step: Exact | None, off_steps: tuple[Exact, ...]
) -> Expr:
    # The cap on digits gives way to a bound that is beyond it.
    nearest = max(0, low.value if low else 0, -high.value if high else 0)
    limit = 10 ** max(MAX_DIGITS, len(str(int(nearest))) + 1)
    if integer:
        step = common_multiple(step, 1)
    if not step and not off_steps:
        return expr.shared(expr.union(_signed(low, high, 0, limit), _fractions(low, high)))

    most_places = max(map(_places, [step] if step else off_steps))
    options = []
    for places in range(most_places + 1):
        size = 10 ** max(0, EXACT_DIGITS - places) if most_places else limit
        options.append(_on_grid(_signed(low, high, places, size), places, step, off_steps))
    if step and not off_steps and step.numerator == 1 and step.denominator & (step.denominator - 1) == 0:
        options.append(_signed(low, high, 0, limit))  # any integer, even as a double, divides by 0.5 or 0.25
    if not integer:  # the same values, with more zeros
        longest = _signed(low, high, most_places, 10 ** max(0, EXACT_DIGITS - most_places))
        zeros = expr.concat(b"" if most_places else b".", expr.repeat(b"0", 1, 4))
        options.append(expr.concat(_on_grid(longest, most_places, step, off_steps), zeros))
    if not step:  # a digit beyond every step's last puts a number off all of them
        beyond = expr.concat(expr.repeat(_DIGIT, 1), b".", expr.repeat(_DIGIT, most_places), _NONZERO)
        finer = expr.both(expr.concat(beyond, expr.repeat(_DIGIT)), _FEW_DIGITS)
        options.append(expr.both(_fractions(low, high), expr.concat(_SIGN, finer)))
    return expr.shared(expr.union(*options))


_FEW_DIGITS = expr.repeat(expr.one_byte_of(b"0123456789."), 1, EXACT_DIGITS + 1)
_EXPONENT = expr.concat(_E, expr.optional(expr.one_byte_of(b"+-")), expr.repeat(_DIGIT, 1, 2))
# Three digits of exponent need one digit before the point, to stay finite.
_FAR_EXPONENT = expr.union(
    expr.concat(expr.optional(b"+"), _naturals(100, 307)), expr.concat(b"-", _naturals(100, 324))
)
_ANY_INTEGER = expr.concat(_SIGN, _NATURAL)
_ANY_NUMBER = expr.union(
    expr.concat(_ANY_INTEGER, _FRACTION, expr.optional(_EXPONENT)),
    expr.concat(_SIGN, _DIGIT, _FRACTION, _E, _FAR_EXPONENT),
)
# One spelling for each value: no exponent, no "-0", and no zero at the end of a fraction.
_CANONICAL = expr.union(
    expr.minus(_ANY_INTEGER, b"-0"),
    expr.concat(_SIGN, expr.both(expr.concat(_NATURAL, b".", expr.repeat(_DIGIT), _NONZERO), _FEW_DIGITS)),
)


def spellings(value: Exact, integer: bool) -> list[bytes]:
    """The ways in which `json.dumps` writes a value."""
    if value % 1:
        return [repr(float(value)).encode()]
    as_float = not integer and -1e308 < value < 1e308 and float(value) == value
    return [b"%d" % int(value), *([repr(float(value)).encode()] if as_float else [])]


def canonical_spelling(value: Exact) -> bytes:
    return format(Decimal(repr(float(value))), "f").encode() if value % 1 else b"%d" % int(value)


def number(shape: Number) -> Expr:
    if shape.values is not None:
        return expr.words(text for value in shape.values for text in spellings(value, shape.integer))
    if shape.low or shape.high or shape.step or shape.off_steps:
        return expr.lexeme(_between(shape.integer, shape.low, shape.high, shape.step, shape.off_steps))
    return expr.lexeme(_ANY_INTEGER if shape.integer else _ANY_NUMBER)


def canonical_number(shape: Number) -> Expr:
    """The same values, each with one spelling."""
    if shape.values is not None:
        return expr.words(map(canonical_spelling, shape.values))
    return expr.both(number(shape), _CANONICAL)

"""Writes a number's shape as an expression for the JSON texts of its values.

A validator judges a number after `json.loads` has read it. Plain digits become an exact integer, but a text
with a point or an exponent is rounded to a double, so the two spellings are built separately.

Rounding keeps numbers in order, so a text can be compared with a bound digit by digit. But rounding keeps the
exact value only up to 15 digits. So a double that must be, or must not be, a multiple of some step is limited
to 15 digits, unless the step only counts decimal places, as 0.01 does.
"""

from __future__ import annotations

import math
import sys
from decimal import Decimal
from functools import lru_cache

from structgen.compilers import expr
from structgen.compilers.expr import Digits, Expr
from structgen.compilers.schema import integers
from structgen.compilers.schema.intersection import common_multiple
from structgen.compilers.schema.shapes import Bound, Exact, Number

EXACT_DIGITS = 15
_SMALLEST, _LARGEST = math.ulp(0), sys.float_info.max
# A double needs only 17 digits. These limits stop a model that keeps repeating a digit, and leave room for
# all the leading zeros of the smallest double.
_ANY_DIGITS = Digits(significant=64, precision=64, zeros=400)
# Each pair is a size and a number of digits. Up to that size, a whole number is exactly a double if it has at
# most that many digits before its trailing zeros.
_EXACT_SIZES = ((2.0**53, EXACT_DIGITS), (1e21, 4))
# An enum allows every spelling of its fractions and round numbers, if it has at most this many of them. A
# longer one allows two spellings of each, which keeps its masks quick.
_FREELY_SPELLED_VALUES = 100

_ZERO = expr.concat(
    b"0",
    expr.optional(expr.concat(b".", expr.repeat(b"0", 1, _ANY_DIGITS.significant))),
    expr.optional(
        expr.concat(
            expr.one_byte_of(b"eE"), expr.optional(expr.one_byte_of(b"+-")), expr.repeat(integers.DIGIT, 1, 5)
        )
    ),
)


class ModulusError(Exception):
    """A step has more digits than the kernel's arithmetic holds."""


def _checked(modulus: int) -> int:
    """Returns the modulus, or raises `ModulusError` if the kernel can't hold it."""
    if modulus > expr.MAX_MODULUS:
        raise ModulusError
    return modulus


def _modulus_and_scale(step: Exact) -> tuple[int, int]:
    """The step as `modulus * 10**scale`, with the smallest whole modulus."""
    scale = 0
    while step % 1:
        step, scale = step * 10, scale - 1
    while step % 10 == 0:
        step, scale = step // 10, scale + 1
    return _checked(int(step)), scale


def _plain_digits(shape: Number) -> Expr:
    """The shape's whole numbers, with no point or exponent."""
    least = most = None
    if low := shape.low:
        least = math.floor(low.value) + 1 if low.strict else math.ceil(low.value)
    if high := shape.high:
        most = math.ceil(high.value) - 1 if high.strict else math.floor(high.value)
    longest = integers.MAX_DIGITS if shape.integer else sys.float_info.max_10_exp
    # Validators divide by a fractional step in floating point, which would round a longer number.
    if any(off_step % 1 for off_step in shape.off_steps):
        longest = EXACT_DIGITS
    texts = integers.between(least, most, longest)
    if shape.step and shape.step.numerator > 1:
        texts = expr.both(texts, expr.multiple_of(_checked(shape.step.numerator)))
    for off_step in shape.off_steps:
        if off_step.numerator == 1:
            return expr.NOTHING
        texts = expr.minus(texts, expr.multiple_of(_checked(off_step.numerator)))
    return texts


def _least_double(bound: Bound | None) -> float:
    """The smallest double that a lower bound admits, or infinity if there is none."""
    if bound is None or bound.value < -_LARGEST:
        return -_LARGEST
    if bound.value > _LARGEST:
        return math.inf
    double = float(bound.value)
    # A fractional bound was read from a double, and stands for that double. A whole bound is exact, and may
    # lie between two doubles.
    value = double if bound.value % 1 else bound.value
    if double < value or (bound.strict and double == value):
        return math.nextafter(double, math.inf)
    return double


def _sizes(low: float, high: float, shape: Number) -> Expr:
    """The unsigned texts, with a point or an exponent, of the shape's numbers from `low` to `high` in size.

    Zero is left out.
    """
    low = max(low, _SMALLEST)
    steps = [step for step in (shape.step, *shape.off_steps) if step]
    if not steps:
        return expr.numerals(low, high, _ANY_DIGITS) if low <= high else expr.NOTHING
    # A step such as 0.25 divides every whole number, so it divides a large number however that is rounded.
    # With any other step, a large number must be exactly a double.
    divides_all = not shape.off_steps and steps[0].numerator == 1
    modulus, scale = _modulus_and_scale(steps[0])
    # Rounding adds no decimal place, so a multiple of a step such as 0.01 stays one at any length.
    if divides_all and modulus == 1:
        return expr.numerals(low, high, _ANY_DIGITS, modulus, scale) if low <= high else expr.NOTHING
    zeros = EXACT_DIGITS + max(0, *[-_modulus_and_scale(step)[1] for step in steps])
    options = []
    limits = ((_LARGEST, EXACT_DIGITS),) if divides_all else _EXACT_SIZES
    for size, precision in limits:
        if low > (top := min(high, size)):
            continue
        digits = Digits(significant=24, precision=precision, zeros=zeros)
        texts = expr.numerals(low, top, digits, *(_modulus_and_scale(shape.step) if shape.step else ()))
        for off_step in shape.off_steps:
            texts = expr.minus(texts, expr.numerals(low, top, digits, *_modulus_and_scale(off_step)))
        options.append(texts)
        low = size
    return expr.union(*options)


def _doubles(shape: Number) -> Expr:
    """The shape's numbers, written with a point or an exponent. Zero may also be written plainly."""
    low = _least_double(shape.low)
    high = -_least_double(shape.high and Bound(-shape.high.value, shape.high.strict))
    zero = _ZERO if shape.admits(0) else expr.NOTHING
    positive = expr.union(zero, _sizes(low, high, shape))
    # No negative number is allowed, so a minus sign could lead only to -0.0. It is left out.
    if low >= 0:
        return positive
    return expr.union(positive, expr.concat(b"-", expr.union(zero, _sizes(-high, -low, shape))))


@lru_cache(maxsize=512)
def _between(
    integer: bool, low: Bound | None, high: Bound | None, step: Exact | None, off_steps: tuple[Exact, ...]
) -> Expr:
    """The texts of a shape that lists no values. It takes the shape's fields, which a cache can hash."""
    if integer:
        return expr.shared(_plain_digits(Number(True, low, high, common_multiple(step, 1), off_steps)))
    shape = Number(False, low, high, step, off_steps)
    return expr.shared(expr.union(_plain_digits(shape), _doubles(shape)))


def _fits_a_double(value: Exact) -> bool:
    return -_LARGEST < value < _LARGEST


def has_many_spellings(value: Exact, integer: bool) -> bool:
    """Whether people also write a listed value with an exponent, or with more zeros.

    They do so for fractions and for whole thousands, unless the type is "integer".
    """
    is_round = value % 1000 == 0 and value != 0 and _fits_a_double(value) and float(value) == value
    return not integer and bool(value % 1 or is_round)


def plain_spelling(value: Exact) -> bytes:
    """A value's text without an exponent, and without a point if the value is whole."""
    return format(Decimal(repr(float(value))), "f").encode() if value % 1 else b"%d" % int(value)


def _listed(values: tuple[Exact, ...], integer: bool) -> Expr:
    """The texts of an enum's numbers: plain digits, Python's `repr`, and for some values every spelling."""
    texts = dict.fromkeys(map(plain_spelling, values))
    doubles = [] if integer else [v for v in values if _fits_a_double(v) and (v % 1 or float(v) == v)]
    texts |= dict.fromkeys(repr(float(value)).encode() for value in doubles)
    varied = [float(value) for value in doubles if has_many_spellings(value, integer)]
    if not 0 < len(varied) <= _FREELY_SPELLED_VALUES:
        return expr.words(texts)
    numerals = [
        expr.concat(b"-" if v < 0 else b"", expr.numerals(abs(v), abs(v), _ANY_DIGITS)) for v in varied
    ]
    return expr.lexeme(expr.union(expr.words(texts), *numerals))


def number(shape: Number) -> Expr:
    """The texts of the numbers that have a shape. Raises `ModulusError` if a step has too many digits."""
    if shape.values is not None:
        return _listed(shape.values, shape.integer)
    return expr.lexeme(_between(shape.integer, shape.low, shape.high, shape.step, shape.off_steps))

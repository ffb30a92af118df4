"""How numbers are spelled in JSON.

A number is judged after `json.loads`. That keeps plain digits exact, and rounds any other spelling to a
double. Rounding keeps order, so a bound can be compared digit by digit. It keeps the value only up to 15
digits, so a double that must be, or must not be, a multiple of something has no more, unless the step
only counts decimal places.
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
# A double needs 17 digits. The limit stops a model that repeats a digit, and leaves room for all the
# zeros of the smallest double.
_ANY_DIGITS = Digits(significant=64, precision=64, zeros=400)
# Up to each size, a whole number with so many digits other than 0 is exactly a double.
_EXACT_SIZES = ((2.0**53, EXACT_DIGITS), (1e21, 4))
# An enum with more such values than this has them in two spellings each, to keep its masks quick.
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
    if any(off_step % 1 for off_step in shape.off_steps):  # validators divide by it in floating point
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
    """The first double that a lower bound admits."""
    if bound is None or bound.value < -_LARGEST:
        return -_LARGEST
    if bound.value > _LARGEST:
        return math.inf
    double = float(bound.value)
    # A fraction stands for its own double. A whole number need not be one.
    value = double if bound.value % 1 else bound.value
    return (
        math.nextafter(double, math.inf) if double < value or (bound.strict and double == value) else double
    )


def _sizes(low: float, high: float, shape: Number) -> Expr:
    """The shape's numbers from `low` to `high` in size that have a point or an exponent, less their sign."""
    low = max(low, _SMALLEST)
    steps = [step for step in (shape.step, *shape.off_steps) if step]
    if not steps:
        return expr.numerals(low, high, _ANY_DIGITS) if low <= high else expr.NOTHING
    # Only a step such as 0.25 divides a large number however it is rounded.
    divides_all = not shape.off_steps and steps[0].numerator == 1
    modulus, scale = _modulus_and_scale(steps[0])
    if divides_all and modulus == 1:  # Rounding adds no decimal place, so it keeps a multiple of 0.01 one.
        return expr.numerals(low, high, _ANY_DIGITS, modulus, scale) if low <= high else expr.NOTHING
    zeros = EXACT_DIGITS + max(0, *[-_modulus_and_scale(step)[1] for step in steps])
    options = []
    for size, precision in ((_LARGEST, EXACT_DIGITS),) if divides_all else _EXACT_SIZES:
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
    low = _least_double(shape.low)
    high = -_least_double(shape.high and Bound(-shape.high.value, shape.high.strict))
    zero = _ZERO if shape.admits(0) else expr.NOTHING
    positive = expr.union(zero, _sizes(low, high, shape))
    if low >= 0:  # a minus sign could lead only to -0.0
        return positive
    return expr.union(positive, expr.concat(b"-", expr.union(zero, _sizes(-high, -low, shape))))


@lru_cache(maxsize=512)
def _between(
    integer: bool, low: Bound | None, high: Bound | None, step: Exact | None, off_steps: tuple[Exact, ...]
) -> Expr:
    if integer:
        return expr.shared(_plain_digits(Number(True, low, high, common_multiple(step, 1), off_steps)))
    shape = Number(False, low, high, step, off_steps)
    return expr.shared(expr.union(_plain_digits(shape), _doubles(shape)))


def _fits_a_double(value: Exact) -> bool:
    return -_LARGEST < value < _LARGEST


def has_many_spellings(value: Exact, integer: bool) -> bool:
    """Whether people also write a listed value with an exponent, or with more zeros."""
    is_round = value % 1000 == 0 and value != 0 and _fits_a_double(value) and float(value) == value
    return not integer and bool(value % 1 or is_round)


def plain_spelling(value: Exact) -> bytes:
    return format(Decimal(repr(float(value))), "f").encode() if value % 1 else b"%d" % int(value)


def _listed(values: tuple[Exact, ...], integer: bool) -> Expr:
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
    if shape.values is not None:
        return _listed(shape.values, shape.integer)
    return expr.lexeme(_between(shape.integer, shape.low, shape.high, shape.step, shape.off_steps))

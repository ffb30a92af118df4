"""Expressions for the whole numbers between two bounds, written in plain digits.

A range is split by the number of digits. Numbers of one length compare as their texts do, so each part can be
spelled out digit by digit.
"""

from __future__ import annotations

from structgen.compilers import expr
from structgen.compilers.expr import Expr

# Neither `json.loads` nor Pydantic reads a longer integer.
MAX_DIGITS = 4299

DIGIT = expr.byte_in((0x30, 0x39))
_NONZERO = expr.byte_in((0x31, 0x39))


def _digit_in(low: int, high: int) -> Expr:
    return expr.byte_in((0x30 + low, 0x30 + high)) if low <= high else expr.NOTHING


def _any_digits(count: int) -> Expr:
    return expr.repeat(DIGIT, count, count)


def _beyond(digits: str, upward: bool) -> Expr:
    """The digit strings of the same length as `digits` that are at least it (if `upward`) or at most it."""
    end = len(digits.rstrip("0" if upward else "9"))
    rest = _any_digits(len(digits) - end)
    for at in reversed(range(end)):
        digit = int(digits[at])
        others = _digit_in(digit + 1, 9) if upward else _digit_in(0, digit - 1)
        rest = expr.union(
            expr.concat(digits[at].encode(), rest), expr.concat(others, _any_digits(len(digits) - at - 1))
        )
    return rest


def _of_one_length(low: str, high: str) -> Expr:
    """The digit strings from `low` to `high`, which have the same length."""
    # The bounds share a prefix, and the first digit in which they differ splits the range into three parts:
    # that digit of `low`, that digit of `high`, and the digits between, after which anything may follow.
    shared = next((at for at in range(len(low)) if low[at] != high[at]), None)
    if shared is None:
        return low.encode()
    first, last = int(low[shared]), int(high[shared])
    low_rest, high_rest = low[shared + 1 :], high[shared + 1 :]
    options = []
    if low_rest.strip("0"):
        options.append(expr.concat(b"%d" % first, _beyond(low_rest, upward=True)))
        first += 1
    if high_rest.strip("9"):
        options.append(expr.concat(b"%d" % last, _beyond(high_rest, upward=False)))
        last -= 1
    options.append(expr.concat(_digit_in(first, last), _any_digits(len(low_rest))))
    return expr.concat(low[:shared].encode(), expr.union(*options))


def _naturals(low: int, high: int | None, longest: int) -> Expr:
    """The numbers from `low`, which is not negative, to `high`. See `between` for `longest`."""
    if high is not None and low > high:
        return expr.NOTHING
    first, last = str(low), "" if high is None else str(high)
    if len(first) == len(last):
        return _of_one_length(first, last)
    options = [_of_one_length(first, "9" * len(first))]
    # Every number with more digits than `low`, and up to this many, is in range.
    free_digits = len(last) or max(longest, len(first) + 1)
    if last.strip("9"):
        options.append(_of_one_length("1".ljust(len(last), "0"), last))
        free_digits -= 1
    if free_digits > len(first):
        options.append(expr.concat(_NONZERO, expr.repeat(DIGIT, len(first), free_digits - 1)))
    return expr.union(*options)


def between(least: int | None, most: int | None, longest: int) -> Expr:
    """The whole numbers from `least` to `most`, where None means no bound.

    On a side without a bound, a number has up to `longest` digits, or one digit more than the other bound if
    that is more.
    """
    options = [_naturals(max(least or 0, 0), most, longest)]
    if least is None or least < 0:
        sizes = _naturals(max(-(most or 0), 0), None if least is None else -least, longest)
        options.append(expr.concat(b"-", sizes))
    return expr.union(*options)

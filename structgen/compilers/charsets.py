"""Sets of Unicode characters, and the expressions that match their UTF-8.

The compilers think in characters and the kernel in bytes, and this module lies between them. A set is a tuple
of ranges of code points. The ranges are sorted, include both ends, and never touch or overlap, so equal sets
are equal tuples.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TypeAlias

from structgen.compilers import expr
from structgen.compilers.expr import Expr

CharSet: TypeAlias = tuple[tuple[int, int], ...]
# A spelling turns a set into the expression for the bytes of any one of its characters. The bytes of one
# character are never a prefix of another's.
Spelling: TypeAlias = Callable[[CharSet], Expr]

LAST = 0x10FFFF
ANY: CharSet = ((0, LAST),)
# UTF-8 can encode every code point except the surrogates.
SCALARS: CharSet = ((0, 0xD7FF), (0xE000, LAST))


def merge(ranges: Iterable[tuple[int, int]]) -> CharSet:
    """The set that some ranges cover. They may overlap, and be in any order."""
    merged: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        else:
            merged.append((low, high))
    return tuple(merged)


def of(characters: Iterable[str]) -> CharSet:
    return merge((ord(character), ord(character)) for character in characters)


def complement(chars: CharSet) -> CharSet:
    starts = [0, *[high + 1 for _, high in chars]]
    ends = [*[low - 1 for low, _ in chars], LAST]
    return tuple((low, high) for low, high in zip(starts, ends, strict=True) if low <= high)


def subtract(chars: CharSet, removed: CharSet) -> CharSet:
    return complement(merge(complement(chars) + removed))


def intersect(left: CharSet, right: CharSet) -> CharSet:
    return subtract(left, complement(right))


def clip(chars: CharSet, low: int, high: int) -> CharSet:
    """The members of a set that lie from `low` to `high`."""
    return tuple((max(a, low), min(b, high)) for a, b in chars if a <= high and b >= low)


def split_digit(numbers: CharSet, place: int) -> list[tuple[CharSet, CharSet]]:
    """Splits a set of numbers into the leading digit, which is worth `place`, and the rest.

    Each pair is a set of digits and the set of remainders that may follow them. Digits with equal remainders
    share a pair: with `place` 10, the range 15-39 gives (1, 5-9) and (2-3, 0-9).
    """
    remainders: dict[int, list[tuple[int, int]]] = {}
    for low, high in numbers:
        for digit in range(low // place, high // place + 1):
            base = digit * place
            remainders.setdefault(digit, []).append((max(low - base, 0), min(high - base, place - 1)))
    digits: dict[CharSet, list[tuple[int, int]]] = {}
    for digit, ranges in remainders.items():
        digits.setdefault(tuple(ranges), []).append((digit, digit))
    return [(merge(quotients), rest) for rest, quotients in digits.items()]


def _utf8_bytes(numbers: CharSet, marker: int, following: int) -> Expr:
    """The numbers as a byte that has the bits of `marker`, and then `following` continuation bytes."""
    options = []
    for digits, rest in split_digit(numbers, 64**following):
        lead = expr.byte_in(*[(marker + low, marker + high) for low, high in digits])
        options.append(expr.concat(lead, _utf8_bytes(rest, 0x80, following - 1)) if following else lead)
    return expr.union(*options)


@lru_cache(maxsize=512)
def utf8(chars: CharSet) -> Expr:
    """The expression for the UTF-8 of any one character of the set. Surrogates are left out."""
    is_single = len(chars) == 1 and chars[0][0] == chars[0][1]
    if is_single and not 0xD800 <= chars[0][0] < 0xE000:
        return chr(chars[0][0]).encode()
    options = []
    if ascii_chars := clip(chars, 0, 0x7F):
        options.append(expr.byte_in(*ascii_chars))
    if chars and chars[-1][1] > 0x7F:
        options.append(_multibyte(intersect(clip(chars, 0x80, LAST), SCALARS)))
    return expr.union(*options)


@lru_cache(maxsize=64)
def _multibyte(chars: CharSet) -> Expr:
    """The expression for a set beyond ASCII. It is cached apart, since many sets differ only within ASCII."""
    # Each form has its first and last code point, its first byte's marker, and a count of further bytes.
    forms = ((0x80, 0x7FF, 0xC0, 1), (0x800, 0xFFFF, 0xE0, 2), (0x10000, LAST, 0xF0, 3))
    options = [_utf8_bytes(clip(chars, low, high), *form) for low, high, *form in forms]
    return expr.shared(expr.union(*options))

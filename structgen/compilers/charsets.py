"""Sets of code points, as sorted ranges, and their spelling in bytes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TypeAlias

from structgen.compilers import expr
from structgen.compilers.expr import Expr

CharSet: TypeAlias = tuple[tuple[int, int], ...]
# One character of a set, as bytes. No character's spelling is the start of another's.
Spelling: TypeAlias = Callable[[CharSet], Expr]

LAST = 0x10FFFF
ANY: CharSet = ((0, LAST),)
# What UTF-8 can encode: all but the surrogates.
SCALARS: CharSet = ((0, 0xD7FF), (0xE000, LAST))


def merge(ranges: Iterable[tuple[int, int]]) -> CharSet:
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
    return tuple((max(a, low), min(b, high)) for a, b in chars if a <= high and b >= low)


def split_digit(numbers: CharSet, place: int) -> list[tuple[CharSet, CharSet]]:
    """`numbers` as pairs (quotients, remainders) by `place`, with equal remainders together."""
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
    options = []
    for digits, rest in split_digit(numbers, 64**following):
        lead = expr.byte_in(*[(marker + low, marker + high) for low, high in digits])
        options.append(expr.concat(lead, _utf8_bytes(rest, 0x80, following - 1)) if following else lead)
    return expr.union(*options)


@lru_cache(maxsize=512)
def utf8(chars: CharSet) -> Expr:
    if len(chars) == 1 and chars[0][0] == chars[0][1] and not 0xD800 <= chars[0][0] < 0xE000:
        return chr(chars[0][0]).encode()
    options = [expr.byte_in(*narrow)] if (narrow := clip(chars, 0, 0x7F)) else []
    if chars and chars[-1][1] > 0x7F:
        options.append(_multibyte(intersect(clip(chars, 0x80, LAST), SCALARS)))
    return expr.union(*options)


@lru_cache(maxsize=64)
def _multibyte(chars: CharSet) -> Expr:
    forms = ((0x80, 0x7FF, 0xC0, 1), (0x800, 0xFFFF, 0xE0, 2), (0x10000, LAST, 0xF0, 3))
    options = [_utf8_bytes(clip(chars, low, high), *form) for low, high, *form in forms]
    return expr.shared(expr.union(*options))

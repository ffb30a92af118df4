"""Builders of regular expressions: for ranges of numbers, and for words.

A range is given by its first and last whole number. A number with a fraction is counted in units of
its last decimal place, so 1.5 with two places is 150.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache

NOTHING = r"[^\s\S]"
HEX = "[0-9a-fA-F]"


def either(options: Iterable[str]) -> str:
    kept = [option for option in dict.fromkeys(options) if option != NOTHING]
    if len(kept) > 1:
        return f"(?:{'|'.join(kept)})"
    return kept[0] if kept else NOTHING


def optional(pattern: str) -> str:
    return f"(?:{pattern})?"


@cache
def one_of(characters: str) -> str:
    """A class of some characters, with runs written as ranges."""
    runs: list[list[str]] = []
    for character in sorted(set(characters)):
        if runs and ord(runs[-1][-1]) + 1 == ord(character):
            runs[-1].append(character)
        else:
            runs.append([character])
    members = [
        f"{re.escape(run[0])}-{re.escape(run[-1])}" if run[2:] else re.escape("".join(run)) for run in runs
    ]
    return f"[{''.join(members)}]"


def any_case(word: str) -> str:
    return "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else re.escape(c) for c in word)


def other_than(words: Collection[str], first: str, later: str, longest: int) -> str:
    """The words of a `first` character and any `later` ones, but for some lowercase words in any case."""
    initials = sorted({word[0] for word in words if word})
    others = "".join(c for c in first if c.lower() not in initials)
    options = [f"{one_of(others)}{one_of(later)}{{0,{longest - 1}}}"]
    for initial in initials:
        endings = [word[1:] for word in words if word.startswith(initial)]
        longer = other_than(endings, later, later, longest - 1)
        options.append(any_case(initial) + (longer if "" in endings else optional(longer)))
    return either(options)


def split(low: int, high: int, size: int) -> Iterator[tuple[int, int, int, int]]:
    """A range as quotients by `size`: each run's first and last quotient, and its range of remainders."""
    while low <= high:
        quotient, remainder = divmod(low, size)
        full = 0 if remainder else (high - low + 1) // size
        if full:
            yield quotient, quotient + full - 1, 0, size - 1
        else:
            yield quotient, quotient, remainder, min(high - quotient * size, size - 1)
        low = (quotient + max(full, 1)) * size


def blocks(low: int, high: int, width: int) -> Iterator[tuple[str, str, int]]:
    """A range of `width` digits as blocks: fixed digits, a class for one digit, and how many are free."""
    while low <= high:
        free = 0
        while free < width - 1 and low % 10 ** (free + 1) == 0 and low + 10 ** (free + 1) - 1 <= high:
            free += 1
        digits = str(low // 10**free).zfill(width - free)
        first = int(digits[-1])
        count = min(10 - first, (high - low + 1) // 10**free)
        yield digits[:-1], f"[{first}-{first + count - 1}]" if count > 1 else str(first), free
        low += count * 10**free


def _digits(least: int, most: int) -> str:
    if least == most:
        return "[0-9]" * most if most < 2 else f"[0-9]{{{most}}}"
    return f"[0-9]{{{least},{most}}}"


def _with_counted_zeros(digits: str) -> str:
    return re.sub("0{5,}", lambda zeros: f"0{{{len(zeros[0])}}}", digits)


def padded(low: int, high: int, width: int) -> str:
    """The whole numbers of a range, filled with zeros to a width."""
    return either(
        _with_counted_zeros(fixed) + digit + _digits(free, free)
        for fixed, digit, free in blocks(low, high, width)
    )


def naturals(low: int, high: int) -> str:
    """The whole numbers of a range that is not negative, without leading zeros."""
    if low > high:
        return NOTHING
    narrowest, widest = len(str(low)), len(str(high))
    if narrowest == widest:
        return padded(low, high, widest)
    options = [padded(low, 10**narrowest - 1, narrowest)]
    if high != 10**widest - 1:
        options.append(padded(10 ** (widest - 1), high, widest))
        widest -= 1
    if widest > narrowest:
        options.append("[1-9]" + _digits(narrowest, widest - 1))
    return either(options)


def fractions(low: int, high: int, places: int) -> str:
    """A point and the digits after it. Last zeros may be left out or added, as may a fraction of 0."""
    options = []
    for fixed, digit, free in blocks(low, high, places) if high else ():
        options.append(_with_counted_zeros(fixed) + digit + _digits(0, free))
        if digit.startswith(("0", "[0")) and fixed:
            options.append(_with_counted_zeros(fixed.rstrip("0")) or "0")
    pattern = rf"\.{either(options or ['0'])}0*"
    return pattern if low else optional(pattern)


def decimals(low: int, high: int, places: int) -> str:
    """The numbers of a range that is not negative, with or without a fraction."""
    return either(
        naturals(first, last) + fractions(least, most, places)
        for first, last, least, most in split(low, high, 10**places)
    )


def signed(low: int, high: int, spell: Callable[[int, int], str], minus_zero: bool = False) -> str:
    """Any range, given how to spell one that is not negative."""
    options = [spell(max(low, 0), high)] if high >= max(low, 0) else []
    if low <= min(high, -1):
        options.append("-" + spell(max(-high, 0 if minus_zero else 1), -low))
    return either(options)

"""Builds the text of regexes: for ranges of numbers, and for words.

A range is given by two integers, `low` and `high`, and includes both. A number with a fraction is counted in
units of its last decimal place, so 1.5 with two places is 150.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache

# This regex matches no text at all.
NOTHING = r"[^\s\S]"
HEX = "[0-9a-fA-F]"


def ceiling_division(dividend: int, divisor: int) -> int:
    """The quotient, rounded up. It uses no floats, so it is exact for integers of any size."""
    return -(-dividend // divisor)


def either(options: Iterable[str]) -> str:
    """A regex for any of the options, without repeated options and those that match nothing."""
    kept = [option for option in dict.fromkeys(options) if option != NOTHING]
    if len(kept) > 1:
        return f"(?:{'|'.join(kept)})"
    return kept[0] if kept else NOTHING


def optional(pattern: str) -> str:
    return f"(?:{pattern})?"


@cache
def one_of(characters: str) -> str:
    """A character class of these characters, in which consecutive ones are written as a range."""
    runs: list[list[str]] = []
    for character in sorted(set(characters)):
        if runs and ord(runs[-1][-1]) + 1 == ord(character):
            runs[-1].append(character)
        else:
            runs.append([character])
    members = []
    for run in runs:
        if len(run) > 2:
            members.append(f"{re.escape(run[0])}-{re.escape(run[-1])}")
        else:
            members.append(re.escape("".join(run)))
    return f"[{''.join(members)}]"


def any_case(word: str) -> str:
    """A regex for the word in any mix of upper and lower case."""
    return "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else re.escape(c) for c in word)


def other_than(words: Collection[str], first: str, later: str, longest: int) -> str:
    """A regex for every word except `words`, which are given in lowercase and banned in any case.

    A word is one of the `first` characters and then any of the `later` ones, up to `longest` in all.
    """
    initials = sorted({word[0] for word in words if word})
    others = "".join(c for c in first if c.lower() not in initials)
    options = [f"{one_of(others)}{one_of(later)}{{0,{longest - 1}}}"]
    for initial in initials:
        endings = [word[1:] for word in words if word.startswith(initial)]
        longer = other_than(endings, later, later, longest - 1)
        options.append(any_case(initial) + (longer if "" in endings else optional(longer)))
    return either(options)


def split(low: int, high: int, size: int) -> Iterator[tuple[int, int, int, int]]:
    """Splits a range by division by `size`, as into minutes and seconds.

    Each item is a first and last quotient, and the least and most remainder that may go with them. With
    `size` 60, the range 50-190 gives (0, 0, 50, 59), (1, 2, 0, 59) and (3, 3, 0, 10).
    """
    while low <= high:
        quotient, remainder = divmod(low, size)
        full = 0 if remainder else (high - low + 1) // size
        if full:
            yield quotient, quotient + full - 1, 0, size - 1
        else:
            yield quotient, quotient, remainder, min(high - quotient * size, size - 1)
        low = (quotient + max(full, 1)) * size


def blocks(low: int, high: int, width: int) -> Iterator[tuple[str, str, int]]:
    """Splits a range of numbers with `width` digits into blocks that a simple regex can match.

    A block is some fixed digits, a regex for the next digit, and a count of free digits after that. The range
    120-149 is the one block ("1", "[2-4]", 1).
    """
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
    """A regex for `least` to `most` digits."""
    if least == most:
        return "[0-9]" * most if most < 2 else f"[0-9]{{{most}}}"
    return f"[0-9]{{{least},{most}}}"


def _with_counted_zeros(digits: str) -> str:
    """The digits as a regex, in which a long run of zeros is shortened to a count, such as `0{7}`."""
    return re.sub("0{5,}", lambda zeros: f"0{{{len(zeros[0])}}}", digits)


def padded(low: int, high: int, width: int) -> str:
    """A regex for the integers of a range, padded with leading zeros to `width` digits."""
    return either(
        _with_counted_zeros(fixed) + digit + _digits(free, free)
        for fixed, digit, free in blocks(low, high, width)
    )


def naturals(low: int, high: int) -> str:
    """A regex for the integers of a range that is not negative, without leading zeros."""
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
    """A regex for a point and the digits after it, for a range in units of the last of `places` places.

    Trailing zeros may be left out or added. If the range includes 0, the whole fraction may be left out.
    """
    options = []
    if high:
        for fixed, digit, free in blocks(low, high, places):
            options.append(_with_counted_zeros(fixed) + digit + _digits(0, free))
            if digit.startswith(("0", "[0")) and fixed:  # The digit may be a trailing zero, and left out.
                options.append(_with_counted_zeros(fixed.rstrip("0")) or "0")
    pattern = rf"\.{either(options or ['0'])}0*"
    return pattern if low else optional(pattern)


def decimals(low: int, high: int, places: int) -> str:
    """A regex for the numbers of a range that is not negative, with or without a fraction."""
    return either(
        naturals(first, last) + fractions(least, most, places)
        for first, last, least, most in split(low, high, 10**places)
    )


def signed(low: int, high: int, spell: Callable[[int, int], str], minus_zero: bool = False) -> str:
    """A regex for a range that may be negative. `spell` gives the regex for a range that is not.

    With `minus_zero`, a range that has both negative numbers and 0 also allows a minus sign before 0.
    """
    options = [spell(max(low, 0), high)] if high >= max(low, 0) else []
    if low <= min(high, -1):
        options.append("-" + spell(max(-high, 0 if minus_zero else 1), -low))
    return either(options)

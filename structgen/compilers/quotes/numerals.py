"""Finds the runs of digits in a text, and their values under a decimal point and under a decimal comma."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import regex

from structgen.compilers.quotes import locales

# The lookbehind keeps "No.5" and "wait...5" from reading as a half.
_DIGITS = regex.compile(r"(?:(?<![\w.])\.)?\d+(?:[.,\u00b7'\u2019\u00a0\u202f\u2009]\d+)*")
_SPACED_DIGITS = regex.compile(r"(?<!\d[.,/:-]?)\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?![.,]?\d)")
_LISTED_DIGITS = regex.compile(r"\d+(?:\.\d+)*")
_DATE_OF_DIGITS = regex.compile(r"(?<!\d)(?:\d{4}([-/])\d\d?\1\d\d?|\d\d?([-/])\d\d?\2(?:\d\d){1,2})(?!\d)")
# Longer runs of digits are codes, and not amounts.
_LONGEST = 60


def _grammar(points: str, separator: str) -> regex.Pattern[str]:
    """Digits in groups of three, or of two as in India, with an optional fraction."""
    group = rf"[{separator}'\u2019\s]"
    whole = rf"\d*|(?!0)\d{{1,3}}(?:{group}\d{{3}})+|(?!0)\d\d?(?:{group}\d\d)+{group}\d{{3}}"
    return regex.compile(rf"({whole})(?:[{points}](\d+))?")


# Some British journals raise their decimal point.
_GRAMMARS = {".": _grammar(".\u00b7", ","), ",": _grammar(",", ".")}


class Numeral(NamedTuple):
    """A run of digits, with its value under each decimal mark that it can have."""

    start: int
    end: int
    values: dict[str, Decimal]
    # The digits may instead be several numbers, or a part of a larger one.
    is_doubtful: bool = False


def _numeral(found: regex.Match[str]) -> Numeral:
    values = {}
    for point, grammar in _GRAMMARS.items():
        if len(found[0]) <= _LONGEST and (parts := grammar.fullmatch(found[0])):
            values[point] = Decimal(f"0{''.join(filter(str.isdecimal, parts[1]))}.{parts[2] or ''}")
    return Numeral(*found.span(), values)


def _unspaced(text: str) -> Iterator[Numeral]:
    in_dates = {at for found in _DATE_OF_DIGITS.finditer(text) for at in range(*found.span())}
    for found in _DIGITS.finditer(text):
        if found.start() in in_dates:
            continue
        if (whole := _numeral(found)).values:
            yield whole
        else:
            # It may be a list, such as "1,2,3". A version or a date such as "3.2.2024" gives nothing.
            pieces = map(_numeral, _LISTED_DIGITS.finditer(text, *found.span()))
            yield from (piece._replace(is_doubtful=True) for piece in pieces if piece.values)


def find(text: str, locale: str | None) -> Iterator[Numeral]:
    """In "2 100,00", the space may part thousands, or two columns of a table. Both readings are offered."""
    part_is_doubtful: dict[int, bool] = {}
    for found in _SPACED_DIGITS.finditer(text):
        # Those who write a decimal point seldom part their thousands with a space.
        is_one = "." not in found[0] and (not locale or locales.decimal_mark(locale) == ",")
        is_one = is_one or bool(locale and locales.groups_with_blanks(locale))
        if (whole := _numeral(found)).values:
            yield whole._replace(is_doubtful=not is_one)
            part_is_doubtful |= dict.fromkeys(range(*found.span()), is_one)
    for numeral in _unspaced(text):
        yield numeral._replace(is_doubtful=True) if part_is_doubtful.get(numeral.start) else numeral

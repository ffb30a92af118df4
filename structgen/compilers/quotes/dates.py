"""Finds the dates in a text. Each needs its day, month and year, so today's date fills in nothing."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date

import regex

from structgen.compilers.quotes import locales
from structgen.compilers.quotes.reading import Reading, agreed

_START, _END = r"(?<![\d\p{Lu}\p{Ll}]|\d[.,/:])", r"(?!\d|[.,/:]\d)"
_MARK = r"(?P<mark>[-/\u2010\u2011\u2013]| / |\. ?)"
_DAY = r"(?P<day>\d\d?)(?i:st|nd|rd|th|er|º|\.)?"
_MONTH = r"(?P<name>\p{L}[\p{L}\p{M}]++)\.?"
_YEAR = r"(?P<year>\d{4})"
_ELIDED_YEAR = r",?\s?['\u2019](?P<year>\d\d)"
_YEAR_AFTER_MONTH = (
    rf"(?:,?\s+(?:del?\s+)?|[-/,])?{_YEAR}|{_ELIDED_YEAR}|(?:(?P<loose>\s)|[-/])?(?P<year>\d\d)"
)
_UNORDERED = regex.compile(
    rf"{_START}(?P<first>\d\d?){_MARK}(?P<second>\d\d?)(?P=mark)(?P<last>\d{{4}}|\d\d?){_END}"
)
_ORDERED = [
    regex.compile(f"{_START}{pattern}")
    for pattern in (
        rf"{_YEAR}{_MARK}(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?){_END}",
        rf"{_DAY}(?:\s+(?:of|de|day\s+of)\s+|\s*|[-/]){_MONTH}(?:{_YEAR_AFTER_MONTH}){_END}",
        rf"(?<!\p{{L}}){_MONTH}(?:\s*|[-/]){_DAY}(?:(?:,\s*|\s+|[-/]){_YEAR}|{_ELIDED_YEAR}){_END}",
        rf"{_YEAR}(?:\.?\s+|[-/]){_MONTH}(?:\s+|[-/])(?P<day>\d\d?)(?![,.]?\s*\d{{4}}){_END}",
        rf"{_YEAR}\s*[年년]\s*(?P<month>\d\d?)\s*[月월]\s*(?P<day>\d\d?)\s*[日号일]",
    )
]
_WEEKDAY = regex.compile(r"(?r)\b(?P<name>\p{L}+)\.?,?\s+(?:(?:the|den|der)\s+)?")
_EUROPEAN = regex.compile(r"[€£]|\b(?:EUR|GBP|CHF|VAT)\b")
# A weekday stands at most this far before its date.
_REACH = 32
# As in POSIX, a year of two digits is from 1969 to 2068.
_LAST_SHORT_YEAR = 68
# At the start of a line, a number outside this range is more likely a house's than a year.
_USUAL_YEARS = range(1900, 2100)


def _date(year: str, month: str | int, day: str) -> date | None:
    century = 0 if len(year) > 2 else 2000 if int(year) <= _LAST_SHORT_YEAR else 1900
    try:
        return date(century + int(year), int(month), int(day)) if len(year) > 1 and len(day) <= 2 else None
    except ValueError:
        return None


def _by_order(found: regex.Match[str], own_order: str | None) -> dict[str, date]:
    """The date under each order of its parts in which it exists."""
    first, second, last = found["first"], found["second"], found["last"]
    dates = {"dMy": _date(last, second, first), "Mdy": _date(last, first, second)}
    # With hyphens, a short year may come first in any country.
    if own_order == "yMd" or (found["mark"] == "-" and len(found[0]) == len("24-03-15")):
        dates["yMd"] = _date(first, second, last)
    return {order: value for order, value in dates.items() if value}


def _unordered(text: str, locale: str | None) -> Iterator[Reading]:
    """Yields the dates of digits whose first part is not a whole year."""
    own_order = locale and locales.date_order(locale)
    candidates = [(found, _by_order(found, own_order)) for found in _UNORDERED.finditer(text)]
    # What has a short year may be a version or a bank's code, so it settles only what is written like it.
    evidence = {
        (next(iter(dates)), len(found["last"]) == 4 or found["mark"])
        for found, dates in candidates
        if len(dates) == 1
    }
    # Of those who put the year last, few but Americans put the month first, and they don't write dots.
    looks_european = bool(_EUROPEAN.search(text))
    for found, dates in candidates:
        alike = (True, len(found["last"]) == 4 or found["mark"])
        order = own_order or agreed(shown for shown, style in evidence if style in alike)
        if order and order in dates:
            yield Reading(*found.span(), dates[order])
        elif dates:
            likelier = dates.get("dMy" if looks_european or "." in found["mark"] else "Mdy")
            yield Reading(*found.span(), likelier or next(iter(dates.values())), len(set(dates.values())) > 1)


def _ordered(text: str, locale: str | None) -> Iterator[Reading]:
    """Yields the dates that start with the year, or that name their month."""
    for pattern in _ORDERED:
        # A match whose word is no month must not hide a date that starts inside it.
        for found in pattern.finditer(text, overlapped=True):
            parts = found.groupdict()
            name = parts.get("name")
            months = locales.months(locale).get(name.casefold(), []) if name else [int(parts["month"])]
            if months and (value := _date(parts["year"], months[0], parts["day"])):
                # In "5 March 10", the last number may be no year at all.
                may_be_no_year = parts.get("loose") or ("\n" in found[0] and value.year not in _USUAL_YEARS)
                yield Reading(*found.span(), value, ambiguous=len(months) > 1 or bool(may_be_no_year))


def find(text: str, locale: str | None) -> Iterator[Reading]:
    for reading in (*_unordered(text, locale), *_ordered(text, locale)):
        yield reading
        weekday = _WEEKDAY.match(text, max(reading.start - _REACH, 0), reading.start)
        if weekday and weekday["name"].casefold() in locales.weekdays(locale):
            yield reading._replace(start=weekday.start())

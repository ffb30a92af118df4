"""Finds the dates in a text, and the dates with a time of day.

A date needs its day, month and year, and a date with a time needs its hour. Nothing is ever filled in from
today's date.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, timezone

import regex

from structgen.compilers.quotes import locales
from structgen.compilers.quotes.reading import Reading, agreed

_START, _END = r"(?<![\d\p{Lu}\p{Ll}]|\d[.,/:])", r"(?!\d|[.,/:]\d)"
_DAY = r"(?P<day>\d\d?)(?i:st|nd|rd|th|er|º|\.)?"
_MONTH = r"(?P<name>\p{L}[\p{L}\p{M}]++)\.?"
_YEAR = r"(?P<year>\d{4})"
_SHORT_YEAR = r"(?:(?P<loose>\s)|[-/]|\s?['\u2019])?(?P<year>\d\d)"
_UNORDERED = regex.compile(
    rf"{_START}(?P<first>\d\d?)(?P<mark>[-/]|\.[ ]?)(?P<second>\d\d?)(?P=mark)(?P<year>\d{{4}}|\d\d?){_END}"
)
_ORDERED = [
    regex.compile(f"{_START}{pattern}{_END}")
    for pattern in (
        rf"{_YEAR}(?P<mark>[-/]|\.[ ]?)(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        rf"{_DAY}(?:\s+(?:of|de|day\s+of)\s+|\s*|[-/]){_MONTH}(?:(?:,?\s+(?:del?\s+)?|[-/,])?{_YEAR}|{_SHORT_YEAR})",
        rf"(?<!\p{{L}}){_MONTH}(?:\s*|[-/]){_DAY}(?:,\s*|\s+|[-/]){_YEAR}",
        rf"{_YEAR}(?:\.?\s+|[-/]){_MONTH}(?:\s+|[-/])(?P<day>\d\d?)(?![,.]?\s*\d{{4}})",
    )
] + [regex.compile(rf"(?<!\d){_YEAR}\s*[年년]\s*(?P<month>\d\d?)\s*[月월]\s*(?P<day>\d\d?)\s*[日号일]")]
_WEEKDAY = regex.compile(r"(?r)\b(?P<name>\p{L}+)\.?,?\s+(?:(?:the|den|der)\s+)?")

_TIME = (
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?(?![.:]?\d)"
    r"(?:\s?(?i:(?P<half>[ap])(?:m\b|\.m\.)))?(?P<clock>\sUhr\b)?"
    # After the minutes, a hyphen more likely starts the end of a range, as in "10:00-12:00".
    r"(?:\s?(?P<utc>Z|UTC|GMT)\b)?(?:\s?(?P<sign>\+|(?<=:\d\d:\d\d\S*\s?|T\d\d:\d\d|UTC|GMT|\s)-)"
    r"(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?(?![:\d])|(?<=UTC|GMT)(?P<sign>[-+])(?P<hours>\d)\b)?"
)
_TIME_AFTER = regex.compile(rf"(?:T|,?\s*(?:(?:at|um|à|alle|om|a\s+las|às|kl\.|[-@])\s+)?){_TIME}")
_TIME_BEFORE = regex.compile(rf"(?<![\d:.]){_TIME}(?:,\s*|\s+(?:on|am)\s+)$")
# A name such as "CST" stands for several zones, so it is not read.
_ZONE_NAME = regex.compile(r"\s\(?[A-Z]{1,3}[TZ]\b")
# A weekday or a time stands at most this far before its date.
_REACH = 48
# As in POSIX, a year of two digits is from 1969 to 2068.
_LAST_SHORT_YEAR = 68


def _date(year: str, month: str | int, day: str) -> date | None:
    century = 0 if len(year) > 2 else 2000 if int(year) <= _LAST_SHORT_YEAR else 1900
    try:
        return date(century + int(year), int(month), int(day))
    except ValueError:
        return None


def _by_order(found: regex.Match[str]) -> dict[str, date]:
    """The date under each order of its parts in which it exists."""
    first, second, last = found["first"], found["second"], found["year"]
    dates = {"dMy": _date(last, second, first), "Mdy": _date(last, first, second)}
    return {order: value for order, value in dates.items() if value and len(last) > 1}


def habitual_order(text: str) -> str | None:
    """The order of day and month that the text's own dates show, if they all show the same one."""
    return agreed(next(iter(dates)) for dates in map(_by_order, _UNORDERED.finditer(text)) if len(dates) == 1)


def _unordered(text: str, order: str | None) -> Iterator[Reading]:
    """Yields the dates that are all digits and end in the year, or that may."""
    # Of those who put the year last, few but Americans put the month first, and they don't write dots.
    looks_european = regex.search(r"[€£]|\b(?:EUR|GBP|CHF|VAT)\b", text)
    for found in _UNORDERED.finditer(text):
        dates = _by_order(found)
        if order == "yMd" and len(found["first"]) == 2 >= len(found["year"]):
            own = _date(found["first"], found["second"], found["year"])
            dates = {order: own} if own else dates
        if order in dates or len(set(dates.values())) == 1:
            yield Reading(*found.span(), dates.get(order or "") or next(iter(dates.values())))
        elif dates:
            likelier = "dMy" if looks_european or "." in found["mark"] else "Mdy"
            yield Reading(*found.span(), dates[likelier], ambiguous=True)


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
                yield Reading(*found.span(), value, ambiguous=len(months) > 1 or bool(parts.get("loose")))


def find_dates(text: str, locale: str | None, order: str | None) -> Iterator[Reading]:
    """`order` is that of day, month and year, which settles a date such as "03/02/2024", if it is known."""
    for reading in sorted([*_unordered(text, order), *_ordered(text, locale)]):
        yield reading
        weekday = _WEEKDAY.match(text, max(reading.start - _REACH, 0), reading.start)
        if weekday and weekday["name"].casefold() in locales.weekdays(locale):
            yield reading._replace(start=weekday.start())


def _time(found: regex.Match[str]) -> time | None:
    hour, half = int(found["hour"]), (found["half"] or "").lower()
    if not (found["minute"] or half or found["clock"]) or (half and not 1 <= hour <= 12):
        return None
    if half:
        hour = hour % 12 + (12 if half == "p" else 0)
    offset = timedelta(hours=int(found["hours"] or 0), minutes=int(found["minutes"] or 0))
    microseconds = int((found["fraction"] or "")[:6].ljust(6, "0"))
    with contextlib.suppress(ValueError):
        zone = (
            timezone(-offset if found["sign"] == "-" else offset) if found["utc"] or found["sign"] else None
        )
        return time(hour, int(found["minute"] or 0), int(found["second"] or 0), microseconds, zone)
    return None


def find_datetimes(text: str, locale: str | None, order: str | None) -> Iterator[Reading]:
    for day in find_dates(text, locale, order):
        after = _TIME_AFTER.match(text, day.end)
        before = _TIME_BEFORE.search(text, max(day.start - _REACH, 0), day.start)
        for found in filter(None, (after, before)):
            if (clock := _time(found)) is not None:
                has_unread_zone = not clock.tzinfo and bool(_ZONE_NAME.match(text, found.end()))
                start, end = min(day.start, found.start()), max(day.end, found.end())
                yield Reading(
                    start, end, datetime.combine(day.value, clock), day.ambiguous or has_unread_zone
                )
                break

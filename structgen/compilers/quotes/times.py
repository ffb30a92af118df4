"""Finds the dates in a text that have a time of day before or after them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from datetime import datetime, time, timedelta, timezone

import regex

from structgen.compilers.quotes import dates
from structgen.compilers.quotes.reading import Reading

_HALF = r"\s?(?i:(?P<half>[ap])(?:m\b|\.m\.))"
_CLOCK = (
    r"(?P<hour>\d\d?)(?:"
    r":(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    # A point parts hours from minutes only where a word shows that this is a time.
    r"|\.(?P<minute>\d\d)(?=\s?(?i:[ap]\.?m\b|Uhr))"
    r"|(?P<unit>h|[时時点])(?:(?P<minute>\d\d?)分?)?(?![\p{Lu}\p{Ll}])"
    rf")?(?![.:]?\d)(?:{_HALF})?(?P<unit>\sUhr\b)?"
)
# After the minutes, a hyphen more likely starts the end of a range, as in "10:00-12:00".
_ZONE = (
    r"(?:\s?(?P<utc>Z|UTC|GMT)\b)?"
    r"(?:\s?(?P<sign>\+|(?<=:\d\d:\d\d\S*\s?|T\d\d:\d\d|UTC|GMT|\s)-)(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?"
    r"(?![:\d])|(?<=UTC|GMT)(?P<sign>[-+])(?P<hours>\d)\b)?"
)
# A name such as "CST" stands for several zones, so it is not read.
_ZONE_NAME = r"\s\(?(?:[A-Z]{1,3}[TZ]\b|(?:\p{L}+\s){1,2}[Tt]ime\b)\)?"
_AFTER = regex.compile(rf"(?:T|,?\s*(?:(?:at|um|à|alle|om|a\s+las|às|kl\.|[-@])\s+)?){_CLOCK}{_ZONE}")
_BEFORE = regex.compile(
    rf"(?<![\d:.]){_CLOCK}{_ZONE}(?P<zone_name>{_ZONE_NAME})??(?:,\s*|\s+(?:on|am)\s+| )$"
)
_UNREAD_ZONE = regex.compile(_ZONE_NAME)
# In "2:00 to 4:00 pm", the first time may be in the afternoon too.
_LATER_HALF = regex.compile(rf"\s?(?:[-\u2013]|to|until)\s?\d[\d:.]*{_HALF}")
# A time stands at most this far before its date.
_REACH = 60


def _time(found: regex.Match[str]) -> time | None:
    hour, half = int(found["hour"]), (found["half"] or "").lower()
    if not (found["minute"] or half or found["unit"]) or (half and not 1 <= hour <= 12):
        return None
    if half:
        hour = hour % 12 + (12 if half == "p" else 0)
    offset = timedelta(hours=int(found["hours"] or 0), minutes=int(found["minutes"] or 0))
    microseconds = int((found["fraction"] or "")[:6].ljust(6, "0"))
    with contextlib.suppress(ValueError):
        has_zone = found["utc"] or found["sign"]
        zone = timezone(-offset if found["sign"] == "-" else offset) if has_zone else None
        return time(hour, int(found["minute"] or 0), int(found["second"] or 0), microseconds, zone)
    return None


def _is_doubtful(found: regex.Match[str], clock: time) -> bool:
    text, end = found.string, found.end()
    has_unread_zone = not clock.tzinfo and (
        found.groupdict().get("zone_name") or _UNREAD_ZONE.match(text, end)
    )
    return bool(has_unread_zone or (not found["half"] and _LATER_HALF.match(text, end)))


def find(text: str, locale: str | None) -> Iterator[Reading]:
    for day in dates.find(text, locale):
        after, before = (
            _AFTER.match(text, day.end),
            _BEFORE.search(text, max(day.start - _REACH, 0), day.start),
        )
        for found in filter(None, (after, before)):
            if (clock := _time(found)) is not None:
                start, end = min(day.start, found.start()), max(day.end, found.end())
                is_unsure = day.ambiguous or _is_doubtful(found, clock)
                yield Reading(start, end, datetime.combine(day.value, clock), is_unsure)
                break

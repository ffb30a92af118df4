"""Lists the spans of a text that read as one kind of value, by the texts that a model may write for them.

The modules that read them are imported late, because Babel and `regex` are slow to load.
"""

from __future__ import annotations

import collections
import re
from collections.abc import Iterator

from structgen.compilers.quotes.kinds import TYPES
from structgen.compilers.quotes.reading import Reading

_DATES = ("date", "date-time")


def habit(text: str, kind: str, locale: str | None) -> str | None:
    """The order of a date's parts, or a number's decimal mark, as the locale or else the text shows it."""
    from structgen.compilers.quotes import amounts, dates, locales

    if kind in _DATES:
        return locales.date_order(locale) if locale else dates.habitual_order(text)
    return locales.decimal_mark(locale) if locale else amounts.habitual_point(text)


def _find(text: str, kind: str, own_habit: str | None, locale: str | None) -> Iterator[Reading]:
    from structgen.compilers.quotes import amounts, dates

    if kind in _DATES:
        return (dates.find_dates if kind == "date" else dates.find_datetimes)(text, locale, own_habit)
    numbers = amounts.find(text, locale, own_habit, only_whole=kind == "integer")
    return (reading._replace(value=TYPES[kind](reading.value)) for reading in numbers)


def index(text: str, kind: str, own_habit: str | None, locale: str | None) -> dict[str, list[Reading]]:
    """Each text that a model may write, with the spans that it stands for. Those all have the same value."""
    by_text = collections.defaultdict(list)
    for reading in sorted(_find(text, kind, own_habit, locale), key=lambda reading: reading.start):
        written = text[slice(*(reading.written or reading[:2]))]
        for spelling in dict.fromkeys([written, re.sub(r"\s+", " ", written)]):
            by_text[spelling].append(reading)
    return {written: _with_one_value(readings) for written, readings in by_text.items()}


def _with_one_value(readings: list[Reading]) -> list[Reading]:
    """The readings that one text stands for. A span that is this very text wins over one with a sign more."""
    exact = [reading for reading in readings if not reading.written] or readings
    best = min(exact, key=lambda reading: reading.ambiguous)
    has_rivals = any(reading.value != best.value for reading in exact)
    return [
        reading._replace(ambiguous=reading.ambiguous or has_rivals)
        for reading in exact
        if reading.value == best.value
    ]

"""Lists the spans of a text that read as one kind of value, by the texts that a model may write for them."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterable

from structgen.compilers.quotes.kinds import TYPES
from structgen.compilers.quotes.reading import Reading


def find(text: str, kind: str, locale: str | None) -> list[Reading]:
    """The readings in the order of the text."""
    # These imports are late, because Babel and `regex` are slow to load.
    from structgen.compilers.quotes import amounts, dates, times

    if kind in ("date", "date-time"):
        found = (dates.find if kind == "date" else times.find)(text, locale)
    else:
        numbers = amounts.find(text, locale, only_whole=kind == "integer")
        found = (reading._replace(value=TYPES[kind](reading.value)) for reading in numbers)
    return sorted(found, key=lambda reading: reading.start)


def index(text: str, readings: Iterable[Reading]) -> dict[str, list[Reading]]:
    """Each text that a model may write, with the spans that it stands for. Those all have the same value."""
    by_text = collections.defaultdict(list)
    for reading in readings:
        written = text[slice(*(reading.written or reading[:2]))]
        for spelling in dict.fromkeys([written, re.sub(r"\s+", " ", written)]):
            by_text[spelling].append(reading)
    return {written: _with_one_value(own) for written, own in by_text.items()}


def _with_one_value(readings: list[Reading]) -> list[Reading]:
    """Of several values for one text, a span that is this very text wins over one with a sign more."""
    best = min(readings, key=lambda reading: (reading.written is not None, reading.ambiguous))
    same = [reading for reading in readings if reading.value == best.value]
    return same if len(same) == len(readings) else [reading._replace(ambiguous=True) for reading in same]

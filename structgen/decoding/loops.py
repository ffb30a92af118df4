"""Notices when a JSON answer goes round in a loop, and finds the place to end it.

A loop is a list, a string or a number whose last tokens repeat in a cycle. It is no loop if the prompt has
those repeats too.
"""

from __future__ import annotations

import collections
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from structgen.decoding.source import Source
from structgen.decoding.values import Span, ValueTracker

_LONGEST_CYCLE = 192
# A cycle is a loop once it has come three times, and its repeats take this many tokens.
_LEAST_TOKENS = {"number": 16, "string": 24, "array": 24}
# Labels and numbers come from a small set, so a list of them is a loop only after more repeats.
_LEAST_REPEATED_ITEMS = {"string": 8, "number": 24, "word": 24}
_CYCLES = np.arange(1, _LONGEST_CYCLE + 1)


class Cut(NamedTuple):
    """The looping value, and the position in the answer at which it should end."""

    span: Span
    position: int


class Repeats:
    """Counts, for each length of cycle, how many of the last tokens equal the token one cycle before."""

    def __init__(self) -> None:
        self._runs = np.zeros(_LONGEST_CYCLE, np.int64)
        # The last tokens are kept with the newest first.
        self._earlier = np.full(_LONGEST_CYCLE, -1)
        self.count = 0

    def add(self, token: int) -> None:
        self._runs = (self._runs + 1) * (self._earlier == token)
        self._earlier = np.concatenate([[token], self._earlier[:-1]])
        self.count += 1

    @property
    def longest_run(self) -> int:
        """How many of the last tokens may yet turn out to be a loop."""
        return int(self._runs.max())

    def cycle(self) -> tuple[int, int] | None:
        """The length of the shortest cycle that has come three times and fills the longest such run."""
        runs = self._runs * (self._runs >= 2 * _CYCLES)
        best = int(runs.argmax())
        return (best + 1, int(runs[best])) if runs[best] >= min(_LEAST_TOKENS.values()) else None


def find_cut(tracker: ValueTracker, cycle: int, run: int, source: Source) -> Cut | None:
    """Where to end the value in which the last `run` tokens repeat, or None if the repeats may be real."""
    repeats_start = len(tracker.token_ends) - run
    start = tracker.start_of(repeats_start)
    span = next((span for span in reversed(tracker.open) if span.start < start), None)
    if span is None or run < _LEAST_TOKENS.get(span.kind, run + 1):
        return None
    if span.kind == "array":
        return _cut_list(tracker, span, start, source.text)
    first_cycle = max(tracker.start_of(repeats_start - cycle), span.start)
    if source.has_piece(tracker.text(first_cycle)):
        return None
    # The repeats stay as far as the source has them.
    ends = (end for end in reversed(tracker.token_ends[repeats_start:]) if end > start)
    return Cut(span, next((end for end in ends if source.has_piece(tracker.text(first_cycle, end))), start))


def _cut_list(tracker: ValueTracker, span: Span, start: int, source: str) -> Cut | None:
    items = tracker.members(span)
    texts = [tracker.text(item.start, item.end) for item in items]
    repeated = [item for item in items if item.start >= start]
    if not repeated or len(repeated) < _LEAST_REPEATED_ITEMS.get(repeated[0].kind, 2):
        return None
    counts = collections.Counter(texts)
    if all(counts[text] <= _times_in(source, text) for text in texts[-len(repeated) :]):
        return None
    kept = len(items)
    while counts[texts[kept - 1]] > _real_copies(source, texts[kept - 1]):
        kept -= 1
        counts[texts[kept]] -= 1
    return Cut(span, items[kept - 1].end or 0)


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _leaves(member)
    elif isinstance(value, str | int | float) and not isinstance(value, bool) and value != "":
        yield str(value).removesuffix(".0")


def _pattern(leaf: str) -> str:
    return rf"(?<![0-9A-Za-z]){re.escape(leaf)}(?:\.?0+)?(?![0-9A-Za-z])"


def _times_in(source: str, item: str) -> int:
    """How often the source may have this item: as often as its rarest part that is there at all."""
    counts = [len(re.findall(_pattern(leaf), source, re.IGNORECASE)) for leaf in _leaves(json.loads(item))]
    return min(filter(None, counts), default=0)


def _real_copies(source: str, item: str) -> int:
    """The copies of an item to keep when a loop is cut."""
    value = json.loads(item)
    if not isinstance(value, str) or not value:
        return max(_times_in(source, item), 1)
    # A keyword may stand all over a text, so a string's copies count only where the source lists them.
    one = _pattern(value)
    lists = re.findall(rf"{one}(?:\W+(?:\w+\W+)??{one})*", source, re.IGNORECASE)
    return max((len(re.findall(one, listed, re.IGNORECASE)) for listed in lists), default=1)

"""One source, and what can be quoted from it."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterator
from typing import Any

from structgen.compilers import expr
from structgen.compilers.expr import Blanks, Expr
from structgen.compilers.quotes import boundaries, typed_spans
from structgen.compilers.quotes.kinds import TEXT
from structgen.compilers.quotes.reading import Reading
from structgen.compilers.quotes.values import Found, Quoted, quote_at
from structgen.errors import LimitError, UsageError

# The kernel's index takes about 30 bytes for each character, and must leave room in a vocabulary's cache.
MAX_CHARACTERS = 5_000_000
_BLANKS = re.compile(r"(\s+)")


def checked_locale(locale: Any) -> str | None:
    if locale is None:
        return None
    from structgen.compilers.quotes import locales  # Babel is loaded only if it is needed.

    return locales.checked(locale)


class SourceText:
    """A text to quote from. All of its indexes are built on demand."""

    def __init__(self, text: str, locale: str | None = None) -> None:
        if not isinstance(text, str):
            raise UsageError(f"source is the text to quote from, as a str, not {type(text).__name__}")
        self.text, self.locale = text, locale
        # A chunk takes its offsets, its pages, its numbers and its dates from the whole document.
        self._whole, self._offset = self, 0
        self._made: dict[Any, Any] = {}

    def part(self, start: int, end: int) -> SourceText:
        """A chunk, whose quotes are placed in this whole text."""
        part = SourceText(self.text[start:end], self.locale)
        part._whole, part._offset = self, start
        return part

    def _once(self, key: Any, make: Any) -> Any:
        # `functools.cached_property` holds a lock before Python 3.12, on which a forked child can hang.
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    @property
    def _marks(self) -> bytes:
        if len(self.text) > MAX_CHARACTERS:
            raise LimitError(
                f"a source of {len(self.text):,} characters exceeds the limit of {MAX_CHARACTERS:,}.\n"
                "Use extract, which splits a long text."
            )
        try:
            marks: bytes = self._once("marks", lambda: boundaries.marks_of(self.text))
        except UnicodeEncodeError as error:
            raise UsageError(f"the source has a lone surrogate at character {error.start}") from None
        return marks

    def expression(self, low: int, high: int | None, blanks: Blanks) -> Expr:
        """The quotes of `low` to `high` characters. Fields with the same bounds share one index."""
        marks = self._marks
        quotes: Expr = self._once(
            (low, high, blanks), lambda: expr.spans(self.text.encode(), marks, low, high, blanks)
        )
        return quotes

    def _spans_of(self, pattern: str) -> Iterator[tuple[int, int]]:
        marks, search, at = self._marks, re.compile(pattern).search, 0
        while found := search(self.text, at):
            start, end = found.span()
            if marks[start] & boundaries.MAY_START and marks[end - 1] & boundaries.MAY_END:
                yield start, end
            at = start + 1

    def has_exactly(self, text: str) -> bool:
        return bool(text) and any(self._spans_of(re.escape(text)))

    def _spans_written_as(self, written: str) -> list[tuple[int, int]]:
        """The spans that are exactly this text or, failing that, the shortest with other blanks for a space.

        The shortest ones meet any bound on length that another does.
        """
        if not written:
            return []
        if exact := list(self._spans_of(re.escape(written))):
            return exact
        pieces = _BLANKS.split(written)
        spans = list(
            self._spans_of("".join(r"\s+" if piece == " " else re.escape(piece) for piece in pieces))
        )
        shortest = min((end - start for start, end in spans), default=0)
        return [(start, end) for start, end in spans if end - start == shortest]

    def occurrences(self, kind: str, written: str) -> list[Found]:
        """What a string of an answer may stand for, in the order of the source. All have the same value."""
        if kind == TEXT:
            return [self._quote_at(*span) for span in self._spans_written_as(written)]
        text, found = self._whole.text, self.readings(kind).get(written, ())
        return [
            Quoted(
                own.value,
                text[own.start : own.end],
                own.start,
                own.end,
                own.ambiguous,
                self._page_at(own.start),
            )
            for own in found
        ]

    def _quote_at(self, start: int, end: int) -> Found:
        at = self._offset + start
        return quote_at(self.text[start:end], at, at + end - start, self._page_at(at))

    def _page_at(self, offset: int) -> int | None:
        """The page of an offset in the whole document. A form feed ends each page."""
        whole = self._whole
        page_ends = whole._once("pages", lambda: [found.start() for found in re.finditer("\f", whole.text)])
        return bisect.bisect(page_ends, offset) + 1 if page_ends else None

    def readings(self, kind: str) -> dict[str, list[Reading]]:
        """Each text that a model may write for a value of this kind, with its spans in the whole document."""
        readings: dict[str, list[Reading]] = self._once(
            kind, lambda: typed_spans.index(self._whole.text, self._spans(kind))
        )
        return readings

    def _spans(self, kind: str) -> list[Reading]:
        """A chunk has the document's own readings, so an amount that its edge cuts through is not in it."""
        whole, end = self._whole, self._offset + len(self.text)
        found = whole._once(("spans", kind), lambda: typed_spans.find(whole.text, kind, self.locale))
        first, last = (bisect.bisect_left(found, at, key=lambda own: own.start) for at in (self._offset, end))
        return [reading for reading in found[first:last] if reading.end <= end]


# With this very object as its source, a quote may be any string, which serves to check a schema before there
# is a text. Its locale is no real one, so that no cache takes it for an empty text.
ANY_SOURCE = SourceText("", "any")

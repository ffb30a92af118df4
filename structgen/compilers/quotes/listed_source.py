"""A source that looks quotes up in a table, for where the document itself is not at hand.

A stored response has such a table for the strings of its answer. A chunk takes one to a host's workers,
because what its numbers and dates read as depends on the whole document.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from structgen.compilers.quotes import kinds, places, values
from structgen.compilers.quotes.reading import Reading
from structgen.compilers.quotes.source_text import SourceText
from structgen.compilers.quotes.values import Found, Quoted

# For each kind of quote, this has the occurrences of each written text, as JSON data.
Table: TypeAlias = dict[str, dict[str, list[dict[str, Any]]]]


def _as_data(found: Found) -> dict[str, Any]:
    return places.place_of(found) | (
        {"value": kinds.to_json(found.value)} if isinstance(found, Quoted) else {}
    )


def _from_data(place: dict[str, Any]) -> Found:
    text, start, end, page = (place[key] for key in ("text", "start", "end", "page"))
    if "type" not in place:
        return values.quote_at(text, start, end, page)
    return Quoted(kinds.from_json(place["type"], place["value"]), text, start, end, place["ambiguous"], page)


def table_of(source: SourceText, own_kinds: Iterable[str], counts: Mapping[str, int] | None = None) -> Table:
    """Lists so many occurrences of each of the texts in `counts` or, without that, one of every reading."""
    table: Table = {}
    for kind in own_kinds:
        wanted = dict.fromkeys(source.readings(kind), 1) if counts is None else counts
        found = {written: source.occurrences(kind, written)[:count] for written, count in wanted.items()}
        table[kind] = {written: list(map(_as_data, own)) for written, own in found.items() if own}
    return table


class ListedSource(SourceText):
    """The table answers for its own kinds. Without a `text`, the source is made of the table's quotes."""

    def __init__(self, table: Table, text: str | None = None, locale: str | None = None) -> None:
        self._found = {
            kind: {written: list(map(_from_data, own)) for written, own in listed.items()}
            for kind, listed in table.items()
        }
        quotes = (str(own[0]) for own in self._found.get(kinds.TEXT, {}).values())
        super().__init__("\n".join(quotes) if text is None else text, locale)

    def occurrences(self, kind: str, written: str) -> list[Found]:
        return (
            self._found[kind].get(written, []) if kind in self._found else super().occurrences(kind, written)
        )

    def readings(self, kind: str) -> dict[str, list[Reading]]:
        return {
            written: [
                Reading(one.start or 0, one.end or 0, one.value, one.ambiguous)
                for one in own
                if isinstance(one, Quoted)
            ]
            for written, own in self._found.get(kind, {}).items()
        }

"""Merges the answers for the chunks of one document into one value.

`compilers/schema/partial.py` says which values are merged key by key, which are joined, and which come whole
from one chunk. The answers are JSON data that holds quotes, whose offsets are already in the whole document.
"""

from __future__ import annotations

import collections
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from structgen.compilers.constraints import JsonSchema
from structgen.compilers.interface import normal_form_of
from structgen.compilers.json_cursor import pointer_of
from structgen.compilers.quotes import places
from structgen.compilers.quotes.places import as_plain_data
from structgen.compilers.schema import partial
from structgen.compilers.schema.shapes import Array, Object, Term
from structgen.extraction.chunks import Chunk


class Answer(NamedTuple):
    """What the model made of one chunk. `forced` and `confidence` are as in a record."""

    chunk: Chunk
    data: Any
    forced: list[str]
    confidence: dict[str, float]


class _Claim(NamedTuple):
    """A value in the answer with this number, at this pointer."""

    number: int
    pointer: str
    value: Any


def _key(data: Any) -> str:
    """A text that is the same for equal data, in which 1.50 is 1.5."""

    def comparable(part: Any) -> Any:
        if isinstance(part, dict):
            return sorted([key, comparable(item)] for key, item in part.items())
        if isinstance(part, list):
            return tuple(map(comparable, part))
        part = getattr(part, "value", part)
        is_number = isinstance(part, int | float | Decimal) and not isinstance(part, bool)
        return Decimal(str(part)).normalize() if is_number else part

    return repr(comparable(data))


def _texts_in(data: Any) -> Iterator[str]:
    if isinstance(data, dict | list):
        for part in data.values() if isinstance(data, dict) else data:
            yield from _texts_in(part)
    elif data is not None and not isinstance(data, bool):
        yield str(data)


class Merger:
    """Merges the answers when it is made. `missing` has the required values that no chunk gave."""

    def __init__(self, schema: JsonSchema, document: str, answers: list[Answer]) -> None:
        self._form, root = normal_form_of(schema)
        self._document, self._answers = document, answers
        self.missing: list[str] = []
        self.conflicts: dict[str, list[Any]] = {}
        self.confidence: dict[str, float] = {}
        self._forced: dict[str, None] = {}
        self.data = self._merge(root, "", [_Claim(n, "", answer.data) for n, answer in enumerate(answers)])

    @property
    def forced(self) -> list[str]:
        return list(self._forced)

    def _merge(self, term: Term, pointer: str, claims: list[_Claim], is_required: bool = True) -> Any:
        given = [claim for claim in claims if claim.value is not None]
        if is_required and (record := partial.record_of(self._form, term)):
            return self._merge_record(record, pointer, given)
        if not given:
            if not partial.allows_null(self._form, term):
                self.missing.append(pointer)
            for claim in claims:
                self._keep(claim, pointer)
            return None
        if items := partial.list_of(self._form, term):
            return self._join(items, pointer, given)
        return self._choose(pointer, given)

    def _merge_record(self, shape: Object, pointer: str, claims: list[_Claim]) -> dict[str, Any]:
        by_key: dict[str, list[_Claim]] = {key: [] for key in shape.properties}
        for claim in claims:
            for key, value in claim.value.items():
                by_key.setdefault(key, []).append(
                    _Claim(claim.number, claim.pointer + pointer_of([key]), value)
                )
        merged = {}
        for key, own in by_key.items():
            inner = pointer + pointer_of([key])
            if own or key in shape.required:
                merged[key] = self._merge(shape.value(key), inner, own, key in shape.required)
            else:
                self._keep_forced(inner, claims)
        self._keep_forced(pointer, claims)
        return merged

    def _join(self, shape: Array, pointer: str, claims: list[_Claim]) -> list[Any]:
        kept: list[_Claim] = []
        before: list[_Claim] = []
        for claim in claims:
            items = [
                _Claim(claim.number, f"{claim.pointer}/{at}", item) for at, item in enumerate(claim.value)
            ]
            is_neighbour = bool(before) and before[0].number == claim.number - 1
            kept += self._without_repeats(items, before if is_neighbour else [])
            before = items
        if shape.unique:
            firsts = {_key(item.value): item for item in reversed(kept)}
            kept = [item for item in kept if firsts[_key(item.value)] is item]
        self._keep_forced(pointer, claims)
        if shape.high is not None and len(kept) > shape.high:
            self.conflicts[pointer] = [
                as_plain_data([item.value for item in own]) for own in (kept[: shape.high], kept)
            ]
            self._forced[pointer], kept = None, kept[: shape.high]
        for index, item in enumerate(kept):
            self._keep(item, f"{pointer}/{index}")
        return [item.value for item in kept]

    def _without_repeats(self, items: list[_Claim], before: list[_Claim]) -> Iterator[_Claim]:
        """The items of a chunk, except those that the chunk before has given for their shared text."""
        unmatched = collections.Counter(_key(item.value) for item in before)
        seen: collections.Counter[str] = collections.Counter()
        for item in items:
            key = _key(item.value)
            seen[key] += 1
            if unmatched[key] and self._may_be_from_the_overlap(item, seen[key]):
                unmatched[key] -= 1
            else:
                yield item

    def _may_be_from_the_overlap(self, item: _Claim, copy: int) -> bool:
        """`copy` counts the equal items of this chunk, up to this one."""
        start, overlap_end, end = self._answers[item.number].chunk
        if quotes := places.flattened(item.value, item.value)[1]:
            return all(place["end"] <= overlap_end for place in quotes.values())
        overlap, whole = self._document[start:overlap_end].casefold(), self._document[start:end].casefold()
        copied = [text for text in map(str.casefold, _texts_in(item.value)) if text in whole]
        # An item in the model's own words can't be placed, so it counts as a repeat if there is any overlap.
        return bool(overlap) and all(overlap.count(text) >= copy for text in copied)

    def _choose(self, pointer: str, claims: list[_Claim]) -> Any:
        """The value with the most support. Each chunk that gave it adds its confidence, if that is known."""
        by_value = collections.defaultdict(list)
        for claim in claims:
            by_value[_key(claim.value)].append(claim)
        ranked = sorted(by_value.values(), key=lambda same: -sum(map(self._support, same)))
        if len(ranked) > 1:
            self.conflicts[pointer] = [as_plain_data(same[0].value) for same in ranked]
        best = max(ranked[0], key=self._support)
        self._keep(best, pointer)
        return best.value

    def _support(self, claim: _Claim) -> float:
        leaves = self._answers[claim.number].confidence.items()
        return min((share for leaf, share in leaves if f"{leaf}/".startswith(f"{claim.pointer}/")), default=1)

    def _keep(self, claim: _Claim, pointer: str) -> None:
        """Moves what is known about a value, and about those inside it, to its place in the merged value."""
        answer, old = self._answers[claim.number], claim.pointer
        for own in answer.forced:
            if f"{own}/".startswith(f"{old}/"):
                self._forced[pointer + own.removeprefix(old)] = None
        for own, share in answer.confidence.items():
            if f"{own}/".startswith(f"{old}/"):
                moved = pointer + own.removeprefix(old)
                self.confidence[moved] = min(share, self.confidence.get(moved, 1))

    def _keep_forced(self, pointer: str, claims: list[_Claim]) -> None:
        """Only items of lists move, so any other value has the same pointer in every answer."""
        if any(pointer in self._answers[claim.number].forced for claim in claims):
            self._forced[pointer] = None

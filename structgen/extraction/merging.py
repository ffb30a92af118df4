"""Merges the answers for the chunks of one document into one value.

`compilers/schema/partial.py` says which values are merged key by key, which are joined, and which come whole
from one chunk. The answers are JSON data that holds quotes, whose offsets are already in the whole document.
"""

from __future__ import annotations

import collections
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from structgen.compilers.constraints import JsonSchema
from structgen.compilers.json_cursor import lies_within, pointer_of
from structgen.compilers.quotes import places
from structgen.compilers.quotes.places import as_plain_data
from structgen.compilers.schema import partial
from structgen.compilers.schema.shapes import Array, Object, Term
from structgen.compilers.sourcing import normal_form_of
from structgen.extraction.chunks import Chunk

_ABSENT = object()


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


def _has_content(data: Any) -> bool:
    if isinstance(data, dict | list):
        return any(map(_has_content, data.values() if isinstance(data, dict) else data))
    return data is not None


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
        yield _squeezed(str(data).removesuffix(".0"))


def _squeezed(text: str) -> str:
    """A text without what a model varies when it copies: letter case, blanks and punctuation."""
    return re.sub(r"\W", "", text).casefold()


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
        """The merged value, or `_ABSENT` for a key that is to be left out."""
        given = [claim for claim in claims if claim.value is not None]
        may_be_null = partial.allows_null(self._form, term)
        nothing = None if is_required or (may_be_null and claims) else _ABSENT
        match partial.container_of(self._form, term):
            case Object() as shape if is_required and not may_be_null and claims:
                return self._merge_record(shape, pointer, given)
            case Object() as shape if any(_has_content(claim.value) for claim in given):
                return self._merge_optional_record(shape, pointer, given, nothing)
            case Array() as shape if given:
                return self._join(shape, pointer, given)
            case None if given:
                return self._choose(pointer, given)
        if nothing is None and not may_be_null:
            self.missing.append(pointer)
        for claim in claims:
            self._keep(claim, pointer)
        return nothing

    def _merge_optional_record(self, shape: Object, pointer: str, claims: list[_Claim], nothing: Any) -> Any:
        """A record that lacks a required value is given up, and what was found of it counts as a conflict."""
        missing_before = len(self.missing)
        merged = self._merge_record(shape, pointer, claims)
        if len(self.missing) == missing_before:
            return merged
        del self.missing[missing_before:]
        self._forced[pointer], self.conflicts[pointer] = None, [None, as_plain_data(merged)]
        return nothing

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
        return {key: value for key, value in merged.items() if value is not _ABSENT}

    def _join(self, shape: Array, pointer: str, claims: list[_Claim]) -> list[Any]:
        """If an item is dropped that may be a real one, the list with it counts as a conflict."""
        kept: list[_Claim] = []
        possible: list[_Claim] = []
        before: list[_Claim] = []
        for claim in claims:
            items = [
                _Claim(claim.number, f"{claim.pointer}/{at}", item) for at, item in enumerate(claim.value)
            ]
            is_neighbour = bool(before) and before[0].number == claim.number - 1
            for item, is_repeat in zip(
                items, self._repeats(items, before if is_neighbour else []), strict=True
            ):
                # None means that the item may or may not be a repeat.
                if is_repeat is False:
                    kept.append(item)
                if not is_repeat:
                    possible.append(item)
            before = items
        if shape.unique:
            firsts = {_key(item.value): item for item in reversed(kept)}
            kept = possible = [item for item in kept if firsts[_key(item.value)] is item]
        self._keep_forced(pointer, claims)
        if shape.high is not None and len(kept) > shape.high:
            self._forced[pointer], kept = None, kept[: shape.high]
        if len(kept) < len(possible):
            self.conflicts[pointer] = [
                as_plain_data([item.value for item in own]) for own in (kept, possible)
            ]
        for index, item in enumerate(kept):
            self._keep(item, f"{pointer}/{index}")
        return [item.value for item in kept]

    def _repeats(self, items: list[_Claim], before: list[_Claim]) -> Iterator[bool | None]:
        """For each item of a chunk, whether the chunk before has given it for their shared text."""
        unmatched = collections.Counter(_key(item.value) for item in before)
        seen: collections.Counter[str] = collections.Counter()
        for item in items:
            key = _key(item.value)
            seen[key] += 1
            is_repeat = self._is_from_the_overlap(item, seen[key]) if unmatched[key] else False
            if is_repeat is not False:
                unmatched[key] -= 1
            yield is_repeat

    def _is_from_the_overlap(self, item: _Claim, copy: int) -> bool | None:
        """It is None for an item in the model's own words. `copy` counts this chunk's equal items so far."""
        start, overlap_end, end = self._answers[item.number].chunk
        if start == overlap_end:
            return False
        if quotes := places.flattened(item.value, item.value)[1]:
            return all(place["end"] <= overlap_end for place in quotes.values())
        overlap, whole = _squeezed(self._document[start:overlap_end]), _squeezed(self._document[start:end])
        copied = [text for text in _texts_in(item.value) if text and text in whole]
        return all(overlap.count(text) >= copy for text in copied) if copied else None

    def _choose(self, pointer: str, claims: list[_Claim]) -> Any:
        """The value with the most support. Each chunk that gave it adds its confidence, if that is known."""
        by_value = collections.defaultdict(list)
        for claim in [claim for claim in claims if _has_content(claim.value)] or claims[:1]:
            by_value[_key(claim.value)].append(claim)
        ranked = sorted(by_value.values(), key=lambda same: -sum(map(self._support, same)))
        if len(ranked) > 1:
            self.conflicts[pointer] = [as_plain_data(same[0].value) for same in ranked]
        best = max(ranked[0], key=self._support)
        self._keep(best, pointer)
        return best.value

    def _support(self, claim: _Claim) -> float:
        leaves = self._answers[claim.number].confidence.items()
        return min((share for leaf, share in leaves if lies_within(leaf, claim.pointer)), default=1)

    def _keep(self, claim: _Claim, pointer: str) -> None:
        """Moves what is known about a value, and about those inside it, to its place in the merged value."""
        answer, old = self._answers[claim.number], claim.pointer
        for own in answer.forced:
            if lies_within(own, old):
                self._forced[pointer + own.removeprefix(old)] = None
        for own, share in answer.confidence.items():
            if lies_within(own, old):
                moved = pointer + own.removeprefix(old)
                self.confidence[moved] = min(share, self.confidence.get(moved, 1))

    def _keep_forced(self, pointer: str, claims: list[_Claim]) -> None:
        """Only items of lists move, so any other value has the same pointer in every answer."""
        if any(pointer in self._answers[claim.number].forced for claim in claims):
            self._forced[pointer] = None

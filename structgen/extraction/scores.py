"""How outputs compare with what was expected."""

from __future__ import annotations

import contextlib
import json
import re
import statistics
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from structgen.extras import require

ROUGES = ("rouge1", "rouge2", "rougeL")
UNREADABLE = object()
# Expected texts of so many words on average are prose, which no model gives back word for word.
FREE_TEXT_WORDS = 6

_FENCED = re.compile(r"```[\w-]*\s*(.*?)(?:```|\Z)", re.DOTALL)
_OPENING = re.compile(r"[{\[]")


def _json_in(text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(strict=False)
    for part in [text, *_FENCED.findall(text)]:
        with contextlib.suppress(ValueError, RecursionError):
            yield decoder.decode(part.strip())
    for opening in _OPENING.finditer(text):
        with contextlib.suppress(ValueError, RecursionError):
            yield decoder.raw_decode(text, opening.start())[0]


def fair_parse(text: str, is_valid: Callable[[Any], bool]) -> tuple[Any, bool]:
    """The first valid JSON anywhere in a text, or else the first object, and whether it is valid."""
    fallback = UNREADABLE
    for value in _json_in(text):
        if is_valid(value):
            return value, True
        if fallback is UNREADABLE and isinstance(value, dict):
            fallback = value
    return fallback, False


def fields_of(value: Any, path: str = "") -> dict[str, Any]:
    """The leaves of nested objects, by dotted path."""
    if not isinstance(value, dict) or (path and not value):
        return {path or "value": value}
    found = (fields_of(item, f"{path}.{key}" if path else key) for key, item in value.items())
    return {name: leaf for fields in found for name, leaf in fields.items()}


def free_text_fields(expected: Sequence[Mapping[str, Any]]) -> list[str]:
    words: dict[str, list[int]] = {}
    for fields in expected:
        for name, value in fields.items():
            if isinstance(value, str):
                words.setdefault(name, []).append(len(value.split()))
    return [name for name, counts in words.items() if statistics.fmean(counts) >= FREE_TEXT_WORDS]


def _same(left: Any, right: Any) -> bool:
    """As in JSON, where 1.0 is 1 but true is not."""
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_same, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_same(left[key], right[key]) for key in left)
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def rouge_scorer() -> Any:
    return require("rouge_score.rouge_scorer", "evaluate").RougeScorer(list(ROUGES), use_stemmer=True)


def score(
    outputs: Sequence[tuple[Any, bool]], expected: Sequence[Mapping[str, Any]], free_text: Collection[str]
) -> dict[str, Any]:
    """A field that an output leaves out counts as null. One that can't be read has every field wrong."""
    hits: dict[str, list[bool]] = {}
    overlaps: dict[str, list[Any]] = {}
    scorer = rouge_scorer() if free_text else None
    for (value, _), wanted in zip(outputs, expected, strict=True):
        found = {} if value is UNREADABLE else fields_of(value)
        for name, right in wanted.items():
            if scorer and name in free_text:
                texts = [text if isinstance(text, str) else "" for text in (right, found.get(name))]
                overlaps.setdefault(name, []).extend([scorer.score(*texts)] if texts[0] else [])
            else:
                hits.setdefault(name, []).append(value is not UNREADABLE and _same(found.get(name), right))
    every_hit = [hit for own in hits.values() for hit in own]
    return {
        "valid": statistics.fmean(is_valid for _, is_valid in outputs),
        "accuracy": statistics.fmean(every_hit) if every_hit else None,
        "fields": {name: statistics.fmean(own) for name, own in hits.items()},
        "rouge": {
            name: {kind: statistics.fmean(scores[kind].fmeasure for scores in own) for kind in ROUGES}
            for name, own in overlaps.items()
            if own
        },
    }

"""Scores a model's outputs against the expected values, for `structgen evaluate`.

A field is right if its value is the expected one. A field of free text is scored by ROUGE instead.
"""

from __future__ import annotations

import bisect
import contextlib
import json
import re
import statistics
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from structgen.compilers.json_cursor import lies_within, pointer_of
from structgen.extraction.comparison import OUTCOMES, Comparer
from structgen.extras import require

ROUGES = ("rouge1", "rouge2", "rougeL")
# This stands for the value of an output in which neither valid JSON nor an object was found.
UNREADABLE = object()
# A field whose expected texts average this many words is prose, which no model gives back word for word.
FREE_TEXT_WORDS = 6

_FENCED = re.compile(r"```[\w-]*\s*(.*?)(?:```|\Z)", re.DOTALL)
_OPENING = re.compile(r"[{\[]")


def _json_in(text: str) -> Iterator[Any]:
    """Yields the JSON values in a text: the whole text, each fenced block, and what each bracket opens."""
    decoder = json.JSONDecoder(strict=False)
    for part in [text, *_FENCED.findall(text)]:
        with contextlib.suppress(ValueError, RecursionError):
            yield decoder.decode(part.strip())
    for opening in _OPENING.finditer(text):
        with contextlib.suppress(ValueError, RecursionError):
            yield decoder.raw_decode(text, opening.start())[0]


def fair_parse(text: str, is_valid: Callable[[Any], bool]) -> tuple[Any, bool]:
    """Finds the answer in an output, and says whether it is valid.

    The answer is the first valid JSON anywhere in the text, or else the first object. That is fair to an
    unconstrained model, which may put prose or a code fence around its answer.
    """
    fallback = UNREADABLE
    for value in _json_in(text):
        if is_valid(value):
            return value, True
        if fallback is UNREADABLE and isinstance(value, dict):
            fallback = value
    return fallback, False


def _fields_with_pointers(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str, Any]]:
    """The dotted name, the JSON Pointer and the value of each leaf of nested objects."""
    if not isinstance(value, dict) or (path and not value):
        yield ".".join(path) or "value", pointer_of(list(path)), value
        return
    for key, item in value.items():
        yield from _fields_with_pointers(item, (*path, key))


def fields_of(value: Any) -> dict[str, Any]:
    """The leaves of nested objects, by dotted path."""
    return {name: leaf for name, _, leaf in _fields_with_pointers(value)}


def free_text_fields(expected: Sequence[Mapping[str, Any]]) -> list[str]:
    """The names of the fields whose expected texts are long enough to be prose."""
    word_counts: dict[str, list[int]] = {}
    for fields in expected:
        for name, value in fields.items():
            if isinstance(value, str):
                word_counts.setdefault(name, []).append(len(value.split()))
    return [name for name, counts in word_counts.items() if statistics.fmean(counts) >= FREE_TEXT_WORDS]


def rouge_scorer() -> Any:
    return require("rouge_score.rouge_scorer", "evaluate").RougeScorer(list(ROUGES), use_stemmer=True)


def outcome_of(value: Any, name: str, found: Any, wanted: Any, comparer: Comparer) -> str:
    """How the field with this name has come out in an output's value."""
    outcome = comparer.outcome(found, wanted, name)
    return "wrong" if value is UNREADABLE and outcome == "right" else outcome


def score(
    outputs: Sequence[tuple[Any, bool]],
    expected: Sequence[Mapping[str, Any]],
    free_text: Collection[str],
    comparer: Comparer | None = None,
) -> dict[str, Any]:
    """Scores outputs, as `fair_parse` gives them, against each row's expected fields.

    A field that an output leaves out counts as null. An output that can't be read has every field wrong.
    """
    comparer = comparer or Comparer()
    outcomes: dict[str, list[str]] = {}
    overlaps: dict[str, list[Any]] = {}
    scorer = rouge_scorer() if free_text else None
    for (value, _), expected_fields in zip(outputs, expected, strict=True):
        found_fields = {} if value is UNREADABLE else fields_of(value)
        for name, wanted in expected_fields.items():
            found = found_fields.get(name)
            if scorer and name in free_text:
                field_overlaps = overlaps.setdefault(name, [])
                # A row that expects no text has nothing to overlap with, and is left out of the mean.
                if isinstance(wanted, str) and wanted:
                    field_overlaps.append(scorer.score(wanted, found if isinstance(found, str) else ""))
            else:
                outcomes.setdefault(name, []).append(outcome_of(value, name, found, wanted, comparer))
    hits = {name: [outcome == "right" for outcome in own] for name, own in outcomes.items()}
    every_hit = [hit for field_hits in hits.values() for hit in field_hits]
    return {
        "valid": statistics.fmean(is_valid for _, is_valid in outputs),
        "accuracy": statistics.fmean(every_hit) if every_hit else None,
        "fields": {name: statistics.fmean(field_hits) for name, field_hits in hits.items()},
        "outcomes": {name: {kind: own.count(kind) for kind in OUTCOMES} for name, own in outcomes.items()},
        "rouge": {name: _mean_rouges(scores) for name, scores in overlaps.items() if scores},
    }


def _mean_rouges(scores: list[Any]) -> dict[str, float]:
    return {kind: statistics.fmean(row[kind].fmeasure for row in scores) for kind in ROUGES}


def confidence_auc(
    outputs: Sequence[tuple[Any, Mapping[str, float]]],
    expected: Sequence[Mapping[str, Any]],
    free_text: Collection[str],
    comparer: Comparer | None = None,
) -> float | None:
    """The chance that a right field has more confidence than a wrong one: the area under the ROC curve.

    Each output is a value with the confidence of its leaves. It needs fields of both kinds.
    """
    comparer = comparer or Comparer()
    right: list[float] = []
    wrong: list[float] = []
    for (value, leaves), expected_fields in zip(outputs, expected, strict=True):
        for name, pointer, found in _fields_with_pointers(value):
            shares = [share for leaf, share in leaves.items() if lies_within(leaf, pointer)]
            if shares and name in expected_fields and name not in free_text:
                (right if comparer.outcome(found, expected_fields[name], name) == "right" else wrong).append(
                    min(shares)
                )
    if not right or not wrong:
        return None
    wrong.sort()
    # A tie counts as half.
    beaten = sum(bisect.bisect_left(wrong, share) + bisect.bisect_right(wrong, share) for share in right) / 2
    return beaten / (len(right) * len(wrong))

"""Scores how much of the expected texts and spans an output has, as F1.

A text is scored by its words, as SQuAD scores answers. A list of texts is scored as a set of names.
"""

from __future__ import annotations

import collections
import statistics
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import regex

Span = tuple[int, int]

# Chinese and Japanese are scored by their characters, since they put no spaces between words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_PUNCTUATION = regex.compile(r"[\p{P}\p{S}]")
_ARTICLES = {"a", "an", "the"}


def _words(text: Any) -> tuple[str, ...]:
    plain = _PUNCTUATION.sub("", text.casefold()) if isinstance(text, str) else ""
    return tuple(word for word in _WORD.findall(plain) if word not in _ARTICLES)


def _f1(shared: int, found: int, wanted: int) -> float:
    return 2 * shared / (found + wanted) if found + wanted else 1.0


def _text_f1(found: Any, wanted: Any) -> float:
    left, right = collections.Counter(_words(found)), collections.Counter(_words(wanted))
    return _f1((left & right).total(), left.total(), right.total())


def _of_sets(pairs: Sequence[tuple[set[Any], set[Any]]]) -> dict[str, float]:
    """The scores over the items of all rows together. Each pair has what was found, and what was wanted."""
    shared = sum(len(found & wanted) for found, wanted in pairs)
    found, wanted = (sum(len(pair[side]) for pair in pairs) for side in (0, 1))
    return {
        "precision": shared / (found or 1),
        "recall": shared / (wanted or 1),
        "f1": _f1(shared, found, wanted),
    }


def _names(items: Any) -> set[tuple[str, ...]]:
    return set(map(_words, items)) if isinstance(items, list) else set()


def f1_by_field(
    found: Sequence[Mapping[str, Any]], expected: Sequence[Mapping[str, Any]]
) -> dict[str, float]:
    """The F1 of each field whose expected values are texts, or lists of texts. Both have a row's fields."""
    by_field = collections.defaultdict(list)
    for found_fields, expected_fields in zip(found, expected, strict=True):
        for name, wanted in expected_fields.items():
            by_field[name].append((found_fields.get(name), wanted))
    scores = {}
    for name, pairs in by_field.items():
        given = [wanted for _, wanted in pairs if wanted not in (None, [])]
        if given and all(isinstance(wanted, str) for wanted in given):
            scores[name] = statistics.fmean(_text_f1(*pair) for pair in pairs)
        elif given and all(
            isinstance(own, list) and all(isinstance(item, str) for item in own) for own in given
        ):
            scores[name] = _of_sets([(_names(left), _names(right)) for left, right in pairs])["f1"]
    return scores


def span_scores(
    found: Sequence[Collection[Span]], expected: Sequence[Collection[Span] | None]
) -> dict[str, float] | None:
    """How well the offsets of the quotes match, in the rows that list their spans, if any do."""
    pairs = [
        (set(own), set(wanted)) for own, wanted in zip(found, expected, strict=True) if wanted is not None
    ]
    return _of_sets(pairs) if pairs else None

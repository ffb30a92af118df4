"""Reads the numbers in a text as `Decimal`s, with their signs and scales.

One amount has several spans, such as "$1,200" and "1,200", because a model may copy either. All of them read
as the same value.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import regex

from structgen.compilers.quotes import affixes, locales, numerals
from structgen.compilers.quotes.numerals import Numeral
from structgen.compilers.quotes.reading import Reading, agreed

# A sign or a currency stands at most this far before the digits.
_REACH = 16
_LETTER_SCALES = {"k": 3, "m": 6, "mm": 6, "b": 9}
# Such digits end a name, as in "A4", or are an exponent.
_AFTER_A_LETTER = regex.compile(r"(?<=[\p{Lu}\p{Ll}_]|\d[eE][-+]?)")
# A contract restates an amount in brackets, as in "five dollars ($5)", and does not mean to negate it.
_RESTATED = regex.compile(r"(?i)(?<=\b(?:dollars?|euros?|pounds?|sterling|cents?|francs?|percent)\s*)")
# Brackets may hold an aside if they follow a number, as in "54.2 (10.3)", or if the sentence goes on.
_AFTER_A_NUMBER, _IN_PROSE = regex.compile(r"(?<=\d(?:\s?\p{Sc})? ?)"), regex.compile(r"\s\p{Ll}")
_CITED = regex.compile(r"(?<=\[[\d,\s-]{0,40})")


class _Habit(NamedTuple):
    """A text's decimal mark. It is unsure if only numbers that might be clauses or times show it."""

    point: str | None
    is_sure: bool


class _Amount:
    """A numeral with what stands around it."""

    def __init__(self, text: str, numeral: Numeral, locale: str | None) -> None:
        self._patterns = affixes.patterns_for(locale)
        before = self._patterns.before.match(text, max(numeral.start - _REACH, 0), numeral.start)
        after = self._patterns.after.match(text, numeral.end)
        assert before and after
        self._text, self._numeral, self._before, self._after = text, numeral, before, after
        self._is_money = bool(before["currency"] or after["currency"])
        self._power = int(after["exponent"] or 0)
        if after["word"]:
            self._power = locales.scales(locale).get(after["word"].casefold(), 0)
        elif after["letter"] and self._is_money:  # Otherwise, "5m" is more likely a length.
            self._power = _LETTER_SCALES[after["letter"].strip().lower()]

    def evidence(self) -> _Habit | None:
        """The decimal mark that this number shows, if it can have only one."""
        start, end, values, is_doubtful = self._numeral
        if len(values) != 1 or is_doubtful or _CITED.match(self._text, start):
            return None
        marks = sum(map(self._text[start:end].count, ".,"))
        return _Habit(next(iter(values)), is_sure=self._is_money or marks > 1)

    def _magnitude(self, habit: _Habit, only_whole: bool) -> tuple[Decimal, bool]:
        """The value without its sign, and whether the decimal mark is in doubt."""
        values = self._numeral.values
        if self._power:
            values = {mark: Decimal(format(value.scaleb(self._power), "f")) for mark, value in values.items()}
        if len(set(values.values())) == 1:
            return next(iter(values.values())), False
        # Three places are rare in money, and a whole number can't have them.
        grouped = max(values.values())
        likelier = grouped if (only_whole or self._is_money) and not self._power else values["."]
        if habit.point in values and (habit.is_sure or values[habit.point] in (grouped, likelier)):
            return values[habit.point], False
        return likelier, True

    def _is_doubtful(self) -> bool:
        text, (start, end, _, is_doubtful) = self._text, self._numeral
        may_be_scaled = self._after["letter"] not in (None, "m") and not self._power
        has_doubt_around = self._patterns.doubt_before.match(text, start) or self._patterns.doubt_after.match(
            text, end
        )
        return bool(is_doubtful or may_be_scaled or has_doubt_around or self._before["dash"])

    def _spans(self) -> list[tuple[int, int]]:
        """The digits with or without each affix but brackets, the widest first. A scale is never left out."""
        before, after, numeral = self._before, self._after, self._numeral
        starts = {numeral.start, *before.starts("currency"), *before.starts("minus"), *before.starts("dash")}
        if not before["bracket"]:
            starts.add(before.start())
        ends = {after.end("scaled") if self._power else numeral.end}
        if self._power or not after["letter"]:
            ends |= {after.end("scaled"), after.end("unbracketed")}
        spans = itertools.product(sorted(starts), sorted(ends, reverse=True))
        return [(start, end) for start, end in spans if "(" not in self._text[start:end]]

    def _bracketed(self) -> tuple[int, int] | None:
        """The span with its brackets, if they may be an accountant's way to write a negative amount."""
        before, after = self._before, self._after
        if not before["bracket"] or not after["bracket"] or after["percent"]:
            return None
        return None if _RESTATED.match(self._text, before.start("bracket")) else (before.start(), after.end())

    def readings(self, habit: _Habit, only_whole: bool) -> Iterator[Reading]:
        before, numeral, text = self._before, self._numeral, self._text
        if not before["currency"] and _AFTER_A_LETTER.match(text, numeral.start):
            return
        value, is_unsure = self._magnitude(habit, only_whole)
        if only_whole and value != value.to_integral_value():
            return
        is_unsure, spans, signed = is_unsure or self._is_doubtful(), self._spans(), self._bracketed()
        if (
            signed
            and not self._is_money
            and text[numeral.start : numeral.end].isdecimal()
            and not before["minus"]
        ):
            # "(30)" is a loss in a table, and thirty in a sentence. The span says which is meant.
            yield Reading(*signed, value.copy_negate(), ambiguous=True)
            signed, is_unsure = None, True
        elif signed:
            is_unsure = is_unsure or bool(
                _AFTER_A_NUMBER.match(text, signed[0]) or _IN_PROSE.match(text, signed[1])
            )
        elif before["minus"] or before["dash"] or self._after["minus"]:
            signed = spans[0]
        if signed is None:
            yield from (Reading(*span, value, is_unsure) for span in spans)
            return
        for span in dict.fromkeys([signed, *spans]):
            if span == signed or regex.search(affixes.MINUS, text[span[0] : numeral.start]):
                yield Reading(*span, value.copy_negate(), is_unsure)
            else:
                yield Reading(*signed, value.copy_negate(), is_unsure, written=span)


def _habit_of(amounts: list[_Amount]) -> _Habit:
    evidence = [shown for amount in amounts if (shown := amount.evidence())]
    sure = [shown for shown in evidence if shown.is_sure]
    return agreed(sure or evidence) or _Habit(None, is_sure=False)


def find(text: str, locale: str | None, only_whole: bool) -> Iterator[Reading]:
    amounts = [_Amount(text, numeral, locale) for numeral in numerals.find(text, locale)]
    habit = _Habit(locales.decimal_mark(locale), is_sure=True) if locale else _habit_of(amounts)
    for amount in amounts:
        yield from amount.readings(habit, only_whole)

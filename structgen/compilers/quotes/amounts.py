"""Finds the numbers in a text, with their signs, currencies and scales, and reads each as a `Decimal`.

One amount has several spans, such as "$1,200" and "1,200", because a model may copy either. All of them read
as the same value, and no span is a part of its digits.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import regex

from structgen.compilers.quotes import locales
from structgen.compilers.quotes.reading import Reading, agreed

# The lookbehind keeps "No.5" and "wait...5" from reading as a half.
_DIGITS = regex.compile(r"(?:(?<![\w.])\.)?\d+(?:[.,'\u2019\u00a0\u202f\u2009]\d+)*")
_SPACED_DIGITS = regex.compile(r"(?<!\d[.,/:-]?)\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?![.,]?\d)")
_LISTED_DIGITS = regex.compile(r"\d+(?:\.\d+)*")
_DATE_OF_DIGITS = regex.compile(r"(?<!\d)(?:\d{4}([-/])\d\d?\1\d\d?|\d\d?([-/])\d\d?\2(?:\d\d){1,2})(?!\d)")
_LETTER_BEFORE = regex.compile(r"(?<=[\p{Lu}\p{Ll}_]|\d[eE][-+]?)")
# Longer runs of digits are codes, and not amounts.
_LONGEST = 60
# A sign or a currency stands at most this far before the digits.
_REACH = 16
_MINUS = r"[-\u2212\u2013]"
_GAP = r"[^\S\n\r\f\t]"
# A contract restates an amount in brackets, as in "five dollars ($5)", and does not mean to negate it.
_RESTATED = regex.compile(r"(?i)(?<=\b(?:dollars?|euros?|pounds?|sterling|cents?|francs?|percent)\s*)")
_IN_PROSE = regex.compile(r"\s\p{Ll}")


def _grammar(point: str, separator: str) -> regex.Pattern[str]:
    """Digits in groups of three, or of two as in India, with an optional fraction."""
    group = rf"[{separator}'\u2019\s]"
    whole = rf"\d*|(?!0)\d{{1,3}}(?:{group}\d{{3}})+|(?!0)\d\d?(?:{group}\d\d)+{group}\d{{3}}"
    return regex.compile(rf"({whole})(?:[{point}](\d+))?")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


class _Numeral(NamedTuple):
    """A run of digits, with its value under each decimal mark that it can have."""

    start: int
    end: int
    values: dict[str, Decimal]
    # The digits may instead be several numbers, or a part of a larger one.
    is_doubtful: bool = False


def _numeral(found: regex.Match[str]) -> _Numeral:
    values = {}
    for point, grammar in _GRAMMARS.items():
        if len(found[0]) <= _LONGEST and (parts := grammar.fullmatch(found[0])):
            values[point] = Decimal(f"0{''.join(filter(str.isdecimal, parts[1]))}.{parts[2] or ''}")
    return _Numeral(*found.span(), values)


def _unspaced_numerals(text: str) -> Iterator[_Numeral]:
    in_dates = {at for found in _DATE_OF_DIGITS.finditer(text) for at in range(*found.span())}
    for found in _DIGITS.finditer(text):
        if found.start() in in_dates:
            continue
        if (whole := _numeral(found)).values:
            yield whole
        else:
            # It may be a list, such as "1,2,3". A version or a date such as "3.2.2024" gives nothing.
            pieces = map(_numeral, _LISTED_DIGITS.finditer(text, *found.span()))
            yield from (piece._replace(is_doubtful=True) for piece in pieces if piece.values)


def _numerals(text: str, locale: str | None) -> Iterator[_Numeral]:
    """In "2 100,00", the space may part thousands, or two columns of a table. Both readings are offered."""
    part_is_doubtful: dict[int, bool] = {}
    for found in _SPACED_DIGITS.finditer(text):
        # Those who write a decimal point seldom part their thousands with a space.
        is_one = "." not in found[0] and (not locale or locales.decimal_mark(locale) == ",")
        is_one = is_one or bool(locale and locales.groups_with_blanks(locale))
        if (whole := _numeral(found)).values:
            yield whole._replace(is_doubtful=not is_one)
            part_is_doubtful |= dict.fromkeys(range(*found.span()), is_one)
    for numeral in _unspaced_numerals(text):
        yield numeral._replace(is_doubtful=True) if part_is_doubtful.get(numeral.start) else numeral


@lru_cache(maxsize=16)
def _affixes(locale: str | None) -> tuple[regex.Pattern[str], regex.Pattern[str]]:
    """What may stand before the digits, which is matched backwards, and what may stand after them."""
    currency = r"(?P<currency>(?<![\p{Lu}\p{Ll}])\L<signs>(?![\p{Lu}\p{Ll}])|(?:\b[A-Z]{1,3})?\p{Sc})"
    # A hyphen after a word or a number joins or makes a range. A loose dash is a sign only after a label.
    sign = rf"(?:(?P<minus>(?<![\w%)]|{_MINUS}){_MINUS})|(?P<dash>(?<=:\s*|\t|  ){_MINUS}{_GAP})|\+)"
    opening = r"(?P<bracket>\()"
    before = (
        rf"(?r)(?:{currency}{_GAP}*{opening}{_GAP}?|(?:{opening}{_GAP}?)?"
        rf"(?:{currency}{_GAP}*(?P<minus>{_MINUS})|{sign}?(?:{currency}{_GAP}*)?))"
    )
    scale = rf"(?:{_GAP}?(?i:(?P<long>\L<long>)|(?P<short>\L<short>))(?![\p{{Lu}}\p{{Ll}}])\.??)"
    after = (
        rf"(?:[eE](?P<exponent>[-+]?\d{{1,2}})\b|{scale}|[.,]{_MINUS}{{1,2}}|(?P<minus>{_MINUS})(?!\S))?"
        rf"(?P<scaled>)(?:\.?{_GAP}?{currency}(?!\d)|{_GAP}?%)?(?:{_GAP}?(?P<bracket>\)))?(?P<credit>{_GAP}CR\b)?"
    )
    signs, long, short = (
        locales.currency_signs(locale),
        *(locales.scales(locale, n) for n in ("long", "short")),
    )
    return regex.compile(before, signs=signs), regex.compile(after, signs=signs, long=long, short=short)


class _Amount:
    """A numeral with what stands around it."""

    def __init__(self, text: str, numeral: _Numeral, locale: str | None) -> None:
        patterns = _affixes(locale)
        before = patterns[0].match(text, max(numeral.start - _REACH, 0), numeral.start)
        after = patterns[1].match(text, numeral.end)
        assert before and after  # Both patterns match the empty text.
        self._text, self._numeral, self._before, self._after = text, numeral, before, after
        self._locale = locale
        self._is_money = bool(before["currency"] or after["currency"])
        # Without a currency, "5 m" is more likely a length than five million.
        short = after["short"] or ""
        self._is_scaled = bool(after["long"] or len(short) > 1 or (short and self._is_money))
        self._may_be_scaled = short in ("k", "K", "M", "B") and not self._is_scaled

    def _magnitude(self, point: str | None, only_whole: bool) -> tuple[Decimal | None, bool]:
        """The value without its sign, and whether the decimal mark is in doubt."""
        values = {mark: self._scaled(value) for mark, value in self._numeral.values.items()}
        if len(set(values.values())) == 1:
            return next(iter(values.values())), False
        if point in values:
            return values[point], False
        # Three places are rare in money, and a whole number can't have them.
        is_grouped = (only_whole or self._is_money) and not self._is_scaled
        return max(values.values()) if is_grouped else values["."], True

    def _scaled(self, value: Decimal) -> Decimal:
        power = int(self._after["exponent"] or 0)
        if self._is_scaled:
            length = "long" if self._after["long"] else "short"
            power = locales.scales(self._locale, length)[self._after[length].casefold()]
        return Decimal(format(value.scaleb(power), "f")) if power else value

    def _spans(self) -> Iterator[tuple[int, int]]:
        """The digits with or without each affix. A scale is never left out."""
        before, after, numeral = self._before, self._after, self._numeral
        starts = {numeral.start, *before.starts("currency"), *before.starts("minus"), *before.starts("dash")}
        ends = {after.end("scaled") if self._is_scaled or after["exponent"] else numeral.end}
        if self._is_scaled or not after["short"]:
            closing = min([*after.starts("bracket"), *after.starts("credit"), after.end()])
            ends |= {after.end("scaled"), len(self._text[numeral.end : closing].rstrip()) + numeral.end}
        if not before["bracket"]:
            starts.add(before.start())
        for start, end in itertools.product(sorted(starts), sorted(ends)):
            if "(" not in self._text[start:end]:
                yield start, end

    def readings(self, point: str | None, only_whole: bool) -> Iterator[Reading]:
        before, after, numeral, text = self._before, self._after, self._numeral, self._text
        if not before["currency"] and _LETTER_BEFORE.match(text, numeral.start):
            return  # The digits end a name, such as "A4", or are an exponent.
        value, is_unsure = self._magnitude(point, only_whole)
        if value is None or (only_whole and value != value.to_integral_value()):
            return
        # A credit is negative in some books, and positive in others.
        is_unsure = (
            is_unsure or numeral.is_doubtful or self._may_be_scaled or bool(before["dash"] or after["credit"])
        )
        spans = list(self._spans())
        signed = None
        if before["bracket"] and after["bracket"] and not _RESTATED.match(text, before.start()):
            signed = before.start(), after.end("bracket")
            if not self._is_money and text[numeral.start : numeral.end].isdecimal():
                # "(30)" is a loss in a table, and thirty in a sentence. The span says which is meant.
                yield Reading(*signed, value.copy_negate(), True)
                signed, is_unsure = None, True
            else:
                is_unsure = is_unsure or bool(_IN_PROSE.match(text, signed[1]))
        elif before["minus"] or before["dash"] or after["minus"]:
            signed = spans[0][0], max(end for _, end in spans)
        if signed is None:
            yield from (Reading(*span, value, is_unsure) for span in spans)
            return
        for span in dict.fromkeys([signed, *spans]):
            has_sign = span == signed or regex.search(_MINUS, text[span[0] : span[1]].rstrip(",.-"))
            if has_sign:
                yield Reading(*span, value.copy_negate(), is_unsure)
            else:
                yield Reading(*signed, value.copy_negate(), is_unsure, written=span)


def habitual_point(text: str) -> str | None:
    """The decimal mark that the text's own numbers show, if they all show the same one."""
    numerals = (numeral for numeral in _unspaced_numerals(text) if not numeral.is_doubtful)
    return agreed(next(iter(numeral.values)) for numeral in numerals if len(numeral.values) == 1)


def find(text: str, locale: str | None, point: str | None, only_whole: bool) -> Iterator[Reading]:
    """`point` is the decimal mark that settles a numeral such as "1.234", if one is known."""
    for numeral in _numerals(text, locale):
        yield from _Amount(text, numeral, locale).readings(point, only_whole)

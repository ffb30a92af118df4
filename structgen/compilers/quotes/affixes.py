"""The patterns for what stands around a number's digits: signs, brackets, currencies and scales."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import regex

from structgen.compilers.quotes import locales

MINUS = r"[-\u2010\u2011\u2212\u2013]"
_GAP = r"[^\S\n\r\f\t]"
_LETTER = r"[\p{Lu}\p{Ll}]"
_CURRENCY = rf"(?P<currency>(?<!{_LETTER})\L<signs>(?!{_LETTER})|(?:\b[A-Z]{{1,3}})?\p{{Sc}})"
# A currency that a gap parts from these digits, and that follows other digits, belongs to those.
_LEADING_CURRENCY = rf"(?:{_CURRENCY}|(?<!\d{_GAP}?){_CURRENCY}{_GAP}+)"
# A hyphen after a word or a number joins or makes a range. A loose dash is a sign only after a label.
_SIGN = rf"(?:(?P<minus>(?<![\w%)]|{MINUS}){MINUS})|(?P<dash>(?<=:\s*|\t|  ){MINUS}{_GAP})|\+)"
_OPENING = rf"(?P<bracket>\(){_GAP}?"
_BEFORE = (
    rf"(?r)(?:{_LEADING_CURRENCY}{_OPENING}"
    rf"|(?:{_OPENING})?(?:{_LEADING_CURRENCY}(?P<minus>{MINUS})|{_SIGN}?{_LEADING_CURRENCY}?))"
)
# A line may break before a word such as "million". A letter is a scale only if it touches the digits.
_SCALE_WORD = rf"(?:\s{{0,3}}|-)(?P<word>(?i:\L<scales>))(?!{_LETTER})"
_SCALE = rf"(?:{_SCALE_WORD}|(?P<letter>[kKmMbB]|MM|{_GAP}MM)(?![\w&]|-\w))"
_AFTER = (
    rf"(?:[eE](?P<exponent>[-+]?\d{{1,2}})\b|{_SCALE}|[.,]{MINUS}{{1,2}}|(?P<minus>{MINUS})(?!\S))?(?P<scaled>)"
    rf"(?:\.?{_GAP}?{_CURRENCY}(?!\d)(?P<minus>{MINUS}(?!\S))?|{_GAP}?(?P<percent>%))?(?P<unbracketed>)"
    rf"(?:{_GAP}?(?P<bracket>\)))?"
)
# After or before each of these, the digits may be only a part of the number, or may have a sign or a scale.
_DOUBTS_AFTER = [
    rf"\)?{_GAP}?C[Rr]\b",  # A credit is negative in some books, and positive in others.
    rf"{_GAP}{MINUS}{_GAP}*(?:\n|$)|{MINUS}[A-Z]\b",  # A till may print a minus so.
    rf"{_GAP}[KMB](?![\w&.-])",
    rf"\s?(?:{MINUS}|to|and|or|bis)\s?\p{{Sc}}?\d[\d.,]*{_SCALE_WORD}",  # The range "5 to 10 million".
    r"\s?[\u00d7x*\u00b7]\s?10(?:\^|[\u207b\u00b9\u00b2\u00b3\u2070-\u2079])",  # It has a power of ten.
    r"\s?[\u00bc-\u00be\u2150-\u215e]|\s\d/\d\b(?!/)",  # A fraction follows.
    r"[\p{Sc}万萬亿億千]\d",  # It goes on, as "12€50" does.
]
_DOUBTS_BEFORE = [r"\d[\p{Sc}万萬亿億千]", r"[▲△]\s?", rf"\bT(?:€|EUR){_GAP}?", r"<\p{Sc}?(?=[\d.,]+>)"]


class Patterns(NamedTuple):
    """`before` is matched backwards from the digits. It and `after` also match the empty text."""

    before: regex.Pattern[str]
    after: regex.Pattern[str]
    doubt_before: regex.Pattern[str]
    doubt_after: regex.Pattern[str]


@lru_cache(maxsize=16)
def patterns_for(locale: str | None) -> Patterns:
    signs, scales = locales.currency_signs(locale), list(locales.scales(locale))
    return Patterns(
        regex.compile(_BEFORE, signs=signs),
        regex.compile(_AFTER, signs=signs, scales=scales),
        regex.compile(f"(?<={'|'.join(_DOUBTS_BEFORE)})"),
        regex.compile("|".join(_DOUBTS_AFTER), scales=scales),
    )

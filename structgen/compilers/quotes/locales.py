"""How numbers and dates are written around the world, from the Unicode CLDR data that Babel ships.

A `locale` here is a name such as "de_DE", or None if the user gave none.
"""

from __future__ import annotations

import collections
import unicodedata
from functools import lru_cache

import babel
import babel.numbers
import regex

from structgen.errors import UsageError

# The names of months, weekdays and currencies are known in these languages, and in the given locale's.
LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "pl", "cs", "sv", "da", "nb", "fi", "tr", "ru", "uk")
# Words such as "million" are known in these. Where two disagree, the later one wins.
_SCALE_LANGUAGES = ("zh", "zh_Hant", "nl", "it", "pt", "es", "fr", "de", "en")
# People write the rest too, although CLDR lacks them.
_MORE_SCALES = {
    "tsd": 3,
    "teur": 3,
    "lakh": 5,
    "lakhs": 5,
    "mn": 6,
    "mln": 6,
    "crore": 7,
    "crores": 7,
    "bn": 9,
    "bln": 9,
}
_MORE_MONTHS = {"jänner": [1], "maerz": [3], "mrz": [3], "sept": [9]}
_MORE_CURRENCY_SIGNS = ("Euro", "Rs", "Rs.", "Fr.", "円", "元", "원")


def _locale(name: str) -> babel.Locale:
    return babel.Locale.parse(name.replace("-", "_"))


def checked(name: object) -> str:
    """The locale's name in one spelling, so that "de-DE" and "de_DE" are the same setting."""
    try:
        return str(_locale(str(name)))
    except (ValueError, babel.UnknownLocaleError):
        raise UsageError(
            f'locale={name!r:.60} is not known. Give a name such as "de_DE" or "en_US".'
        ) from None


def _known(locale: str | None) -> list[babel.Locale]:
    return [_locale(name) for name in (*LANGUAGES, "en_GB", *filter(None, [locale]))]


def _plain(word: str) -> str:
    return word.casefold().rstrip(".")


def decimal_mark(locale: str) -> str:
    return babel.numbers.get_decimal_symbol(_locale(locale))


def groups_with_blanks(locale: str) -> bool:
    return babel.numbers.get_group_symbol(_locale(locale)).isspace()


def date_order(locale: str) -> str:
    """The order of the day, the month and the year in a date of digits, such as "dMy"."""
    pattern = _locale(locale).date_formats["short"].pattern
    return "".join(sorted("dMy", key=pattern.index))


def _months_of(language: babel.Locale) -> dict[str, int]:
    tables = [widths[width] for widths in language.months.values() for width in ("wide", "abbreviated")]
    found = {_plain(name): number for table in tables for number, name in table.items()}
    # People often type a name without its accents.
    return {
        regex.sub(r"\p{M}", "", unicodedata.normalize("NFD", name)): number for name, number in found.items()
    } | found


@lru_cache(maxsize=16)
def months(locale: str | None) -> dict[str, list[int]]:
    """The months that each name may mean, by the name in lower case. The given locale's meaning wins."""
    found: dict[str, list[int]] = collections.defaultdict(list)
    for language in _known(None):
        for name, number in _months_of(language).items():
            if number not in found[name]:
                found[name].append(number)
    own = _months_of(_locale(locale)) if locale else {}
    return _MORE_MONTHS | found | {name: [number] for name, number in own.items()}


@lru_cache(maxsize=16)
def weekdays(locale: str | None) -> set[str]:
    tables = [own.days["format"][width] for own in _known(locale) for width in ("wide", "abbreviated")]
    return {_plain(name) for table in tables for name in table.values()}


@lru_cache(maxsize=16)
def currency_signs(locale: str | None) -> list[str]:
    """The ISO codes, and the signs that are letters, such as "kr". One letter alone would be any word."""
    signs = {sign for own in _known(locale) for sign in own.currency_symbols.values() if len(sign) > 1}
    return sorted({*signs, *_MORE_CURRENCY_SIGNS, *_locale("en").currencies})


def _scales_of(name: str) -> dict[str, int]:
    found = {}
    for length in ("short", "long"):
        for patterns in _locale(name).compact_decimal_formats[length].values():
            for magnitude, pattern in patterns.items():
                word = _plain(pattern.pattern.lstrip("0").strip().replace("'", ""))
                # One or two letters, such as "M" or "mi", are more often a unit.
                if len(word) > 2 or regex.fullmatch(r"\p{Lo}+", word):
                    # The pattern "00 million" for 10000000 has one 0 for each digit that stays.
                    found[word] = len(magnitude) - pattern.pattern.count("0")
    return found


@lru_cache(maxsize=16)
def scales(locale: str | None) -> dict[str, int]:
    """The power of ten of each word such as "million", in lower case.

    The given locale wins, and then English, since a German "Billion" is a trillion.
    """
    found = {word: power for name in _SCALE_LANGUAGES for word, power in _scales_of(name).items()}
    found.pop("mil")  # It is a thousand in Spanish, and a million in English.
    return found | _MORE_SCALES | (_scales_of(locale) if locale else {})

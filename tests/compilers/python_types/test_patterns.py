"""The builders of patterns, against every text of a small size."""

import itertools
import random
import re
from decimal import Decimal

from generators import seeds

from structgen.compilers.python_types import patterns


def random_ranges(low, high):
    for rng in map(random.Random, seeds(30)):
        ends = [rng.randint(low, high) // step * step for step in rng.choices([1, 10, 100], k=2)]
        yield min(ends), max(ends)


def matching(pattern, texts):
    return set(filter(re.compile(pattern).fullmatch, texts))


def test_a_range_of_integers_has_one_spelling_for_each():
    texts = [*map(str, range(-1300, 1300)), "-0", "00", "07", "-07", "+7", ""]
    for low, high in random_ranges(-1200, 1200):
        assert matching(patterns.signed(low, high, patterns.naturals), texts) == {
            *map(str, range(low, high + 1))
        }


def test_a_range_of_decimals_has_any_number_of_last_zeros():
    tails = ["".join(digits) for size in range(5) for digits in itertools.product("0159", repeat=size)]
    texts = [f"{whole}.{tail}".rstrip(".") for whole in range(12) for tail in tails]
    for low, high in random_ranges(0, 11_000):
        units = {text: Decimal(text) * 1000 for text in texts}
        expected = {text for text, count in units.items() if low <= count <= high and count % 1 == 0}
        assert matching(patterns.decimals(low, high, 3), texts) == expected


def test_other_words_are_all_but_the_given_ones_in_any_case():
    texts = {"".join(word) for size in range(6) for word in itertools.product("abAB1", repeat=size)}
    expected = {t for t in texts if t[:1].isalpha() and len(t) <= 4 and t.lower() not in ("ab", "abb", "b")}
    assert matching(patterns.other_than(["ab", "abb", "b"], "abcABC", "abcABC1", 4), texts) == expected

"""Regexes and schema patterns, with Python's `re` as the judge of what they match."""

import itertools
import random
import re

import pytest
from generators import random_regex, seeds
from support import byte_vocabulary, dumps, judge, walk, wordy_vocabulary

import structgen
from structgen import JsonSchema, Regex

# These are all the texts of up to four characters over a small alphabet.
TEXTS = ["".join(symbols) for length in range(5) for symbols in itertools.product("abé \n", repeat=length)]


def test_verdicts_equal_fullmatch_on_random_regexes():
    matches = 0
    for seed in seeds(300):
        pattern = random_regex(random.Random(seed), 4)
        ours, theirs = judge(Regex(pattern)), re.compile(pattern).fullmatch
        for text in TEXTS:
            assert ours(text) == bool(theirs(text)), (pattern, text)
            matches += ours(text)
    assert matches > 1000


def test_schema_patterns_equal_search_where_the_dialects_agree():
    for seed in seeds(200):
        pattern = random_regex(random.Random(seed), 3)
        positive = judge({"type": "string", "pattern": pattern})
        negative = judge({"type": "string", "not": {"pattern": pattern}})
        for text in TEXTS:
            found = {bool(re.search(pattern, text, flags)) for flags in (0, re.ASCII)}
            verdicts = positive(dumps(text)), negative(dumps(text))
            # On these texts the dialects may differ. A text on which they do is allowed neither by the
            # pattern nor by its negation.
            if "é" in text or text.endswith("\n") or (not text and r"\B" in pattern):
                assert (not verdicts[0] or found == {True}) and (not verdicts[1] or found == {False})
            else:
                assert verdicts == (True in found, False in found), (pattern, text)


@pytest.mark.parametrize(
    "pattern",
    [
        r"\d{2,3}-\w+\s\D",
        r"(?i)straße|[k-s]+|ǅ",
        r"(?ai)[^k]\w",
        r"(?x) a \  b [ ]+ # comment",
        r"[]a-]|[^]]x|a{,2}|a{|b{1|\101\0|\N{EM DASH}",
        r"(?P<name>a)(?#note)+?(?s:.)(?-i:b)",
        r"[\s\S][^\W\d][\b]\U0001F980",
        r"((?!ab).){3}(?<!c)",
        r"(?=.*\d)(?=.*[a-z]).{4,8}",
        "|".join(f"word{number}" for number in range(20)),
    ],
)
def test_syntax_means_what_it_does_in_re(pattern):
    """Random outputs match in `re`, and a small change to one gets the same verdict from both."""
    guide, rng = structgen.compile(Regex(pattern), wordy_vocabulary()), random.Random(0)
    accepts = judge(Regex(pattern))
    for _ in range(60):
        text = walk(guide, rng, 24)
        assert re.fullmatch(pattern, text)
        at = rng.randrange(len(text) + 1)
        changed = text[:at] + rng.choice(["", "K", "\u212a", "ſ", "٣", " ", "a", "]"]) + text[at + 1 :]
        assert accepts(changed) == bool(re.fullmatch(pattern, changed)), changed


def test_flags_and_compiled_patterns():
    assert judge(Regex("a.b", re.I | re.S))("A\nB")
    assert judge(re.compile("é", re.I))("É")
    assert not judge(Regex(r"\d", re.A))("٣")


@pytest.mark.parametrize(
    ("pattern", "valid", "invalid"),
    [
        (r"^\d+$", "12", "٣"),
        (r"^\w+$", "a_1", "é"),
        ("^a$", "a", "a\n"),
        ("^.$", "🦀", "\r"),
        (r"^\ud83e\udd80\u{41}\cJ$", "🦀A\n", "🦀A"),
        (r"^\p{Lu}\P{L}$", "É1", "é1"),
        ("^[^]$|[]", "\n", ""),
        (r"(?<=^a+)b", "aab", "cab"),
        (r"^[\w-.]+$", "a-.", "a,"),
    ],
)
def test_schema_patterns_are_ecma(pattern, valid, invalid):
    accepts = judge(JsonSchema({"type": "string", "pattern": pattern}))
    assert accepts(dumps(valid))
    assert not accepts(dumps(invalid))


@pytest.mark.parametrize(
    ("pattern", "error", "carets"),
    [
        (r"(\w)-\1", structgen.UnsupportedError, "       ^^ a back-reference"),
        (r"(?P<x>a)(?P=x)", structgen.UnsupportedError, "          ^^^^^^ a back-reference"),
        ("a*+", structgen.UnsupportedError, "   ^^ a possessive"),
        ("(?>a)", structgen.UnsupportedError, "  ^^^ an atomic"),
        ("a(b", structgen.ConstraintError, "   ^ this group is not closed"),
        ("a)", structgen.ConstraintError, "   ^ this closes no group"),
        ("[z-a]", structgen.ConstraintError, "   ^^^ this range"),
        ("a**", structgen.ConstraintError, "    ^ there is nothing to repeat"),
        ("a(?i)b", structgen.ConstraintError, "   ^ global flags"),
    ],
)
def test_errors_point_at_the_place(pattern, error, carets):
    with pytest.raises(error) as raised:
        structgen.compile(Regex(pattern), byte_vocabulary())
    assert f"\n  {pattern}\n{carets}" in str(raised.value)


@pytest.mark.parametrize("pattern", ["a(?=b)c", r"[^\s\S]", r"a\bb", "(?=(aa)*$)a(aa)*", "\ud800"])
def test_a_regex_with_no_match_is_unsatisfiable(pattern):
    with pytest.raises(structgen.UnsatisfiableError):
        structgen.compile(Regex(pattern), byte_vocabulary())

"""Masks must equal those that naive matchers give."""

import itertools
import random
import re

import pytest
from generators import random_guides, random_regex, seeds
from support import (
    EOS,
    SINGLE_BYTES,
    allowed,
    allowed_one_by_one,
    tokens_needed,
    vocabulary_with,
    walk,
    wordy_vocabulary,
)

import structgen
from structgen import JsonSchema, Regex


def assert_naive(matcher, options):
    assert options == allowed_one_by_one(matcher)
    free = matcher._without_budget()
    assert allowed(free) == allowed_one_by_one(free)


def finite_language(pattern):
    """Returns the texts of up to four characters from "ab " that `re` matches, and a pattern for them."""
    texts = ("".join(symbols) for length in range(5) for symbols in itertools.product("ab ", repeat=length))
    return {text for text in texts if re.fullmatch(pattern, text)}, rf"(?=[ab ]{{0,4}}\Z)(?:{pattern})"


def test_masks_equal_those_of_a_listed_language():
    pieces = ["".join(symbols) for length in (2, 3) for symbols in itertools.product("ab ", repeat=length)]
    vocabulary, texts = vocabulary_with(*pieces), [*SINGLE_BYTES, None, *map(str.encode, pieces)]
    states = 0
    for seed in seeds(300):
        language, pattern = finite_language(random_regex(random.Random(seed), 4))
        if not language:
            with pytest.raises(structgen.UnsatisfiableError):
                structgen.compile(Regex(pattern), vocabulary)
            continue
        guide = structgen.compile(Regex(pattern), vocabulary)
        prefixes = {text[:end].encode() for text in language for end in range(len(text) + 1)}
        for prefix in prefixes:
            matcher = guide.matcher()
            assert all(map(matcher.advance, prefix))
            expected = {token for token, text in enumerate(texts) if text and prefix + text in prefixes}
            assert set(allowed(matcher)) == expected | ({EOS} if prefix.decode() in language else set())
            states += 1
    assert states > 500


def test_a_vocabulary_without_single_bytes_never_leads_to_a_dead_end():
    for seed in seeds(200):
        rng = random.Random(seed)
        pieces = rng.sample(["a", "b", "ab", "ba", "aa", " a", "b ", "abb", " "], 4)
        language, pattern = finite_language(random_regex(rng, 3))
        paths = [path for length in range(5) for path in itertools.product(range(4), repeat=length)]
        outputs = {(*path, 4) for path in paths if "".join(pieces[token] for token in path) in language}
        vocabulary = structgen.Vocabulary([*map(str.encode, pieces), None], 4)
        if not outputs:
            with pytest.raises(structgen.UnsatisfiableError):
                structgen.compile(Regex(pattern), vocabulary)
            continue
        guide = structgen.compile(Regex(pattern), vocabulary)
        for start in {output[:end] for output in outputs for end in range(len(output))}:
            matcher = guide.matcher()
            assert all(map(matcher.advance, start))
            assert set(allowed(matcher)) == {o[len(start)] for o in outputs if o[: len(start)] == start}
        walk(guide, rng, tokens_needed(guide))


@pytest.mark.parametrize("kind", ["regex", "schema"])
def test_masks_equal_trying_every_token_on_random_constraints(kind):
    walked = 0
    for guide, rng in random_guides(kind, wordy_vocabulary()):
        walk(guide, rng, tokens_needed(guide) + rng.choice([2, 10]), assert_naive)
        walked += 1
    assert walked > 15


def text(**keywords):
    return {"type": "string", **keywords}


WIDE = [
    Regex(r"[a-z]+(\.[a-z]+)*"),
    Regex(r"[A-Z][a-z]{2,30} \w{1,9}"),
    Regex(r"[^@]{3,26}@.*"),
    Regex(r"(?:[a-c]*[a-z]? ?){1,6}x"),
    Regex(r"(?!.*abc)[a-z ]{5,}"),
    text(),
    text(minLength=3, maxLength=9),
    text(minLength=45, maxLength=100),
    text(pattern="ab.c"),
    text(pattern="^[a-z]+(-[a-z]+)*$", maxLength=14),
    text(pattern=r"^\S+$", minLength=2),
    text(format="email", maxLength=20),
    text(format="uri"),
    text(**{"not": {"enum": ["", "a", "ab", "abc"]}}),
    {"type": "object", "properties": dict.fromkeys(["a", "ab", "abc", "b", "é"], text(maxLength=2))},
    {"type": "object", "properties": {"": False, "a": False}, "additionalProperties": {"type": "integer"}},
    {"type": "object", "patternProperties": {"^[a-c]+$": {"type": "null"}}, "minProperties": 3},
    {"type": "array", "items": text(), "uniqueItems": True, "minItems": 3},
    {"type": "array", "items": text(maxLength=1, pattern="[a-d]"), "uniqueItems": True, "minItems": 3},
    {"type": "array", "items": {"type": "integer", "minimum": 0}, "uniqueItems": True, "minItems": 2},
    {"type": "array", "items": {"enum": [1, 10, 12, 120, "a", "ab"]}, "uniqueItems": True},
    {
        "type": "array",
        "items": {"type": "number", "minimum": 0, "maximum": 1},
        "uniqueItems": True,
        "minItems": 3,
    },
    {
        "type": "array",
        "items": {"type": "array", "items": {"enum": [0, "a"]}},
        "uniqueItems": True,
        "minItems": 4,
    },
    {"type": "array", "items": {"type": "object", "required": ["a"]}, "uniqueItems": True, "minItems": 3},
    {
        "type": "array",
        "items": text(),
        "uniqueItems": True,
        "prefixItems": [text(maxLength=1)],
        "minItems": 2,
    },
    {"type": "object", "additionalProperties": {"type": "null"}, "minProperties": 1},
    {
        "type": "object",
        "not": {"anyOf": [{"additionalProperties": text()}, {"propertyNames": text(pattern="a")}]},
    },
    {"type": "number", "exclusiveMinimum": 1e-7, "maximum": 2.5e-3, "multipleOf": 3e-9},
    text(pattern=r"\d.{6}", maxLength=12),
]


@pytest.mark.parametrize("output", WIDE, ids=str)
def test_masks_equal_trying_every_token_in_wide_states(output):
    for seed in seeds(1):
        rng = random.Random(seed)
        style = rng.choice(["compact", "flexible"])
        constraint = JsonSchema(output, whitespace=style) if isinstance(output, dict) else output
        guide = structgen.compile(constraint, wordy_vocabulary())
        walk(guide, rng, tokens_needed(guide) + rng.choice([1, 4, 12]), assert_naive)

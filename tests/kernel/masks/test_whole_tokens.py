"""Taking a token in one leap must equal taking its bytes one by one, and masks must agree with both."""

import concurrent.futures
import itertools
import threading

import pytest
from generators import random_guides
from support import EOS, allowed, tokens_needed, vocabulary_with, walk, wordy_tokens, wordy_vocabulary

import structgen
from structgen import Grammar, JsonSchema, Regex
from structgen.guides.token_table import MAX_TOKEN_BYTES


def after_bytes(matcher, text):
    """A fork that has taken a text as tokens of one byte, or None if it refuses one."""
    matcher = matcher.fork()
    return matcher if all(map(matcher.advance, text)) else None


def mask_bytes(matcher):
    mask = matcher._vocabulary.new_mask()
    matcher.fill_mask(mask)
    return mask.tobytes()


def assert_leaps_equal_steps(matcher, texts):
    """`texts` maps tokens to their bytes."""
    mask = set(allowed(matcher))
    for token, text in texts.items():
        stepped, leapt = after_bytes(matcher, text), matcher.fork()
        assert leapt.advance(token) == (stepped is not None) == (token in mask), text
        if stepped:
            assert mask_bytes(leapt) == mask_bytes(stepped), text


def numbered(texts):
    return dict(enumerate(texts, EOS + 1))


@pytest.mark.parametrize("kind", ["regex", "schema"])
def test_leaps_equal_steps_on_random_constraints(kind):
    texts, walked = list(numbered(wordy_tokens()).items()), 0
    for guide, rng in random_guides(kind, wordy_vocabulary()):

        def check(matcher, options, rng=rng):
            sample = rng.sample(texts, 100) + [texts[t - EOS - 1] for t in options[-20:] if t > EOS]
            assert_leaps_equal_steps(matcher._without_budget(), dict(sample))

        walk(guide, rng, tokens_needed(guide) + 6, check)
        walked += 1
    assert walked > 15


@pytest.mark.parametrize("order", ["declared", "any"])
@pytest.mark.parametrize("extras", [True, False, {"type": "string"}], ids=str)
def test_leaps_equal_steps_where_an_extra_key_nearly_spells_a_named_one(order, extras):
    """Each state is new, so the string's exits are followed first singly and later as a trie of suffixes."""
    symbols = [b"a", b"b", b'"', b":", b"1", b",", b"}"]
    texts = [b"".join(parts) for size in (2, 3, 4) for parts in itertools.product(symbols, repeat=size)]
    properties = {"a": {"type": "integer"}, "ab": False, "abb": {"type": "string"}, "": False, "baab": True}
    schema = {"type": "object", "properties": properties, "additionalProperties": extras}
    guide = structgen.compile(JsonSchema(schema, key_order=order), vocabulary_with(*texts))
    outputs = [b'{"a":1,"abb":"ab","baab":{"a":"b"}}', b'{"abba":"a","baa":"b","b":""}', b'{"a":11,"a":1}']
    for output in outputs:
        for end in range(len(output)):
            if matcher := after_bytes(guide.matcher(), output[:end]):
                assert_leaps_equal_steps(matcher, numbered(texts))


def test_leaps_equal_steps_in_an_ambiguous_grammar():
    texts = [bytes(parts) for size in (2, 3) for parts in itertools.product(b"1+()-", repeat=size)]
    grammar = Grammar('start: e\ne: e "+" e | "-" e | "(" e ")" | "((" e "))" | /1+/')
    matcher = structgen.compile(grammar, vocabulary_with(*texts)).matcher()
    for byte in b"((11+-(1))+1)+--1":
        assert_leaps_equal_steps(matcher, numbered(texts))
        assert matcher.advance(byte)


def test_alternatives_that_share_their_parts_do_not_make_a_leap_exponential():
    rules = ["start: a40", "a0: /x{9}/", "b0: /x{8}y/"]
    for n in range(40):
        rules += [f'a{n + 1}: a{n} "a" | b{n} "b"', f'b{n + 1}: a{n} "c" | b{n} "d"']
    matcher = structgen.compile(Grammar("\n".join(rules)), vocabulary_with("xx")).matcher()
    assert [matcher.advance(EOS + 1) for _ in range(5)] == [True] * 4 + [False]
    assert allowed(matcher) == list(b"xy")


@pytest.mark.parametrize("count", [200, 300, 600, 3000])
def test_the_tokens_of_sparse_and_dense_lexemes_are_joined(count):
    """A lexeme's tokens are kept in one of three forms, by their share of the vocabulary."""
    words = ["".join(letters) for letters in itertools.product("abcdefgh", repeat=4)][:count]
    others = [f"{number:05}" for number in range(40_000)]
    vocabulary = vocabulary_with(*words, *map(str.upper, words[:280]), *others)
    grammar = Grammar('start: LOWER | UPPER "!"\nLOWER: /[a-z]+/\nUPPER: /[A-Z]+/')
    guide = structgen.compile(grammar, vocabulary)
    for budget in (None, 2, 3):
        matcher = guide.matcher(budget)
        assert allowed(matcher) == [t for t in range(len(vocabulary)) if matcher.fork().advance(t)]


@pytest.mark.parametrize("pattern", ["(?:ab?)*c", "(?:a|bc)*", "[ab]{1,5000}"])
def test_a_very_long_token_does_not_overflow_a_small_stack(pattern):
    texts = ["a" * length for length in range(2, MAX_TOKEN_BYTES + 1)]
    guide = structgen.compile(Regex(pattern), vocabulary_with(*texts))

    def first_mask():
        try:
            return allowed(guide.matcher())
        except structgen.LimitError:
            return None

    previous = threading.stack_size(1 << 20)
    try:
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            mask = pool.submit(first_mask).result()
    finally:
        threading.stack_size(previous)
    assert mask is None or set(numbered(texts)) <= set(mask)

"""Grammars that were written for other engines. Those engines are the oracles, in both directions."""

import random

import llguidance
import numpy as np
import pytest
import xgrammar
from generators import seeds
from support import (
    EOS,
    SINGLE_BYTES,
    allowed,
    allowed_one_by_one,
    judge,
    mask_tokens,
    tokens_needed,
    walk,
    wordy_vocabulary,
)

import structgen
from structgen import Grammar

SPECIALS = {"<end>": EOS, "<think>": EOS + 1, "</think>": EOS + 2, "<call>": EOS + 3}
VOCABULARY = structgen.Vocabulary([*SINGLE_BYTES, *[None] * 4], EOS, special_tokens=SPECIALS)
# Walks take these tokens where they can, so that they soon reach a grammar's marks.
LIKED = {*b'ab1<>e=;?"{}[]:, ', *SPECIALS.values()}


class LlguidanceTokens:
    eos_token_id, bos_token_id, special_token_ids = EOS, None, list(SPECIALS.values())
    tokens = (*SINGLE_BYTES, *[b"\xff" + name.encode() for name in SPECIALS])

    def __call__(self, text):
        return list(text if isinstance(text, bytes) else text.encode())


def llguidance_matcher(text):
    tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(LlguidanceTokens()))
    matcher = llguidance.LLMatcher(tokenizer, text, log_level=0)
    assert not matcher.is_error(), matcher.get_error()
    return lambda: mask_tokens(np.frombuffer(matcher.compute_bitmask(), np.int32)), matcher.consume_token


def xgrammar_matcher(text):
    info = xgrammar.TokenizerInfo([*SINGLE_BYTES, b""], stop_token_ids=[EOS])
    matcher = xgrammar.GrammarMatcher(xgrammar.GrammarCompiler(info).compile_grammar(text))
    mask = xgrammar.allocate_token_bitmask(1, EOS + 1)

    def options():
        matcher.fill_next_token_bitmask(mask)
        return mask_tokens(mask[0].numpy())

    return options, matcher.accept_token


def finished_walk(options, advance, rng):
    """The tokens of a random output, or None if it did not end soon."""
    tokens = []
    while len(tokens) < 80 and EOS not in tokens:
        ascii_tokens = [token for token in options() if token < 127 or EOS <= token <= EOS + 3]
        if not ascii_tokens:
            return None
        tokens.append(rng.choice([token for token in ascii_tokens if token in LIKED] or ascii_tokens))
        advance(tokens[-1])
    return tokens if EOS in tokens else None


def assert_same_language(text, their_matcher):
    guide, finished = structgen.compile(Grammar(text), VOCABULARY), [0, 0]

    def our_matcher(_, budget=None):
        matcher = guide.matcher(budget)
        return lambda: allowed(matcher), matcher.advance

    for seed in seeds(25):
        rng = random.Random(seed)
        pairs = [(our_matcher(text, 60), their_matcher(text)), (their_matcher(text), our_matcher(text))]
        for direction, (writer, (options, advance)) in enumerate(pairs):
            for token in (tokens := finished_walk(*writer, rng)) or ():
                assert token in options(), (direction, VOCABULARY.decode(tokens, show_special=True))
                advance(token)
            finished[direction] += bool(tokens)
    assert min(finished) >= 3


@pytest.mark.parametrize(
    "text",
    [
        'start: my-item{2,3} "=" B{2} "1"{,2} ";"{1,}\nmy-item: "a" | "e"\nB: "b"{1}',
        'start: "n=" %json {"type": "array", "items": {"enum": [1, "a"]}, "maxItems": 3,\n'
        '  "x-guidance": {"whitespace_flexible": false}} ";"',
        'start: <think> /[a-z ]*/ </think> (<[259]> "a" | <[257-258]> "b")',
        "start: lead /[0-9]+/\nlead[lazy]: /.*=/",
        'start: (lead "1")+\nlead[capture="x", suffix=/[;=]/]: /[ab;=]*/',
        'start: lead "1"\nlead[stop=";"]: TEXT\nTEXT: /[ab;]*/',
        '%llguidance {"no_forcing": true}\nstart: WORD ";"\nWORD: /[ab]{1,4}/ & ~/.*aa.*/',
    ],
)
def test_llguidance_s_lark(text):
    assert_same_language(text, llguidance_matcher)


@pytest.mark.parametrize(
    "text",
    [
        'root ::= word.1{2, -1} [\\0-\\a\\-\\*]? "\\?"\nword.1 ::= [a-b]+ ";" (= [ab\\0-\\a*?-])',
        {"type": "object", "properties": {"a": {"type": "array", "maxItems": 2}}, "required": ["a"]},
    ],
)
def test_xgrammar_s_ebnf(text):
    assert_same_language(
        text if isinstance(text, str) else str(xgrammar.Grammar.from_json_schema(text)), xgrammar_matcher
    )


@pytest.mark.parametrize(
    "text", ['root ::= <think> (!</think>)* </think> "a"', 'start: <think> <[^258]>* <[258]> "a"']
)
def test_a_run_of_other_tokens_ends_at_its_marker(text):
    guide = structgen.compile(Grammar(text), VOCABULARY)
    matcher = guide.matcher()
    assert all(map(matcher.advance, [EOS + 1, *"2 < é".encode(), EOS + 3, EOS + 1, EOS + 2]))
    assert allowed(matcher) == [ord("a")]
    assert walk(guide, random.Random(0), tokens_needed(guide) + 9).endswith("</think>a")


def test_a_stop_is_written_once_if_the_grammar_repeats_it():
    accepts = judge(Grammar('start: lead "<e>x"\nlead[stop="<e>"]: /.*/'))
    assert [*map(accepts, ["a<e>x", "a<e><e>x", "ax"])] == [True, False, False]


def test_a_run_that_can_t_be_empty_has_exact_masks_under_a_budget():
    matcher = structgen.compile(Grammar('root ::= !<[97]>+ "b"'), wordy_vocabulary()).matcher(2)
    assert allowed(matcher) == allowed_one_by_one(matcher)


def test_one_token_of_a_set():
    def first_mask(text):
        return allowed(structgen.compile(Grammar(text), VOCABULARY).matcher())

    assert first_mask("root ::= !<think>") == [*range(128), EOS + 2, EOS + 3]
    assert first_mask("start: <[^0-96,99-257]>") == [97, 98, EOS + 2, EOS + 3]
    assert first_mask("start: <[*]>") == [*range(128), EOS + 1, EOS + 2, EOS + 3]
    accepts = judge(Grammar("root ::= (!</think>)+ </think>"))
    assert [*map(accepts, ["a</think>", "</think>", "a</think>b</think>"])] == [True, False, False]


def test_an_end_token_can_stand_only_at_the_end():
    matcher = structgen.compile(Grammar('start: "a" | call\ncall: <call> "b" <end>'), VOCABULARY).matcher()
    assert matcher.advance(EOS + 3) and matcher.advance(ord("b")) and allowed(matcher) == [EOS]
    with pytest.raises(structgen.UnsupportedError, match="nothing can follow it"):
        structgen.compile(Grammar('start: call+\ncall: "b" <end>'), VOCABULARY)

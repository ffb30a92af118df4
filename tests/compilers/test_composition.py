import itertools
import pickle
import random
import re

import interegular
import pytest
from generators import seeds
from support import EOS, SINGLE_BYTES, allowed, allowed_one_by_one, judge, tokens_needed, walk, wordy_tokens

import structgen
from structgen import AnyOf, Choice, Concat, Grammar, Regex, Repeat, Text, Token
from structgen.guides.interface import as_json
from structgen.hooks import wire

TEXTS = ["".join(letters) for size in range(6) for letters in itertools.product("abé", repeat=size)]
SEPARATOR, OTHER = 257, 258
VOCABULARY = structgen.Vocabulary(
    [*SINGLE_BYTES, None, None, None, *wordy_tokens()], EOS, special_tokens={"<sep>": SEPARATOR, "<eos>": EOS}
)


def random_pair(rng, depth=3):
    """A constraint, and a pattern for the same texts."""
    kind = rng.randrange(7) if depth else rng.randrange(4, 7)
    if kind > 3:
        leaves = [("ab", "ab"), ("", ""), (Regex("é+$"), "é+"), (Choice(["a", "b"]), "[ab]"), (Text(), ".*")]
        return rng.choice([*leaves, (Text(until="ab"), "(?:(?!ab).)*ab")])
    (left, first), (right, second) = random_pair(rng, depth - 1), random_pair(rng, depth - 1)
    if kind < 2:
        return Concat(left, right), f"(?:{first})(?:{second})"
    if kind == 2:
        return AnyOf(left, right), f"{first}|{second}"
    low, high = rng.choice([(0, None), (1, None), (0, 0), (0, 1), (2, 3)])
    counts = [
        f"(?:{second})".join([f"(?:{first})"] * n) for n in range(low, (6 if high is None else high) + 1)
    ]
    return Repeat(left, low, high, separator=right), "|".join(counts)


@pytest.mark.parametrize("seed", seeds(40))
def test_compositions_equal_their_patterns_and_survive_storage(seed):
    part, pattern = random_pair(random.Random(seed), 2)
    constraint = Concat(part)
    expected = [text for text in TEXTS if re.fullmatch(pattern, text)]
    for copy in (constraint, pickle.loads(pickle.dumps(constraint)), wire.loads(as_json(constraint))[0]):
        assert copy == constraint
        assert list(filter(judge(copy), TEXTS)) == expected


@pytest.mark.parametrize("token", ["<sep>", SEPARATOR])
def test_a_special_token_is_allowed_only_where_it_is_named(token):
    for constraint in (
        Concat("a", Token(token), Text()),
        Grammar(f'root ::= "a" {token if isinstance(token, str) else f"<[{token}]>"} .*'),
    ):
        matcher = structgen.compile(constraint, VOCABULARY).matcher(max_tokens=4)
        assert VOCABULARY.decode(matcher.forced_tokens(), show_special=True) == "a"
        assert not matcher.advance(SEPARATOR) and matcher.advance(ord("a"))
        assert allowed(matcher) == allowed_one_by_one(matcher) == [SEPARATOR]
        assert matcher.advance(SEPARATOR)
        assert not {SEPARATOR, OTHER, 0xF8, 0xFF} & set(allowed(matcher))
    assert VOCABULARY.decode([97, SEPARATOR, OTHER, EOS], show_special=True) == "a<sep><|258|>"


@pytest.mark.parametrize("token", ["<typo>", "<eos>", EOS, 10**6])
def test_a_token_that_no_output_can_hold_is_refused(token):
    with pytest.raises(structgen.UnsupportedError, match="has no token"):
        structgen.compile(Token(token), VOCABULARY)


@pytest.mark.parametrize("marker", ["<sep>", "abc", "é日"])
def test_masks_of_free_text_equal_those_of_a_naive_matcher(marker):
    guide = structgen.compile(Concat(Text(until=marker), Regex("[0-9]")), VOCABULARY)

    def compare(matcher, options):
        assert options == allowed_one_by_one(matcher)

    for seed in seeds(4):
        text = walk(guide, random.Random(seed), tokens_needed(guide) + seed * 2, compare)
        assert re.fullmatch("[0-9]", text.partition(marker)[2])


def test_a_special_marker_can_t_be_spelled_out():
    matcher = structgen.compile(Text(until="<sep>"), VOCABULARY).matcher()
    assert [matcher.advance(byte) for byte in b"<sep>"] == [True] * 4 + [False]


@pytest.mark.parametrize("pattern", ["(ab|é)*", "[^a]b?", "a{2,3}|b.", "(?!ab)[ab]{2,}"])
def test_an_fsm_of_interegular_is_a_constraint(pattern):
    machine = interegular.parse_pattern(pattern).to_fsm()
    expected = [text for text in TEXTS if machine.accepts(text)]
    assert list(filter(judge(machine), TEXTS)) == expected
    assert list(filter(judge(wire.loads(as_json(machine))[0]), TEXTS)) == expected


def test_parse_gives_the_value_of_a_text_or_says_why_not():
    assert structgen.parse(list[int], "[1, 2]") == [1, 2]
    with pytest.raises(structgen.OutputError, match="column 5"):
        structgen.parse(list[int], '[1, "2"]')

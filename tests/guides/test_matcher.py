import copy
import json
import pickle
import random

import numpy as np
import pytest
from generators import random_schema, seeds
from support import EOS, allowed, byte_vocabulary, mask_tokens, vocabulary_with, wordy_vocabulary

import structgen
from structgen import Choice, JsonSchema, Regex


def test_rollback_and_fork_equal_replay():
    for seed in seeds(40):
        rng = random.Random(seed)
        try:
            guide = structgen.compile(random_schema(rng), wordy_vocabulary())
        except structgen.StructgenError:
            continue
        budget = rng.choice([None, 60])
        lines = [(guide.matcher(budget), [])]
        for _ in range(60):
            matcher, tokens = rng.choice(lines)
            action = rng.random()
            if action < 0.15:
                lines.append((matcher.fork(), list(tokens)))
            elif action < 0.3:
                count = rng.randint(0, len(tokens))
                matcher.rollback(count)
                del tokens[len(tokens) - count :]
            else:
                tokens.append(rng.choice(allowed(matcher)))
                assert matcher.advance(tokens[-1])
        for matcher, tokens in lines:
            replay = guide.matcher(budget)
            assert all(map(replay.advance, tokens))
            assert (allowed(matcher), matcher.is_complete) == (allowed(replay), replay.is_complete)


def test_a_forbidden_token_changes_nothing_and_the_end_is_final():
    matcher = structgen.compile(Choice(["a", "ab"]), byte_vocabulary()).matcher()
    assert not matcher.advance(ord("b")) and not matcher.advance(EOS)
    assert allowed(matcher) == [ord("a")] and not matcher.is_complete
    assert matcher.advance(np.int64(ord("a")))
    assert allowed(matcher) == [ord("b"), EOS] and matcher.is_complete and not matcher.is_finished
    assert matcher.advance(EOS)
    assert allowed(matcher) == [EOS] and matcher.is_finished and not matcher.advance(ord("b"))
    matcher.rollback()
    assert allowed(copy.deepcopy(matcher)) == [ord("b"), EOS]


def test_states_are_immutable_hashable_and_shared():
    guide = structgen.compile(Regex("(a|b)c*"), vocabulary_with("ac"))
    start = guide.initial_state
    assert guide.get_next_instruction(start).tokens == [ord("a"), ord("b"), 257]
    after = {guide.get_next_state(start, token) for token in (ord("a"), ord("b"), 257)}
    assert len(after) == 1 and start not in after and start == guide.initial_state
    assert guide.is_final_state(after.pop()) and not guide.is_final_state(start)
    with pytest.raises(structgen.UsageError, match="not allowed"):
        guide.get_next_state(start, ord("c"))
    with pytest.raises(structgen.UsageError, match="not a state of this guide"):
        structgen.compile(Regex("a"), guide.vocabulary).is_final_state(start)


def test_forced_tokens_hold_back_what_a_longer_token_could_span():
    vocabulary = vocabulary_with('{"', "na", "me", "name", '":', '":"', '":"A')
    schema = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
    compact = structgen.compile(JsonSchema(schema, whitespace="compact"), vocabulary).matcher()
    assert compact.forced_tokens() == [257, 260]
    assert structgen.compile(Choice(["name", "name!"]), vocabulary).matcher().forced_tokens() == [260]
    assert structgen.compile(Choice(["a", "b"]), vocabulary).matcher().forced_tokens() == []


def test_a_guide_pickles_and_ignores_later_changes_to_its_schema():
    schema = {"enum": ["a"]}
    guide = structgen.compile(JsonSchema(schema, whitespace="compact"), vocabulary_with('"a"', '"b"'))
    schema["enum"].append("b")
    assert allowed(pickle.loads(pickle.dumps(guide)).matcher()) == [ord('"'), 257]


@pytest.mark.parametrize("constraint", [Regex("a", 2), Choice(["a"]), JsonSchema(list[int], key_order="any")])
def test_constraints_pickle(constraint):
    restored = pickle.loads(pickle.dumps(constraint))
    assert (restored, repr(restored)) == (constraint, repr(constraint))


def test_format_1_opens_and_a_later_format_is_refused():
    from structgen.compilers.base import from_data

    stored = json.loads('{"version": 1, "json_schema": {}, "key_order": "any", "whitespace": "spaced"}')
    assert from_data(stored) == JsonSchema({}, key_order="any", whitespace="spaced")
    with pytest.raises(structgen.UsageError, match="format 2"):
        from_data(stored | {"version": 2})


@pytest.mark.parametrize("token", [-1, 257, 2**40, 2**70, "a", 1.0, None])
def test_bad_token_ids(token):
    with pytest.raises(structgen.UsageError, match="token id"):
        structgen.compile(Regex("a"), byte_vocabulary()).matcher().advance(token)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "mask",
    [
        np.zeros(8, np.int32),
        np.zeros(10, np.int32),
        np.zeros(9, np.int64),
        np.zeros(9, np.float32),
        np.zeros(9, ">i4"),
        np.zeros((2, 9), np.int32),
        np.zeros(18, np.int32)[::2],
        np.zeros((), np.int32),
        read_only(np.zeros(9, np.int32)),
        bytearray(36),
        [0] * 9,
        None,
    ],
    ids=lambda mask: type(mask).__name__,
)
def test_bad_masks(mask):
    matcher = structgen.compile(Regex("a"), byte_vocabulary()).matcher()
    with pytest.raises(structgen.UsageError, match=r"int32 array of shape \(9,\)"):
        matcher.fill_mask(mask)
    with pytest.raises(structgen.UsageError, match="int32 array"):
        structgen.fill_masks([matcher], mask)


@pytest.mark.parametrize("count", [-1, 1, "1"])
def test_bad_rollbacks(count):
    with pytest.raises(structgen.UsageError, match="has taken 0"):
        structgen.compile(Regex("a"), byte_vocabulary()).matcher().rollback(count)


def test_a_long_past_is_freed_without_recursion_and_a_fork_keeps_its_part():
    matcher = structgen.compile(Regex("ba*"), byte_vocabulary()).matcher()
    assert all(map(matcher.advance, b"ba"))
    fork = matcher.fork()
    assert all(map(matcher.advance, b"a" * 300_000))
    del matcher
    fork.rollback(2)
    assert allowed(fork) == [ord("b")]


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_batch_fills_each_row_as_its_matcher_would(threads):
    vocabulary = wordy_vocabulary()
    guides = [structgen.compile(output, vocabulary) for output in (str, int, Regex("a{1,3}b"), dict)]
    matchers = [*(guide.matcher() for guide in guides * 3), None, guides[2].matcher(2 + 1)]
    assert matchers[-1].advance(ord("a"))
    masks = vocabulary.new_mask(len(matchers))
    assert structgen.fill_masks(matchers, masks, threads=threads) == [len(matchers) - 1]
    for matcher, mask in zip(matchers, masks, strict=True):
        assert mask_tokens(mask) == (allowed(matcher) if matcher else list(range(32 * len(mask))))

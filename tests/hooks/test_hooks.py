"""The pieces that the hosts' hooks share."""

import random

import pytest
import torch
from generators import seeds
from support import EOS, allowed, byte_vocabulary

import structgen
from structgen import Regex
from structgen.hooks import wire
from structgen.hooks.follower import Follower, FollowerTable


def matcher_for(pattern):
    return structgen.compile(Regex(pattern), byte_vocabulary()).matcher(max_tokens=7)


@pytest.mark.parametrize("seed", seeds(20))
def test_following_through_rewinds_equals_replay(seed):
    rng, follower, tokens = random.Random(seed), Follower(matcher_for("(ab|b)*").fork), []
    for _ in range(60):
        start = rng.randint(max(len(tokens) - 3, 0), len(tokens))
        tokens[start:] = rng.choices([97, 98, 98, 98, 99, EOS, -1, 999], k=rng.randint(0, 3))
        replay = matcher_for("(ab|b)*")
        is_legal = all(replay.is_finished or (0 <= t <= EOS and replay.advance(t)) for t in tokens)
        found = follower.follow(tokens[start:], start)
        assert (found and allowed(found)) == (allowed(replay) if is_legal else None)


class Failing(structgen.Matcher):
    def __init__(self):
        self._sequence, self._vocabulary = self, byte_vocabulary()

    def fill_mask(self, mask):
        raise structgen.LimitError("too much work")


def test_no_row_is_left_empty_and_a_failure_stays_in_its_row(caplog):
    logits = torch.zeros(5, EOS + 1)
    logits[1, :128] = logits[4, ord("a")] = -torch.inf  # as another processor may leave them
    rows = {
        1: matcher_for("a"),
        2: Failing(),
        3: Follower(lambda: 1 / 0).follow([]),
        4: matcher_for("a|b"),
    }
    FollowerTable(byte_vocabulary()).mask(logits, rows)
    kept = [row.isfinite().nonzero().flatten().tolist() for row in logits]
    assert kept == [list(range(EOS + 1)), [97], list(range(EOS)), list(range(EOS)), [98]]
    assert "too much work" in caplog.text and "division by zero" in caplog.text


@pytest.mark.parametrize(
    ("text", "constraint"),
    [
        ('{"regex": "a+"}', Regex("a+")),
        ('{"choice": ["a"]}', structgen.Choice(["a"])),
        ('{"json_schema": {}, "key_order": "any"}', structgen.JsonSchema({}, key_order="any")),
        ('{"grammar": "start: \\"a\\""}', structgen.Grammar('start: "a"')),
        ('{"reasoning": {"regex": "a"}, "max_tokens": 9}', structgen.Reasoning(Regex("a"), max_tokens=9)),
        ('{"concat": ["a", {"token": 3}]}', structgen.Concat("a", structgen.Token(3))),
        ('{"tools": [{"name": "f"}], "tool_choice": "f"}', structgen.Tools([{"name": "f"}], "f")),
    ],
)
def test_a_constraint_can_be_written_by_hand(text, constraint):
    assert wire.loads(text)[0] == wire.loads(structgen.vllm_args(constraint)["structgen"])[0] == constraint


@pytest.mark.parametrize(
    "text",
    [
        *["", "[", "[" * 100_000, "1", "{}", '{"type": "object"}', '{"regex": "a", "choice": []}'],
        *['{"regex": 1}', '{"regex": "a", "colour": 1}', '{"json_schema": null}', '{"json_schema": [1]}'],
        *['{"concat": 1}', '{"fsm": [[1]]}', '{"regex": "a", "engine": "x"}', '{"regex": "a", "version": 2}'],
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_one_is_an_error_of_ours(text):
    with pytest.raises(structgen.StructgenError):
        wire.guide_from(text, byte_vocabulary())

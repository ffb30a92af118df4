"""Under a budget, masks leave room to finish the output, and change only when the end is near."""

import json
import random

import pytest
from support import EOS, allowed, byte_vocabulary, tokens_needed, vocabulary_with, walk, wordy_vocabulary

import structgen
from structgen import Choice, JsonSchema, Regex

NOTE = {
    "type": "object",
    "properties": {"note": {"type": "string"}, "tags": {"type": "array", "items": {"type": "integer"}}},
    "required": ["note", "tags"],
}


def test_no_mask_changes_while_the_end_is_far():
    guide = structgen.compile(NOTE, wordy_vocabulary())
    free, budgeted, mask = guide.matcher(), guide.matcher(200), guide.vocabulary.new_mask()
    for byte in b'{"note": "some text", "tags": [1, 2], "x": {}}':
        assert allowed(free) == allowed(budgeted)
        assert budgeted.fill_mask(mask) is False
        assert free.advance(byte) and budgeted.advance(byte)


def test_it_closes_as_late_as_it_can_and_counts_tokens_not_bytes():
    vocabulary = vocabulary_with('{"note":"', '","tags":[]}')
    matcher, mask = structgen.compile(NOTE, vocabulary).matcher(10), vocabulary.new_mask()
    assert matcher.advance(257)
    for _ in range(7):
        assert ord("x") in allowed(matcher)
        assert matcher.advance(ord("x"))
    assert matcher.fill_mask(mask) is True
    assert allowed(matcher) == [258]
    assert not matcher.advance(ord("x"))
    assert matcher.advance(258) and allowed(matcher) == [EOS]
    matcher.rollback(2)
    assert ord("x") in allowed(matcher)


def test_it_refuses_up_front_with_the_number_needed():
    guide = structgen.compile(JsonSchema(NOTE, whitespace="spaced"), byte_vocabulary())
    needed = len('{"note": "", "tags": []}') + 1
    with pytest.raises(structgen.BudgetError, match=f"max_tokens=5 .* needs {needed} tokens") as raised:
        guide.matcher(5)
    assert raised.value.needed == needed
    assert json.loads(walk(guide, random.Random(0), needed)) == {"note": "", "tags": []}
    with pytest.raises(structgen.BudgetError):
        guide.matcher(needed - 1)


def test_a_longer_text_in_fewer_tokens_fits():
    guide = structgen.compile(Choice(["xyz", "information"]), vocabulary_with("information"))
    assert tokens_needed(guide) == 2
    assert allowed(guide.matcher(2)) == [257]


def test_the_end_token_is_counted():
    guide = structgen.compile(Regex("a*"), byte_vocabulary())
    assert tokens_needed(guide) == 1
    assert allowed(guide.matcher(1)) == [EOS]
    assert allowed(guide.matcher(2)) == [ord("a"), EOS]


@pytest.mark.parametrize("budget", [-1, 1.5, "9", True])
def test_bad_budgets(budget):
    with pytest.raises(structgen.UsageError, match="max_tokens"):
        structgen.compile(Regex("a"), byte_vocabulary()).matcher(budget)

"""Cases whose cost, or whose fault, shows only with a vocabulary of a real size."""

import json
import random
import re

import pytest
from support import allowed, allowed_one_by_one, llama3

import structgen

STRING = {"type": "string"}


def words(count):
    encoding, _ = llama3()
    texts = map(encoding.decode_single_token_bytes, range(1000, 30000))
    found = [text.decode().strip() for text in texts if re.fullmatch(rb" [a-z]{3,}", text)]
    return random.Random(0).sample(found, count)


def assert_finishes(schema, value, spare):
    """Checks that the masks allow the value's tokens, under a budget with `spare` tokens to spare."""
    encoding, vocabulary = llama3()
    tokens, mask = [*encoding.encode(json.dumps(value)), *vocabulary.eos_token_ids], vocabulary.new_mask()
    matcher = structgen.compile(schema, vocabulary).matcher(len(tokens) + spare)
    for token in tokens:
        matcher.fill_mask(mask)
        assert mask[token // 32] >> token % 32 & 1 and matcher.advance(token), encoding.decode([token])
    assert matcher.is_finished


def test_every_token_of_a_mask_can_be_taken():
    encoding, vocabulary = llama3()
    share = {"type": "number", "minimum": 0, "maximum": 1}
    guide = structgen.compile(
        {"type": "array", "items": share, "uniqueItems": True, "minItems": 3}, vocabulary
    )
    for budget in range(10, 16):
        matcher = guide.matcher(budget)
        assert all(map(matcher.advance, encoding.encode("[0")))
        options = allowed(matcher)
        assert options and all(matcher.fork().advance(token) for token in options)


@pytest.mark.parametrize("spare", [0, 10, 90])
@pytest.mark.parametrize("pattern", [r"\d.{15}", r"[a-z].{25}[a-z]", r"\d{2}.{10,20}[aeiou]", r"[a-m].{29}$"])
def test_an_unanchored_pattern_with_a_length(pattern, spare):
    assert_finishes(
        {**STRING, "pattern": pattern, "maxLength": 100}, "Order 1234a has not been delivered yet, no", spare
    )


@pytest.mark.parametrize(
    "hard",
    [
        {"pattern": r"\b[^,]{2,8}@{24}$", "maxLength": 50},
        {"pattern": "[a-m].{30}$", "maxLength": 60, "not": {"pattern": "[a-f].{12}$"}},
    ],
)
def test_what_could_exceed_the_limit_in_mid_output_is_refused_by_the_compile(hard):
    with pytest.raises(structgen.LimitError, match=re.escape(hard["pattern"])):
        structgen.compile({"properties": {"late": {**STRING, **hard}}}, llama3()[1])


def test_unique_strings_near_the_budget():
    assert_finishes({"type": "array", "items": STRING, "uniqueItems": True, "minItems": 40}, words(40), 10)


def test_unique_choices_near_the_budget():
    choices = words(250)
    assert_finishes(
        {"type": "array", "items": {"enum": choices}, "uniqueItems": True, "minItems": 10}, choices[:10], 10
    )


def test_long_unique_items_that_need_fewer_tokens_than_bytes():
    encoding, vocabulary = llama3()
    item = {"type": "object", "properties": {"body": {**STRING, "minLength": 1500}}, "required": ["body"]}
    guide = structgen.compile(
        {"type": "array", "items": item, "uniqueItems": True, "minItems": 3}, vocabulary
    )
    matcher = guide.matcher(4096)
    for token in encoding.encode('[{"body": "Hello there'):
        assert token in allowed(matcher) and matcher.advance(token)


def test_many_required_keys_in_any_order_near_the_budget():
    keys = words(200)
    schema = {"type": "object", "properties": dict.fromkeys(keys, STRING), "required": keys}
    assert_finishes(structgen.JsonSchema(schema, key_order="any"), dict.fromkeys(reversed(keys), "a"), 10)


@pytest.mark.parametrize("lexer", ["any", "longest"])
@pytest.mark.parametrize("spare", [None, 4])
def test_masks_where_a_name_can_follow_a_name_have_the_tokens_that_can_be_taken(lexer, spare):
    grammar = r"""
        start: block
        block: "{" statement* "}"
        statement: [NAME NAME? ";" | NAME "." WORD | "if" NAME block | block]
        NAME: /[a-zA-Z_][a-zA-Z_0-9]*/
        WORD: /[a-zé ]+!/
        %ignore /[ \t\n]+/
    """
    encoding, vocabulary = llama3()
    guide = structgen.compile(structgen.Grammar(grammar, lexer=lexer), vocabulary)
    for text in ["{", "{if", "{ int x", "{ a."]:
        tokens = encoding.encode(text)
        matcher = guide.matcher(spare and len(tokens) + spare)
        assert all(map(matcher.advance, tokens))
        assert allowed(matcher) == allowed_one_by_one(matcher)

"""Tests that "uniqueItems" compares values however they are spelled, and that a map never repeats a key."""

import itertools
import json
import random
from decimal import Decimal
from typing import Any

import pydantic
import pytest
from generators import random_schema, random_value, seeds
from support import allowed, allowed_one_by_one, judge, tokens_needed, validator, walk, wordy_vocabulary

import structgen
from structgen import JsonSchema

INTEGER = {"type": "integer"}
ROW = {"type": "object", "properties": {"id": INTEGER}, "required": ["id"], "additionalProperties": False}
FLAGS = {
    "type": "object",
    "properties": {key: {"type": "boolean"} for key in "ab"},
    "additionalProperties": False,
}


def unique(items=True, **keywords):
    """The schema of an array without repeats."""
    return {"type": "array", "uniqueItems": True, "items": items, **keywords}


def respelled(value, rng):
    """A random one of a value's many JSON texts, which differ in blanks, key order, escapes and numerals."""
    if isinstance(value, list):
        return "[" + rng.choice([",", ", "]).join(respelled(item, rng) for item in value) + "]"
    if isinstance(value, dict):
        members = [f"{respelled(key, rng)}: {respelled(item, rng)}" for key, item in value.items()]
        return rng.choice(["{", "{ "]) + ", ".join(rng.sample(members, len(members))) + "}"
    if isinstance(value, int | float) and not isinstance(value, bool):
        return rng.choice([repr(value), repr(float(value)), f"{Decimal(repr(value)):e}"])
    return json.dumps(value, ensure_ascii=rng.random() < 0.5)


def test_verdicts_equal_jsonschema_in_every_spelling():
    accepts, is_valid, verdicts = judge(unique()), validator(unique()).is_valid, []
    for seed in seeds(1500):
        rng = random.Random(seed)
        pool = [random_value(rng) for _ in range(4)]
        items = rng.choices(pool, k=rng.randint(2, 3))
        text = respelled(items, rng)
        verdicts.append(accepts(text))
        assert verdicts[-1] == is_valid(items), text
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8


def test_every_pair_of_small_values_equals_jsonschema():
    scalars = [None, True, False, 0, 1, -1, 10, 0.1, 1e22, "", "0", "a", "é", '"']
    values = [*scalars, [], {}, [[]], [{}], [0, 0], [0, 1], [1, 0], {"a": 0, "b": 1}, {"a": 1, "b": 0}]
    values += [wrapped for value in scalars for wrapped in ([value], {"": value}, {"a": [value]})]
    accepts, rng = judge(unique()), random.Random(0)
    for (i, first), (j, second) in itertools.product(enumerate(values), repeat=2):
        assert accepts(text := respelled([first, second], rng)) == (i != j), text


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        (unique(ROW), ['[{"id": 1}, {"id": 2}]'], ['[{"id": 1}, {"id": 1}]', '[{"id": 1}, { "id":1 }]']),
        (unique(), ["[[1, 2], [2, 1]]", "[1, true]", "[[0], [false]]"], ["[[1], [1.0]]", "[0, -0.0e3]"]),
        (unique(), ['[{"a": 1}, {"a": 1, "b": 1}]'], ['[{"a": 1}, {"a": 2, "a": 1}]']),
        (
            unique({"type": "number"}),
            ["[3e-05, 3e-06]"],
            ["[3e-05, 0.00003]", "[2.5E+3, 2500]", "[10e-1, 1]"],
        ),
        (unique({"type": "number"}), ["[0.1, 0.10000000000000002]"], ["[0.1, 0.1000000000000000001]"]),
        (unique({"type": "string"}), [r'["\u00e9", "e"]'], [r'["\u00E9", "é"]', r'["\/", "/"]']),
        (unique({"enum": ["é", "e"]}), [r'["\u00e9", "e"]'], [r'["\u00e9", "é"]']),
        (unique(unique(INTEGER)), ["[[1, 2], [1]]"], ["[[1, 1]]", "[[1], [1]]"]),
        (unique(INTEGER, prefixItems=[{"const": 1}, INTEGER]), ["[1, 2, 3]"], ["[1, 1]", "[1, 2, 2]", "[2]"]),
        (unique(INTEGER, contains={"minimum": 5}), ["[1, 5]"], ["[1, 2]", "[5, 5]", "[]"]),
        (unique({"anyOf": [INTEGER, {"$ref": "#"}]}), ["[1, [1, [1]]]"], ["[[1], [1]]", "[[[], []]]"]),
        (
            {"additionalProperties": INTEGER},
            ['{"a": 1, "b": 2}'],
            ['{"a": 1, "a": 2}', r'{"a": 1, "\u0061": 2}'],
        ),
    ],
)
def test_equal_items_and_repeated_keys_are_rejected(schema, valid, invalid):
    accepts = judge(schema)
    assert [text for text in valid + invalid if accepts(text)] == valid


def test_a_repeated_key_is_named():
    assert "the key 'a' is repeated" in str(
        structgen.check({"additionalProperties": INTEGER}, '{"a": 1, "a": 2}')
    )


@pytest.mark.parametrize("missing", ["~", "0", "0eE", "a", "}", ",0"])
def test_a_vocabulary_that_lacks_single_bytes_never_leads_to_a_dead_end(missing):
    pieces = ["10", "00", "e-", '":0', ",0", "[0", "~a", '"a', '"}', "1}", '",', "1,"]
    singles = [None if chr(byte) in missing else bytes([byte]) for byte in b'{}[]":,0123.eEab~']
    vocabulary = structgen.Vocabulary([*singles, *map(str.encode, pieces), None], len(singles) + len(pieces))
    large = {"type": "number", "minimum": 1000, "maximum": 1e21}
    for schema in (
        {"type": "object", "additionalProperties": large, "properties": {"b": INTEGER}, "required": ["b"]},
        {"type": "object", "additionalProperties": INTEGER, "minProperties": 2},
        unique({"type": ["string", "integer"]}, minItems=3),
    ):
        guide = structgen.compile(JsonSchema(schema, whitespace="compact"), vocabulary)
        for seed in seeds(6):
            rng, matcher, tokens = random.Random(seed), guide.matcher(tokens_needed(guide) + 2 * seed), []
            while not matcher.is_finished:
                options = allowed(matcher)
                assert options == allowed_one_by_one(matcher)
                tokens.append(rng.choice(options))
                assert matcher.advance(tokens[-1])
            assert validator(schema).is_valid(json.loads(vocabulary.decode(tokens)))


class Open(pydantic.BaseModel, extra="allow"):
    named: int = 0


@pytest.mark.parametrize(
    "output", [dict, dict[str, int], dict[str, Any], Any, pydantic.JsonValue, Open], ids=str
)
def test_no_python_type_repeats_a_key(output):
    texts = ['{"a": 1, "b": 2}', '{"a": 1, "a": 2}']
    assert list(filter(judge(output), texts)) == texts[:1]
    nested = [f'{{"x": [{text}]}}' for text in texts]
    assert list(filter(judge(dict[str, list[output]]), nested)) == nested[:1]


@pytest.mark.parametrize("key_order", ["declared", "any"])
def test_min_items_may_not_exceed_the_number_of_different_values(key_order):
    """Each of two keys is true, false or absent, so there are nine different objects."""
    guide = structgen.compile(JsonSchema(unique(FLAGS, minItems=9), key_order=key_order), wordy_vocabulary())
    for seed in seeds(3):
        items = json.loads(walk(guide, random.Random(seed), tokens_needed(guide) + 20))
        assert len(items) == 9 and validator(unique(FLAGS)).is_valid(items)
    with pytest.raises(structgen.UnsatisfiableError):
        structgen.compile(JsonSchema(unique(FLAGS, minItems=10), key_order=key_order), wordy_vocabulary())


def test_every_walk_over_random_items_ends_valid_within_its_budget():
    walked = 0
    for seed in seeds(80):
        rng = random.Random(seed)
        item = {"$id": "urn:item", **random_schema(rng, depth=2)}
        schema = unique(item, minItems=rng.randrange(5))
        try:
            guide = structgen.compile(
                JsonSchema(schema, key_order=rng.choice(["declared", "any"])), wordy_vocabulary()
            )
        except (structgen.UnsupportedError, structgen.UnsatisfiableError, structgen.ConstraintError):
            continue
        for slack in (0, 3, 30):
            text = walk(guide, rng, tokens_needed(guide) + slack)
            assert validator(schema).is_valid(json.loads(text)), (seed, text)
        walked += 1
    assert walked > 40


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        ({"not": unique()}, "negated"),
        (unique(contains=INTEGER, minContains=2), 'only one plain "contains"'),
        (unique(prefixItems=[INTEGER] * 7, minItems=7), "more than 6 required items"),
        (unique({"anyOf": [INTEGER, {"$ref": "#"}]}, minItems=2), "can hold itself"),
    ],
)
def test_unsupported_combinations_are_refused_with_their_reason(schema, reason):
    with pytest.raises(structgen.UnsupportedError, match=f'"uniqueItems" at #.*{reason}'):
        structgen.check(schema)

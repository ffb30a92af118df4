"""Many keys, values or tags are matched in bulk. Their masks must equal those of the listed language."""

import itertools
import json
import random

import jsonschema
import pytest
from generators import seeds
from support import EOS, SINGLE_BYTES, allowed, allowed_one_by_one, tokens_needed, vocabulary_with, walk

import structgen
from structgen import Choice, JsonSchema

WORDS = ["".join(letters) for length in range(6) for letters in itertools.product("ab", repeat=length)]


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def an_object(rng, key_order):
    keys = rng.sample(WORDS[:31], rng.randint(5, 12))
    values = {key: rng.choice([None, None, True, "abba"]) for key in keys}
    schema = {
        "type": "object",
        "properties": {key: {"const": values[key]} if rng.random() < 0.85 else False for key in keys},
        "required": rng.sample(keys, rng.choice([0, 0, 1, 2])),
        "additionalProperties": False,
        "minProperties": rng.choice([0, 0, 0, 2]),
        "maxProperties": rng.choice([2, 3]),
    }
    arrange = itertools.permutations if key_order == "any" else itertools.combinations
    objects = ({key: values[key] for key in some} for count in range(4) for some in arrange(keys, count))
    outputs = [*map(compact, filter(jsonschema.Draft202012Validator(schema).is_valid, objects))]
    return JsonSchema(schema, whitespace="compact", key_order=key_order), outputs


def declared_keys(rng):
    return an_object(rng, "declared")


def any_keys(rng):
    return an_object(rng, "any")


def enum_items(rng):
    values, unique = rng.sample(WORDS, 20), rng.random() < 0.5
    schema = {"type": "array", "items": {"enum": values}, "minItems": 2, "maxItems": 2, "uniqueItems": unique}
    pairs = itertools.permutations(values, 2) if unique else itertools.product(values, repeat=2)
    return JsonSchema(schema, whitespace="compact"), [*map(compact, pairs)]


def choices(rng):
    values = rng.sample(WORDS, 20)
    return Choice(values), values


def tagged_union(rng):
    objects = [{"kind": tag, rng.choice(WORDS): None} for tag in rng.choices(WORDS, k=80)]
    branches = [
        {
            "type": "object",
            "properties": {key: {"const": value} for key, value in members.items()},
            "required": [*members],
            "additionalProperties": False,
        }
        for members in objects
    ]
    return JsonSchema({"anyOf": branches}, whitespace="compact"), [*map(compact, objects)]


@pytest.mark.parametrize("make", [declared_keys, any_keys, enum_items, choices, tagged_union])
def test_masks_equal_those_of_the_listed_outputs(make):
    states = 0
    for seed in seeds(12):
        rng = random.Random(seed)
        constraint, outputs = make(rng)
        if not outputs:
            continue
        samples = rng.choices(outputs, k=30)
        # Some pieces come twice, and many run from inside one word to the next.
        starts = [(text, start) for text in samples[: rng.choice([0, 3, 30])] for start in range(len(text))]
        pieces = [*WORDS[3:], *(text[start : start + rng.randint(2, 12)] for text, start in starts)]
        guide = structgen.compile(constraint, vocabulary_with(*pieces))
        texts, needed = [*SINGLE_BYTES, None, *map(str.encode, pieces)], tokens_needed(guide)
        prefixes = {text[:end].encode() for text in outputs for end in range(len(text) + 1)}
        for prefix in sorted({text[:end].encode() for text in samples for end in range(len(text) + 1)}):
            matcher = guide.matcher()
            assert all(map(matcher.advance, prefix))
            expected = {token for token, text in enumerate(texts) if text and prefix + text in prefixes}
            assert set(allowed(matcher)) == expected | ({EOS} if prefix.decode() in outputs else set())
            tight = guide.matcher(max(len(prefix) + rng.randint(2, 14), needed))
            if rng.random() < 0.3 and all(map(tight.advance, prefix)):
                assert allowed(tight) == allowed_one_by_one(tight)
            states += 1
        assert all(walk(guide, rng, needed + spare) in outputs for spare in range(6))
    assert states > 100

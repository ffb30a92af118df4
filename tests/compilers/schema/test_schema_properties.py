"""Random schemas, whose verdicts and outputs are compared with those of the `jsonschema` package."""

import json
import random

import pytest
from generators import random_schema, random_value, seeds
from support import dumps, judge, tokens_needed, validator, walk, wordy_vocabulary

import structgen
from structgen import JsonSchema

REFUSALS = (structgen.UnsupportedError, structgen.LimitError, structgen.ConstraintError)


def test_verdicts_equal_jsonschema():
    verdicts, refused = [], 0
    for seed in seeds(600):
        rng = random.Random(seed)
        schema = random_schema(rng)
        try:
            accepts = judge(JsonSchema(schema, key_order="any"))
        except REFUSALS:
            refused += 1
            continue
        is_valid = validator(schema).is_valid
        for _ in range(60):
            value = random_value(rng)
            verdicts.append(accepts(dumps(value)))
            # Regex dialects differ on "é", so a valid value that has one may be rejected.
            if verdicts[-1] or "é" not in dumps(value):
                assert verdicts[-1] == is_valid(value), (seed, schema, value)
    assert refused < len(seeds(600)) * 0.3
    assert 0.1 < sum(verdicts) / len(verdicts) < 0.9


@pytest.mark.parametrize(
    "options", [{}, {"key_order": "any", "whitespace": "compact"}, {"whitespace": "spaced"}], ids=str
)
def test_every_walk_ends_valid_within_its_budget(options):
    walked = 0
    for seed in seeds(250):
        rng = random.Random(f"{seed}{options}")
        schema = random_schema(rng)
        try:
            guide = structgen.compile(JsonSchema(schema, **options), wordy_vocabulary())
        except (*REFUSALS, structgen.UnsatisfiableError):
            continue
        is_valid, needed = validator(schema).is_valid, tokens_needed(guide)
        for slack in (0, 2, 8, 25):
            text = walk(guide, rng, needed + slack)
            assert is_valid(json.loads(text)), (seed, schema, text)
            walked += 1
    assert walked > 300

"""Bounds, multiples and the spellings of numbers, judged by `jsonschema` after `json.loads`."""

import contextlib
import json
import math
import random
from decimal import Decimal
from fractions import Fraction
from typing import Annotated

import pydantic
import pytest
from generators import seeds
from support import byte_vocabulary, judge, tokens_needed, validator, walk

import structgen


def random_number(rng):
    """An integer or a short decimal, which is often at a place where the number of digits changes."""
    digits = rng.choice([1, 1, 2, 3, 6])
    number = rng.choice([rng.randint(-(10**digits), 10**digits), 0, 10**digits, 10**digits - 1])
    return number / 10 ** rng.randint(1, 4) if rng.random() < 0.5 else number


def test_bounds_and_steps_equal_jsonschema():
    for seed in seeds(400):
        rng = random.Random(seed)
        low, high = sorted([random_number(rng), random_number(rng)])
        schema = {"type": rng.choice(["number", "integer"])}
        # "title" and "default" constrain nothing, so choosing one leaves that side without a bound.
        schema[rng.choice(["minimum", "exclusiveMinimum", "title"])] = low
        schema[rng.choice(["maximum", "exclusiveMaximum", "default"])] = high
        if rng.random() < 0.4:
            step = {"multipleOf": rng.choice([1, 3, 7, 100, 0.01, 0.25, 2.5, 0.003])}
            schema |= rng.choice([step, step, {"not": step}])
        accepts, is_valid = judge(schema), validator(schema).is_valid
        near = [round(end + shift, 5) for end in (low, high) for shift in (0, 1, -1, 0.001, -0.001, 0.25)]
        for value in [*near, *(random_number(rng) for _ in range(30))]:
            value = int(value) if value % 1 == 0 else value
            assert accepts(repr(value)) == is_valid(value), (schema, value)
        try:
            guide = structgen.compile(schema, byte_vocabulary())
        except structgen.UnsatisfiableError:
            continue
        for _ in range(3):
            text = walk(guide, rng, 40)
            assert is_valid(json.loads(text)), (schema, text)


def random_double(rng):
    """A decimal with few digits, whose exponent may lie almost anywhere in a double's range."""
    exponent = rng.choice([rng.randint(-3, 3), rng.randint(-30, 15), rng.randint(-300, 300)])
    return Decimal(rng.choice([1, 1, 25, 3, 999, -1, -25, 1001])).scaleb(exponent)


def any_spelling(value, rng):
    """A text for the value with its point moved, and with an exponent that makes up for the move."""
    exponent = value.adjusted() + rng.randint(-4, 4)
    digits = format(value.scaleb(-exponent), "f")
    digits += rng.choice(["", "0", "00"] if "." in digits else ["", ".0"])
    sign = "-" if exponent < 0 else rng.choice(["", "+"])
    return f"{digits}{rng.choice('eE')}{sign}{abs(exponent):0{rng.randint(1, 3)}}"


def test_every_spelling_with_an_exponent_equals_jsonschema():
    verdicts = []
    for seed in seeds(300):
        rng = random.Random(seed)
        low, high = sorted([random_double(rng), rng.choice([random_double(rng), Decimal(0)])])
        schema = {"type": "number"}
        schema[rng.choice(["minimum", "exclusiveMinimum", "title"])] = float(low)
        schema[rng.choice(["maximum", "exclusiveMaximum", "default"])] = float(high)
        if rng.random() < 0.3:
            schema["multipleOf"] = rng.choice([3, 1000, 0.01, 0.25, 1e-7, 5e-6])
        accepts, is_valid = judge(schema), validator(schema).is_valid
        near = [
            end * Decimal(factor) for end in (low, high) for factor in ("1", "1.001", "0.999", "10", "-1")
        ]
        for value in [*near, *(random_double(rng) for _ in range(10))]:
            value = value or Decimal(0)  # A minus sign that could lead only to -0.0 is not written.
            if "multipleOf" in schema and abs(value) > 2**53:  # A double may round it to another number.
                continue
            for text in (any_spelling(value, rng), any_spelling(value, rng), repr(float(value))):
                verdicts.append(accepts(text))
                assert verdicts[-1] == is_valid(json.loads(text)), (schema, text)
        with contextlib.suppress(structgen.UnsatisfiableError):
            guide = structgen.compile(schema, byte_vocabulary())
            for slack in (0, 4, 20):
                text = walk(guide, rng, tokens_needed(guide) + slack)
                assert is_valid(json.loads(text)) and math.isfinite(float(text)), (schema, text)
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8


def test_a_positive_float_may_have_an_exponent():
    valid = ["3e-05", "2.5e-4", "2.5E+3", "10e-1", "9.1e-31", "0." + "0" * 30 + "91"]
    invalid = ["-3e-05", "0e0", "1e-999"]
    accepts = judge(Annotated[float, pydantic.Field(gt=0)])
    assert list(filter(accepts, valid + invalid)) == valid


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"exclusiveMaximum": 2}, ["1.9999999999999998"], ["1.99999999999999999999", "2.0"]),
        ({"exclusiveMinimum": 0}, ["0.000001"], ["0", "0.0", "-0.0", "-0"]),
        ({"not": {"type": "integer"}}, ["1.5", "1.05"], ["1.0", "1", "1e0", "1.99999999999999999999"]),
        ({"not": {"const": 1}}, ["2", "0.99"], ["1.0", "1.00", "1e0", "1.00000000000000000001"]),
        ({}, ["1e-07", "1.5e+300", "5e-324", "-0.0", "10E2"], ["1e999", "1e309", "01", "1.", "+1", "NaN"]),
        ({"minimum": -90, "maximum": 90}, ["37.774929999999998", "-90.0", "90"], ["90.0000000001"]),
        ({"multipleOf": 5}, ["10", "10.0", "-5"], ["10.5", "11"]),
        ({"multipleOf": 0.01}, ["0.07", "19.90", "3.140", "1234567890123456.78"], ["0.071"]),
        ({"maximum": 2**63 - 1}, [str(2**63 - 1)], [str(2**63)]),
        ({"minimum": 1e100}, [str(int(1e100))], [str(int(1e100) - 1)]),
        ({"minimum": 1e-30, "maximum": 2e-30}, ["0." + "0" * 29 + "15"], ["0"]),
        ({"enum": [1, 2.5]}, ["1", "1.0", "2.5"], ["2", "true"]),
        ({"maximum": math.inf}, ["1"], ["Infinity"]),
    ],
)
def test_numbers_are_judged_after_json_loads(schema, valid, invalid):
    accepts = judge({"type": "number", **schema})
    assert [text for text in valid + invalid if accepts(text)] == valid


@pytest.mark.parametrize("step", [86_400, 1_048_576, 0.123456789])
def test_large_steps(step):
    guide = structgen.compile({"type": "number", "multipleOf": step, "minimum": 1}, byte_vocabulary())
    for seed in range(5):
        assert Fraction(walk(guide, random.Random(seed), 20)) % Fraction(str(step)) == 0

"""Hostile sizes end in a result or a StructgenError. benchmarks/limits.py times the same inputs."""

import random
import sys

import pytest
from extremes import PAST_A_LIMIT, WITHIN_LIMITS
from support import allowed, byte_vocabulary, walk, wordy_vocabulary

import structgen


@pytest.fixture
def default_recursion_limit():
    """Some packages that other tests import raise it."""
    found = sys.getrecursionlimit()
    sys.setrecursionlimit(1000)
    yield
    sys.setrecursionlimit(found)


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_past_a_limit_the_error_names_it(name, default_recursion_limit):
    make, message = PAST_A_LIMIT[name]
    with pytest.raises(structgen.StructgenError, match=message):
        structgen.compile(make(), wordy_vocabulary())


@pytest.mark.parametrize("name", WITHIN_LIMITS)
def test_large_constraints_work(name):
    make, text = WITHIN_LIMITS[name]
    matcher = structgen.compile(make(), wordy_vocabulary()).matcher()
    for at, byte in enumerate(text.encode()):
        assert at > 60 or byte in allowed(matcher)
        assert matcher.advance(byte)
    assert matcher.is_complete


def test_a_budget_for_a_million_bytes_is_refused_with_a_number():
    guide = structgen.compile(structgen.Regex("(a{1000}){1000}"), byte_vocabulary())
    with pytest.raises(structgen.BudgetError, match="1000001"):
        guide.matcher(100)


def test_output_nested_10000_deep_closes_within_its_budget():
    guide = structgen.compile({}, byte_vocabulary())
    matcher = guide.matcher(20_001)
    assert all(map(matcher.advance, b"[" * 10_000))
    assert allowed(matcher) == [ord("]")]
    assert all(map(matcher.advance, b"]" * 10_000)) and matcher.is_complete
    assert structgen.check({}, "[" * 10_000).position == 10_000
    with pytest.raises(structgen.OutputError):
        structgen.JsonSchema({})._parse("[" * 100_000 + "]" * 100_000)


def test_a_long_output_is_freed_without_recursion():
    matcher = structgen.compile(structgen.Regex("a*"), byte_vocabulary()).matcher()
    assert all(map(matcher.advance, b"a" * 500_000))
    del matcher
    assert walk(structgen.compile(structgen.Regex("a"), byte_vocabulary()), random.Random(0), 2) == "a"

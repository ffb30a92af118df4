"""outlines-core and lm-format-enforcer, behind our guide."""

import json
import pickle
import random
import re

import jsonschema
import pytest
from generators import seeds
from support import EOS, allowed, allowed_one_by_one, mask_tokens, vocabulary_with

import structgen
from structgen import Choice, JsonSchema, Regex

VOCABULARY = vocabulary_with("ab", "bc", "abc", "12", '{"', '":', "true", "é")
SCHEMA = {
    "type": "object",
    "properties": {"a": {"type": "boolean"}, "b": {"enum": ["ab", "c"]}},
    "required": ["a", "b"],
    "additionalProperties": False,
}

pytestmark = pytest.mark.parametrize("engine", ["outlines-core", "lm-format-enforcer"])


@pytest.mark.parametrize(
    "constraint", [Regex("(ab|c){1,3}[0-9]?"), Choice(["a.b", "abc", "(a"]), Regex("a", re.I)]
)
def test_masks_equal_ours_through_forks_rollbacks_and_pickles(engine, constraint):
    guide = pickle.loads(pickle.dumps(structgen.compile(constraint, VOCABULARY, engine=engine)))
    for seed in seeds(10):
        rng, state = random.Random(seed), guide.initial_state
        ours, theirs = structgen.compile(constraint, VOCABULARY).matcher(), guide.matcher()
        while not ours.is_finished:
            masks = VOCABULARY.new_mask(2)
            structgen.fill_masks([ours, theirs], masks)
            options = mask_tokens(masks[1])
            assert options == allowed_one_by_one(theirs)
            # outlines-core loses some tokens that lead from a match to the start of a longer one.
            assert options == mask_tokens(masks[0]) or (ours.is_complete and not (masks[1] & ~masks[0]).any())
            assert options == guide.get_next_instruction(state).tokens
            assert ours.is_complete == theirs.is_complete == guide.is_final_state(state)
            assert theirs.advance(rng.choice(options))
            theirs.rollback()
            token = rng.choice(options)
            assert ours.advance(token) and theirs.advance(token)
            state = guide.get_next_state(state, token)
        assert allowed(theirs) == [EOS] and theirs.forced_tokens() == []


def test_a_schema(engine):
    guide = structgen.compile(SCHEMA, VOCABULARY, engine=engine)
    for seed in seeds(5):
        rng, matcher, tokens = random.Random(seed), guide.matcher(), []
        while not matcher.is_finished:
            tokens.append(rng.choice(allowed(matcher)))
            matcher.advance(tokens[-1])
        jsonschema.validate(json.loads(VOCABULARY.decode(tokens)), SCHEMA)


def test_what_an_engine_can_t_honour_is_refused(engine):
    for output in (JsonSchema(SCHEMA, whitespace="spaced"), structgen.Grammar('start: "a"'), Regex(r"(a)\1")):
        with pytest.raises(structgen.UnsupportedError, match=engine):
            structgen.compile(output, VOCABULARY, engine=engine)
    with pytest.raises(structgen.UnsupportedError, match="max_tokens"):
        structgen.compile(SCHEMA, VOCABULARY, engine=engine).matcher(max_tokens=100)


def test_a_keyword_that_an_engine_ignores_is_caught(engine, model):
    guide = structgen.compile({"enum": [1, 2], "not": {"enum": [1, 2]}}, model.vocabulary, engine=engine)
    with pytest.raises(structgen.OutputError, match=f"{engine} let an invalid output through"):
        model.generate("Pick a number.", guide)

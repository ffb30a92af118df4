"""What a response says about its values: which were forced, and how sure the model was of each."""

import json
import math
import pickle
import random

import jsonschema
import pytest
from generators import seeds
from scripted import record_of, scripted_model
from support import tokens_needed

import structgen
from structgen import JsonSchema, Regex

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
ABSENT = object()


def random_case(rng, depth=0):
    """A schema, and a value that fits it."""
    kind = rng.choice(["object"] if depth == 0 else ["object", "list"] * (depth < 3) + ["leaf"] * 4)
    if kind == "object":
        members = {key: random_case(rng, depth + 1) for key in rng.sample(["a", "bb", "c/d", "e"], 3)}
        required = [key for key in members if rng.random() < 0.6]
        schema = {"type": "object", "properties": {key: own for key, (own, _) in members.items()}}
        value = {key: own for key, (_, own) in members.items() if key in required or rng.random() < 0.7}
        return schema | {"required": required, "additionalProperties": rng.random() < 0.3}, value
    if kind == "list":
        items, item = random_case(rng, depth + 1)
        return {"type": "array", "items": items}, [item] * rng.randint(0, 2)
    return rng.choice(
        [
            (STRING, rng.choice(["", "tea", "two words"])),
            (INTEGER, rng.choice([0, 7, -4120])),
            ({"type": "number"}, 2733.48),
            ({"type": "boolean"}, rng.random() < 0.5),
            ({"enum": ["no", "not at all"]}, "not at all"),
            ({"type": ["string", "null"]}, rng.choice([None, "something"])),
        ]
    )


def differences(roomy, tight, pointer=""):
    """The pointers of the deepest values that differ. A list of another length differs as a whole."""
    if isinstance(roomy, dict) and isinstance(tight, dict):
        for key in roomy | tight:
            step = key.replace("~", "~0").replace("/", "~1")
            yield from differences(roomy.get(key, ABSENT), tight.get(key, ABSENT), f"{pointer}/{step}")
    elif isinstance(roomy, list) and isinstance(tight, list) and len(roomy) == len(tight):
        for index, pair in enumerate(zip(roomy, tight, strict=True)):
            yield from differences(*pair, f"{pointer}/{index}")
    elif roomy != tight:
        yield pointer


def assert_every_budget_is_honest(model, prompt, output, step=1, **options):
    [roomy] = model.respond(prompt, output, max_tokens=300, **options)
    assert roomy.finish_reason == "stop"
    least = tokens_needed(structgen.compile(output, model.vocabulary))
    for budget in range(least, len(roomy.token_ids) + 2, step):
        [tight] = model.respond(prompt, output, max_tokens=budget, **options)
        for pointer in differences(roomy.value, tight.value):
            is_named = any(f"{pointer}/".startswith(f"{named}/") for named in tight.forced)
            assert is_named and tight.finish_reason == "budget", (budget, pointer, roomy.text, tight)


@pytest.mark.parametrize("seed", seeds(24))
def test_at_every_budget_a_value_is_the_roomy_one_or_is_named(seed):
    rng = random.Random(seed)
    schema, value = random_case(rng)
    whitespace = rng.choice(["spaced", "flexible"])
    options = {"repair": rng.random() < 0.7, "jump_forward": rng.random() < 0.7}
    model = scripted_model(json.dumps(value))
    assert_every_budget_is_honest(model, "?", JsonSchema(schema, whitespace=whitespace), **options)


def misspelled(rng, value):
    """The value with some leaves changed: to another guess, to null, or to a spelling of another type."""
    if isinstance(value, dict):
        return {key: misspelled(rng, own) for key, own in value.items() if rng.random() < 0.95}
    if isinstance(value, list):
        return [misspelled(rng, item) for item in value] * rng.choice([1, 1, 1, 30])
    guess = rng.choice("pqrstu") if isinstance(value, str) else rng.randrange(9)
    return rng.choice([value, guess, guess, None, str(value)])


@pytest.mark.parametrize("seed", seeds(24))
@pytest.mark.filterwarnings("ignore::structgen.BudgetWarning")
def test_that_holds_for_an_unsure_model_whose_outputs_stay_valid_and_stream_alike(seed):
    rng = random.Random(seed)
    schema, value = random_case(rng)
    answers = [value, *(misspelled(rng, value) for _ in range(8))]
    model = scripted_model({json.dumps(answer): rng.random() for answer in answers})
    output = JsonSchema(schema, whitespace=rng.choice(["spaced", "flexible"]))
    [response] = model.respond("tea 7", output, max_tokens=300)
    jsonschema.validate(json.loads(response.text), schema)
    assert "".join(model.stream("tea 7", output, max_tokens=300, as_text=True)) == response.text
    if response.finish_reason == "stop":
        assert_every_budget_is_honest(model, "tea 7", output, step=1 + len(response.token_ids) // 25)


@pytest.mark.parametrize("seed", seeds(6))
def test_that_holds_for_a_sampled_model_that_repair_often_corrects(quick_model, seed):
    output = record_of(
        a={"type": "array", "items": {"enum": [1, 200, None]}, "maxItems": 3},
        b={"type": ["string", "null"], "pattern": "^[abc]{1,4}$"},
        c={"type": "integer", "minimum": 0, "maximum": 9999},
    )
    options = {"temperature": 1.0, "seed": seed} if seed % 2 else {}
    assert_every_budget_is_honest(quick_model, f"Case {seed}", output, show_schema=False, **options)


def test_that_holds_for_a_real_model(model):
    properties = {"customer": STRING, "amount": {"type": "number"}, "note": STRING}
    schema = {"type": "object", "properties": properties, "required": ["customer", "amount"]}
    output = JsonSchema(schema | {"additionalProperties": False}, whitespace="spaced")
    assert_every_budget_is_honest(model, "Ada owes 4120.75 for tea.", output, step=2, show_schema="fields")


@pytest.mark.parametrize(
    ("schema", "wish", "value"),
    [
        (STRING | {"maxLength": 5}, '"a long text"', "a lon"),
        ({"type": "array", "items": INTEGER, "maxItems": 2}, "[1, 2, 3]", [1, 2]),
        (INTEGER | {"maximum": 99}, "4120", 41),
    ],
)
@pytest.mark.parametrize("repair", [True, False])
def test_a_value_that_a_bound_cut_is_named(schema, wish, value, repair):
    [response] = scripted_model(f'{{"a": {wish}}}').respond("?", record_of(a=schema), repair=repair)
    assert "/a" in response.forced and response.finish_reason == "stop"
    assert response.value["a"] == value or repair


def test_values_that_end_at_their_bounds_by_themselves_and_constants_are_not_named():
    output = record_of(a=STRING | {"maxLength": 3}, b={"const": "v1"}, c={"type": "array", "maxItems": 1})
    model = scripted_model('{"a": "tea", "b": "v1", "c": [1]}')
    assert model.respond("?", output)[0].forced == []


def test_only_what_the_budget_reached_is_named():
    model, output = scripted_model('{"a": "tea", "b": 4120}'), record_of(a=STRING, b=INTEGER)
    [response] = model.respond("?", output, max_tokens=21)
    assert (response.value, response.forced) == ({"a": "tea", "b": 4}, ["/b"])
    with pytest.warns(structgen.BudgetWarning, match="/b"):
        model.generate("?", output, max_tokens=21)


def test_on_budget_error_raises_with_the_pointers_and_the_text():
    model, output = scripted_model('{"a": "tea", "b": 4120}'), record_of(a=STRING, b=INTEGER)
    with pytest.raises(structgen.BudgetError, match="Raise max_tokens") as caught:
        model.generate("?", output, max_tokens=21, on_budget="error")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.forced, error.text) == (["/b"], '{"a": "tea", "b": 4}')
    assert model.generate("?", output, max_tokens=24, on_budget="error") == {"a": "tea", "b": 4120}
    with pytest.raises(structgen.BudgetError):
        list(model.stream("?", output, max_tokens=21, on_budget="error"))


def test_an_output_that_is_not_json_is_one_value():
    model = scripted_model("12345")
    assert [model.respond("?", Regex("[0-9]+"), max_tokens=most)[0].forced for most in (3, 6)] == [[""], []]


def test_confidence_is_the_probability_from_before_the_mask():
    answers = {'{"a": "x", "b": [7]}': 0.06, '{"a": "x", "b": [8]}': 0.04, '{"a": "y", "b": [7]}': 0.9}
    output = record_of(a={"enum": ["x", "z"]}, b={"type": "array", "items": INTEGER})
    [response] = scripted_model(answers).respond("?", output)
    assert response.confidence == pytest.approx({"/a": 0.1, "/b/0": 0.6}, abs=1e-4)
    assert math.exp(sum(response.constrained_logprobs)) == pytest.approx(0.6, abs=1e-4)


def test_a_stored_response_keeps_its_findings():
    [response] = scripted_model('{"b": 4120}').respond("?", record_of(b=INTEGER), max_tokens=9)
    stored = json.loads(json.dumps(response.to_dict()))
    assert structgen.Response.from_dict(stored) == response and stored["forced"] == ["/b"]
    earlier = {name: value for name, value in stored.items() if name not in ("forced", "confidence")}
    opened = structgen.Response.from_dict(earlier | {"version": 1})
    assert (opened.value, opened.forced, opened.confidence) == ({"b": 4}, [""], {})

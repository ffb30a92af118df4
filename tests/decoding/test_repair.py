"""Repair: collapsed values, loops and invented values, with models whose probabilities are known."""

import json

import pytest
from scripted import record_of, scripted_model

import structgen
from structgen import JsonSchema, Reasoning

STRING, NUMBER = {"type": "string"}, {"type": "number"}
WORDS = {"type": "array", "items": STRING}
# In each case, the model's favourite spelling is one that the schema bans.
COLLAPSES = {
    "the fatal token comes early": (
        {"type": "string", "format": "date"},
        {'"21 February"': 0.9, '"2031-02-21"': 0.1},
        "2031-02-21",
    ),
    "a number for a string": (STRING, {"876": 0.9, '"876"': 0.1}, "876"),
    "a separator of thousands": (NUMBER, {"2,733.48": 0.7, "273348": 0.1, "2733.48": 0.2}, 2733.48),
    "a label in another case": (
        {"enum": ["riverside", "road"]},
        {'"rural"': 0.9, '"road"': 0.01, '"riverside"': 0.09},
        "riverside",
    ),
}


def answer_with(spellings, rest=', "b": 1}'):
    return scripted_model({f'{{"a": {text}{rest}': weight for text, weight in spellings.items()})


@pytest.mark.parametrize("case", COLLAPSES)
@pytest.mark.parametrize("jump_forward", [True, False])
def test_a_collapsed_value_becomes_the_model_s_likeliest_valid_spelling(case, jump_forward):
    schema, spellings, right = COLLAPSES[case]
    output = record_of(a=schema, b=NUMBER)
    [response] = answer_with(spellings).respond("?", output, jump_forward=jump_forward)
    assert (response.value, response.forced) == ({"a": right, "b": 1}, ["/a"])
    assert len(response.logprobs) == len(response.token_ids)


@pytest.mark.parametrize("case", ["the fatal token comes early", "a separator of thousands"])
def test_without_repair_the_value_is_wrong_and_is_named_too(case):
    schema, spellings, right = COLLAPSES[case]
    output = record_of(a=schema, b=NUMBER)
    [response] = answer_with(spellings).respond("?", output, repair=False, max_tokens=60)
    assert response.value["a"] != right and "/a" in response.forced


@pytest.mark.parametrize("case", COLLAPSES)
def test_a_stream_shows_nothing_that_repair_takes_back(case):
    schema, spellings, right = COLLAPSES[case]
    pieces = list(answer_with(spellings).stream("?", record_of(a=schema, b=NUMBER), as_text=True))
    assert json.loads("".join(pieces)) == {"a": right, "b": 1} and len(pieces) > 1


def test_a_value_after_a_thought_is_repaired():
    schema, spellings, right = COLLAPSES["the fatal token comes early"]
    model = scripted_model({f'<think>21</think>{{"a": {text}}}': share for text, share in spellings.items()})
    assert model.generate("?", Reasoning(record_of(a=schema))) == {"a": right}


def test_repair_costs_no_pass_where_nothing_collapses():
    output, feeds = record_of(a=STRING, b=WORDS, c=NUMBER), []
    for repair in (True, False):
        model = scripted_model('{"a": "some words", "b": ["x", "y"], "c": 12.5}')
        assert model.respond("?", output, repair=repair)[0].forced == []
        model.script.feeds = 0
        model.generate("?", output, repair=repair, drafts=False)
        feeds.append(model.script.feeds)
    assert feeds[0] == feeds[1]


def test_samples_are_repaired_and_repeat_with_a_seed():
    schema, spellings, right = COLLAPSES["the fatal token comes early"]
    model, output = answer_with(spellings), record_of(a=schema, b=NUMBER)
    first, again = (model.respond("?", output, n=6, temperature=1, seed=3) for _ in range(2))
    assert first == again and {response.value["a"] for response in first} == {right}


def test_scoring_and_steps_keep_their_distributions():
    schema, spellings, _ = COLLAPSES["the fatal token comes early"]
    model, output = answer_with(spellings), record_of(a=schema, b=NUMBER)
    [plain] = model.respond("?", output, repair=False, jump_forward=False, show_schema=False, max_tokens=60)
    guide = structgen.compile(output, model.vocabulary)
    *_, last = structgen.generate_steps(model, structgen.Greedy(), ["?"], [guide], max_tokens=60)
    assert list(last.token_ids[0]) == plain.token_ids
    score = model.score("?", plain.token_ids, output, show_schema=False, max_tokens=60)
    assert score.logprobs == pytest.approx(plain.logprobs)


def test_repair_and_beams_exclude_each_other():
    with pytest.raises(structgen.UsageError, match="beams or repair"):
        scripted_model("1").generate("?", int, beams=2, repair=True)


LOOPS = {
    "one item": (WORDS, ["tea", *["milk"] * 60], ["tea", "milk"]),
    "several items": (WORDS, ["tea", "milk", "jam"] * 30, ["tea", "milk", "jam"]),
    "objects": ({"type": "array"}, [{"n": "tea"}, {"n": "jam"}] * 30, [{"n": "tea"}, {"n": "jam"}]),
    "a string": (STRING, "It is " + "so very " * 50, "It is so very"),
    "a number": (NUMBER, int("35" + "0" * 200), 350),
}


@pytest.mark.parametrize("case", LOOPS)
def test_a_loop_is_ended_and_named(case):
    schema, looping, kept = LOOPS[case]
    model = scripted_model({json.dumps({"a": looping, "b": 1}): 0.99, json.dumps({"a": kept, "b": 1}): 0.01})
    output = record_of(a=schema, b=NUMBER)
    [response] = model.respond("tea, milk and jam", output)
    assert (response.value, response.forced) == ({"a": kept, "b": 1}, ["/a"])
    assert response.finish_reason == "stop"
    assert "".join(model.stream("tea, milk and jam", output, as_text=True)) == response.text


@pytest.mark.parametrize(
    ("schema", "value", "source"),
    [
        ({"type": "array"}, [5] * 40, "The readings: " + "5 " * 40),
        ({"type": "array"}, [True] * 12, "All twelve passed."),
        ({"type": "array"}, [{"item": "bolt", "price": 2.5}] * 2, "Two bolts at 2.50"),
        ({"type": "array"}, [{"item": "bolt", "price": 2.5}] * 6, "bolt 2.50\n" * 6),
        (WORDS, ["yes"] * 14, "Votes: " + "yes; " * 14),
        (NUMBER, 10**30, "It weighs 1" + ",000" * 10 + " kg."),
        (STRING, "la " * 30, "She sang: " + "la " * 30),
    ],
)
def test_the_repeats_of_the_source_survive(schema, value, source):
    [response] = scripted_model(json.dumps({"a": value})).respond(source, record_of(a=schema))
    assert (response.value, response.forced) == ({"a": value}, [])


def test_a_loop_is_ended_no_sooner_than_the_schema_allows():
    model = scripted_model(json.dumps({"a": ["milk"] * 60}))
    assert model.generate("?", record_of(a=WORDS | {"minItems": 4})) == {"a": ["milk"] * 4}


def test_a_real_model_s_keywords_end_before_the_budget(model):
    text = "We study how neural networks learn, and show that neural networks learn simple functions first."
    [response] = model.respond(f"List the keywords of this abstract.\n\n{text}", list[str], max_tokens=300)
    assert response.finish_reason == "stop" and response.value


def test_the_penalty_spares_keys_and_punctuation():
    answers = {'{"x": "ab", "ab": ["b", "x"]}': 0.52, '{"x": "ab", "ab": ["c", "x"]}': 0.48}
    output = record_of(x=STRING, ab=WORDS)
    for penalty, first in [(None, "b"), (1.5, "c")]:
        value = scripted_model(answers).generate("?", output, repetition_penalty=penalty, jump_forward=False)
        assert value == {"x": "ab", "ab": [first, "x"]}


def test_the_penalty_leaves_the_reported_log_probs_alone():
    model = scripted_model({"aab": 0.52, "abb": 0.48})
    [response] = model.respond("?", repetition_penalty=1.5)
    assert response.text == "abb" and response.logprobs == pytest.approx(model.score("?", "abb").logprobs)


@pytest.mark.parametrize("penalty", [0, -1, "high", float("nan")])
def test_a_bad_penalty_is_refused(penalty):
    with pytest.raises(structgen.UsageError, match="repetition_penalty is a number above 0"):
        scripted_model("a").generate("?", repetition_penalty=penalty)


MAYBE = record_of(a={"type": ["string", "null"]})


def test_null_wins_where_the_model_would_have_to_guess():
    guesses = {f'{{"a": "{letter}"}}': 0.1 for letter in "abcdefghi"}
    model = scripted_model({**guesses, '{"a": null}': 0.1})
    [response] = model.respond("?", MAYBE)
    assert (response.value, response.forced) == ({"a": None}, ["/a"])
    assert model.generate("?", MAYBE, repair=False) == {"a": "a"}


def test_a_value_that_the_model_is_sure_of_is_kept():
    [response] = scripted_model({'{"a": "Leeds"}': 0.999, '{"a": null}': 0.001}).respond("?", MAYBE)
    assert (response.value, response.forced) == ({"a": "Leeds"}, [])


def test_an_item_of_a_list_is_never_made_null():
    output = JsonSchema({"type": "array", "items": {"type": ["integer", "null"]}}, whitespace="spaced")
    assert scripted_model({"[1, 2]": 0.6, "[1, null]": 0.4}).generate("?", output) == [1, 2]


def test_an_unsure_value_is_kept_if_the_prompt_has_it():
    answers = {'{"a": "Leeds"}': 0.5, '{"a": "York"}': 0.45, '{"a": null}': 0.05}
    assert scripted_model(answers).generate("From Leeds, or so.", MAYBE) == {"a": "Leeds"}
    assert scripted_model(answers).generate("From somewhere.", MAYBE) == {"a": None}


def test_prose_is_never_taken_for_a_guess():
    answers = {f'{{"a": "{letter} b c d e f"}}': 0.1 for letter in "abcdefghi"} | {'{"a": null}': 0.1}
    assert scripted_model(answers).generate("?", MAYBE) == {"a": "a b c d e f"}


def test_a_record_of_guesses_becomes_null():
    output = record_of(who={"type": ["object", "null"], "properties": {"a": STRING}, "required": ["a"]})
    model = scripted_model(
        {'{"who": {"a": "Ann"}}': 0.5, '{"who": {"a": "Bob"}}': 0.45, '{"who": null}': 0.05}
    )
    [response] = model.respond("It rained.", output)
    assert (response.value, response.forced) == ({"who": None}, ["/who"])
    assert "".join(model.stream("It rained.", output, as_text=True)) == response.text
    assert model.generate("Ann came.", output) == {"who": {"a": "Ann"}}


@pytest.mark.parametrize(("schema", "value"), [(WORDS, ["tea"]), ({"type": "object"}, {"n": 1})])
def test_a_banned_new_line_does_not_leave_a_list_or_an_object_empty(schema, value):
    empty = json.dumps(type(value)())
    model = scripted_model({json.dumps(value, indent=2): 0.9, empty: 0.06, json.dumps(value): 0.04})
    output = JsonSchema(schema, whitespace="spaced")
    assert model.generate("?", output) == value
    assert not model.generate("?", output, repair=False)


@pytest.mark.parametrize(
    ("prompt", "second", "forced"), [("In Leeds.", "Leeds", ["/a", "/b"]), ("?", None, ["/a"])]
)
def test_a_null_of_ours_does_not_cost_the_next_fact(prompt, second, forced):
    answers = {f'{{"a": "{letter}", "b": "Leeds"}}': 0.1 for letter in "abcdefghi"}
    answers |= {'{"a": null, "b": null}': 0.06, '{"a": null, "b": "Leeds"}': 0.04}
    maybe = {"type": ["string", "null"]}
    [response] = scripted_model(answers).respond(prompt, record_of(a=maybe, b=maybe))
    assert (response.value, response.forced) == ({"a": None, "b": second}, forced)


@pytest.mark.parametrize("whitespace", ["spaced", "flexible"])
@pytest.mark.parametrize("key_order", ["declared", "any"])
@pytest.mark.parametrize("guessed", "abc")
def test_a_guess_for_a_key_that_may_be_left_out_is_left_out(guessed, key_order, whitespace):
    facts = {key: key * 3 for key in "abc" if key != guessed}
    form = json.dumps({key: facts.get(key, "?") for key in "abc"}).replace('"?"', "?")
    answers = {form.replace("?", f'"{letter}"'): 0.1 for letter in "rstuvwxyz"}
    model = scripted_model(answers | {form.replace("?", "null"): 0.01, json.dumps(facts): 0.01})
    schema = {"type": "object", "properties": dict.fromkeys("abc", STRING), "additionalProperties": False}
    output = JsonSchema(schema, whitespace=whitespace, key_order=key_order)
    [response] = model.respond("aaa bbb ccc", output)
    assert (response.value, response.forced) == (facts, [f"/{guessed}"])
    assert "".join(model.stream("aaa bbb ccc", output, as_text=True)) == response.text
    required = JsonSchema(schema | {"required": [guessed]}, whitespace=whitespace)
    assert model.generate("aaa bbb ccc", required) == facts | {guessed: "r"}


def test_a_collapsed_value_is_spelled_as_the_prompt_has_it():
    model = answer_with({'"$2,733.48"': 0.9, "273348": 0.08, "2031": 0.01, "21": 0.01, "2733.48": 0.001})
    assert model.generate("Pay $2,733.48 by 21 May 2031.", record_of(a=NUMBER, b=NUMBER))["a"] == 2733.48


def test_a_collapsed_copy_does_not_become_null():
    model = answer_with({'"21 February"': 0.9, "null": 0.09, '"2031-02-21"': 0.01})
    output = record_of(a={"type": ["string", "null"], "format": "date"}, b=NUMBER)
    assert model.generate("Due 21 February 2031.", output)["a"] == "2031-02-21"

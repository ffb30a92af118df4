"""What a model's calls do on every backend."""

import asyncio
import dataclasses
import json
import math
import re
from typing import Literal

import pydantic
import pytest
from pages import ROOT

import structgen
from structgen import Choice, Grammar, Reasoning, Regex, Tools
from structgen.backends.table import BACKENDS, FEATURES
from structgen.generation.call import Call
from structgen.generation.submission import run_all

ADA = "Ada Lovelace was born in 1815. Who is described?"


class Person(pydantic.BaseModel):
    name: str = pydantic.Field(max_length=20)
    year: int = pydantic.Field(ge=0, le=2100)


def weather(city: Literal["Oslo", "Lima"]):
    """The weather in a city."""


def has_logprobs(model):
    return "logprobs" in model._core.backend.abilities


def test_a_typed_call_gives_what_it_gives_on_transformers(any_model, model):
    person = any_model.generate(ADA, Person, max_tokens=40, jump_forward=False)
    assert person == model.generate(ADA, Person, max_tokens=40, jump_forward=False)
    assert person.year == 1815


def test_quotes_come_from_the_source_within_the_budget(any_model):
    class Birth(pydantic.BaseModel):
        name: structgen.Quote
        year: structgen.Quoted[int]

    text = "Ada\n  Lovelace was born in 1815."
    for max_tokens in (14, 40):
        [response] = any_model.respond(f"{text} Who is described?", Birth, source=text, max_tokens=max_tokens)
        name, year = response.value.name, response.value.year
        assert (text[name.start : name.end], year.value, year.start) == (name, 1815, 27)
    assert name == "Ada\n  Lovelace"


def test_a_long_text_is_extracted_in_chunks(any_model):
    text = " ".join(f"Parcel {number} went to {city}." for number, city in enumerate(["Oslo", "Lima"] * 4))
    [record] = structgen.extract(any_model, [text], list[structgen.Quote], chunk_tokens=24, max_tokens=16)
    assert [text[quote.start : quote.end] for quote in record.value] == record.value
    assert max(quote.start for quote in record.value) > len(text) / 2


def test_a_batch_keeps_its_order_and_a_bad_prompt_fails_alone(any_model):
    prompts = ["What is the capital of France?", "word " * 9000, "What is the capital of Norway?"]
    first, error, last = any_model.batch(prompts, Choice(["Oslo", "Paris"]), return_errors=True)
    assert (first, last) == ("Paris", "Oslo")
    assert isinstance(error, structgen.ContextLengthExceededError)


def test_the_budget_closes_an_output_and_says_so(any_model):
    (response,) = any_model.respond("Tell a long story.", str, max_tokens=6, show_schema=False)
    assert (response.finish_reason, response.generated_length) == ("budget", 6)
    assert json.loads(response.text) == response.value
    with pytest.warns(structgen.BudgetWarning):
        assert (
            any_model.generate("Tell a long story.", str, max_tokens=6, show_schema=False) == response.value
        )
    with pytest.raises(structgen.BudgetError):
        any_model.generate(ADA, Person, max_tokens=3)


def test_samples_differ_and_a_seed_repeats_them(any_model):
    def draw():
        responses = any_model.respond("Pick a number.", Regex("[0-9]{3}"), n=3, temperature=1.5, seed=7)
        return [response.value for response in responses]

    first = draw()
    assert first == draw() and len(set(first)) > 1 and all(re.fullmatch("[0-9]{3}", text) for text in first)


def test_free_text_stops_where_it_is_told(any_model):
    (whole,) = any_model.respond("Count to ten.", max_tokens=6)
    stop = whole.text.split()[2]
    assert whole.finish_reason == "length"
    assert any_model.generate("Count to ten.", stop=stop) == whole.text.partition(stop)[0]


def test_a_stream_ends_in_the_value_and_can_be_left(any_model):
    *partial, last = any_model.stream(ADA, Person, max_tokens=40)
    assert partial and last.year == 1815
    stream = any_model.stream("Tell a long story.", max_tokens=300, ignore_eos=True)
    assert next(stream)
    stream.close()

    async def together():
        return await asyncio.gather(*[any_model.agenerate("Say it.", Choice([text])) for text in "ab"])

    assert asyncio.run(together()) == ["a", "b"]


def test_scores_are_those_of_transformers_or_are_refused(any_model, model):
    digits, labels = Regex("[0-9]+"), ["Paris", "Paris, Texas", "Oslo"]
    if not has_logprobs(any_model):
        with pytest.raises(structgen.UnsupportedError, match="score and classify"):
            any_model.classify("The capital of France?", labels)
        assert any_model.respond("2+2?", Choice(["4"]))[0].logprobs == []
        return
    ours, theirs = (m.score("What is 6 times 7?", "42", digits) for m in (any_model, model))
    assert ours.token_ids == theirs.token_ids
    assert ours.logprobs == pytest.approx(theirs.logprobs, abs=0.02)
    assert ours.constrained_logprobs == pytest.approx(theirs.constrained_logprobs, abs=0.02)
    ours, theirs = (m.classify("The capital of France?", labels) for m in (any_model, model))
    assert ours == pytest.approx(theirs, abs=0.01)
    (response,) = any_model.respond("Yes or no?", Choice(["y", "n"]))
    other = any_model.score("Yes or no?", "yn".replace(response.value, ""), Choice(["y", "n"]))
    assert sum(math.exp(r.constrained_logprobs[0]) for r in (response, other)) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("cuts", [{"top_k": 3}, {"top_p": 0.5}, {"top_p": 0.7, "min_p": 0.4}])
def test_the_log_probs_for_training_are_those_of_what_was_sampled(any_model, cuts):
    if not has_logprobs(any_model):
        pytest.skip("this backend has no log-probs")
    call = Call(
        any_model._core, Regex("[0-9]"), {"temperature": 2.0, "seed": 0, "show_schema": False, **cuts}
    )
    request = dataclasses.replace(call.request("A digit?"), n=24, wants_logprobs=True)
    [outputs] = run_all(any_model._core, [request])
    chances = {output.token_ids[0]: math.exp(output.sampled_logprobs[0]) for output in outputs}
    # Every token that can be drawn has been, and none that can't.
    assert min(chances.values()) > 0 and sum(chances.values()) == pytest.approx(1, abs=1e-3)


def test_grammars_thoughts_and_tools(any_model):
    (response,) = any_model.respond("Write a sum.", Grammar.builtin("arithmetic"), max_tokens=6)
    compile(response.value, "<sum>", "eval")
    thinking = Reasoning(Tools([weather], "required", parallel=False), max_tokens=4, end="<|im_start|>")
    (response,) = any_model.respond("Is it raining in Oslo?", thinking, max_tokens=50)
    assert [call.name for call in response.value.calls] == ["weather"]
    assert response.text.startswith("{") and "<" not in response.reasoning
    assert 1 in response.token_ids  # the special token itself


@pytest.mark.parametrize("engine", ["outlines-core", "lm-format-enforcer"])
def test_another_engine(any_model, engine):
    pytest.importorskip(engine.replace("outlines-", "outlines_").replace("-", ""))
    guide = structgen.compile(Regex("1[0-9]{3}"), any_model.vocabulary, engine=engine)
    assert any_model.generate(ADA, guide) == any_model.generate(ADA, Regex("1[0-9]{3}"), jump_forward=False)
    with pytest.raises(structgen.UnsupportedError, match="max_tokens"):
        any_model.generate(ADA, guide, max_tokens=20)


def test_what_only_our_own_loop_can_do_is_refused_elsewhere(any_model, model):
    if "logits" in any_model._core.backend.abilities:
        best = [
            m.respond("The capital of France?", Regex("[A-Z][a-z]+"), beams=3, n=2, max_tokens=5)
            for m in (any_model, model)
        ]
        assert [one.value for one in best[0]] == [one.value for one in best[1]]
        return
    with pytest.raises(structgen.UnsupportedError, match="beams"):
        any_model.generate("Say it.", Choice(["a"]), beams=2)
    with pytest.raises(structgen.UnsupportedError, match="only on transformers"):
        structgen.generate_steps(any_model, structgen.Greedy(), ["Say it."], [None])


def test_the_manual_s_table_is_that_of_the_code():
    rows = [["", *(backend.title for backend in BACKENDS.values())]]
    for ability, feature in FEATURES.items():
        rows.append([feature, *("yes" if ability in one.abilities else "no" for one in BACKENDS.values())])
    lines = [f"| {' | '.join(row)} |".replace("|  |", "| |") for row in rows]
    lines.insert(1, "|---" * len(rows[0]) + "|")
    assert "\n".join(lines) in (ROOT / "docs/generation.md").read_text(), "\n".join(lines)

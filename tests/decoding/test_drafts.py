"""Drafts save passes, and change nothing else."""

import json
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest
from generators import seeds
from scripted import record_of, scripted_model
from tiny import tiny_model, tiny_parts

import structgen
from structgen.decoding.drafts import drafter
from structgen.decoding.output import Output
from structgen.generation.call import Call
from structgen.generation.submission import run_all

pytestmark = pytest.mark.filterwarnings("ignore::structgen.BudgetWarning")
STRING = {"type": "string"}


def gpu_seconds(tokens):
    return 1 + tokens / 1000


def cpu_seconds(tokens):
    return {1: 1, 2: 1.6, 3: 2.2}.get(tokens, 1.3 + tokens / 14)


def with_costs(model, cost, monkeypatch):
    """Gives the loop a clock that only passes move. The clock also notes their sizes and their tokens."""
    forward, clock = model._core.forward("a test"), SimpleNamespace(now=0.0, sizes=[], fed=[])
    run = forward.run

    def timed(feeds):
        # Only the last token of a prompt is counted.
        clock.sizes.append(sum(feed.wanted if not feed.past else len(feed.tokens) for feed in feeds))
        clock.fed += [token for feed in feeds for token in feed.tokens]
        clock.now += cost(clock.sizes[-1])
        return run(feeds)

    monkeypatch.setattr(forward, "run", timed)
    monkeypatch.setattr(drafter, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    return clock


@pytest.mark.parametrize("seed", seeds(24))
def test_an_output_is_the_same_with_drafts_whatever_ran_before(seed, monkeypatch):
    rng = random.Random(seed)
    model = tiny_model(rng.choice(["llama", "mistral", "phi3", "gpt2"]))
    clock = with_costs(model, gpu_seconds, monkeypatch)
    output = rng.choice([None, structgen.Regex("(?:[abc]{1,3}éc){3,9}"), structgen.Regex("[ab]*c")])
    options = rng.choice(
        [{}, {"temperature": 0.3, "seed": seed}, {"temperature": 1, "top_k": 2, "seed": seed}]
    )
    options |= rng.choice([{}, {"min_tokens": 9}, {"repetition_penalty": 1.2}, {"jump_forward": False}])
    options |= {"max_tokens": rng.choice([15, 40]), "n": rng.choice([1, 1, 3]), "ignore_eos": output is None}
    prompts = [rng.choices(range(1, 9), k=rng.randrange(1, 15)) for _ in range(3)]
    expected = [model.respond(prompt, output, drafts=False, **options) for prompt in prompts]
    plain_passes = len(clock.sizes)
    for prompt, plain in [*zip(prompts, expected, strict=True)] * 2:
        for ours, theirs in zip(model.respond(prompt, output, **options), plain, strict=True):
            assert (ours.token_ids, ours.finish_reason) == (theirs.token_ids, theirs.finish_reason)
            assert ours.logprobs == pytest.approx(theirs.logprobs, abs=1e-4)
    assert len(clock.sizes) - plain_passes <= 2 * plain_passes


@pytest.mark.parametrize("seed", seeds(12))
def test_repair_does_the_same_with_drafts(seed, monkeypatch):
    rng = random.Random(seed)
    spellings = ['"tea"', '"tee"', "7", "null", '"7"', '["x", "x"]']
    answers = {
        '{{"a": {}, "b": {}, "c": {}}}'.format(*rng.choices(spellings, k=3)): rng.random() for _ in range(9)
    }
    model = scripted_model(answers)
    with_costs(model, gpu_seconds, monkeypatch)
    output = record_of(a=STRING, b={"type": ["string", "null"]}, c={"type": ["integer", "null"]})
    for max_tokens in (60, 60, 36, 33):
        [plain] = model.respond("tea 7", output, max_tokens=max_tokens, drafts=False)
        assert model.respond("tea 7", output, max_tokens=max_tokens) == [plain]
        assert "".join(model.stream("tea 7", output, max_tokens=max_tokens, as_text=True)) == plain.text


def person_model():
    """It copies the prompt's second word into a record."""
    return scripted_model(lambda prompt: {json.dumps({"name": prompt.split()[1], "land": "Zembla"}): 1})


PERSON = structgen.JsonSchema({"type": "object", "properties": {"name": STRING, "land": STRING}})


def test_drafts_come_from_earlier_outputs_and_from_the_prompt(monkeypatch):
    model = person_model()
    clock = with_costs(model, gpu_seconds, monkeypatch)
    for name in ("Ada", "Grace", "Kurt"):
        model.generate(f"See {name} go", PERSON, show_schema=False)
    clock.sizes.clear()
    name = "Wolfeschlegelsteinhausen"
    assert model.generate(f"See {name} go", PERSON, show_schema=False) == {"name": name, "land": "Zembla"}
    assert len(clock.sizes) <= 8


@pytest.mark.parametrize("shares_history", [True, False])
def test_a_request_that_shares_no_history_is_fed_nothing_of_another_s(shares_history, monkeypatch):
    model = scripted_model(lambda prompt: {json.dumps({"name": "QXZ" if prompt == "a" else "b"}): 1})
    clock, call = (
        with_costs(model, gpu_seconds, monkeypatch),
        Call(model._core, PERSON, {"show_schema": False}),
    )
    for prompt in "aaaaab":
        clock.fed.clear()
        run_all(model._core, [replace(call.request(prompt), shares_history=shares_history)])
    assert (ord("Q") in clock.fed) == shares_history


def test_prose_that_guesses_miss_costs_little_more(monkeypatch):
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdef", k=2)) for _ in range(400)]
    model = scripted_model(" ".join(words[:200]))
    clock = with_costs(model, cpu_seconds, monkeypatch)
    text = model.generate(" ".join(words[200:]), max_tokens=700)
    assert len(text) == 599 and clock.now <= 1.05 * 600


def test_a_draft_s_length_follows_the_cost_of_its_tokens(monkeypatch):
    passes = {}
    for name, cost in {"cheap": gpu_seconds, "dear": lambda tokens: 0.01 + tokens}.items():
        rng, model = random.Random(0), person_model()
        clock = with_costs(model, cost, monkeypatch)
        for _ in range(12):
            model.generate(f"See {''.join(rng.choices('abc', k=12))} go", PERSON, show_schema=False)
        passes[name] = len(clock.sizes), sum(clock.sizes)
    assert passes["cheap"][0] < passes["dear"][0] and passes["cheap"][1] > passes["dear"][1]


@pytest.mark.parametrize("seed", [0, None])
def test_in_half_precision_a_seeded_call_has_no_drafts(seed, monkeypatch):
    weights, tokenizer = tiny_parts()
    model = structgen.from_transformers(weights.bfloat16(), tokenizer)
    clock = with_costs(model, gpu_seconds, monkeypatch)
    model.respond([1, 2, 3] * 4, max_tokens=40, ignore_eos=True, temperature=0.5, seed=seed)
    assert (max(clock.sizes[1:]) == 1) == (seed == 0)


@pytest.mark.parametrize("error", [structgen.LimitError, structgen.ModelError])
def test_an_error_that_only_a_wrong_guess_meets_fails_nothing(error, monkeypatch):
    model = scripted_model(lambda prompt: {prompt.split()[0]: 1})
    with_costs(model, gpu_seconds, monkeypatch)
    run = model.script.run
    monkeypatch.setattr(
        model.script, "run", lambda feeds: [feed.questions() for feed in feeds] and run(feeds)
    )
    output, question = structgen.Regex("[a-z]+"), Output.question
    for _ in range(3):
        model.generate("axyz", output, show_schema=False)
    met = []

    def limited(own, *arguments):
        if ord("x") in own.token_ids:
            met.append(True)
            raise error("a limit or a dead end")
        return question(own, *arguments)

    monkeypatch.setattr(Output, "question", limited)
    assert model.generate("abc or xyz", output, show_schema=False) == "abc" and met

"""Our decoding loop, against transformers' own and against listing every output."""

import collections
import itertools
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from tiny import CONFIGS, PIECES, tiny_model, tiny_parts

import structgen
from structgen import Regex
from structgen.backends.transformers.separate import SeparateForward
from structgen.decoding.job import Job
from structgen.decoding.torch_logits import TorchLogits
from structgen.generation.call import Call

SHORT = Regex("[abc]{1,3}")
PERSON = {
    "type": "object",
    "properties": {"full_name": {"type": "string"}, "year_of_birth": {"type": "integer", "maximum": 9999}},
    "required": ["full_name", "year_of_birth"],
    "additionalProperties": False,
}
ADA = "Ada Lovelace was born in London in 1815. Who is described?"
pytestmark = pytest.mark.filterwarnings("ignore::structgen.BudgetWarning")


@pytest.fixture(scope="module")
def tiny():
    return tiny_model()


def test_a_token_that_the_matcher_refuses_stops_the_output(tiny, monkeypatch):
    monkeypatch.setattr(structgen.Matcher, "advance", lambda self, token: False)
    with pytest.raises(structgen.StructgenError, match="refused token .* which its own mask allowed"):
        tiny.generate([1], SHORT, max_tokens=5)


def by_transformers(model, prompt, output, max_tokens):
    weights = model._core.connection.network.module
    processor = structgen.TransformersLogitsProcessor(structgen.compile(output, model.vocabulary))
    ids = torch.tensor([prompt])
    options = {"attention_mask": torch.ones_like(ids), "max_new_tokens": max_tokens, "do_sample": False}
    tokens = weights.generate(ids, logits_processor=[processor], **options)[0].tolist()
    return tokens[1 if weights.config.is_encoder_decoder else len(prompt) :]


def spy_on_passes(model, monkeypatch):
    """The number of tokens in each forward pass from now on."""
    weights, sizes = model._core.connection.network.module, []
    forward = weights.forward
    monkeypatch.setattr(
        weights, "forward", lambda **inputs: sizes.append(inputs["input_ids"].numel()) or forward(**inputs)
    )
    return sizes


@pytest.mark.parametrize("kind", CONFIGS)
def test_greedy_equals_transformers_in_each_architecture(kind):
    model, output = tiny_model(kind), Regex("(?:[abc]{2}é?){6,9}")
    assert isinstance(model._core.connection.loop.forward, SeparateForward) == (
        kind in ("bloom", "mamba", "t5")
    )
    prompts = [[1, 2, 3, 4, 5, 6, 1], [1, 2, 3, 4, 2], [6]]
    expected = [by_transformers(model, prompt, output, 20) for prompt in prompts]
    options = {"max_tokens": 20, "jump_forward": False}
    assert [model.respond(prompt, output, **options)[0].token_ids for prompt in prompts] == expected
    assert model.batch(prompts, output, **options) == [*map(model.vocabulary.decode, expected)]
    for response in model.respond(prompts[0], output, beams=3, n=2, max_tokens=20):
        score = model.score(prompts[0], response.token_ids, output, max_tokens=20)
        assert score.logprobs == pytest.approx(response.logprobs, abs=1e-4)


@pytest.mark.parametrize("max_tokens", [60, 16])
def test_greedy_equals_transformers_on_a_real_model(model, max_tokens):
    prompt = Call(model._core, PERSON, {}).request(ADA).prompt
    [response] = model.respond(prompt, PERSON, max_tokens=max_tokens, jump_forward=False, repair=False)
    assert response.token_ids == by_transformers(model, prompt, PERSON, max_tokens)
    assert response.finish_reason == ("stop" if max_tokens == 60 else "budget")


def test_an_output_is_the_same_alone_and_in_a_mixed_batch(model):
    calls = [
        (ADA, PERSON, {}),
        ("Name a fruit.", Regex("[a-z]{3,10}"), {"temperature": 1.0, "seed": 5}),
        ("Count to ten.", None, {"max_tokens": 9}),
        ("Name a colour.", Regex("[A-Za-z]{3,8}"), {"beams": 2}),
    ]

    def run(call):
        return model.respond(call[0], call[1], **call[2])[0].token_ids

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, calls)) == list(map(run, calls))


def test_jump_forward_saves_passes_and_keeps_the_tokenizer_s_tokens(model, monkeypatch):
    output, sizes = structgen.JsonSchema(PERSON, whitespace="spaced"), spy_on_passes(model, monkeypatch)
    [response] = model.respond(ADA, output)
    assert len(sizes) <= response.generated_length - 7
    assert response.token_ids[:-1] == model._core.prompter.encode_text(response.text)
    assert model.generate(ADA, output) == response.value
    sizes.clear()
    assert model.generate(ADA, structgen.Choice(["Only this."])) == "Only this." and not sizes


def test_new_weights_meet_no_stale_cache(monkeypatch):
    # The model's thread lingers after each result, so that the next call arrives before it has cleared up.
    finish = Job.finish
    monkeypatch.setattr(Job, "finish", lambda job, outputs: (finish(job, outputs), time.sleep(0.2)))
    weights, tokenizer = tiny_parts()
    model = structgen.from_transformers(weights, tokenizer)
    before = model.score([1, 2, 3], "ab").logprobs
    with torch.no_grad():
        weights.model.layers[0].self_attn.v_proj.weight.neg_()
    after = model.score([1, 2, 3], "ab").logprobs
    assert before != after == structgen.from_transformers(weights, tokenizer).score([1, 2, 3], "ab").logprobs


@pytest.mark.parametrize("jump_forward", [False, True])
def test_the_score_of_a_sample_is_what_it_was_sampled_with(model, jump_forward):
    for response in model.respond(
        ADA, PERSON, n=2, temperature=0.7, seed=0, max_tokens=30, jump_forward=jump_forward
    ):
        score = model.score(ADA, response.token_ids, PERSON, max_tokens=30)
        assert score.token_ids == response.token_ids
        assert score.logprobs == pytest.approx(response.logprobs, abs=1e-3)
        assert score.constrained_logprobs == pytest.approx(response.constrained_logprobs, abs=1e-3)
    [greedy] = model.respond(ADA, PERSON)
    assert model.score(ADA, greedy.text, PERSON).logprobs == pytest.approx(greedy.logprobs, abs=1e-3)


@pytest.fixture(scope="module")
def probabilities(tiny):
    paths = (path for length in (1, 2, 3) for path in itertools.product(range(1, 7), repeat=length))
    outputs = [(*path, 0) for path in paths if sum(len(PIECES[token]) for token in path) <= 3]
    return {path: math.exp(sum(tiny.score([1], path, SHORT).constrained_logprobs)) for path in outputs}


def test_all_outputs_sum_to_one_and_beam_search_finds_the_best(tiny, probabilities):
    assert sum(probabilities.values()) == pytest.approx(1, abs=1e-5)
    best = sorted(probabilities, key=probabilities.get, reverse=True)
    assert [tuple(r.token_ids) for r in tiny.respond([1], SHORT, beams=30, n=5)] == best[:5]
    assert len(tiny.respond([1], Regex("a|b"), beams=5, n=5)) == 2


def test_samples_follow_those_probabilities(tiny, probabilities):
    samples = tiny.respond([1], SHORT, n=1500, temperature=1, seed=0)
    counts = collections.Counter(tuple(response.token_ids) for response in samples)
    assert counts.keys() <= probabilities.keys()
    assert max(abs(counts[path] / 1500 - chance) for path, chance in probabilities.items()) < 0.035


def test_sampling_settings_equal_transformers_warpers():
    import transformers

    logits = torch.randn(1, 50, generator=torch.Generator().manual_seed(0)) * 2
    warpers = [transformers.TemperatureLogitsWarper(0.8), transformers.TopKLogitsWarper(20)]
    for top_p, min_p in [(0.9, 0.0), (1.0, 0.1), (0.99, 0.02)]:
        more = [transformers.TopPLogitsWarper(top_p), transformers.MinPLogitsWarper(min_p)]
        expected = transformers.LogitsProcessorList(warpers + more)(None, logits.clone()).softmax(-1)
        sampler = structgen.Multinomial(0.8, 20, top_p, min_p)
        ours = TorchLogits(logits[0]).normalized().sampled(sampler).values.exp()
        assert torch.allclose(ours, expected, atol=1e-6)


def test_classify_is_right_when_one_choice_starts_another(tiny):
    weights = tiny._core.connection.network.module

    def chance(tokens):
        logprobs = weights(torch.tensor([[3, *tokens]])).logits[0].log_softmax(-1)
        return logprobs[range(len(tokens) + 1), [*tokens, 0]].sum().exp().item()

    chances = {"a": chance([1]), "aa": chance([1, 1]), "ab": chance([4])}
    total = sum(chances.values())
    assert tiny.classify([3], list(chances)) == pytest.approx(
        {k: v / total for k, v in chances.items()}, abs=1e-5
    )


def test_limits(tiny):
    [free] = tiny.respond([1], max_tokens=40, ignore_eos=True, temperature=2, seed=0)
    assert (free.generated_length, free.finish_reason) == (40, "length") and 0 in free.token_ids[:-1]
    stop = free.text[6:9]
    [stopped] = tiny.respond([1], max_tokens=40, ignore_eos=True, temperature=2, seed=0, stop=["zz", stop])
    assert (stopped.text, stopped.finish_reason) == (free.text.partition(stop)[0], "stop")
    pieces = tiny.stream([1], max_tokens=40, ignore_eos=True, temperature=2, seed=0, stop=stop)
    assert "".join(pieces) == stopped.text
    assert all(
        r.generated_length > 6 for r in tiny.respond([1], Regex("a*"), n=9, temperature=3, min_tokens=6)
    )
    assert tiny.generate([1], Regex("a|b"), min_tokens=6) in ("a", "b")


def test_a_request_joins_and_leaves_between_steps(monkeypatch):
    model = tiny_model()
    sizes = spy_on_passes(model, monkeypatch)
    endless = model.stream([1], max_tokens=2000, ignore_eos=True, temperature=2, seed=0)
    next(endless)
    assert model.generate([2], SHORT)
    endless.close()
    for thread in threading.enumerate():
        if thread.name == "structgen":
            thread.join()
    assert 2 in sizes and len(sizes) < 1900


def test_a_request_fails_alone(monkeypatch):
    model = tiny_model()
    expected, forward = model.generate([1], SHORT), model._core.connection.network.module.forward

    def fragile(**inputs):
        if inputs["position_ids"].max() > 50:
            raise MemoryError("out of memory")
        return forward(**inputs)

    monkeypatch.setattr(model._core.connection.network.module, "forward", fragile)
    results = model.batch([[1], [2] * 60, [99], [2] * 3000, [1]], SHORT, return_errors=True)
    assert results[0] == results[4] == expected
    assert [type(error).__name__ for error in results[1:4]] == [
        "ModelError",
        "UsageError",
        "ContextLengthExceededError",
    ]
    with pytest.raises(structgen.ModelError, match="out of memory"):
        model.batch([[1], [2] * 60], SHORT)


@pytest.mark.parametrize(
    "sampler", [structgen.Greedy(), structgen.Multinomial(seed=1), structgen.BeamSearch(3)], ids=str
)
def test_steps(tiny, sampler):
    guides = [structgen.compile(output, tiny.vocabulary) for output in (SHORT, Regex("c+é"))]
    prompts, weights, ended = [[1], [2, 3]], tiny._core.connection.network.module, set()
    for step in structgen.generate_steps(tiny, sampler, prompts, guides, max_tokens=6, n=2):
        for row, (number, tokens) in enumerate(zip(step.prompt_indexes, step.token_ids, strict=True)):
            guide, state = guides[number], guides[number].initial_state
            for token in tokens:
                state = guide.get_next_state(state, token)
            assert state == step.states[row] and step.finished[row] == (tokens[-1] == 0)
            logits = weights(torch.tensor([prompts[number] + tokens[:-1]])).logits[0, -1]
            assert torch.allclose(step.logits[row], logits, atol=1e-4)
            if step.finished[row]:
                score = tiny.score(prompts[number], tokens, guide._constraint, max_tokens=6)
                assert step.weights[row] == pytest.approx(sum(score.constrained_logprobs), abs=1e-4)
                ended.add(number)
    assert ended == {0, 1}

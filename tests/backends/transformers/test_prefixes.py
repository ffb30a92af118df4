"""The prefix cache saves work between calls, keeps its bound, and never outlives the weights."""

import itertools
import random
import threading

import pytest
import torch
from tiny import tiny_parts, wait_until_idle

import structgen
from structgen.generation.call import Call
from structgen.generation.submission import Submission

SHORT, PREFIX = structgen.Regex("[abc]{1,3}"), [1, 2, 3] * 200
# The tiny model has keys and values of 8 floats in each of 2 layers.
TOKEN_BYTES = 2 * 2 * 8 * 4


def watched(weights, tokenizer, **options):
    """A model, and the number of tokens in each of its passes."""
    model, sizes = structgen.from_transformers(weights, tokenizer, **options), []
    weights.register_forward_pre_hook(
        lambda _, __, inputs: sizes.append(inputs["input_ids"].numel()), with_kwargs=True
    )
    return model, sizes


def pool_bytes(model):
    wait_until_idle()
    return sum(tensor.nbytes for tensor in model._core.forward("a test").prefixes.pool.tensors.values())


def test_a_shared_prefix_is_computed_once_in_a_batch_and_between_calls():
    model, sizes = watched(*tiny_parts(), batch_size=2)
    prompts = [[*PREFIX, *ending] for ending in itertools.product([1, 2, 3], repeat=2)]
    texts = model.batch(prompts, SHORT, drafts=False)
    assert texts == [model.generate(prompt, SHORT, drafts=False) for prompt in prompts]
    assert len(PREFIX) < sum(sizes) < len(PREFIX) + 100


def test_a_cache_that_is_off_keeps_nothing():
    model, sizes = watched(*tiny_parts(), prefix_cache_bytes=0)
    assert model.generate(PREFIX, SHORT) == model.generate(PREFIX, SHORT)
    assert sum(sizes) >= 2 * len(PREFIX) and pool_bytes(model) == 0


def test_the_cache_keeps_its_bound_and_the_prefix_in_use():
    (weights, tokenizer), rng, bound = tiny_parts(), random.Random(0), 1200 * TOKEN_BYTES
    model, sizes = watched(weights, tokenizer, prefix_cache_bytes=bound)
    plain = structgen.from_transformers(*tiny_parts(), prefix_cache_bytes=0)
    model.generate(PREFIX, SHORT)
    for call in range(30):
        prompts = [PREFIX + rng.choices(range(1, 9), k=60) for _ in range(8 if call % 7 == 0 else 1)]
        sizes.clear()
        model.batch(prompts, SHORT)
        assert sum(sizes) < 70 * len(prompts) and pool_bytes(model) <= bound
        expected = plain.score(prompts[-1], "ab").logprobs
        assert model.score(prompts[-1], "ab").logprobs == pytest.approx(expected, abs=1e-4)


class Adapted(torch.nn.Module):
    """A layer with adapters, which it switches and scales by plain attributes, as PEFT's layers do."""

    def __init__(self, base):
        super().__init__()
        self.base, self.active, self.scaling, self.disabled = base, ["a"], {"a": 1.0, "b": 3.0}, False
        self.shift = torch.zeros(1)

    def forward(self, states):
        return self.base(states) * (1 if self.disabled else 1 + self.scaling[self.active[0]]) + self.shift


def train(weights, layer):
    weights(torch.tensor([[1, 2, 3]]), labels=torch.tensor([[1, 2, 3]])).loss.backward()
    torch.optim.SGD(weights.parameters(), lr=0.1).step()


CHANGES = {
    "an optimizer's step": train,
    "a change through .data": lambda weights, layer: layer.base.weight.data.neg_(),
    "one embedding": lambda weights, layer: weights.model.embed_tokens.weight.data[4].add_(0.5),
    "new weights of another dtype": lambda weights, layer: weights.double().lm_head.weight.data.neg_(),
    "a new layer": lambda weights, layer: setattr(layer, "base", torch.nn.Linear(16, 8)),
    "another adapter": lambda weights, layer: layer.active.insert(0, "b"),
    "an adapter's scale": lambda weights, layer: layer.scaling.update(a=5.0),
    "adapters turned off": lambda weights, layer: setattr(layer, "disabled", True),
    "a plain tensor": lambda weights, layer: layer.shift.add_(2),
    "another forward": lambda weights, layer: setattr(layer, "forward", layer.base.forward),
    "a hook": lambda weights, layer: layer.register_forward_hook(lambda _, __, output: -output),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_model_meets_no_stale_prefix(change):
    weights, tokenizer = tiny_parts()
    attention, prompt = weights.model.layers[0].self_attn, [4, 4, 2, 3, 1]
    attention.v_proj = Adapted(attention.v_proj)
    model = structgen.from_transformers(weights, tokenizer)
    before = model.score(prompt, [1]).logprobs[0]
    CHANGES[change](weights, attention.v_proj)
    expected = weights(torch.tensor([prompt])).logits[0, -1].log_softmax(-1)[1].item()
    assert model.score(prompt, [1]).logprobs[0] == pytest.approx(expected, abs=1e-5)
    assert abs(before - expected) > 1e-3


def test_an_adapter_that_is_switched_while_the_model_is_busy_is_noticed():
    weights, tokenizer = tiny_parts()
    attention, prompt = weights.model.layers[0].self_attn, [4, 4, 2, 3, 1]
    attention.v_proj = Adapted(attention.v_proj)
    model = structgen.from_transformers(weights, tokenizer)
    model.score(prompt, [1])
    wait_until_idle()
    prefixes = model._core.forward("a test").prefixes
    prefixes.drop_if_stale(was_idle=False)
    assert prefixes.extend(None, prompt)[1] == 4
    attention.v_proj.disabled = True
    prefixes.drop_if_stale(was_idle=False)
    assert prefixes.extend(None, prompt)[1] == 0


def test_asking_the_model_for_its_hidden_states_leaves_the_cache_on():
    weights, tokenizer = tiny_parts()
    weights(torch.tensor([[1, 2]]), output_hidden_states=True)
    model, sizes = watched(weights, tokenizer)
    assert model.generate(PREFIX, SHORT) == model.generate(PREFIX, SHORT)
    assert sum(sizes) < len(PREFIX) + 30


def test_open_steps_survive_a_call_that_moves_their_slots_and_keep_the_bound_at_their_end():
    (weights, tokenizer), prompt, bound = tiny_parts(), PREFIX[:11], 60 * TOKEN_BYTES
    model = structgen.from_transformers(weights, tokenizer, prefix_cache_bytes=bound)
    guide = structgen.compile(structgen.Regex("(?:aé){30}"), model.vocabulary)
    steps = structgen.generate_steps(model, structgen.Greedy(), [prompt], [guide])
    so_far = prompt + next(steps).token_ids[0]
    model.score(so_far, [1])
    assert pool_bytes(model) <= bound
    assert torch.allclose(next(steps).logits[0], weights(torch.tensor([so_far])).logits[0, -1], atol=1e-4)
    assert len(list(steps)) > 60 and pool_bytes(model) <= bound


@pytest.mark.filterwarnings("ignore::structgen.BudgetWarning")
@pytest.mark.parametrize("kind", ["llama", "qwen3_5_text", "bloom"])
def test_a_long_prompt_holds_up_nobody_and_is_cancelled_within_a_chunk(kind):
    weights, tokenizer = tiny_parts(kind)
    weights.config.max_position_embeddings = 8192
    model, steps, reached, cancelled = (
        structgen.from_transformers(weights, tokenizer),
        [],
        *(threading.Event() for _ in "ab"),
    )
    forward, long_prompt = model._core.forward("a test"), random.Random(0).choices(range(1, 9), k=6000)
    run = forward.run

    def paused_at_the_sixth_chunk(feeds):
        steps.append({feed.prompt_length: len(feed.tokens) for feed in feeds})
        if sum(6000 in step for step in steps) == 6 and not reached.is_set():
            reached.set()
            cancelled.wait()
        return run(feeds)

    forward.run = paused_at_the_sixth_chunk
    call = Call(model._core, None, {"max_tokens": 12, "ignore_eos": True, "drafts": False})
    with Submission(model._core) as submission:
        long, short = submission.submit([call.request(long_prompt), call.request([1, 2])])
        reached.wait()
        long.cancel()
        cancelled.set()
        assert len(submission.wait(short).result()[0].token_ids) == 12
    assert [6000 in step for step in steps] == [True] * 6 + [False] * 6
    assert all(2 in step and step.get(6000, 0) <= 256 for step in steps)

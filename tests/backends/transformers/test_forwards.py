"""Each kind of forward, against a pass of the model itself over the whole sequence."""

import logging
import math
import random

import numpy as np
import pytest
import torch
from generators import seeds
from tiny import CONFIGS, tiny_model, tiny_parts

import structgen
from structgen.backends.transformers import layout
from structgen.backends.transformers.choice import forward_for
from structgen.decoding.forward import Feed

BATCHED = [kind for kind in CONFIGS if kind not in ("bloom", "mamba", "t5")]


@pytest.mark.parametrize("pass_cost", [0, 60, math.inf])
@pytest.mark.parametrize("kind", BATCHED)
@pytest.mark.parametrize("seed", seeds(1))
def test_logits_do_not_depend_on_how_steps_are_fed_and_cut(kind, pass_cost, seed):
    rng, weights = random.Random(f"{kind} {pass_cost} {seed}"), tiny_parts(kind)[0]
    forward = forward_for(weights, 8, 0)
    forward._cutter.pass_cost, forward._cutter.prompt_tokens = pass_cost, 3
    start = rng.choices(range(9), k=4)
    texts = [start[: rng.randrange(5)] + rng.choices(range(9), k=20) for _ in range(6)]
    prompt_lengths, pasts, read = [1, 3, 5, 11, 14, 17], [None] * 6, [0] * 6
    while live := [number for number, text in enumerate(texts) if read[number] < len(text)]:
        feeds = []
        for number in live:
            tokens = texts[number][read[number] :][: rng.choice([1, 1, 2, 4, 9])]
            read[number] += len(tokens)
            wanted = min(len(tokens), max(read[number] - prompt_lengths[number] + 1, 0))
            feeds.append(Feed(pasts[number], tokens, prompt_lengths[number], wanted))
        for number, feed, fed in zip(live, feeds, forward.run(feeds), strict=True):
            pasts[number] = fed.past
            for end, row in zip(range(read[number] - feed.wanted, read[number]), fed.rows, strict=True):
                expected = weights(torch.tensor([texts[number][: end + 1]]), use_cache=False).logits[0, -1]
                assert torch.allclose(row.values, expected, atol=2e-4)
            if forward.can_rewind and feed.wanted > 2 and rng.random() < 0.5:
                read[number] -= 2
                pasts[number] = forward.rewind(fed.past, read[number])


@pytest.mark.parametrize("kind", BATCHED)
@pytest.mark.filterwarnings("ignore::structgen.BudgetWarning")
def test_a_batch_shares_its_passes(kind):
    weights, tokenizer = tiny_parts(kind)
    model, passes = structgen.from_transformers(weights, tokenizer), []
    weights.register_forward_hook(lambda *_: passes.append(None))
    model.batch([[first, 2] for first in range(1, 9)], max_tokens=8, ignore_eos=True)
    assert len(passes) <= 16


def sizes_of_a_step(batch, monkeypatch):
    """The passes, and the entries of the host's arrays and of the masks, for one token of each sequence."""
    weights = tiny_parts()[0]
    forward, rng = forward_for(weights, batch, 0), random.Random(0)
    pasts = forward.run([Feed(None, rng.choices(range(9), k=100), 100, 1) for _ in range(batch)])
    sizes, masks, make = [], [], layout._Layout

    def measured(*parts):
        sizes.append(sum(part.size for part in parts if isinstance(part, np.ndarray)))
        return make(*parts)

    weights.register_forward_pre_hook(
        lambda _, __, inputs: masks.append(inputs["attention_mask"].numel()), with_kwargs=True
    )
    with monkeypatch.context() as patch:
        patch.setattr(layout, "_Layout", measured)
        forward.run([Feed(fed.past, [1], 100, 1) for fed in pasts])
    return len(sizes), sum(sizes), sum(masks)


def test_the_work_of_a_step_grows_linearly_with_the_batch(monkeypatch):
    small, large = sizes_of_a_step(32, monkeypatch), sizes_of_a_step(256, monkeypatch)
    assert small[0] == large[0] == 1
    assert large[1] <= 8 * small[1] and large[2] <= 8 * small[2]


def test_a_model_on_several_devices_gets_no_tensor_for_its_last_device():
    weights, kinds = tiny_parts()[0], set()
    weights.elsewhere = torch.nn.Linear(1, 1, device="meta")
    weights.register_forward_pre_hook(
        lambda _, __, inputs: kinds.add(type(inputs["logits_to_keep"])), with_kwargs=True
    )
    assert forward_for(weights, 8, 0).can_rewind and kinds == {list, int}


@pytest.mark.parametrize("kind", CONFIGS)
def test_a_model_that_can_t_be_batched_says_why(kind, caplog):
    with caplog.at_level(logging.WARNING, "structgen"):
        tiny_model(kind, batch_size=1)
        assert "one sequence at a time" not in caplog.text
        tiny_model(kind)
    assert ("one sequence at a time" in caplog.text) == (kind not in BATCHED)

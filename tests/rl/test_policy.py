import re

import pytest
import torch
from tensordict import TensorDict, lazy_stack
from tiny import tiny_model
from torchrl.modules.llm.policies import Text, Tokens
from torchrl.objectives.llm import GRPOLoss

import structgen
from structgen import Regex

OUTPUT = Regex("[ab]{1,5}c")
OPTIONS = {"temperature": 0.7, "top_k": 3, "max_tokens": 5, "seed": 0}
PROMPTS = {"a": [1], "ca": [3, 1], "cacb": [3, 1, 3, 2]}


def prompts(mode):
    rows = [
        Text(prompt=text) if mode == "text" else Tokens(prompt=torch.tensor(ids))
        for text, ids in PROMPTS.items()
    ]
    return lazy_stack([TensorDict({mode: row}) for row in rows])


def responses(rollout, key):
    rows = zip(
        rollout.get((key, "full"), as_list=True),
        rollout.get(("masks", "all_assistant_mask"), as_list=True),
        strict=True,
    )
    return [row[mask].tolist() for row, mask in rows]


@pytest.mark.parametrize("pad_output", [False, True])
@pytest.mark.parametrize("mode", ["text", "tokens"])
def test_scoring_a_rollout_gives_the_log_probs_that_it_was_sampled_with(mode, pad_output):
    model = tiny_model()
    rollout = structgen.TorchRLPolicy(model, OUTPUT, input_mode=mode, pad_output=pad_output, **OPTIONS)(
        prompts(mode)
    )
    assert all(re.fullmatch("[ab]{1,5}c", text) for text in rollout["text", "response"])
    assert list(rollout["text", "prompt"]) == list(PROMPTS)
    scorer = structgen.TorchRLPolicy(model, OUTPUT, input_mode="tokens", generate=False, **OPTIONS)
    scored = scorer(rollout.select("tokens", "masks"))
    assert responses(scored, "tokens") == responses(rollout, "tokens")
    for ours, theirs in zip(responses(scored, "log_probs"), responses(rollout, "log_probs"), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-4) and ours[-1] == 0  # the end was the only choice


def test_log_probs_are_renormalized_under_the_mask():
    model = tiny_model()
    row = TensorDict(text=Text(prompt="ca", full="caac"))
    scored = structgen.TorchRLPolicy(model, OUTPUT, generate=False)(row)
    expected = model.score([3, 1], "ac", OUTPUT)
    assert scored["log_probs", "full"].tolist() == pytest.approx(
        [0, 0, *expected.constrained_logprobs], abs=1e-5
    )
    assert sum(expected.constrained_logprobs) > sum(expected.logprobs)


@pytest.mark.parametrize("pad_output", [False, True])
@pytest.mark.parametrize("kind", ["llama", "t5"])
def test_grpo_sees_importance_ratios_of_one_and_gets_gradients(kind, pad_output):
    policy = structgen.TorchRLPolicy(
        tiny_model(kind), OUTPUT, input_mode="tokens", pad_output=pad_output, **OPTIONS
    )
    rollout = policy(prompts("tokens"))
    for row, advantage in zip(range(3), (1.0, -1.0, 0.5), strict=True):
        shape = (*rollout[row]["tokens", "full"].shape, 1)
        rollout[row] = rollout[row].set("advantage", torch.full(shape, advantage))
    losses = GRPOLoss(policy)(rollout)
    assert losses.kl_approx.abs().max() < 1e-4
    (losses.loss_objective + losses.loss_entropy).backward()
    gradients = torch.cat([p.grad.flatten() for p in policy.parameters() if p.grad is not None])
    assert gradients.isfinite().all() and gradients.any()


def test_a_seeded_policy_repeats_a_run_but_not_a_draw():
    def run():
        policy = structgen.TorchRLPolicy(tiny_model(), Regex("[abc]{12}"), seed=3)
        return [policy(TensorDict(text=Text(prompt="a")))["text", "response"] for _ in range(2)]

    first = run()
    assert first == run() and first[0] != first[1]

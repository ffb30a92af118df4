"""The loop on a device, against plain passes on the CPU. `make test-gpu` runs the cases for CUDA."""

import re

import pytest
import torch
from support import DEVICES
from tiny import spy_on_reads, tiny_parts, wait_until_idle

import structgen

pytestmark = [
    pytest.mark.parametrize("device", DEVICES),
    pytest.mark.filterwarnings("ignore::structgen.BudgetWarning"),
]
PATTERN = "(?:[abc]{2}é){2,5}"
PROMPTS = [[1, 2, 3, 4], [1, 2, 3, 5, 6], [2], [1, 2, 3, 4, 4, 4, 1]]


def model_on(device, kind="llama", dtype=torch.float32):
    weights, tokenizer = tiny_parts(kind)
    return structgen.from_transformers(weights.to(device, dtype), tokenizer)


@pytest.mark.parametrize("kind", ["llama", "gemma3_text", "lfm2", "bloom"])
@pytest.mark.parametrize("options", [{}, {"temperature": 0.9, "top_k": 4, "n": 3, "seed": 0}, {"beams": 3}])
def test_an_output_is_valid_and_has_the_model_s_own_logprobs(device, kind, options):
    model, on_the_cpu = model_on(device, kind), tiny_parts(kind)[0]
    # The second round meets the prefixes and the drafts that the first has left.
    for prompt in PROMPTS * 2:
        for response in model.respond(prompt, structgen.Regex(PATTERN), max_tokens=18, **options):
            logits = on_the_cpu(torch.tensor([[*prompt, *response.token_ids]]), use_cache=False).logits[0]
            rows = logits[len(prompt) - 1 : -1].log_softmax(-1)
            expected = [row[token].item() for row, token in zip(rows, response.token_ids, strict=True)]
            assert re.fullmatch(PATTERN, response.text)
            assert response.logprobs == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_batch_in_half_precision_is_valid_and_each_step_reads_once(device, dtype, monkeypatch):
    model = model_on(device, dtype=dtype)
    reads = spy_on_reads(model._core, monkeypatch)
    texts = model.batch(PROMPTS * 4, structgen.Regex(PATTERN), max_tokens=18, temperature=1.0, seed=0)
    wait_until_idle()
    assert all(re.fullmatch(PATTERN, text) for text in texts)
    assert set(reads) == {1}

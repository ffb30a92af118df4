"""A step's logits are worked on as one batch, which is read from its device once."""

import math
import random

import numpy as np
import pytest
import torch
from generators import seeds
from scripted import record_of
from tiny import spy_on_reads, tiny_model, wait_until_idle

import structgen
from structgen.decoding import torch_batch
from structgen.decoding.samplers import Penalties
from structgen.decoding.torch_logits import TorchLogits
from structgen.decoding.views import Question, View, Views
from structgen.generation.call import Call
from structgen.generation.submission import run_all

WIDTH = 70
SAMPLERS = [
    None,
    structgen.Multinomial(0.5),
    structgen.Multinomial(2, 9, 0.8),
    structgen.Multinomial(min_p=0.2),
]


def random_question(rng):
    masked = View(np.array([rng.getrandbits(31) | 1 for _ in range(rng.choice([2, 3, 4]))], np.int32))
    masked = rng.choice([masked, View()])
    sampled = masked._replace(
        sampler=rng.choice(SAMPLERS),
        penalized=rng.choice([(), (0, 5, 5)]),
        penalties=Penalties(1.5, 0.2, 0.1),
    )
    uniforms = [rng.random() for _ in range(rng.randrange(3))]
    views = Views(View(), masked, masked, sampled, rng.choice([sampled, sampled._replace(mask=None)]))
    return Question(views, rng.choice([1, 5, 99]), rng.sample(range(WIDTH), rng.randrange(3)), uniforms)


@pytest.mark.parametrize("seed", seeds(20))
def test_a_batch_s_answers_equal_those_for_each_row_alone(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(torch_batch, "_BLOCK_LOGITS", 3 * WIDTH)
    questions = [random_question(rng) for _ in range(rng.randrange(1, 9))]
    logits = 3 * torch.randn(len(questions), WIDTH, generator=torch.Generator().manual_seed(seed))
    for row, question, (_, answers) in zip(
        logits, questions, torch_batch.answer(logits, questions), strict=True
    ):
        for view, ours in zip(question.views.distinct(), answers.distinct(), strict=True):
            alone, best = view.of(TorchLogits(row)), [ours.best_token()]
            assert list(map(ours.score_of, range(WIDTH))) == pytest.approx(alone.values.tolist(), abs=1e-5)
            assert best == [alone.best_token()]
            assert ours.without(best).best_score() == pytest.approx(
                alone.without(best).best_score(), abs=1e-5
            )
            assert [token for token, score in ours.top(5) if score > -math.inf] == [
                token for token, score in alone.top(5) if score > -math.inf
            ]
            for uniform in [*question.uniforms, 0.5] if view.sampler else []:
                assert ours.draw(uniform) == alone.draw(uniform)


def test_the_first_of_equal_logits_wins():
    logits = torch.zeros(1, 500, dtype=torch.bfloat16).index_fill(1, torch.tensor([499, 7, 300]), 5)
    [(_, answers)] = torch_batch.answer(logits, [Question(Views(*[View()] * 5), top=8)])
    assert answers.raw.best_token() == 7


@pytest.mark.parametrize("kind", ["llama", "lfm2", "t5"])
def test_a_step_reads_from_the_device_once(kind, monkeypatch):
    core, output = tiny_model(kind, batch_size=32)._core, structgen.Regex("(?:[abc]{2}é){4,9}")
    settings = [
        {},
        {"temperature": 1.0, "top_k": 4, "top_p": 0.9, "repetition_penalty": 1.3},
        {"temperature": 0.5, "min_tokens": 18},
        {"beams": 3},
    ]
    calls = [Call(core, own, {"max_tokens": 20, **options}) for own in (output, None) for options in settings]
    requests = [call.request([1, 2], n=n) for call in calls for n in (1, 2)]
    requests.append(calls[0].scoring_request([3], "abé" * 4))
    reads = spy_on_reads(core, monkeypatch)
    run_all(core, requests)
    wait_until_idle()
    assert len(reads) >= 20 and set(reads) == {1}


def test_that_holds_for_a_real_model_that_writes_json(model, monkeypatch):
    output = record_of(
        name={"type": "string"}, year={"type": ["integer", "null"]}, city={"type": ["string", "null"]}
    )
    reads = spy_on_reads(model._core, monkeypatch)
    model.batch(["Ada was born in 1815.", "Alan lived in Manchester."], output, max_tokens=40)
    wait_until_idle()
    assert set(reads) == {1}

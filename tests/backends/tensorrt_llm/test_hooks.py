import contextlib
import json
import pickle
import re
from types import SimpleNamespace

import jsonschema
import pytest
import tensorrt_driver
import torch
from support import EOS, SMALL_MODEL, byte_vocabulary, tokens_needed
from tensorrt_driver import PADDING, Request

import structgen
from structgen import Regex
from structgen.backends.tensorrt_llm import requests as request_tables

SCHEMA = {
    "properties": {"story": {"type": "string", "minLength": 3}},
    "required": ["story"],
    "type": "object",
}
ENGINE = SimpleNamespace(args=SimpleNamespace(disable_overlap_scheduler=True))


@pytest.fixture(scope="module")
def network():
    return tensorrt_driver.Network(SMALL_MODEL)


@pytest.fixture(scope="module")
def vocabulary(network):
    return structgen.Vocabulary.from_tokenizer(network.tokenizer)


def prompts(network, count):
    """Each holds the end token, and text that the constraint forbids."""
    return [network.tokenizer.encode(f"<|im_end|>Story {'very ' * n}long:") for n in range(count)]


def check_outputs(vocabulary, outputs, budget):
    assert outputs
    for tokens in outputs:
        assert tokens[-1] in vocabulary.eos_token_ids and len(tokens) <= budget
        jsonschema.validate(json.loads(vocabulary.decode(tokens)), SCHEMA)


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("form", ["pytorch", "tensorrt", "batched"])
def test_the_llm_api_s_processors(network, vocabulary, form, beams):
    guide = structgen.compile(SCHEMA, vocabulary)
    if form == "batched":
        hook = structgen.TensorRTBatchedLogitsProcessor(guide, max_tokens=9)
    else:
        hook = structgen.TensorRTLogitsProcessor(guide, ENGINE, max_tokens=9)
    requests = [Request(prompt, 9, beams) for prompt in prompts(network, 2)]
    backend = "pytorch" if form == "pytorch" else "tensorrt"
    hook = pickle.loads(pickle.dumps(hook))
    for outputs in tensorrt_driver.run(network, requests, hook, backend=backend, batched=form == "batched"):
        check_outputs(vocabulary, outputs, 9)


def test_child_requests_on_an_engine(tensorrt_model):
    from tensorrt_llm import SamplingParams

    llm, vocabulary = tensorrt_model._core.connection.loop._llm, tensorrt_model.vocabulary
    processor = structgen.TensorRTLogitsProcessor(structgen.compile(SCHEMA, vocabulary), llm, max_tokens=9)
    params = SamplingParams(max_tokens=9, n=3, temperature=1.0, logits_processor=processor)
    for output in llm.generate("A story:", params).outputs:
        assert output.finish_reason == "stop"
        jsonschema.validate(json.loads(output.text), SCHEMA)


@pytest.mark.parametrize("form", ["named", "batched"])
def test_the_executor_s_post_processor_picks_by_client_id(network, vocabulary, form, caplog):
    processor = structgen.TensorRTPostProcessor(vocabulary)
    processor.register(1, structgen.compile(SCHEMA, vocabulary), max_tokens=9)
    processor.register(2, structgen.compile(Regex("[0-9]{2}"), vocabulary), max_tokens=9)
    requests = [Request(p, 9, client_id=c) for p, c in zip(prompts(network, 4), [1, 2, 3, 1], strict=True)]
    first, (digits,), (stranger,), last = tensorrt_driver.run(
        network, requests, getattr(processor, form), batched=form == "batched"
    )
    check_outputs(vocabulary, first + last, 9)
    assert re.fullmatch("[0-9]{2}", vocabulary.decode(digits))
    assert len(stranger) == 9 and not set(stranger) & set(vocabulary.eos_token_ids)
    assert "client_id 3 has no guide" in caplog.text
    processor.release(1)
    assert list(processor._clients) == [2]


def test_the_legacy_runtime_s_processor(network, vocabulary):
    starts, end = prompts(network, 2), network.tokenizer.eos_token_id
    guide = structgen.compile(SCHEMA, vocabulary)
    processor = structgen.TensorRTRuntimeLogitsProcessor(guide, [*map(len, starts)], max_tokens=9)
    for _ in range(2):  # it can be used again
        rows = [list(prompt) for prompt in starts for _ in range(2)]
        for step in range(9):
            buffer = torch.tensor([row + [end] * (30 - len(row)) for row in rows])
            scores = processor(step, buffer, network.logits(rows))
            assert scores.shape[1] == len(vocabulary) + PADDING
            for number, row in enumerate(rows):  # the second beam takes the second best, where there is one
                best = scores[number].topk(2)
                row.append(int(best.indices[int(number % 2 and best.values[1] > -torch.inf)]))
        check_outputs(vocabulary, [row[-9:] for row in rows], 9)


def step(hook, request_id, tokens, stream=None):
    logits = torch.zeros(1, 1, EOS + 1)
    hook(request_id, logits, [list(tokens)], stream, None)
    return logits.flatten().isfinite().nonzero().flatten().tolist()


def abc_hook():
    return structgen.TensorRTLogitsProcessor(
        structgen.compile(Regex("abc"), byte_vocabulary()), ENGINE, max_tokens=4
    )


def test_state_is_bounded_and_a_dropped_follower_replays(monkeypatch):
    monkeypatch.setattr(request_tables, "MOST_FOLLOWERS", 3)
    monkeypatch.setattr(request_tables, "MOST_PROMPTS", 20)
    hook = abc_hook()
    for request_id in range(100):
        assert step(hook, request_id, b"ab") == [ord("a")]
    assert (len(hook._requests._table.followers), len(hook._requests._prompts)) == (3, 20)
    assert step(hook, 90, b"abab") == [ord("c")]
    assert step(hook, 90, b"another prompt") == [ord("a")]


def test_a_sequence_that_left_the_constraint_can_t_end():
    hook = abc_hook()
    step(hook, 1, b"?")
    assert step(hook, 1, b"?x") == step(hook, 1, b"?xbc") == list(range(EOS))


def test_work_goes_on_the_given_stream(monkeypatch):
    entered = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "ExternalStream", lambda pointer: ("stream", pointer))
    monkeypatch.setattr(torch.cuda, "stream", lambda stream: contextlib.nullcontext(entered.append(stream)))
    for pointer in (None, 0, 7):
        step(abc_hook(), 1, b"?", pointer)
    assert entered == [("stream", 0), ("stream", 7)]


def test_workers_share_one_vocabulary_between_requests():
    first, second = (pickle.loads(pickle.dumps(abc_hook())) for _ in range(2))
    assert first._vocabulary is second._vocabulary
    assert step(pickle.loads(pickle.dumps(first)), 1, b"?") == [ord("a")]


def test_what_would_go_wrong_in_a_worker_is_refused_by_the_caller():
    guide = structgen.compile(Regex("abc"), byte_vocabulary())
    with pytest.raises(structgen.BudgetError):
        structgen.TensorRTLogitsProcessor(guide, ENGINE, max_tokens=tokens_needed(guide) - 1)
    overlapping = SimpleNamespace(args=SimpleNamespace(disable_overlap_scheduler=False))
    for make in (
        structgen.from_tensorrt_llm,
        lambda llm: structgen.TensorRTLogitsProcessor(guide, llm, max_tokens=9),
    ):
        with pytest.raises(structgen.UsageError, match="disable_overlap_scheduler=True"):
            make(overlapping)

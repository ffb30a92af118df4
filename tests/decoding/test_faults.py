"""One request's failure is its own, and neither a fork nor an exit can make a program hang."""

import asyncio
import itertools
import os
import subprocess
import sys
import threading
from typing import Annotated

import pydantic
import pytest
import torch
from pages import ROOT
from tiny import tiny_model, tiny_parts, wait_until_idle

import structgen
from structgen import Regex
from structgen.backends.transformers.layout import PassRunner
from structgen.backends.transformers.packed import PackedForward
from structgen.backends.transformers.pool import Pool
from structgen.backends.transformers.prefixes import Prefixes
from structgen.decoding import group, jump_forward, scheduler
from structgen.decoding.drafts.drafter import Drafter
from structgen.decoding.drafts.guesser import Guesser
from structgen.decoding.job import Job
from structgen.decoding.job_queue import JobQueue
from structgen.decoding.output import Output
from structgen.decoding.sequence import Sequence
from structgen.decoding.summary import Summary

PATTERN, PROMPTS = Regex("[abc]{4,6}"), [[1], [2, 3], [3], [4, 1]]
# A fault in one of these belongs to one job. One in a pass is retried, and one in a draft is dropped.
STAGES_OF_A_JOB = [
    (group.Group, "__init__"),
    (group.Group, "feeds"),
    (Sequence, "absorb"),
    (Output, "mask_logits"),
    (Summary, "best_token"),
    (Guesser, "learn"),
    (Sequence, "replay"),
    (jump_forward, "forced_tokens"),
    (Job, "stream"),
    (group.Group, "outputs"),
    (Job, "finish"),
]
STAGES_OF_A_PASS = [
    (PackedForward, "_passes"),
    (PassRunner, "run"),
    (Pool, "reclaim"),
    (structgen.Matcher, "fill_mask"),
    (Guesser, "runs"),
]
STAGES_OF_THE_LOOP = [
    (scheduler.Scheduler, "work"),
    (scheduler.Scheduler, "_admit"),
    (scheduler.Scheduler, "_step"),
    (JobQueue, "take"),
    (Drafter, "draft"),
    (Prefixes, "extend"),
    (Prefixes, "keep"),
    (Prefixes, "drop_if_stale"),
    (Prefixes, "trim"),
]


@pytest.fixture(scope="module")
def tiny():
    return tiny_model(batch_size=3)


def fail_once(monkeypatch, owner, name, kind, nth):
    """Returns a list that gets an entry when the fault has happened."""
    calls, happened, original = itertools.count(1), [], getattr(owner, name)

    def failing(*arguments, **options):
        if threading.current_thread().name == "structgen" and next(calls) == nth:
            happened.append(True)
            raise kind("injected")
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, failing)
    return happened


@pytest.mark.parametrize("kind", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize(
    "stage", STAGES_OF_A_JOB + STAGES_OF_A_PASS + STAGES_OF_THE_LOOP, ids=lambda stage: stage[1]
)
def test_a_fault_at_any_stage_leaves_the_next_call_working(tiny, monkeypatch, stage, kind):
    expected = tiny.batch(PROMPTS, PATTERN)
    wait_until_idle()
    happened = fail_once(monkeypatch, *stage, kind, nth=1 if stage[1] in ("work", "trim") else 2)
    results = tiny.batch(PROMPTS, PATTERN, return_errors=True)
    wait_until_idle()
    errors = [result for result, value in zip(results, expected, strict=True) if result != value]
    assert happened and all(isinstance(e, structgen.ModelError) and "injected" in str(e) for e in errors)
    if kind is ValueError and stage not in STAGES_OF_THE_LOOP:
        assert len(errors) == (1 if stage in STAGES_OF_A_JOB else 0)
    assert tiny.batch(PROMPTS, PATTERN) == expected


@pytest.mark.parametrize("stage", ["question", "take"])
def test_a_job_that_fails_while_its_masks_are_filled_fails_alone(tiny, monkeypatch, stage):
    expected, original = tiny.batch(PROMPTS, PATTERN), getattr(Output, stage)

    def failing(output, *arguments):
        if output.request.prompt == PROMPTS[1] and output.token_ids:
            raise ValueError("injected")
        return original(output, *arguments)

    monkeypatch.setattr(Output, stage, failing)
    results = tiny.batch(PROMPTS, PATTERN, return_errors=True)
    assert "injected" in str(results.pop(1)) and results == [expected[0], *expected[2:]]


def test_a_prompt_that_needs_too_much_memory_fails_alone(monkeypatch):
    model, new_zeros = tiny_model(), torch.Tensor.new_zeros
    long_output = Regex("[abc]{60}")
    expected = model.batch([[1], [2, 3]], long_output)

    def with_little_memory(tensor, *shape):
        if len(shape) == 3 and shape[1] > 1000:
            raise torch.OutOfMemoryError("out of memory")
        return new_zeros(tensor, *shape)

    monkeypatch.setattr(torch.Tensor, "new_zeros", with_little_memory)
    first, failed, last = model.batch([[1], [2] * 1500, [2, 3]], long_output, return_errors=True)
    assert [first, last] == expected and "out of memory" in str(failed)
    assert model.batch([[1], [2, 3]], long_output) == expected


def test_a_prompt_that_overflows_the_dtype_fails_alone():
    weights, tokenizer = tiny_parts()
    weights.model.embed_tokens.weight.data[8] = torch.inf
    model = structgen.from_transformers(weights, tokenizer)
    expected = model.batch([[1, 2], [2, 2]], PATTERN)
    first, failed, last = model.batch([[1, 2], [3, 8, 1], [2, 2]], PATTERN, return_errors=True)
    assert [first, last] == expected and "wider dtype" in str(failed)


def test_steps_meet_no_prefix_from_before_the_weights_changed():
    weights, tokenizer = tiny_parts()
    model = structgen.from_transformers(weights, tokenizer)
    half_read, fresh = (
        structgen.generate_steps(model, structgen.Greedy(), [[1, 2, 3]], [None]) for _ in "ab"
    )
    next(half_read)
    weights.model.layers[0].self_attn.v_proj.weight.data.neg_()
    assert torch.allclose(next(fresh).logits[0], weights(torch.tensor([[1, 2, 3]])).logits[0, -1], atol=1e-4)


def test_a_slow_reader_of_a_stream_lets_other_tasks_run(tiny):
    async def main():
        turns = []
        async for _ in tiny.astream([1], Regex("(?:a|c){9}")):
            wait_until_idle()
            turns.append(asyncio.ensure_future(asyncio.sleep(0)))
        return turns[0].done()

    assert asyncio.run(main())


def test_a_validator_s_own_exception_stands_in_its_prompt_s_place(quick_model):
    calls = itertools.count()
    fails_once = Annotated[bool, pydantic.AfterValidator(lambda value: value if next(calls) else {}[value])]
    results = quick_model.batch(["a", "b"], fails_once, return_errors=True)
    assert sorted(type(result).__name__ for result in results) == ["KeyError", "bool"]


def run_script(code, before_import=""):
    """Runs code in a new process that can make a tiny model, and returns what it printed."""
    prelude = (
        "import atexit, os, queue, sys, threading, structgen, torch, tqdm\nfrom tiny import tiny_model\n"
        "ENDLESS = dict(max_tokens=2000, ignore_eos=True, temperature=2, seed=0)\n"
        "SHORT = structgen.Regex('[abc]{3}')\n"
    )
    path = os.pathsep.join([str(ROOT / "tests"), *sys.path])
    command = [sys.executable, "-W", "ignore", "-c", before_import + prelude + code]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=300, env=os.environ | {"PYTHONPATH": path}
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_a_program_exits_cleanly_with_work_in_progress():
    code = """
asked, answers = threading.Event(), queue.SimpleQueue()
atexit.register(lambda: print(asked.set() or answers.get() == expected))
threading.Thread(target=lambda: asked.wait() and answers.put(model.generate([1], SHORT)), daemon=True).start()
model = tiny_model()
expected = model.generate([1], SHORT)
def for_ever():
    while True:
        model.generate([2], **ENDLESS)
threading.Thread(target=for_ever, daemon=True).start()
unread = model.stream([1], **ENDLESS)
next(unread)
"""
    before_import = "import atexit; atexit.register(lambda: print(model.generate([1], SHORT) == expected))\n"
    assert run_script(code, before_import) == ["True", "True"]


def test_a_program_waits_for_the_thread_that_frees_a_dropped_model():
    code = """
import gc, time
from structgen.decoding.scheduler import Scheduler
dropped, freeing, work = threading.Event(), threading.Event(), Scheduler.work
class SlowToFree:
    def __del__(self):
        freeing.set(), time.sleep(1), print("freed")
def work_and_linger(scheduler, jobs):
    jobs.part = SlowToFree()
    work(scheduler, jobs), dropped.wait(), gc.collect()
Scheduler.work = work_and_linger
tiny_model().generate([1], SHORT)
gc.collect(), dropped.set(), freeing.wait()
"""
    assert run_script(code) == ["freed"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_the_child_of_a_fork_works_or_gets_a_clear_error():
    code = """
torch.set_num_threads(2)
torch.ones(500, 500).exp() @ torch.ones(500, 500)
model = tiny_model()
expected = model.generate([1] * 300, SHORT)
def new_steps():
    return structgen.generate_steps(model, structgen.Greedy(), [[1] * 300], [None], max_tokens=9)
stream, steps = model.stream([1], **ENDLESS), new_steps()
next(stream), next(steps)
threading.Thread(target=lambda: tqdm.tqdm.get_lock().th_lock.acquire()).start()
for _ in range(3):
    if (child := os.fork()) == 0:
        print(model.batch([[1] * 300], SHORT)[0] == tiny_model().generate([1] * 300, SHORT) == expected)
        print(len(next(new_steps()).token_ids) == 1)
        for begun in (stream, steps):
            try:
                next(begun)
            except structgen.UsageError as error:
                print("forked" in str(error))
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
print(model.generate([1] * 300, SHORT) == expected)
"""
    assert run_script(code) == ["True"] * 13


def test_a_host_s_model_is_refused_after_a_fork(tensorrt_driver, quick_folder, monkeypatch):
    model = structgen.load(quick_folder, backend="tensorrt-llm")
    monkeypatch.setattr("structgen.processes._forks", -1)
    with pytest.raises(structgen.ModelError, match="after a fork"):
        model.generate("a", max_tokens=1)


def test_steps_refuse_a_guide_of_another_vocabulary_of_the_same_size(tiny):
    other = structgen.Vocabulary([None, b"c", b"b", b"a", *[b"x"] * (len(tiny.vocabulary) - 4)], 0)
    with pytest.raises(structgen.UsageError, match="compiled for this model"):
        structgen.generate_steps(tiny, structgen.Greedy(), [[1]], [structgen.compile(PATTERN, other)])

"""The cache stays within its memory limit, and threads can share it."""

import multiprocessing
import os
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import allowed, mask_tokens, vocabulary_with, walk, wordy_tokens, wordy_vocabulary

import structgen

LIMIT = 2 << 20


def record(number):
    keys = [f"key{number}_{index}" for index in range(20)]
    item = {"type": "string", "pattern": f"^[a-z]+{number}$"}
    return {"type": "object", "properties": dict.fromkeys(keys, item), "required": keys[:2]}


def test_memory_stays_within_the_limit_and_earlier_matchers_go_on():
    vocabulary = vocabulary_with(*wordy_tokens(), cache_bytes=LIMIT)
    guide = structgen.compile(record(0), vocabulary)
    early, state = guide.matcher(100), guide.get_next_state(guide.initial_state, ord("{"))
    assert all(map(early.advance, b'{"key0_0": "ab'))
    before, states = allowed(early), {state}
    sizes = []
    for number in range(1, 150):
        walk(structgen.compile(record(number), vocabulary), random.Random(number), 50)
        sizes.append(vocabulary._index.cached_bytes())
    assert max(sizes) <= LIMIT
    assert sizes != sorted(sizes), "the cache was never dropped"
    assert allowed(early) == before
    assert guide.get_next_state(guide.initial_state, ord("{")) in states
    early.rollback(3)
    assert all(map(early.advance, b'"x0", "key0_1": "y0"}')) and early.is_complete


def test_an_output_that_alone_outgrows_the_cache_is_not_replayed_for_every_token():
    vocabulary = vocabulary_with(cache_bytes=LIMIT)
    matcher = structgen.compile(structgen.Regex("a{60000}"), vocabulary).matcher()
    for _ in range(60_000):
        assert matcher.advance(ord("a"))
        assert vocabulary._index.caches_made() < 10
    assert matcher.is_complete
    assert vocabulary._index.caches_made() > 1


def fills_on_two_threads():
    vocabulary = wordy_vocabulary()
    masks = vocabulary.new_mask(2)
    structgen.fill_masks([structgen.compile(int, vocabulary).matcher() for _ in masks], masks, threads=2)
    return masks[1].any() and (masks[0] == masks[1]).all()


def test_threads_work_in_a_forked_process():
    assert fills_on_two_threads()
    fork = multiprocessing.get_context("fork")
    child = fork.Process(target=lambda: sys.exit(not fills_on_two_threads()), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="lists threads in /proc")
def test_callers_share_the_helper_threads():
    assert fills_on_two_threads()
    before, together = set(os.listdir("/proc/self/task")), threading.Barrier(4)

    def call(_):
        together.wait(60)
        assert fills_on_two_threads()
        return str(threading.get_native_id())

    with ThreadPoolExecutor(4) as pool:
        callers = set(pool.map(call, range(4)))
        assert set(os.listdir("/proc/self/task")) - before == callers


def test_one_guide_serves_many_threads():
    def trace(guide, seed, threads):
        rng, vocabulary = random.Random(seed), guide.vocabulary
        structgen.compile(record(seed), vocabulary)
        first = guide.matcher(60)
        assert first.advance(ord("{"))
        matchers, masks, seen = [first.fork() for _ in range(4)], vocabulary.new_mask(4), []
        for _ in range(25):
            structgen.fill_masks(matchers, masks, threads=threads)
            for matcher, mask in zip(matchers, masks, strict=True):
                seen.append(mask.tobytes())
                assert matcher.advance(rng.choice(mask_tokens(mask)))
        return seen

    alone = structgen.compile(record(0), wordy_vocabulary())
    shared = structgen.compile(record(0), vocabulary_with(*wordy_tokens(), cache_bytes=LIMIT))
    with ThreadPoolExecutor(6) as pool:
        traces = list(pool.map(lambda seed: trace(shared, seed, 1 + seed % 3), range(12)))
    assert traces == [trace(alone, seed, 1) for seed in range(12)]

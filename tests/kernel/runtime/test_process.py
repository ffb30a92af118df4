"""A process can fork, and can exit, while another of its threads is inside the kernel."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

# Each script starts with this. `keep_calling` returns once a daemon thread is repeating a call.
PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import structgen

vocabulary = structgen.Vocabulary([*(bytes([byte]) for byte in range(256)), None], [256])
guide = structgen.compile({"type": "array", "items": {"type": "string"}}, vocabulary)
# With so tight a budget, no mask is a plain copy, so a batch holds its locks nearly all the time.
matchers = [guide.matcher(4) for _ in range(2000)]
assert all(matcher.advance(ord("[")) for matcher in matchers)

def fill(threads):
    masks = vocabulary.new_mask(len(matchers))
    structgen.fill_masks(matchers, masks, threads=threads)
    return masks

def keep_calling(call):
    called = threading.Event()

    def repeat():
        while True:
            call()
            called.set()

    threading.Thread(target=repeat, daemon=True).start()
    called.wait()
"""

FORK = """
expected = fill({threads})
keep_calling(lambda: fill({threads}))

def fork_and_check(generations):
    child = os.fork()
    if child == 0:
        signal.alarm(60)  # A child that hangs must not outlive the test.
        assert (fill({threads}) == expected).all()
        assert structgen.compile(int, vocabulary).matcher().advance(ord("1"))
        if generations > 1:
            keep_calling(lambda: fill({threads}))
            fork_and_check(generations - 1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0, "the child hung or failed"

for _ in range(10):
    time.sleep(0.002)
    fork_and_check(generations=2)
assert (fill({threads}) == expected).all()
"""

EXIT = """
logits = np.zeros((len(matchers), 257), np.float32)
masks = fill(1)

def compile_in_vain():
    try:
        structgen.compile(structgen.Regex("((a{{2000}}){{2000}}){{1000}}"), vocabulary)
    except structgen.LimitError:
        pass

class SlowExit:
    # This runs late in the interpreter's shutdown, and gives the daemon thread time to ask for the GIL.
    def __del__(self, sleep=time.sleep):
        sleep(0.3)

sys.modules["slow_exit"] = SlowExit()
# The daemon thread then gives up the GIL only by itself, as it does when it enters the kernel.
sys.setswitchinterval(1000)
keep_calling(lambda: {call})
"""


def run(script):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PRELUDE + script]
    # In the checkout's root, the script would import the sources there, which have no built kernel.
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, cwd=Path(__file__).parent)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs os.fork")
@pytest.mark.skipif(
    "libasan" in os.environ.get("LD_PRELOAD", ""),
    reason="a fork can leave the locks of AddressSanitizer's own allocator held",
)
@pytest.mark.parametrize("threads", [1, 3])
def test_a_child_that_is_forked_during_a_batch_makes_the_same_masks(threads):
    run(FORK.format(threads=threads))


@pytest.mark.parametrize(
    "call",
    [
        "fill(1)",
        "fill(3)",
        "structgen.apply_mask(logits, masks)",
        "structgen.compile(int, vocabulary)",
        "compile_in_vain()",
    ],
)
def test_the_interpreter_exits_cleanly_while_a_daemon_thread_is_in_the_kernel(call):
    run(EXIT.format(call=call))

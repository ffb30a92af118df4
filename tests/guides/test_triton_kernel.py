"""The CUDA path without a GPU: the kernel in Triton's interpreter, the upload against a stand-in stream."""

import importlib.util
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from structgen.guides import device_logits

# The interpreter is chosen when Triton is imported, so this runs in a process of its own.
COMPARISON = """
import torch, structgen
from structgen.guides.triton_kernel import apply_with_triton

torch.manual_seed(0)
for dtype in (torch.float32, torch.float16, torch.bfloat16):
    for mask_rows, view in ((3, (slice(None), slice(5000))), (1, (slice(None), slice(0, None, 2)))):
        words = torch.randint(-2**31, 2**31, (mask_rows, 150), dtype=torch.int32)
        ours = torch.randn(3, 9700).to(dtype)
        expected = ours.clone()
        apply_with_triton(ours[view], words)
        structgen.apply_mask(expected[view], words)
        assert torch.equal(ours, expected) and 6000 < ours.isinf().sum() < 9000, dtype
"""


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="Triton is not installed")
def test_the_kernel_equals_the_cpu_routine():
    subprocess.run([sys.executable, "-c", COMPARISON], env=os.environ | {"TRITON_INTERPRET": "1"}, check=True)


def test_the_pinned_buffer_is_reused_only_after_its_copy_is_done(monkeypatch):
    staging, log, allocate = device_logits._Staging(), [], torch.empty

    def pinned(*shape, pin_memory, **options):
        log.append("allocate")
        return allocate(*shape, **options)

    event = SimpleNamespace(synchronize=lambda: log.append(f"wait with {int(staging.buffer[0])}"))
    monkeypatch.setattr(torch, "empty", pinned)
    monkeypatch.setattr(
        torch.cuda, "current_stream", lambda device: SimpleNamespace(record_event=lambda: event)
    )
    for value, rows in [(1, 2), (2, 3), (3, 9)]:
        words = torch.full((rows, 4), value, dtype=torch.int32)
        with torch.inference_mode(value == 1):
            assert torch.equal(staging.upload(words, torch.device("cpu")), words)
    assert log == ["allocate", "wait with 1", "wait with 2", "allocate"]


def test_a_triton_that_can_t_launch_is_not_used(monkeypatch):
    def without_a_compiler(logits, words):
        raise RuntimeError("Failed to find C compiler")

    for launch, works in [(lambda logits, words: None, True), (without_a_compiler, False)]:
        monkeypatch.setitem(
            sys.modules, "structgen.guides.triton_kernel", SimpleNamespace(apply_with_triton=launch)
        )
        assert device_logits._triton_works.__wrapped__(torch.device("cpu")) == works

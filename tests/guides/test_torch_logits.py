import numpy as np
import pytest
import torch
from support import DEVICES, byte_vocabulary

import structgen
from structgen.guides import device_logits


def case(dtype, device="cpu", rows=3, width=2100):
    keep = np.random.default_rng(0).random((rows, 2048)) < 0.5
    masks = np.packbits(keep, axis=1, bitorder="little").view(np.int32)
    logits = torch.randn(rows, width, generator=torch.Generator().manual_seed(0)).to(dtype)
    expected = logits.masked_fill(~torch.from_numpy(np.pad(keep, ((0, 0), (0, width - 2048)))), -torch.inf)
    return logits.to(device), masks, expected


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("apply", [structgen.apply_mask, device_logits.apply_on_device])
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("as_mask", [np.asarray, torch.from_numpy])
def test_tensors(dtype, apply, device, as_mask):
    logits, masks, expected = case(dtype, device)
    row = logits[1].clone()
    apply(logits, as_mask(masks))
    apply(row, as_mask(masks[1]))
    assert torch.equal(logits.cpu(), expected) and torch.equal(row.cpu(), expected[1])


def test_gradients_and_strides_survive():
    logits, masks, expected = case(torch.float32)
    tracked = logits.clone().requires_grad_()
    masked = tracked * 1
    structgen.apply_mask(masked, masks)
    masked.logsumexp(-1).sum().backward()
    assert torch.equal(tracked.grad == 0, expected.isinf())
    transposed = logits.T.contiguous().T
    structgen.apply_mask(transposed, masks)
    assert torch.equal(transposed, expected)


def test_logits_on_another_device_stay_there():
    logits, masks, _ = case(torch.float32, "meta")
    structgen.apply_mask(logits, masks)  # any copy to the CPU would raise
    assert logits.is_meta


def test_a_matcher_fills_a_torch_mask_and_takes_a_tensor_token():
    matcher = structgen.compile(structgen.Regex("a"), byte_vocabulary()).matcher()
    masks = torch.zeros(2, 9, dtype=torch.int32)
    matcher.fill_mask(masks[1])
    assert masks[1].tolist() == [0, 0, 0, 2, 0, 0, 0, 0, 0] and not masks[0].any()
    assert matcher.advance(torch.tensor(ord("a")))
    with pytest.raises(structgen.UsageError, match="torch.int64"):
        matcher.fill_mask(masks[1].long())


@pytest.mark.gpu
def test_the_triton_kernel_itself_runs():
    """`apply_mask` would fall back to torch if the kernel could not be built."""
    from structgen.guides.triton_kernel import apply_with_triton

    logits, masks, expected = case(torch.float32, "cuda")
    apply_with_triton(logits, torch.from_numpy(masks).cuda())
    assert torch.equal(logits.cpu(), expected)

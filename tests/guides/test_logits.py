import numpy as np
import pytest

import structgen
from structgen import _kernel


def random_case(rows, width, density):
    rng = np.random.default_rng(0)
    keep = rng.random((rows, -(-width // 32) * 32)) < density
    masks = np.packbits(keep, axis=1, bitorder="little").view(np.int32)
    logits = rng.standard_normal((rows, width)).astype(np.float32)
    return logits, masks, keep[:, :width]


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize(("dtype", "fill"), [(np.float32, 0xFF800000), (np.float16, 0xFC00)])
@pytest.mark.parametrize("width", [1, 31, 32, 100, 4099])
@pytest.mark.parametrize("density", [0, 0.02, 0.5, 1])
def test_both_routines_equal_numpy(portable, dtype, fill, width, density):
    logits, masks, keep = random_case(3, width, density)
    logits = logits.astype(dtype)
    expected = np.where(keep, logits, -np.inf)
    _kernel.apply_masks(logits, masks, fill, portable)
    assert np.array_equal(logits, expected)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_shapes_views_and_padded_logits(dtype):
    _, masks, keep = random_case(4, 64, 0.5)
    for view in (np.s_[::2, :150], np.s_[:2, ::2], np.s_[0]):
        padded = np.ones((4, 200), dtype)
        structgen.apply_mask(padded[view], masks[0])
        expected = np.ones_like(padded)
        expected[view][..., 64:] = -np.inf
        expected[view][..., :64] = np.where(keep[0], 1, -np.inf)
        assert np.array_equal(padded, expected)


@pytest.mark.parametrize(
    ("logits", "mask"),
    [
        (np.zeros(64, np.float32), np.zeros(3, np.int32)),
        (np.zeros((3, 64), np.float32), np.zeros((2, 2), np.int32)),
        (np.zeros(64, np.int32), np.zeros(2, np.int32)),
        (np.zeros(64, np.float32), np.zeros(2, np.int64)),
        (np.zeros((1, 1, 64), np.float32), np.zeros(2, np.int32)),
        (np.broadcast_to(np.float32(0), 64), np.zeros(2, np.int32)),
        ([0.0], [1]),
    ],
)
def test_bad_arguments(logits, mask):
    with pytest.raises(structgen.UsageError):
        structgen.apply_mask(logits, mask)

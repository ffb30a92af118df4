"""Logits in numpy behave as those in torch do."""

import numpy as np
import pytest
import torch
from generators import seeds

from structgen.decoding.numpy_logits import NumpyLogits
from structgen.decoding.samplers import Multinomial, Penalties
from structgen.decoding.torch_logits import TorchLogits


def test_every_operation_agrees_with_torch():
    for seed in seeds(50):
        rng = np.random.default_rng(seed)
        values, mask = rng.normal(0, 3, 96).astype(np.float32), rng.integers(2**31, size=3, dtype=np.int32)
        sampler = Multinomial(
            temperature=rng.uniform(0.2, 2),
            top_k=[None, 1, 9][seed % 3],
            top_p=[1.0, 0.8][seed % 2],
            min_p=[0.0, 0.05][seed // 2 % 2],
        )
        ours, theirs = (
            row.penalized([1, 1, 5], Penalties(1.3, 0.2, 0.4)).without([7]).masked(mask).sampled(sampler)
            for row in (NumpyLogits(values), TorchLogits(torch.tensor(values)))
        )
        assert ours.values == pytest.approx(theirs.values.numpy(), abs=1e-4)
        assert (ours.best_token(), ours.top(1)[0][0]) == (theirs.best_token(), theirs.top(1)[0][0])
        assert ours.draw(uniform := rng.random()) == theirs.draw(uniform)

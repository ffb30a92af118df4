"""Measures what a step costs by its number of tokens, which differs greatly between models and devices."""

from __future__ import annotations

import collections
import statistics
from typing import NamedTuple

import numpy as np

# Until steps of very different sizes have been timed, the fixed cost counts as this many tokens.
_FIXED_TOKENS = 16
# The median of a size's last few times is safe from a single slow step.
_TIMES_KEPT = 5
# A size that has not been timed for this many steps is forgotten, and so it is tried again.
_STEPS_KEPT = 400


class Curve(NamedTuple):
    """The seconds of steps by their tokens: a fixed cost and one for each token, and the measured points."""

    fixed: float
    per_token: float
    sizes: list[float]
    seconds: list[float]

    def cost_of(self, tokens: int) -> float:
        beyond = tokens - min(max(tokens, self.sizes[0]), self.sizes[-1])
        return float(np.interp(tokens, self.sizes, self.seconds)) + beyond * self.per_token


class _Timed(NamedTuple):
    """The tokens and the seconds of one step, and its place in the count of all steps."""

    tokens: int
    seconds: float
    step: int


class StepCosts:
    """Recent times, by size. A line would not do: on a CPU, three tokens can take longer than four."""

    def __init__(self) -> None:
        self._times: dict[int, collections.deque[_Timed]] = {}
        self._steps = 0

    def record(self, tokens: int, seconds: float) -> None:
        self._steps += 1
        # Sizes that agree in their first two binary digits are taken together.
        shift = max(tokens.bit_length() - 2, 0)
        times = self._times.setdefault(tokens >> shift << shift, collections.deque(maxlen=_TIMES_KEPT))
        times.append(_Timed(tokens, seconds, self._steps))
        oldest = self._steps - _STEPS_KEPT
        self._times = {size: own for size, own in self._times.items() if own[-1].step > oldest}

    def curve(self) -> Curve:
        timed = [own for _, own in sorted(self._times.items())]
        sizes = [statistics.fmean(step.tokens for step in own) for own in timed] or [1.0]
        seconds = [statistics.median_low(step.seconds for step in own) for own in timed] or [1.0]
        per_token = seconds[0] / (_FIXED_TOKENS + sizes[0])
        if sizes[-1] >= max(2 * sizes[0], _FIXED_TOKENS):
            per_token = float(np.polyfit(sizes, seconds, 1)[0])
        # Noise must make neither of the two costs vanish.
        per_token = min(max(per_token, seconds[-1] / sizes[-1] / 100), 0.9 * seconds[0] / sizes[0])
        return Curve(seconds[0] - per_token * sizes[0], per_token, sizes, seconds)

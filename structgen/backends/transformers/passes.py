"""Cuts a step into passes, so that the work on it grows linearly with the batch.

A *packed* pass lays its tokens end to end in one row. It pads nothing, and reads a shared prefix once, but
each token attends over every sequence in it. A *padded* pass has a row for each sequence.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Reading the weights for one more pass takes about as long as computing this many tokens.
_CPU_PASS_TOKENS, _GPU_PASS_TOKENS = 16, 256
# A pass has at most this many tokens of prompts, which bounds its mask and its activations. It is also a
# step's allowance, and so what running sequences wait for between two tokens.
_CPU_PROMPT_TOKENS, _GPU_PROMPT_TOKENS = 256, 2048


class Part(NamedTuple):
    """Some consecutive tokens of one feed, which are to be computed."""

    feed: int
    tokens: Sequence[int]
    # The slots of the sequence, up to and with these tokens.
    slots: NDArray[np.int64]
    # The number of last tokens whose logits are wanted.
    wanted: int

    def split(self, count: int) -> tuple[Part, Part]:
        """The first `count` tokens, and the others."""
        others = len(self.tokens) - count
        first = Part(self.feed, self.tokens[:count], self.slots[:-others], max(self.wanted - others, 0))
        return first, Part(self.feed, self.tokens[count:], self.slots, min(self.wanted, others))


class Pass(NamedTuple):
    """The parts that one call of the model computes."""

    parts: list[Part]
    is_packed: bool


class Cutter:
    """Knows what a pass of one model costs. The unit is the work of one token attending over one slot."""

    def __init__(self, model: Any) -> None:
        config, on_cpu = model.config.get_text_config(decoder=True), model.device.type == "cpu"
        self._token_cost = model.num_parameters() / (2 * config.hidden_size * config.num_hidden_layers)
        self.pass_cost = self._token_cost * (_CPU_PASS_TOKENS if on_cpu else _GPU_PASS_TOKENS)
        self.prompt_tokens = _CPU_PROMPT_TOKENS if on_cpu else _GPU_PROMPT_TOKENS

    def cut(self, reading: list[Part], writing: list[Part], may_pad: bool) -> list[Pass]:
        """Parts that read a prompt may need each other's slots, so they stay in order and go first."""
        passes = list(self._packed(writing))
        if len(passes) > 1 and may_pad:
            return [*self._packed(reading), *self.padded(writing)]
        return list(self._packed(reading + writing)) if reading else passes

    def _packed(self, parts: list[Part]) -> Iterator[Pass]:
        """Begins a new pass where attending over other sequences would cost more than that."""
        seen = np.zeros(max((int(part.slots.max()) for part in parts), default=0) + 1, np.bool_)
        chosen: list[Part] = []
        tokens = slots = useful = 0
        for part in (piece for whole in parts for piece in self._pieces(whole)):
            count, own = len(part.tokens), len(part.slots)
            new = own - int(seen[part.slots].sum())
            wasted = (tokens + count) * (slots + new) - useful - count * own
            # The sequences that are writing ride along with a whole allowance of prompt tokens.
            if chosen and (wasted > self.pass_cost or tokens + count > 2 * self.prompt_tokens):
                yield Pass(chosen, is_packed=True)
                for earlier in chosen:
                    seen[earlier.slots] = False
                chosen, tokens, slots, useful, new = [], 0, 0, 0, own
            chosen.append(part)
            seen[part.slots] = True
            tokens, slots, useful = tokens + count, slots + new, useful + count * own
        if chosen:
            yield Pass(chosen, is_packed=True)

    def _pieces(self, part: Part) -> Iterator[Part]:
        while len(part.tokens) > 2 * self.prompt_tokens:
            first, part = part.split(2 * self.prompt_tokens)
            yield first
        yield part

    def padded(self, parts: list[Part]) -> Iterator[Pass]:
        """Puts parts of like sizes together, and begins a new pass where padding would cost more."""
        chosen: list[Part] = []
        useful, longest = 0.0, 0
        for part in sorted(parts, key=lambda part: (len(part.tokens), len(part.slots))):
            own = len(part.tokens) * (self._token_cost + len(part.slots))
            longest = max(longest, len(part.slots))
            padded = (len(chosen) + 1) * len(part.tokens) * (self._token_cost + longest)
            if chosen and padded - useful - own > self.pass_cost:
                yield Pass(chosen, is_packed=False)
                chosen, useful, longest = [], 0.0, len(part.slots)
            chosen.append(part)
            useful += own
        if chosen:
            yield Pass(chosen, is_packed=False)

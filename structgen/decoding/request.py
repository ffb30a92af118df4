"""A request says what to generate for one prompt, in terms that every backend understands."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from structgen.decoding.samplers import NO_PENALTIES, BeamSearch, Greedy, Penalties, Sampler
from structgen.guides.guide import Guide

# As the last of a request's `tokens_to_score`, this stands for the end token that the model likes best there.
BEST_END = -1


@dataclass(frozen=True)
class Request:
    """A prompt's tokens, with a guide, a budget and a sampler. Its options have been checked already."""

    prompt: Sequence[int]
    guide: Guide | None
    max_tokens: int
    sampler: Sampler = field(default_factory=Greedy)
    # The number of samples, or of beams to return.
    n: int = 1
    min_tokens: int = 0
    stop: tuple[str, ...] = ()
    ignore_eos: bool = False
    jump_forward: bool = False
    wants_logprobs: bool = True
    # The number of likeliest tokens to report at each place.
    alternatives: int = 0
    # A request with these tokens scores them, and generates nothing.
    tokens_to_score: Sequence[int] | None = None
    # Whether to mend the values of a JSON answer while it is written, as `repair.py` does, or to end a loop
    # of tool calls.
    repairs: bool = False
    penalties: Penalties = NO_PENALTIES
    drafts: bool = True
    # Whether its drafts may learn from other outputs of its guide, and teach them. The time that a request
    # takes then depends on what the others wrote, so a server turns this off.
    shares_history: bool = True

    @property
    def beams(self) -> int | None:
        """The width of the beam search, or None if the request makes no search."""
        if isinstance(self.sampler, BeamSearch) and self.tokens_to_score is None:
            return self.sampler.beams
        return None

    @property
    def needs_logprobs(self) -> bool:
        return self.wants_logprobs or self.repairs or self.beams is not None

    @property
    def width(self) -> int:
        """The most sequences that the request runs at once."""
        return self.beams or self.n

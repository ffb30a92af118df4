"""The protocol of a forward pass, which a backend implements to run under our own scheduler."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from structgen.decoding.logits import Logits


class Feed(NamedTuple):
    """The next tokens of one sequence."""

    # What an earlier pass returned, or None at the start of the prompt. A past is never changed, so
    # several sequences can share one.
    past: Any
    tokens: Sequence[int]
    prompt_length: int
    # The number of last positions to return logits for. It is 0 for an early part of a prompt.
    wanted: int


class FeedResult(NamedTuple):
    """The result of a feed: the rows that it wanted, and the past that includes its tokens."""

    rows: Sequence[Logits]
    past: Any


class Forward(Protocol):
    """Computes next-token logits for sequences that grow."""

    # The allowance of prompt tokens for one step, or None if each prompt must be fed whole.
    prompt_tokens_per_step: int | None

    def run(self, feeds: Sequence[Feed]) -> list[FeedResult]:
        """A result for each feed. If it raises, the pasts of the feeds must still be usable."""

    def rewind(self, past: Any, length: int) -> Any:
        """The past of the first `length` tokens, or None if the sequence must be fed again from its start."""

    def forget_prefixes(self) -> None:
        """From now on, no new sequence may reuse what was computed for an earlier one."""


def run_together(forward: Forward, feeds: Sequence[Sequence[Feed]]) -> list[list[FeedResult]]:
    """Runs several lists of feeds at once, and splits the results in the same way."""
    all_feeds = [feed for own in feeds for feed in own]
    results = iter(forward.run(all_feeds) if all_feeds else ())
    return [list(itertools.islice(results, len(own))) for own in feeds]

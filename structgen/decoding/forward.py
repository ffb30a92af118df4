"""The protocol of a forward pass, which a backend implements to run under our own scheduler."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from structgen.decoding.logits import Logits
from structgen.decoding.views import Question, Views


class Feed(NamedTuple):
    """The next tokens of one sequence."""

    # What an earlier pass returned, or None at the start of the prompt. A past is never changed, so
    # several sequences can share one.
    past: Any
    tokens: Sequence[int]
    prompt_length: int
    # The number of last positions to return logits for. It is 0 for an early part of a prompt.
    wanted: int
    # This says what the loop will ask of the first wanted rows. It fills their masks, so a backend does well
    # to call it while its device is busy. A backend may also ignore it.
    questions: Callable[[], list[Question]] = list


class FeedResult(NamedTuple):
    """The result of a feed: the rows that it wanted, and the past that includes its tokens."""

    rows: Sequence[Logits]
    past: Any
    # The answers to the feed's questions. The loop works out those that are missing, a row at a time.
    answers: Sequence[Views[Logits]] = ()


class PrefixCache(Protocol):
    """Keeps the model's work on the beginnings of sequences, so that later requests can share it."""

    def drop_if_stale(self, was_idle: bool) -> None:
        """Forgets all if the model has changed. It looks closer after a pause, when a change is likely."""

    def extend(self, past: Any, prompt: Sequence[int]) -> tuple[Any, int]:
        """The longest known past that goes on from this one, and its length. It omits the last token."""

    def keep(self, past: Any) -> None:
        """Takes the past of a sequence that has ended."""

    def trim(self) -> None:
        """Gives back the memory that is beyond the cache's bound. No sequence is running."""


class Forward(Protocol):
    """Computes next-token logits for sequences that grow."""

    @property
    def prompt_tokens_per_step(self) -> int | None:
        """The allowance of prompt tokens for one step, or None if each prompt must be fed whole."""

    @property
    def can_rewind(self) -> bool:
        """Drafts need this, since a wrong guess has to be taken back."""

    @property
    def prefixes(self) -> PrefixCache | None: ...

    def run(self, feeds: Sequence[Feed]) -> list[FeedResult]:
        """A result for each feed. If it raises, the pasts of the feeds must still be usable."""

    def rewind(self, past: Any, length: int) -> Any:
        """The past of the first `length` tokens, or None if the sequence must be fed again from its start."""


def run_together(forward: Forward, feeds: Sequence[Sequence[Feed]]) -> list[list[FeedResult]]:
    """Runs several lists of feeds at once, and splits the results in the same way."""
    all_feeds = [feed for own in feeds for feed in own]
    results = iter(forward.run(all_feeds) if all_feeds else ())
    return [list(itertools.islice(results, len(own))) for own in feeds]

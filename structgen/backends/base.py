"""What a backend is asked for, and what it gives back."""

from __future__ import annotations

import collections
import contextlib
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from structgen.backends.samplers import Greedy, Sampler
from structgen.backends.text import Text
from structgen.errors import ModelError, StructgenError
from structgen.guides.guide import Guide
from structgen.guides.matcher import Matcher
from structgen.guides.vocabulary import Vocabulary

Messages: TypeAlias = Sequence[dict[str, Any]]
ModelName: TypeAlias = str | os.PathLike[str]
# "budget": the output is complete and valid, but `max_tokens` decided how it ended.
# "length": free text that `max_tokens` cut off.
FinishReason: TypeAlias = Literal["stop", "budget", "length"]

# Last in `Request.given`: whichever end token the model likes best there.
BEST_END = -1


@dataclass(frozen=True)
class Request:
    prompt: Sequence[int]
    guide: Guide | None
    max_tokens: int
    sampler: Sampler = field(default_factory=Greedy)
    n: int = 1
    min_tokens: int = 0
    stop: tuple[str, ...] = ()
    ignore_eos: bool = False
    jump_forward: bool = False
    wants_logprobs: bool = True
    alternatives: int = 0  # how many of the likeliest tokens to report at each place
    given: Sequence[int] | None = None  # tokens to score, instead of generating any

    def matcher(self) -> Matcher | None:
        return self.guide._matcher_within(self.max_tokens) if self.guide else None

    def extend(self, text: Text, token: int, vocabulary: Vocabulary) -> Text:
        """Only a constraint makes special tokens part of the text."""
        data = vocabulary._shown(token) if self.guide else vocabulary._texts[token] or b""
        return text.extended(data, vocabulary._drops_space, self.stop)

    def finish_reason(
        self, tokens: list[int], text: Text, overruled: bool, vocabulary: Vocabulary
    ) -> FinishReason | None:
        if text.stopped or (tokens[-1] in vocabulary.eos_token_ids and not self.ignore_eos):
            return "budget" if overruled else "stop"
        return (
            "length" if len(tokens) >= (self.max_tokens if self.given is None else len(self.given)) else None
        )


@dataclass(frozen=True)
class Completion:
    text: str
    token_ids: list[int]  # with the end token, if there is one
    finish_reason: FinishReason
    # For each token: under the model, under the mask too, and under the sampler's settings too.
    logprobs: list[float]
    constrained_logprobs: list[float]
    sampled_logprobs: list[float]
    alternatives: Sequence[list[tuple[int, float]]] = ()
    mask_seconds: float = 0.0


@dataclass(eq=False)
class Job:
    """A request on its way. Cancel its future to stop it."""

    request: Request
    on_text: Callable[[str], None] | None = None  # gets each new piece of a single output
    future: Future[list[Completion]] = field(default_factory=Future)
    begun: float | None = None  # by `time.perf_counter`, when the runner took it on
    _sent: int = 0

    def stream(self, text: Text, is_whole: bool) -> None:
        if self.on_text:
            settled = text.final() if is_whole else text.settled(self.request.stop)
            if len(settled) > self._sent:
                self.on_text(settled[self._sent :])
                self._sent = len(settled)

    def settle(self, completions: list[Completion]) -> None:
        with contextlib.suppress(InvalidStateError):  # it was cancelled meanwhile
            self.future.set_result(completions)

    def fail(self, error: Exception) -> None:
        if not isinstance(error, StructgenError):
            cause, error = error, ModelError(f"the model failed: {type(error).__name__}: {error}")
            error.__cause__ = cause
        with contextlib.suppress(InvalidStateError):
            self.future.set_exception(error)


class Runner:
    """Drives a model on one thread, which lives while there is work."""

    gives_logprobs = True

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity  # the sequences that it takes on at once
        self.waiting: collections.deque[Job] = collections.deque()
        self._lock, self._is_working = threading.Lock(), False

    def submit(self, jobs: Sequence[Job]) -> None:
        """Returns at once. Each job's future gets its completions, or its own error."""
        with self._lock:
            self.waiting += jobs
            if not self._is_working:
                threading.Thread(target=self._work, name="structgen").start()
                self._is_working = True

    def _next_job(self) -> Job:
        job = self.waiting.popleft()
        job.begun = time.perf_counter()
        return job

    def _goes_on(self, is_busy: bool) -> bool:
        with self._lock:
            self._is_working = is_busy or bool(self.waiting)
            return self._is_working

    def _work(self) -> None:
        """Takes on waiting jobs, for as long as `_goes_on` says."""
        raise NotImplementedError

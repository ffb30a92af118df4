"""What a backend is asked for, and what it gives back."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias

from structgen.backends.samplers import Greedy, Sampler
from structgen.errors import ModelError
from structgen.guides.guide import Guide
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
    given: Sequence[int] | None = None  # tokens to score, instead of generating any


@dataclass(frozen=True)
class Completion:
    text: str
    token_ids: list[int]  # with the end token, if there is one
    finish_reason: FinishReason
    # For each token: under the model, under the mask too, and under the sampler's settings too.
    logprobs: list[float]
    constrained_logprobs: list[float]
    sampled_logprobs: list[float]


@dataclass(eq=False)
class Job:
    """A request on its way. Cancel its future to stop it."""

    request: Request
    on_text: Callable[[str], None] | None = None  # gets each new piece of a single output
    future: Future[list[Completion]] = field(default_factory=Future)


class Prompter(Protocol):
    """A model's view of text."""

    vocabulary: Vocabulary
    context_window: int | None
    # False for an encoder and a decoder, which have a window each.
    shares_window: bool

    def encode_prompt(self, prompt: str | Messages) -> list[int]:
        """With the chat template, if the model has one."""

    def encode_text(self, text: str) -> list[int]:
        """With no special tokens added."""


class Runner(Protocol):
    def submit(self, jobs: Sequence[Job]) -> None:
        """Returns at once. Each job's future gets its completions, or its own error."""


def require(module: str, extra: str) -> Any:
    """Imports what an extra brings, or says how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ModelError(
            f"this needs {module}, which can't be imported ({error}).\nInstall structgen with its "
            f'"{extra}" extra: in a clone, pip install ".[{extra}]"'
        ) from None

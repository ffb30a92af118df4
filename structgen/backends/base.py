"""What a backend is asked for, and what it gives back."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeAlias

from structgen.errors import ModelError
from structgen.guides.guide import Guide
from structgen.guides.vocabulary import Vocabulary

Messages: TypeAlias = Sequence[dict[str, Any]]
# "budget": the output is complete and valid, but `max_tokens` decided how it ended.
# "length": free text that `max_tokens` cut off.
FinishReason: TypeAlias = Literal["stop", "budget", "length"]


@dataclass(frozen=True)
class Request:
    prompt: list[int]
    guide: Guide | None
    max_tokens: int
    temperature: float = 0.0
    seed: int | None = None


@dataclass(frozen=True)
class Completion:
    token_ids: list[int]  # with the end token, if there is one
    finish_reason: FinishReason


class Backend(Protocol):
    vocabulary: Vocabulary
    context_window: int | None
    # False for an encoder and a decoder, which have a window each.
    shares_window: bool

    def encode(self, prompt: str | Messages) -> list[int]: ...

    def complete(self, requests: Sequence[Request]) -> list[Completion]:
        """The requests differ only in their prompts and budgets."""


def require(module: str, extra: str) -> Any:
    """Imports what an extra brings, or says how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ModelError(
            f"this needs {module}, which can't be imported ({error}).\nInstall structgen with its "
            f'"{extra}" extra: in a clone, pip install ".[{extra}]"'
        ) from None

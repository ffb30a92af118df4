"""Every error that structgen raises, and its warnings."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Sequence


class StructgenError(Exception):
    """The root of all of structgen's errors."""


class UsageError(StructgenError, ValueError):
    """An argument is wrong: a token id out of range, a mask of the wrong size, an unknown option."""


class ConstraintError(StructgenError, ValueError):
    """A schema, type or pattern is malformed."""


class UnsupportedError(StructgenError):
    """A constraint is well-formed, but can't be enforced exactly."""


class UnsatisfiableError(StructgenError):
    """No output satisfies the constraint, or none that the vocabulary can spell."""


class LimitError(StructgenError):
    """A constraint exceeds a stated limit on size, nesting or work."""


class ModelError(StructgenError):
    """A model or tokenizer can't be loaded or used."""


class BudgetError(StructgenError):
    """No complete output fits in `max_tokens`. It would in `needed`."""

    def __init__(self, max_tokens: int, needed: int) -> None:
        super().__init__(max_tokens, needed)
        self.max_tokens = max_tokens
        self.needed = needed

    def __str__(self) -> str:
        return (
            f"max_tokens={self.max_tokens} is too few: a complete output needs {self.needed} tokens, "
            f"the end token included.\nRaise max_tokens to {self.needed} or more."
        )


class CutOutputError(BudgetError):
    """With `on_budget="error"`, the budget changed the values at the pointers in `forced`.

    Users catch it as a `BudgetError`. Nobody knows what the whole `text` would need, so `needed` is a least.
    """

    def __init__(self, max_tokens: int, forced: list[str], text: str) -> None:
        super().__init__(max_tokens, max_tokens + 1)
        self.args, self.forced, self.text = (max_tokens, forced, text), forced, text

    def __str__(self) -> str:
        return (
            f"max_tokens={self.max_tokens} ended an output early. {forced_in_words(self.forced)}\n"
            f"Raise max_tokens. The model wrote: {self.text}"
        )


def forced_in_words(forced: list[str]) -> str:
    if not any(forced):
        return "Its content may be cut short."
    names = ", ".join(pointer or "the whole" for pointer in forced)
    return f"These values may be cut short or left out: {names}."


class ContextLengthExceededError(StructgenError):
    """A prompt and its budget need more tokens than the model's context window holds."""

    def __init__(self, prompt_tokens: int, max_tokens: int, context_window: int) -> None:
        super().__init__(prompt_tokens, max_tokens, context_window)
        self.prompt_tokens = prompt_tokens
        self.max_tokens = max_tokens
        self.context_window = context_window

    def __str__(self) -> str:
        return (
            f"a prompt of {self.prompt_tokens} tokens and an output of {self.max_tokens} need "
            f"{self.prompt_tokens + self.max_tokens}, but the context window holds "
            f"{self.context_window}.\nShorten the prompt, or lower max_tokens."
        )


class OutputError(StructgenError):
    """The generated `text` could not be made into a value: a validator of the type rejected it."""

    def __init__(self, reason: str, text: str) -> None:
        super().__init__(reason, text)
        self.text = text
        self._earlier: Sequence[OutputError] = ()

    @property
    def attempts(self) -> list[OutputError]:
        """The error of each attempt, in order. The last is this one."""
        return [*self._earlier, self]

    def __str__(self) -> str:
        told = [f"{attempt.args[0]}\nThe model wrote: {attempt.text}" for attempt in self.attempts]
        if len(told) == 1:
            return told[0]
        return "\n".join(f"Attempt {number}: {text}" for number, text in enumerate(told, 1))


def note_earlier_attempts(error: OutputError, earlier: Sequence[OutputError]) -> None:
    error._earlier = tuple(earlier)


class BudgetWarning(UserWarning):
    """`max_tokens` decided how an output ended. It is valid, but its content may be cut short."""


def warn(warning: Warning) -> None:
    """Reports a warning at the caller's own line, however deep inside structgen it arose."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "structgen":
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)

"""Every error that structgen raises, and its warnings."""

from __future__ import annotations

import inspect
import warnings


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

    def __str__(self) -> str:
        return f"{self.args[0]}\nThe model wrote: {self.text}"


class BudgetWarning(UserWarning):
    """`max_tokens` decided how an output ended. It is valid, but its content may be cut short."""


def warn(warning: Warning) -> None:
    """Reports a warning at the caller's own line, however deep inside structgen it arose."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "structgen":
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)

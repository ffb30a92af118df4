"""A language model that returns values of the type that is asked for."""

from __future__ import annotations

import math
import operator
import os
import warnings
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar, overload

from structgen.backends.base import Backend, Messages, Request
from structgen.backends.transformers import backend as transformers_backend
from structgen.compilers.constraints import Choice, Constraint, Regex, as_constraint
from structgen.errors import BudgetError, BudgetWarning, ContextLengthExceededError, UsageError
from structgen.guides.guide import Guide
from structgen.guides.vocabulary import Vocabulary

T = TypeVar("T")
Prompt: TypeAlias = str | Messages | Iterable[int]

DEFAULT_MAX_TOKENS = 2048


def load(name: str | os.PathLike[str], *, backend: str = "transformers", **options: Any) -> Model:
    """Loads a model by its name on the Hugging Face Hub, or from a folder.

    Further keywords go to the backend's own constructor, such as `from_pretrained`.
    """
    if backend != "transformers":
        raise UsageError(f"backend={backend!r} is not one of 'transformers'")
    return Model(transformers_backend.load(name, **options))


def from_transformers(model: Any, tokenizer: Any) -> Model:
    """Wraps a transformers model that is already loaded."""
    return Model(transformers_backend.TransformersBackend(model, tokenizer))


class Model:
    """Get one from `load` or `from_transformers`."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        vocabulary = backend.vocabulary
        self._guide = lru_cache(maxsize=64)(lambda constraint: Guide(constraint, vocabulary))

    @property
    def vocabulary(self) -> Vocabulary:
        return self._backend.vocabulary

    @overload
    def generate(
        self,
        prompt: Prompt,
        output: type[T],
        *,
        max_tokens: int | None = ...,
        temperature: float = ...,
        seed: int | None = ...,
    ) -> T: ...
    @overload
    def generate(
        self,
        prompt: Prompt,
        output: Regex | Choice | None = ...,
        *,
        max_tokens: int | None = ...,
        temperature: float = ...,
        seed: int | None = ...,
    ) -> str: ...
    @overload
    def generate(
        self,
        prompt: Prompt,
        output: object,
        *,
        max_tokens: int | None = ...,
        temperature: float = ...,
        seed: int | None = ...,
    ) -> Any: ...
    def generate(
        self,
        prompt: Prompt,
        output: Any = None,
        *,
        max_tokens: int | None = None,
        temperature: float = 0.0,
        seed: int | None = None,
    ) -> Any:
        """One validated value. Without `output`, free text."""
        return self._values([prompt], output, max_tokens, temperature, seed)[0]

    @overload
    def batch(
        self,
        prompts: Iterable[Prompt],
        output: type[T],
        *,
        max_tokens: int | None = ...,
        temperature: float = ...,
        seed: int | None = ...,
    ) -> list[T]: ...
    @overload
    def batch(
        self,
        prompts: Iterable[Prompt],
        output: Regex | Choice | None = ...,
        *,
        max_tokens: int | None = ...,
        temperature: float = ...,
        seed: int | None = ...,
    ) -> list[str]: ...
    @overload
    def batch(
        self,
        prompts: Iterable[Prompt],
        output: object,
        *,
        max_tokens: int | None = ...,
        temperature: float = ...,
        seed: int | None = ...,
    ) -> list[Any]: ...
    def batch(
        self,
        prompts: Iterable[Prompt],
        output: Any = None,
        *,
        max_tokens: int | None = None,
        temperature: float = 0.0,
        seed: int | None = None,
    ) -> list[Any]:
        """A value for each prompt, in order."""
        if isinstance(prompts, str):
            raise UsageError("batch takes a list of prompts. For one, use generate.")
        return self._values(list(prompts), output, max_tokens, temperature, seed)

    def _values(
        self, prompts: list[Prompt], output: Any, max_tokens: int | None, temperature: float, seed: int | None
    ) -> list[Any]:
        if not (isinstance(temperature, int | float) and 0 <= temperature < math.inf):
            raise UsageError(f"temperature must be 0 or more, not {temperature!r}")
        constraint: Constraint | None = None if output is None else as_constraint(output)
        guide = self._guide(constraint) if constraint else None
        encoded = [self._encode(prompt) for prompt in prompts]
        requests = [
            Request(ids, guide, self._budget(len(ids), guide, max_tokens), float(temperature), seed)
            for ids in encoded
        ]
        values = []
        for request, completion in zip(
            requests, self._backend.complete(requests) if requests else [], strict=True
        ):
            if completion.finish_reason != "stop":
                message = (
                    f"max_tokens={request.max_tokens} ended an output early, so its content may be cut short."
                )
                warnings.warn(BudgetWarning(message), stacklevel=3)
            text = self.vocabulary.decode(completion.token_ids)
            values.append(constraint._parse(text) if constraint else text)
        return values

    def _encode(self, prompt: Prompt) -> list[int]:
        if isinstance(prompt, str):
            return self._backend.encode(prompt)
        items: list[Any] = (
            list(prompt) if isinstance(prompt, Iterable) and not isinstance(prompt, Mapping | bytes) else []
        )
        if items and all(isinstance(item, Mapping) and "role" in item for item in items):
            return self._backend.encode(items)
        if items and all(hasattr(item, "__index__") for item in items):
            return [self.vocabulary._checked_id(item) for item in items]
        raise UsageError(
            f"a prompt is a string, a list of chat messages or a list of token ids, not {prompt!r:.80}"
        )

    def _budget(self, prompt_tokens: int, guide: Guide | None, max_tokens: int | None) -> int:
        if max_tokens is not None and (not hasattr(max_tokens, "__index__") or max_tokens < 1):
            raise UsageError(f"max_tokens must be a whole number from 1, not {max_tokens!r}")
        window = self._backend.context_window or math.inf
        room = window - prompt_tokens if self._backend.shares_window or prompt_tokens > window else window
        budget = (
            int(max(1, min(DEFAULT_MAX_TOKENS, room))) if max_tokens is None else operator.index(max_tokens)
        )
        try:
            if guide:
                guide.matcher(budget)
        except BudgetError as error:
            if max_tokens is not None:
                raise
            budget = int(max(error.needed, min(2 * error.needed, room)))
        if budget > room:
            raise ContextLengthExceededError(prompt_tokens, budget, int(window))
        return budget

"""Classifies texts, by scoring each label as the model's answer."""

from __future__ import annotations

import enum
import math
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from structgen.compilers.composition import Text
from structgen.errors import UsageError
from structgen.generation.call import Call
from structgen.generation.core import ModelCore
from structgen.generation.submission import run_all
from structgen.prompts import notes
from structgen.prompts.writer import PromptWriter

# This many texts are scored at once, which bounds the memory that a long list of them takes.
_TEXTS_AT_ONCE = 64


class Label(NamedTuple):
    """One choice: what the caller gets back, what the model reads, and what it means."""

    key: Any
    text: str
    description: str | None


class _Encoded(NamedTuple):
    """A prompt's tokens. One that was given as token ids does not show the labels."""

    tokens: tuple[int, ...]
    shows_labels: bool


def _text_of(key: Any) -> str:
    if isinstance(key, enum.Enum):
        return key.value if isinstance(key.value, str) else key.name
    return str(key)


def labels_of(choices: Any) -> list[Label]:
    """Reads a list of labels, a dict of labels and their descriptions, a `Literal` or an `Enum`."""
    choices = getattr(choices, "__value__", choices)  # A `type` statement makes such an alias.
    is_literal = typing.get_origin(choices) is Literal
    if not is_literal and (isinstance(choices, str | bytes) or not isinstance(choices, Iterable)):
        raise UsageError(
            f'classify takes labels, such as ["yes", "no"], or a dict, a Literal or an Enum, '
            f"not {choices!r:.60}"
        )
    keys = list(typing.get_args(choices) if is_literal else choices)
    for key in keys:
        if not is_literal and not isinstance(key, str | enum.Enum):
            raise UsageError(f"the choice {key!r:.60} is not a string. For other values, use Literal[...].")
    descriptions = choices if isinstance(choices, Mapping) else {}
    labels = [Label(key, _text_of(key), descriptions.get(key)) for key in dict.fromkeys(keys)]
    for label in labels:
        if not isinstance(label.description, str | None):
            raise UsageError(f"the description of {label.text!r} is a text, not {label.description!r:.60}")
    if not labels:
        raise UsageError("classify needs at least one choice")
    if len({label.text for label in labels}) < len(labels):
        raise UsageError("two of the choices are written alike, so the model can't tell them apart")
    return labels


def _is_one_prompt(items: list[Any]) -> bool:
    return bool(items) and (isinstance(items[0], Mapping) or hasattr(items[0], "__index__"))


def _without_its_text(prompt: Any) -> Any:
    """The same prompt with an empty text, or None for token ids, in which the text can't be found."""
    if isinstance(prompt, str):
        return ""
    return [*prompt[:-1], {**prompt[-1], "content": ""}] if isinstance(prompt[-1], Mapping) else None


class Classifier:
    """One set of labels, which the prompt shows to the model."""

    def __init__(
        self, core: ModelCore, choices: Any, calibrates: bool, template_variables: Mapping[str, Any] | None
    ) -> None:
        self._core, self._labels, self._calibrates = core, labels_of(choices), calibrates
        note = notes.labels_note({label.text: label.description for label in self._labels})
        self._writer = PromptWriter(core.prompter, note, template_variables=template_variables, output=Text())
        self._call = Call(core, None, {})

    def classify(self, given: Any) -> Any:
        """The shares of one prompt, or a list with those of each prompt."""
        if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
            return self._classify_all([given])[0]
        items = list(given)
        if _is_one_prompt(items):
            return self._classify_all([items])[0]
        parts = (items[start : start + _TEXTS_AT_ONCE] for start in range(0, len(items), _TEXTS_AT_ONCE))
        return [shares for part in parts for shares in self._classify_all(part)]

    def _classify_all(self, prompts: list[Any]) -> list[dict[Any, float]]:
        prompts = [list(prompt) if isinstance(prompt, Iterator) else prompt for prompt in prompts]
        encoded = list(map(self._encode, prompts))
        empty = [_without_its_text(prompt) if self._calibrates else None for prompt in prompts]
        baselines = [None if prompt is None else self._encode(prompt) for prompt in empty]
        scores = self._scores([prompt for prompt in dict.fromkeys(encoded + baselines) if prompt])
        unbiased = [0.0] * len(self._labels)
        return [
            self._shares(scores[prompt], scores[baseline] if baseline else unbiased)
            for prompt, baseline in zip(encoded, baselines, strict=True)
        ]

    def _encode(self, prompt: Any) -> _Encoded:
        return _Encoded(tuple(self._writer.encode(prompt)), _without_its_text(prompt) is not None)

    def _scores(self, prompts: list[_Encoded]) -> dict[_Encoded, list[float]]:
        """Each label's log-probability. It includes the end token, so none gains by starting a longer one."""
        requests = [
            self._call.scoring_request(tokens, notes.label_answer(label.text) if is_shown else label.text)
            for tokens, is_shown in prompts
            for label in self._labels
        ]
        totals = (sum(output.logprobs) for [output] in run_all(self._core, requests))
        return {prompt: [next(totals) for _ in self._labels] for prompt in prompts}

    def _shares(self, scores: Sequence[float], biases: Sequence[float]) -> dict[Any, float]:
        gains = [score - bias for score, bias in zip(scores, biases, strict=True)]
        weights = [math.exp(gain - max(gains)) for gain in gains]
        return {label.key: weight / sum(weights) for label, weight in zip(self._labels, weights, strict=True)}

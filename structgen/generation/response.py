"""What a call returns when more than the value is wanted."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from structgen.compilers.constraints import as_constraint
from structgen.compilers.interface import parse_value
from structgen.compilers.quotes.listed_source import ListedSource
from structgen.compilers.reasoning import answer_of
from structgen.compilers.sourcing import with_source
from structgen.decoding.output import FinishReason
from structgen.errors import UsageError

T = TypeVar("T")

# The version of the dict that `to_dict` writes.
FORMAT_VERSION = 2
_STORED = (
    "text",
    "token_ids",
    "logprobs",
    "constrained_logprobs",
    "prompt_length",
    "finish_reason",
    "reasoning",
)
_ADDED_IN_VERSION_2 = ("forced", "confidence")


@dataclass(frozen=True)
class Response(Generic[T]):
    """One output, with its value and its tokens.

    `text` is the answer, and `reasoning` is the thought before it. `token_ids` hold both, and the end token.
    `logprobs` are the model's own. `constrained_logprobs` are renormalized over what the mask allowed.
    `forced` has the JSON Pointers of the values that structgen chose or cut. `confidence` has the model's own
    probability of each leaf, by its pointer.
    """

    value: T
    text: str
    token_ids: list[int]
    logprobs: list[float]
    constrained_logprobs: list[float]
    prompt_length: int
    finish_reason: FinishReason
    reasoning: str | None = None
    _plain_value: Any = field(default=None, repr=False, compare=False)
    forced: list[str] = field(default_factory=list)
    confidence: dict[str, float] = field(default_factory=dict)
    # The source is not stored, so the offsets and the converted values of the answer's quotes are.
    _quotes: dict[str, Any] | None = field(default=None, repr=False, compare=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_in_version_2(state))

    @property
    def generated_length(self) -> int:
        return len(self.token_ids)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, in which the value is as the model wrote it, with no Python types."""
        stored = {name: getattr(self, name) for name in (*_STORED, "generated_length", *_ADDED_IN_VERSION_2)}
        return {
            "version": FORMAT_VERSION,
            "value": self._plain_value,
            **stored,
            **({"quotes": self._quotes} if self._quotes else {}),
        }

    @staticmethod
    def from_dict(data: dict[str, Any], output: Any = None, *, context: Any = None) -> Response[Any]:
        """The inverse of `to_dict`. With the call's `output`, the value is validated as that type again."""
        if missing := [name for name in ("version", "value", *_STORED) if name not in data]:
            raise UsageError(f"this is not a dict of Response.to_dict: it lacks {', '.join(missing)}")
        if data["version"] not in (1, FORMAT_VERSION):
            raise UsageError(
                f"this response was stored in format {data['version']}. Upgrade structgen to read it."
            )
        answer = None if output is None else answer_of(as_constraint(output))
        if answer and data.get("quotes"):
            answer = with_source(answer, ListedSource(data["quotes"]))
        value = parse_value(answer, data["text"], context) if answer else data["value"]
        stored = {name: _in_version_2(data)[name] for name in (*_STORED, *_ADDED_IN_VERSION_2)}
        return Response(value, **stored, _plain_value=data["value"], _quotes=data.get("quotes"))


def _in_version_2(stored: dict[str, Any]) -> dict[str, Any]:
    """Version 1 did not say which values the budget had cut, so the whole value is named."""
    return {"forced": [] if stored["finish_reason"] == "stop" else [""], "confidence": {}, **stored}


@dataclass(frozen=True)
class Score:
    """The log-probability of each token of a text, and of its end, as in a `Response`."""

    token_ids: list[int]
    logprobs: list[float]
    constrained_logprobs: list[float]

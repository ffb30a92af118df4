"""What a call returns when more than the value is wanted."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from structgen.compilers.constraints import as_constraint
from structgen.compilers.interface import parse_value
from structgen.compilers.reasoning import answer_of
from structgen.decoding.output import FinishReason
from structgen.errors import UsageError

T = TypeVar("T")

# The version of the dict that `to_dict` writes.
FORMAT_VERSION = 1
_STORED = (
    "text",
    "token_ids",
    "logprobs",
    "constrained_logprobs",
    "prompt_length",
    "finish_reason",
    "reasoning",
)


@dataclass(frozen=True)
class Response(Generic[T]):
    """One output, with its value and its tokens.

    `text` is the answer, and `reasoning` is the thought before it. `token_ids` hold both, and the end token.
    `logprobs` are the model's own. `constrained_logprobs` are renormalized over what the mask allowed.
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

    @property
    def generated_length(self) -> int:
        return len(self.token_ids)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, in which the value is as the model wrote it, with no Python types."""
        stored = {name: getattr(self, name) for name in (*_STORED, "generated_length")}
        return {
            "version": FORMAT_VERSION,
            "value": self._plain_value,
            **stored,
        }

    @staticmethod
    def from_dict(data: dict[str, Any], output: Any = None) -> Response[Any]:
        """The inverse of `to_dict`. With the call's `output`, the value is validated as that type again."""
        if missing := [name for name in ("version", "value", *_STORED) if name not in data]:
            raise UsageError(f"this is not a dict of Response.to_dict: it lacks {', '.join(missing)}")
        if data["version"] != FORMAT_VERSION:
            raise UsageError(
                f"this response was stored in format {data['version']}. Upgrade structgen to read it."
            )
        answer = None if output is None else answer_of(as_constraint(output))
        value = parse_value(answer, data["text"]) if answer else data["value"]
        return Response(value, *(data[name] for name in _STORED), _plain_value=data["value"])  # type: ignore[misc]


@dataclass(frozen=True)
class Score:
    """The log-probability of each token of a text, and of its end, as in a `Response`."""

    token_ids: list[int]
    logprobs: list[float]
    constrained_logprobs: list[float]

"""Reads and validates the JSON bodies of the server's HTTP requests.

A parameter that is not declared here is refused by its name, so that no client believes that it took effect.
"""

from __future__ import annotations

import json
from typing import Annotated, Any, ClassVar, TypeVar

import pydantic
from pydantic import Field

from structgen.server.messages import read_messages
from structgen.server.refusals import RefusalError

MAX_BODY_BYTES = 1 << 20
MAX_SAMPLES = 16
MAX_CHOICES = 128
MAX_TOP_LOGPROBS = 20

# Clients send these parameters unasked. Each is accepted with the values at which it has no effect.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "logit_bias": ({},),
    "background": (False,),
    "top_logprobs": (0,),
    "echo": (False,),
    "best_of": (1,),
    "suffix": ("",),
    "modalities": (["text"],),
}
# These parameters only label a request, or give a hint that a server may ignore, so any value is accepted.
_HINTS = {"user", "metadata", "safety_identifier", "store", "service_tier", "verbosity", "prediction"}
_HINTS |= {
    "prompt_cache_key",
    "prompt_cache_retention",
    "prompt_cache_options",
    "truncation",
    "max_tool_calls",
}
# These parameters refer to something that the server would have had to store.
_STORED = {"previous_response_id", "conversation", "background", "prompt"}

_StopText = Annotated[str, Field(min_length=1, max_length=100)]


class StrictObject(pydantic.BaseModel):
    """A JSON object that refuses unknown keys, values of another type, and numbers that are not finite."""

    model_config = pydantic.ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class StreamOptions(StrictObject):
    """The value of `stream_options`."""

    include_usage: bool | None = None
    include_obfuscation: bool | None = None


class Settings(StrictObject):
    """The parameters that all routes share. Sampling settings that are left out are the model's own."""

    # The names that this route has for parameters of a chat.
    own_names: ClassVar[dict[str, str]] = {}

    model: str | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    top_k: Annotated[int, Field(ge=-1)] | None = None
    min_p: Annotated[float, Field(ge=0, le=1)] | None = None
    repetition_penalty: Annotated[float, Field(gt=0)] | None = None
    presence_penalty: float = Field(0, ge=-2, le=2)
    frequency_penalty: float = Field(0, ge=-2, le=2)
    repair: bool | None = None
    seed: int | None = None
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    structured_outputs: dict[str, Any] | None = None

    def to_generate(self) -> Body:
        """The completion or the chat that the request stands for."""
        raise NotImplementedError


class Body(Settings):
    """The parameters that completions and chat completions share."""

    max_tokens: Annotated[int, Field(ge=1)] | None = None
    max_completion_tokens: Annotated[int, Field(ge=1)] | None = None
    n: int = Field(1, ge=1, le=MAX_SAMPLES)
    stop: Annotated[list[_StopText], Field(max_length=4)] | None = None
    response_format: dict[str, Any] | None = None

    def to_generate(self) -> Body:
        return self

    @pydantic.field_validator("stop", mode="before")
    @classmethod
    def _stop_as_list(cls, stop: Any) -> Any:
        return [stop] if isinstance(stop, str) else stop

    def prompts(self) -> list[Any]:
        """The prompts to answer. Each is a text, a list of token ids or a list of messages."""
        raise NotImplementedError

    def alternatives(self) -> int | None:
        """How many of the likeliest tokens to report, or None for no log-probs at all."""
        raise NotImplementedError


class CompletionBody(Body):
    """The body of a request to `/v1/completions`."""

    prompt: str | list[Any]
    logprobs: Annotated[int, Field(ge=0, le=MAX_TOP_LOGPROBS)] | None = None

    def prompts(self) -> list[Any]:
        is_one = isinstance(self.prompt, str) or _is_token_ids(self.prompt) or not self.prompt
        prompts = [self.prompt] if is_one else list(self.prompt)
        if not all(isinstance(prompt, str) or _is_token_ids(prompt) for prompt in prompts):
            raise RefusalError("prompt is a text, a list of token ids, or a list of either", "prompt")
        if len(prompts) * self.n > MAX_CHOICES:
            raise RefusalError(f"the prompts times n exceed the limit of {MAX_CHOICES} choices", "prompt")
        return prompts

    def alternatives(self) -> int | None:
        return self.logprobs


class ChatBody(Body):
    """The body of a request to `/v1/chat/completions`."""

    messages: list[dict[str, Any]] = Field(min_length=1)
    tools: list[dict[str, Any]] | None = None
    tool_choice: str | dict[str, Any] = "auto"
    parallel_tool_calls: bool = True
    chat_template_kwargs: dict[str, Any] | None = None
    reasoning_effort: str | None = None
    logprobs: bool = False
    top_logprobs: int = Field(0, ge=0, le=MAX_TOP_LOGPROBS)

    def prompts(self) -> list[Any]:
        return [read_messages(self.messages)]

    def alternatives(self) -> int | None:
        if self.top_logprobs and not self.logprobs:
            raise RefusalError("top_logprobs needs logprobs to be true", "top_logprobs")
        return self.top_logprobs if self.logprobs else None


def _is_token_ids(value: Any) -> bool:
    """Whether the value is a list of at least one integer. A boolean does not count as one."""
    return isinstance(value, list) and bool(value) and all(type(token) is int for token in value)


BodyT = TypeVar("BodyT", bound=Settings)


def read_body(kind: type[BodyT], data: bytes) -> BodyT:
    """Parses a body, or raises a `RefusalError` that names the first bad parameter."""
    try:
        given = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise RefusalError(f"the body is not JSON: {error}") from None
    if not isinstance(given, dict):
        raise RefusalError("the body must be a JSON object")
    asked = {name: value for name, value in given.items() if not _has_no_effect(name, value)}
    try:
        return kind.model_validate(asked)
    except pydantic.ValidationError as error:
        raise _refusal_of(error) from None


def _has_no_effect(name: str, value: Any) -> bool:
    return value is None or name in _HINTS or value in _NEUTRAL.get(name, ())


def _refusal_of(error: pydantic.ValidationError) -> RefusalError:
    first = error.errors()[0]
    if first["type"] == "extra_forbidden":
        unknown = ".".join(map(str, first["loc"]))
        # The parameters `guided_json` and the like are vLLM's older names for `structured_outputs`.
        cure = "Use structured_outputs." if unknown.startswith("guided_") else "Leave it out."
        if unknown in _STORED:
            cure = "It stores nothing, so send the whole conversation each time."
        message = f"this server can't honour {unknown:.100}. {cure}"
        return RefusalError(message, unknown, code="unsupported_parameter")
    param = str(first["loc"][0]) if first["loc"] else None
    return RefusalError(f"{param}: {first['msg']}", param)

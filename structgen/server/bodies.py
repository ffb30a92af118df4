"""Reads and validates the JSON bodies of the server's HTTP requests.

A parameter that is not declared here is refused by its name, so that no client believes that it took effect.
"""

from __future__ import annotations

import contextlib
import json
from typing import Annotated, Any, TypeVar

import pydantic
from pydantic import Field

from structgen.server.refusals import RefusalError

MAX_BODY_BYTES = 1 << 20
MAX_CHOICES = 16
MAX_TOP_LOGPROBS = 20

# Clients send these parameters unasked. Each is accepted with the values at which it has no effect.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "frequency_penalty": (0,),
    "presence_penalty": (0,),
    "logit_bias": ({},),
    "store": (False,),
    "echo": (False,),
    "best_of": (1,),
    "suffix": ("",),
    "modalities": (["text"],),
    "service_tier": ("auto", "default"),
}
# These parameters only label a request and change no reply, so any value is accepted.
_LABELS = {"user", "metadata", "safety_identifier", "prompt_cache_key"}

_StopText = Annotated[str, Field(min_length=1, max_length=100)]


class _Strict(pydantic.BaseModel):
    """A JSON object that refuses unknown keys, values of another type, and numbers that are not finite."""

    model_config = pydantic.ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class StreamOptions(_Strict):
    """The value of `stream_options`."""

    include_usage: bool | None = None


class Body(_Strict):
    """The parameters that completions and chat completions share."""

    model: str | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    max_completion_tokens: Annotated[int, Field(ge=1)] | None = None
    n: int = Field(1, ge=1, le=MAX_CHOICES)
    temperature: float = Field(1, ge=0, le=2)
    top_p: float = Field(1, ge=0, le=1)
    top_k: int = Field(0, ge=-1)
    min_p: float = Field(0, ge=0, le=1)
    repetition_penalty: float = Field(1, gt=0)
    repair: bool | None = None
    seed: int | None = None
    stop: Annotated[list[_StopText], Field(max_length=4)] | None = None
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    response_format: dict[str, Any] | None = None
    structured_outputs: dict[str, Any] | None = None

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
    logprobs: bool = False
    top_logprobs: int = Field(0, ge=0, le=MAX_TOP_LOGPROBS)

    def prompts(self) -> list[Any]:
        return [[_message(message, f"messages[{number}]") for number, message in enumerate(self.messages)]]

    def alternatives(self) -> int | None:
        if self.top_logprobs and not self.logprobs:
            raise RefusalError("top_logprobs needs logprobs to be true", "top_logprobs")
        return self.top_logprobs if self.logprobs else None


def _is_token_ids(value: Any) -> bool:
    """Whether the value is a list of at least one integer. A boolean does not count as one."""
    return isinstance(value, list) and bool(value) and all(type(token) is int for token in value)


def _message(message: dict[str, Any], param: str) -> dict[str, Any]:
    """A message as chat templates take it: its content is one text, and its calls' arguments are parsed."""
    role, content = message.get("role"), message.get("content") or ""
    if role not in ("system", "developer", "user", "assistant", "tool"):
        raise RefusalError(f"{param} has the unknown role {role!r:.40}", f"{param}.role")
    parts = content if isinstance(content, list) else [{"text": content}]
    if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in parts):
        raise RefusalError(
            f"{param} holds something that is not text, and only text is served", f"{param}.content"
        )
    plain = {
        "role": "system" if role == "developer" else role,
        "content": "\n".join(part["text"] for part in parts),
    }
    plain |= {key: message[key] for key in ("name", "tool_call_id") if isinstance(message.get(key), str)}
    try:
        calls = [_call(call) for call in message.get("tool_calls") or ()]
    except (KeyError, TypeError, AttributeError):
        raise RefusalError(
            f"a call in {param} lacks its function's name or arguments", f"{param}.tool_calls"
        ) from None
    return {**plain, "tool_calls": calls} if calls else plain


def _call(call: Any) -> dict[str, Any]:
    """A tool call from an earlier turn. Arguments that are not JSON in a string stay as they are."""
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        arguments = json.loads(arguments)
    return {"id": call.get("id"), "type": "function", "function": {"name": name, "arguments": arguments}}


BodyT = TypeVar("BodyT", bound=Body)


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
    return value is None or name in _LABELS or value in _NEUTRAL.get(name, ())


def _refusal_of(error: pydantic.ValidationError) -> RefusalError:
    first = error.errors()[0]
    if first["type"] == "extra_forbidden":
        unknown = ".".join(map(str, first["loc"]))
        # The parameters `guided_json` and the like are vLLM's older names for `structured_outputs`.
        cure = "Use structured_outputs." if unknown.startswith("guided_") else "Leave it out."
        message = f"this server can't honour {unknown:.100}. {cure}"
        return RefusalError(message, unknown, code="unsupported_parameter")
    param = str(first["loc"][0]) if first["loc"] else None
    return RefusalError(f"{param}: {first['msg']}", param)

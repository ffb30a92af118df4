"""The body of a request to `/v1/responses`, which is planned as the chat that it stands for."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar

from pydantic import Field

from structgen.server.bodies import ChatBody, Settings, StrictObject
from structgen.server.messages import messages_of_items
from structgen.server.refusals import RefusalError

# Whatever else `include` may list is about encrypted thoughts or OpenAI's own tools, and changes nothing.
_LOGPROBS = "message.output_text.logprobs"


class TextSettings(StrictObject):
    """The value of `text`."""

    format: dict[str, Any] | None = None
    verbosity: Any = None


class ReasoningSettings(StrictObject):
    """The value of `reasoning`. A thought is always sent whole, so the wish for a summary changes nothing."""

    effort: str | None = None
    summary: Any = None
    generate_summary: Any = None


class ResponseBody(Settings):
    """The parameters of `/v1/responses`."""

    # A refusal names the chat's parameter, which has this name here.
    own_names: ClassVar[dict[str, str]] = {
        "max_tokens": "max_output_tokens",
        "response_format": "text.format",
    }

    input: str | list[dict[str, Any]] = Field(min_length=1)
    instructions: str | None = None
    max_output_tokens: Annotated[int, Field(ge=1)] | None = None
    text: TextSettings = TextSettings()
    reasoning: ReasoningSettings = ReasoningSettings()
    tools: list[dict[str, Any]] = Field(default_factory=list)
    tool_choice: str | dict[str, Any] = "auto"
    parallel_tool_calls: bool = True
    chat_template_kwargs: dict[str, Any] | None = None
    include: list[str] = Field(default_factory=list)

    def to_generate(self) -> ChatBody:
        if _LOGPROBS in self.include:
            raise RefusalError(f"this server can't include {_LOGPROBS}. Use /v1/chat/completions.", "include")
        items = [{"role": "user", "content": self.input}] if isinstance(self.input, str) else self.input
        return ChatBody(
            **{name: getattr(self, name) for name in Settings.model_fields},
            messages=messages_of_items(self.instructions, items),
            max_tokens=self.max_output_tokens,
            response_format=_as_in_chats(self.text.format, "json_schema"),
            reasoning_effort=self.reasoning.effort,
            tools=self.tools,
            tool_choice=_as_in_chats(self.tool_choice, "function", "allowed_tools"),
            parallel_tool_calls=self.parallel_tool_calls,
            chat_template_kwargs=self.chat_template_kwargs,
        )


def _as_in_chats(given: Any, *nested_types: str) -> Any:
    """For these types, a chat has an object's settings one level down, under the name of the type."""
    if isinstance(given, dict) and (kind := given.get("type")) in nested_types:
        return {"type": kind, kind: given}
    return given

"""Turns a user's prompt into tokens, with the schema or the tools shown to the model."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from structgen.compilers import interface
from structgen.compilers.base import Constraint
from structgen.compilers.constraints import JsonSchema
from structgen.compilers.reasoning import Reasoning, answer_of
from structgen.compilers.structural_tags.constraint import StructuralTag
from structgen.compilers.tools.constraint import ToolReply, Tools
from structgen.compilers.tools.formats import FORMATS
from structgen.errors import UsageError
from structgen.guides.interface import tokens_of
from structgen.prompts import history, notes
from structgen.prompts.fields import fields_note
from structgen.prompts.messages import with_readable_content, with_text_added
from structgen.prompts.prompter import Prompter

Prompt: TypeAlias = str | Sequence[Mapping[str, Any] | ToolReply] | Iterable[int]
# A server's client must not be able to swap the template, which is code.
_OWN_VARIABLES = {"chat_template", "conversation", "conversations", "messages", "tokenize", "tools"}


class PromptWriter:
    """Encodes any number of prompts that show the same constraint.

    The note about the constraint goes first, so that those prompts share it as a prefix.
    """

    def __init__(
        self,
        prompter: Prompter,
        shown: Constraint | str | None = None,
        only_fields: bool = False,
        template_variables: Mapping[str, Any] | None = None,
        examples: Sequence[tuple[str, str]] = (),
        output: Constraint | None = None,
    ) -> None:
        """`shown` is a constraint to describe, or a ready note. `examples` are prompts with their answers.

        `output` is the constraint on the reply. Unless it has a thought, a chat ends where answers begin.
        """
        if any(prompter.names_a_special_token(answer) for _, answer in examples):
            raise UsageError("an example's value holds the name of a special token. Choose another example.")
        self._examples, self._output = examples, output
        self._prompter, self._note = prompter, shown if isinstance(shown, str) else ""
        self._variables = _checked_variables(template_variables or {}, prompter)
        tools = shown if isinstance(shown, Tools) else answer_of(output)
        self._format = interface.call_format(tools) if isinstance(tools, Tools) else None
        self._after_results = ""
        if isinstance(shown, Tools):
            if isinstance(answer := interface.answer_beside(shown), JsonSchema):
                self._after_results = notes.result_note(fields_note(answer))
            elif interface.allows_free_text(shown):
                self._after_results = notes.result_note(None)
            if prompter.call_habits.shows_tools and self._follows_template():
                # The template of gpt-oss fails on a tool without a description.
                self._variables["tools"] = [
                    tool
                    | {
                        "function": tool["function"]
                        | {"description": tool["function"].get("description", "")}
                    }
                    for tool in interface.described(shown)
                ]
            else:
                self._note = notes.tools_note(interface.described(shown), interface.call_format(shown))
            shown = answer
        if isinstance(shown, JsonSchema):
            note = fields_note(shown) if only_fields else notes.schema_note(interface.described(shown))
            self._note = f"{self._note}\n\n{note}" if self._note else note

    def _follows_template(self) -> bool:
        """A template with an unknown format would contradict the mask, which falls back on "json"."""
        return self._format is not FORMATS["json"] or self._prompter.call_habits.format_name is not None

    def _up_to_the_output(self, tokens: list[int]) -> list[int]:
        """A chat's tokens, with what must stand between them and an answer that has no thought before it."""
        prompter, habits, answer = self._prompter, self._prompter.thought_habits, self._output
        if not habits.markers or isinstance(answer, Reasoning | StructuralTag):
            return tokens
        ending = prompter.ending_of(tokens)
        if answer and ending.rstrip().endswith(habits.markers.start):
            # A template that puts line breaks into a thought also puts them around its end.
            closing = f"\n{habits.markers.end}\n\n" if ending.endswith("\n") else habits.markers.end
            return tokens + prompter.encode_text(closing)
        has_own_opening = isinstance(answer, Tools) and interface.call_format(answer).text_opening
        if (
            habits.answer_opening
            and not has_own_opening
            and ending.endswith(habits.prompt_ending[-len(ending) :])
        ):
            return tokens + prompter.encode_text(habits.answer_opening)
        return tokens

    def encode(self, prompt: Prompt) -> list[int]:
        """The tokens of a text or of messages, with the note. Token ids are taken as they are."""
        if isinstance(prompt, str):
            if not self._prompter.has_chats:
                shown = [f"{asked}\n{answer}" for asked, answer in self._examples]
                parts = [*filter(None, [self._note]), *shown, f"{prompt}\n" if shown else prompt]
                return self._prompter.encode_plain("\n\n".join(parts))
            prompt = [{"role": "user", "content": prompt}]
        is_list = isinstance(prompt, Iterable) and not isinstance(prompt, Mapping | bytes)
        items: list[Any] = [*map(history.as_message, prompt)] if is_list else []
        if items and all(isinstance(item, Mapping) and "role" in item for item in items):
            return self._up_to_the_output(self._encode_chat(items))
        if items and all(hasattr(item, "__index__") for item in items):
            return list(map(tokens_of(self._prompter.vocabulary).checked_id, items))
        raise UsageError(
            f"a prompt is a string, a list of chat messages or a list of token ids, not {prompt!r:.80}"
        )

    def _encode_chat(self, given: list[Any]) -> list[int]:
        prompter = self._prompter
        messages = [with_readable_content(message, at, prompter) for at, message in enumerate(given, 1)]
        shown = [turn for pair in self._examples for turn in zip(("user", "assistant"), pair, strict=True)]
        messages = [*({"role": role, "content": text} for role, text in shown), *messages]
        if history.has_calls(messages):
            habits = prompter.call_habits
            if habits.renders_calls and self._follows_template():
                messages = list(history.for_template(messages, habits))
            else:
                messages = list(
                    history.as_plain_text(messages, self._format or habits.format, self._after_results)
                )
        encode = functools.partial(prompter.encode_chat, variables=self._variables)
        if not self._note:
            return encode(messages)
        first, *others = messages
        if first["role"] == "system":
            return encode([with_text_added(first, after=f"\n\n{self._note}"), *others])
        # Some templates have no system role, and some name it only to refuse it.
        if "system" in prompter.chat_template or not prompter.chat_template:
            with contextlib.suppress(UsageError):
                return encode([{"role": "system", "content": self._note}, *messages])
        return encode([with_text_added(first, before=f"{self._note}\n\n"), *others])


def _checked_variables(variables: Any, prompter: Prompter) -> dict[str, Any]:
    if not isinstance(variables, Mapping) or not all(isinstance(name, str) for name in variables):
        raise UsageError(
            f'chat_template_kwargs is a dict, such as {{"enable_thinking": False}}, not {variables!r:.60}'
        )
    if variables and not prompter.has_chats:
        raise UsageError("this model has no chat template. Leave chat_template_kwargs out.")
    if taken := variables.keys() & _OWN_VARIABLES:
        raise UsageError(f"chat_template_kwargs can't set {min(taken)}, which structgen sets itself")
    return dict(variables)

"""A model's view of text: its tokenizer, its vocabulary and the size of its context window."""

from __future__ import annotations

import re
import uuid
from collections.abc import Mapping, Sequence
from typing import Any, cast

from structgen.compilers.base import ConstraintT
from structgen.compilers.interface import with_format, with_markers
from structgen.compilers.reasoning import Markers, Reasoning
from structgen.errors import UsageError, warn
from structgen.guides.interface import tokens_of
from structgen.guides.vocabulary import Vocabulary
from structgen.prompts.template import CallHabits, TemplateProbe, ThoughtHabits
from structgen.prompts.tokenizer import Messages, MistralTokenizer, Tokenizer

_ENDING_TOKENS = 32


class Prompter:
    """Encodes texts and conversations for one model.

    `shares_window` is false for a model with an encoder and a decoder, which have a context window each.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        vocabulary: Vocabulary,
        context_window: int | None,
        shares_window: bool = True,
    ) -> None:
        self.vocabulary, self.context_window, self.shares_window = vocabulary, context_window, shares_window
        self.has_chats, self.chat_template = tokenizer.has_chats, tokenizer.chat_template
        self._tokenizer = tokenizer
        spelling = tokens_of(vocabulary).spelling
        self._special_name = spelling.special_name
        self._probe = TemplateProbe(tokenizer, lambda name: spelling(name) is not None)
        # The template is probed only when a prompt first needs that.
        self._call_habits = None if self.has_chats else CallHabits()
        self._thought_habits = None if self.has_chats else ThoughtHabits()

    @property
    def call_habits(self) -> CallHabits:
        self._call_habits = self._call_habits or self._probe.call_habits()
        return self._call_habits

    @property
    def thought_habits(self) -> ThoughtHabits:
        self._thought_habits = self._thought_habits or self._probe.thought_habits()
        return self._thought_habits

    def fitted(self, constraint: ConstraintT) -> ConstraintT:
        """The constraint with the model's own format of calls and its own markers, where none was chosen."""
        fitted = with_format(constraint, self._format_name)
        if isinstance(fitted, Reasoning):
            fitted = with_markers(fitted, self.thought_habits.markers or Markers())
        return cast(ConstraintT, fitted)

    def _format_name(self) -> str:
        habits = self.call_habits
        if not habits.format_name and (habits.shows_tools or habits.renders_calls):
            warn(
                UserWarning(
                    "the model's chat template writes tool calls in no format that structgen knows, so the "
                    'model is asked for the format "json". Pass format= to Tools to choose one yourself.'
                )
            )
        return habits.format_name or "json"

    def ending_of(self, prompt: Sequence[int]) -> str:
        """The last few words of a prompt, which may open or close a thought."""
        return self.vocabulary.decode(prompt[-_ENDING_TOKENS:], show_special=True)

    def _encode(self, text: str, add_special_tokens: bool) -> list[int]:
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise UsageError(f"the text has a lone surrogate at character {error.start}") from None
        return self._tokenizer.encode(text, add_special_tokens)

    def encode_text(self, text: str) -> list[int]:
        """The tokens of a text, with no special tokens added."""
        return self._encode(text, add_special_tokens=False)

    def encode_plain(self, prompt: str) -> list[int]:
        """The tokens of a prompt without the chat template. Even an empty prompt gets one token."""
        start = self._tokenizer.start_token
        return self._encode(prompt, True) or [self.vocabulary.eos_token_ids[0] if start is None else start]

    def encode_chat(self, messages: Messages, variables: Mapping[str, Any] | None = None) -> list[int]:
        """The tokens of a conversation under the model's chat template, which also gets `variables`."""
        if not self.has_chats:
            raise UsageError("this model has no chat template, so it can't take messages. Pass a string.")
        # A user's text, a call or a result may hold a special token's name, which must stay text. Each
        # such name is replaced by its number between two fences while the template runs, and is spelled
        # out after.
        fence = uuid.uuid4().hex
        names: list[str] = []

        def fenced(found: re.Match[str]) -> str:
            names.append(found[0])
            return f"{fence}{len(names) - 1}{fence}"

        def hidden(content: Any) -> Any:
            if isinstance(content, str):
                return self._special_name.sub(fenced, content)
            if isinstance(content, Mapping):
                return {hidden(key): hidden(value) for key, value in content.items()}
            return [hidden(part) for part in content] if isinstance(content, list | tuple) else content

        shown = [
            hidden(message)
            if message["role"] in ("user", "tool")
            else {key: hidden(part) if key == "tool_calls" else part for key, part in message.items()}
            for message in messages
        ]
        try:
            if isinstance(self._tokenizer, MistralTokenizer):
                return self._tokenizer.encode_chat(messages, variables or {})
            text = self._tokenizer.render_chat(shown, variables or {})
        except Exception as error:
            # A template is the model's own code, and can raise anything.
            raise UsageError(f"the model's chat template rejects the messages: {error}") from error
        tokens: list[int] = []
        for number, part in enumerate(text.split(fence)):
            if number % 2:
                tokens += tokens_of(self.vocabulary).tokenize(names[int(part)].encode())
            else:
                tokens += self.encode_text(part)
        return tokens

    def names_a_special_token(self, text: str) -> bool:
        return self._special_name.search(text) is not None

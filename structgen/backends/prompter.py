"""A model's view of text, through its Hugging Face tokenizer, which every host has."""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterable
from typing import Any

from structgen.backends.base import Messages
from structgen.errors import UsageError
from structgen.guides.vocabulary import Vocabulary


def vocabulary_of(tokenizer: Any, stops: int | Iterable[int] | None, size: int | None) -> Vocabulary:
    """`stops` are the end tokens of the model's generation config."""
    ends = [getattr(tokenizer, "eos_token_id", None), *(stops if isinstance(stops, Iterable) else [stops])]
    return Vocabulary.from_tokenizer(tokenizer, eos_token_ids=[e for e in ends if e is not None], size=size)


class Prompter:
    def __init__(
        self, tokenizer: Any, vocabulary: Vocabulary, context_window: int | None, shares_window: bool = True
    ) -> None:
        """An encoder and a decoder don't share the window, but have one each."""
        self.vocabulary, self.context_window, self.shares_window = vocabulary, context_window, shares_window
        self.chat_template = str(getattr(tokenizer, "chat_template", None) or "")
        self._tokenizer = tokenizer
        self._encode("", False)  # the first call sets the tokenizer's options, which no two threads may do
        names = sorted(vocabulary._specials, key=len, reverse=True)
        self._special_name = re.compile("|".join(map(re.escape, names)) or "(?!)")

    def _encode(self, text: str, add_special_tokens: bool) -> list[int]:
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise UsageError(f"the text has a lone surrogate at character {error.start}") from None
        return list(self._tokenizer(text, add_special_tokens=add_special_tokens, verbose=False)["input_ids"])

    def encode_text(self, text: str) -> list[int]:
        """With no special tokens added."""
        return self._encode(text, add_special_tokens=False)

    def encode_plain(self, prompt: str) -> list[int]:
        """A prompt without the chat template."""
        start = self._tokenizer.bos_token_id
        return self._encode(prompt, True) or [self.vocabulary.eos_token_ids[0] if start is None else start]

    def encode_chat(self, messages: Messages, tools: list[dict[str, Any]] | None = None) -> list[int]:
        if not self.chat_template:
            raise UsageError("this model has no chat template, so it can't take messages. Pass a string.")
        # A user's or a tool's text may name a special token, and must not become one.
        fence, hidden = uuid.uuid4().hex, []

        def hide(found: re.Match[str]) -> str:
            hidden.append(found[0])
            return f"{fence}{len(hidden) - 1}{fence}"

        shown = [
            {**message, "content": self._special_name.sub(hide, message["content"])}
            if message["role"] in ("user", "tool") and isinstance(message.get("content"), str)
            else message
            for message in messages
        ]
        try:
            text = self._tokenizer.apply_chat_template(
                shown, tools=tools, add_generation_prompt=True, tokenize=False
            )
        except Exception as error:  # templates raise what they like
            raise UsageError(f"the model's chat template rejects the messages: {error}") from error
        tokens = []
        for number, part in enumerate(text.split(fence)):
            tokens += (
                self.vocabulary._tokenize(hidden[int(part)].encode())
                if number % 2
                else self.encode_text(part)
            )
        return tokens

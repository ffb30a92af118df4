"""What structgen needs of a model's tokenizer, and how a Hugging Face tokenizer provides it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from structgen.guides.vocabulary import Vocabulary

Messages: TypeAlias = Sequence[dict[str, Any]]


class Tokenizer(Protocol):
    """Turns text into tokens. A backend whose host has another kind of tokenizer implements this."""

    # The source of the model's chat template, or "" if it has none.
    chat_template: str
    # The token that begins a text, if the model has one.
    start_token: int | None

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        """The tokens of a text. A special token's name in it becomes that token."""

    def render_chat(self, messages: Messages, variables: Mapping[str, Any]) -> str:
        """The text of a conversation, up to the model's reply. The template also gets `variables`."""


class HuggingFaceTokenizer:
    """A `Tokenizer` over one of transformers, which vLLM and TensorRT-LLM use too."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self.chat_template = str(getattr(tokenizer, "chat_template", None) or "")
        self.start_token: int | None = getattr(tokenizer, "bos_token_id", None)
        # The first call sets the tokenizer's options, which two threads must not do at once.
        self.encode("", add_special_tokens=False)

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        return list(self._tokenizer(text, add_special_tokens=add_special_tokens, verbose=False)["input_ids"])

    def render_chat(self, messages: Messages, variables: Mapping[str, Any]) -> str:
        settings = {"add_generation_prompt": True, **variables}
        return str(self._tokenizer.apply_chat_template(messages, tokenize=False, **settings))


def read_vocabulary(tokenizer: Any, stops: int | Iterable[int] | None, size: int | None) -> Vocabulary:
    """The vocabulary of a Hugging Face tokenizer. `stops` are the end tokens of the generation config."""
    ends = [getattr(tokenizer, "eos_token_id", None), *(stops if isinstance(stops, Iterable) else [stops])]
    known_ends = [token for token in ends if token is not None]
    return Vocabulary.from_tokenizer(tokenizer, eos_token_ids=known_ends, size=size)

"""What structgen needs of a model's tokenizer, and how a Hugging Face tokenizer provides it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from structgen.guides.interface import tokens_of
from structgen.guides.vocabulary import Vocabulary

Messages: TypeAlias = Sequence[dict[str, Any]]


class Tokenizer(Protocol):
    """Turns text into tokens. A backend whose host has another kind of tokenizer implements this."""

    # Whether the model has a chat template, and its source. That is "" for a template in Python.
    has_chats: bool
    chat_template: str
    # The token that begins a text, if the model has one.
    start_token: int | None

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        """The tokens of a text. A special token's name in it becomes that token."""

    def render_chat(self, messages: Messages, variables: Mapping[str, Any]) -> str:
        """The text of a conversation, up to the model's reply. The template also gets `variables`."""


class HuggingFaceTokenizer:
    """A `Tokenizer` over one of transformers, or over one of vLLM's that has the same methods."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self.chat_template = str(getattr(tokenizer, "chat_template", None) or "")
        self.start_token: int | None = getattr(tokenizer, "bos_token_id", None)
        # The first call sets the tokenizer's options, which two threads must not do at once.
        self.encode("", add_special_tokens=False)
        self.has_chats = bool(self.chat_template) or self._renders_chats_in_python()

    def _renders_chats_in_python(self) -> bool:
        try:
            return bool(self.render_chat([{"role": "user", "content": "Hello"}], {}))
        except Exception:  # Each kind of tokenizer has its own error for a missing template.
            return False

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        return list(self._tokenizer(text, add_special_tokens=add_special_tokens, verbose=False)["input_ids"])

    def render_chat(self, messages: Messages, variables: Mapping[str, Any]) -> str:
        settings = {"add_generation_prompt": True, **variables}
        return str(self._tokenizer.apply_chat_template(messages, tokenize=False, **settings))


class MistralTokenizer(HuggingFaceTokenizer):
    """A `Tokenizer` over mistral-common, as transformers or vLLM wraps it.

    That library makes a chat's tokens directly, and never takes any text for a special token.
    """

    def __init__(self, tokenizer: Any, vocabulary: Vocabulary) -> None:
        self._vocabulary, self._table = vocabulary, tokens_of(vocabulary)
        super().__init__(tokenizer)

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        tokens = [self.start_token] if add_special_tokens and self.start_token is not None else []
        for number, piece in enumerate(self._table.spelling.special_name.split(text)):
            if number % 2:
                tokens.append(self._table.specials[piece])
            elif piece:
                tokens += self._tokenizer.encode(piece, add_special_tokens=False)
        return tokens

    def encode_chat(self, messages: Messages, variables: Mapping[str, Any]) -> list[int]:
        settings = {"add_generation_prompt": True, **variables}
        return list(
            self._tokenizer.apply_chat_template(messages, tokenize=True, return_dict=False, **settings)
        )

    def render_chat(self, messages: Messages, variables: Mapping[str, Any]) -> str:
        return self._vocabulary.decode(self.encode_chat(messages, variables), show_special=True)


def tokenizer_for(tokenizer: Any, vocabulary: Vocabulary) -> Tokenizer:
    """The `Tokenizer` for what transformers, vLLM or TensorRT-LLM has loaded."""
    is_mistral = any(
        hasattr(getattr(tokenizer, name, None), "instruct_tokenizer") for name in ("tokenizer", "mistral")
    )
    return MistralTokenizer(tokenizer, vocabulary) if is_mistral else HuggingFaceTokenizer(tokenizer)


def read_vocabulary(tokenizer: Any, stops: int | Iterable[int] | None, size: int | None) -> Vocabulary:
    """The vocabulary of a Hugging Face tokenizer. `stops` are the end tokens of the generation config."""
    ends = [getattr(tokenizer, "eos_token_id", None), *(stops if isinstance(stops, Iterable) else [stops])]
    known_ends = [token for token in ends if token is not None]
    return Vocabulary.from_tokenizer(tokenizer, eos_token_ids=known_ends, size=size)

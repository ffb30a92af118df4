"""A transformers model: loading it, and its view of text."""

from __future__ import annotations

import os
import threading
from typing import Any

from structgen.backends.base import Messages, ModelName, require
from structgen.errors import ModelError, UsageError
from structgen.guides.vocabulary import Vocabulary

_HUB_OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "trust_remote_code", "subfolder")


def load(name: ModelName, **options: Any) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    torch = require("torch", "transformers")
    transformers = require("transformers", "transformers")
    hub = {key: options[key] for key in _HUB_OPTIONS if key in options}
    try:
        config = transformers.AutoConfig.from_pretrained(name, **hub)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **hub)
        kind = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
        if not options.keys() & {"dtype", "torch_dtype"}:  # half precision is slow on most CPUs
            options["dtype"] = "auto" if torch.cuda.is_available() else torch.float32
        model = getattr(transformers, kind).from_pretrained(name, **options)
    except Exception as error:  # the hub and each model class raise errors of their own
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise ModelError(
            f"can't load the model {os.fspath(name)!r}: {reason[:300]}\n"
            "Give the name of a language model on the Hugging Face Hub, or a folder that holds one."
        ) from error
    if torch.cuda.is_available() and "device_map" not in options:
        model.to("cuda")
    return model, tokenizer


class TransformersPrompter:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        if not hasattr(model, "generate") or not hasattr(model, "generation_config"):
            raise ModelError(f"a {type(model).__name__} can't generate. Load it with AutoModelForCausalLM.")
        self.tokenizer = tokenizer
        self._lock = threading.Lock()  # each call sets the tokenizer's options
        config = model.config.get_text_config(decoder=True)
        stops = model.generation_config.eos_token_id
        ends = [getattr(tokenizer, "eos_token_id", None), *(stops if isinstance(stops, list) else [stops])]
        self.vocabulary = Vocabulary.from_tokenizer(
            tokenizer, eos_token_ids=[end for end in ends if end is not None], size=config.vocab_size
        )
        self.context_window: int | None = getattr(config, "max_position_embeddings", None)
        self.shares_window = not model.config.is_encoder_decoder

    def _encode(self, text: str, add_special_tokens: bool) -> list[int]:
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise UsageError(f"the text has a lone surrogate at character {error.start}") from None
        with self._lock:
            return list(
                self.tokenizer(text, add_special_tokens=add_special_tokens, verbose=False)["input_ids"]
            )

    def encode_text(self, text: str) -> list[int]:
        return self._encode(text, add_special_tokens=False)

    def encode_prompt(self, prompt: str | Messages) -> list[int]:
        tokenizer = self.tokenizer
        if not getattr(tokenizer, "chat_template", None):
            if not isinstance(prompt, str):
                raise UsageError("this model has no chat template, so it can't take messages. Pass a string.")
            start = (
                self.vocabulary.eos_token_ids[0] if tokenizer.bos_token_id is None else tokenizer.bos_token_id
            )
            return self._encode(prompt, add_special_tokens=True) or [start]
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
        try:
            text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        except Exception as error:  # templates raise what they like
            raise UsageError(f"the model's chat template rejects the messages: {error}") from error
        return self.encode_text(text)

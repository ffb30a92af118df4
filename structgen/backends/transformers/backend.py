"""A transformers model: loading it, and its view of text."""

from __future__ import annotations

import os
from typing import Any

from structgen.backends.base import ModelName
from structgen.backends.prompter import Prompter, vocabulary_of
from structgen.errors import ModelError
from structgen.extras import require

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


def prompter_for(model: Any, tokenizer: Any) -> Prompter:
    if not hasattr(model, "generate") or not hasattr(model, "generation_config"):
        raise ModelError(f"a {type(model).__name__} can't generate. Load it with AutoModelForCausalLM.")
    config = model.config.get_text_config(decoder=True)
    vocabulary = vocabulary_of(tokenizer, model.generation_config.eos_token_id, config.vocab_size)
    window = getattr(config, "max_position_embeddings", None)
    return Prompter(tokenizer, vocabulary, window, shares_window=not model.config.is_encoder_decoder)

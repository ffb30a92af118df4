"""Loads a transformers model, and connects it to our scheduler."""

from __future__ import annotations

import os
from typing import Any

from structgen.backends.connection import Connection, ModelName
from structgen.decoding.scheduler import Scheduler
from structgen.errors import ModelError
from structgen.extras import require
from structgen.processes import run_tensor_work
from structgen.prompts.prompter import Prompter
from structgen.prompts.tokenizer import HuggingFaceTokenizer, read_vocabulary

DEFAULT_BATCH_SIZE = 8
_HUB_OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "trust_remote_code", "subfolder")


def load(name: ModelName, batch_size: int | None, **options: Any) -> Connection:
    model, tokenizer = run_tensor_work(lambda: _model_and_tokenizer(name, options))
    return connect(model, tokenizer, batch_size or DEFAULT_BATCH_SIZE)


def _model_and_tokenizer(name: ModelName, options: dict[str, Any]) -> tuple[Any, Any]:
    torch = require("torch", "transformers")
    transformers = require("transformers", "transformers")
    hub = {key: options[key] for key in _HUB_OPTIONS if key in options}
    try:
        config = transformers.AutoConfig.from_pretrained(name, **hub)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **hub)
        kind = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
        if not options.keys() & {"dtype", "torch_dtype"}:
            # Half precision is slow on most CPUs.
            options["dtype"] = "auto" if torch.cuda.is_available() else torch.float32
        model = getattr(transformers, kind).from_pretrained(name, **options)
    except Exception as error:
        # The hub and each model class raise errors of their own kinds.
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise ModelError(
            f"can't load the model {os.fspath(name)!r}: {reason[:300]}\n"
            "Give the name of a language model on the Hugging Face Hub, or a folder that holds one."
        ) from error
    if torch.cuda.is_available() and "device_map" not in options:
        model.to("cuda")
    return model, tokenizer


def connect(model: Any, tokenizer: Any, batch_size: int) -> Connection:
    """Wraps a model that is loaded already, and puts it in evaluation mode."""
    # These modules import torch, which `import structgen` must not load.
    from structgen.backends.transformers.network import TransformersNetwork
    from structgen.backends.transformers.packed import forward_for

    if not hasattr(model, "generate") or not hasattr(model, "generation_config"):
        raise ModelError(f"a {type(model).__name__} can't generate. Load it with AutoModelForCausalLM.")
    config = model.config.get_text_config(decoder=True)
    vocabulary = read_vocabulary(tokenizer, model.generation_config.eos_token_id, config.vocab_size)
    window = getattr(config, "max_position_embeddings", None)
    shares_window = not model.config.is_encoder_decoder
    prompter = Prompter(HuggingFaceTokenizer(tokenizer), vocabulary, window, shares_window)
    scheduler = Scheduler(prompter, run_tensor_work(lambda: forward_for(model.eval())), batch_size)
    return Connection(model.name_or_path, prompter, scheduler, network=TransformersNetwork(model))

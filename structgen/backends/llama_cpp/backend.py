"""Loads a GGUF file with llama-cpp-python, and connects it to our scheduler."""

from __future__ import annotations

import os
from typing import Any

from structgen.backends.connection import Connection, ModelName
from structgen.decoding.scheduler import Scheduler
from structgen.errors import ModelError, UsageError
from structgen.extras import require
from structgen.guides.vocabulary import Vocabulary
from structgen.prompts.prompter import Prompter

# The library's own 512 is too few for a schema, and a model's whole window can take many gigabytes.
DEFAULT_CONTEXT_TOKENS = 8192
# A GGUF file may have these of the checkpoint's sampling settings, which transformers names so.
_SAMPLING_KEYS = {"temp": "temperature", "top_k": "top_k", "top_p": "top_p", "min_p": "min_p"}


def load(name: ModelName, batch_size: int | None, **options: Any) -> Connection:
    if batch_size not in (None, 1):
        raise UsageError("llama.cpp runs one sequence at a time here. Leave batch_size out.")
    library, path = require("llama_cpp", "llama-cpp"), os.fspath(name)
    try:
        llama = library.Llama(path, **{"n_ctx": DEFAULT_CONTEXT_TOKENS, "verbose": False, **options})
    except (ValueError, RuntimeError) as error:
        raise ModelError(
            f"llama.cpp can't load the model {path!r}: {error!s:.300}\nGive the path of a GGUF file."
        ) from error
    return connect(llama)


def connect(llama: Any) -> Connection:
    if not hasattr(llama, "token_eos") or not hasattr(llama, "n_ctx"):
        raise UsageError(f"this takes a llama_cpp.Llama, not a {type(llama).__name__}")
    # These modules import llama-cpp-python and Jinja, which `import structgen` must not load.
    from structgen.backends.llama_cpp.forward import LlamaForward
    from structgen.backends.llama_cpp.tokenizer import LlamaTokenizer

    forward = LlamaForward(llama)
    prompter = Prompter(LlamaTokenizer(llama), Vocabulary.from_tokenizer(llama), forward.context_window)
    given = {name: llama.metadata.get(f"general.sampling.{key}") for key, name in _SAMPLING_KEYS.items()}
    settings = {name: (int if name == "top_k" else float)(text) for name, text in given.items() if text}
    # A quantized model's logits depend a little on how many tokens a pass reads.
    scheduler = Scheduler(prompter, forward, 1, has_half_precision=True)
    return Connection(llama.model_path, prompter, scheduler, generation_config=settings)

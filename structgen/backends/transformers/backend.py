"""Loads a transformers model, and connects it to our scheduler."""

from __future__ import annotations

import os
from typing import Any

from structgen.backends.connection import Connection, ModelName
from structgen.compilers.base import check_count
from structgen.decoding.scheduler import Scheduler
from structgen.errors import ModelError, UsageError
from structgen.extras import require
from structgen.processes import run_tensor_work
from structgen.prompts.prompter import Prompter
from structgen.prompts.tokenizer import read_vocabulary, tokenizer_for

DEFAULT_BATCH_SIZE = 8
DEFAULT_PREFIX_CACHE_BYTES = 512 << 20
_HUB_OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "trust_remote_code", "subfolder")
_QUANTIZING_OPTIONS = {"quantization_config", "load_in_8bit", "load_in_4bit"}


def load(
    name: ModelName,
    batch_size: int | None,
    device: Any = None,
    prefix_cache_bytes: int = DEFAULT_PREFIX_CACHE_BYTES,
    **options: Any,
) -> Connection:
    check_count("prefix_cache_bytes", prefix_cache_bytes, 0)
    if device is not None and options.get("device_map") is not None:
        raise UsageError("device and device_map both say where the model goes. Give one.")
    model, tokenizer = run_tensor_work(lambda: _model_and_tokenizer(name, device, options))
    return connect(model, tokenizer, batch_size or DEFAULT_BATCH_SIZE, prefix_cache_bytes)


def _model_and_tokenizer(name: ModelName, device_name: Any, options: dict[str, Any]) -> tuple[Any, Any]:
    require("torch", "transformers")
    transformers = require("transformers", "transformers")
    from structgen.backends.transformers.devices import device_for, dtype_for

    device_map = options.get("device_map")
    device = device_for("cpu" if device_map == "cpu" else device_name)
    hub = {key: options[key] for key in _HUB_OPTIONS if key in options}
    try:
        config = transformers.AutoConfig.from_pretrained(name, **hub)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **hub)
        kind = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
        if not options.keys() & {"dtype", "torch_dtype"}:
            options["dtype"] = dtype_for(device, config)
        quantized = options.keys() & _QUANTIZING_OPTIONS or getattr(config, "quantization_config", None)
        if quantized and device_map is None and device.type != "cpu":
            # A quantized model can't be moved once it is loaded.
            options["device_map"] = device_map = {"": device}
        model = getattr(transformers, kind).from_pretrained(name, **options)
    except Exception as error:
        # The hub and each model class raise errors of their own kinds.
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise ModelError(
            f"can't load the model {os.fspath(name)!r}: {reason[:300]}\n"
            "Give the name of a language model on the Hugging Face Hub, or a folder that holds one."
        ) from error
    if device_map is None and device.type != "cpu":
        model.to(device)
    return model, tokenizer


def connect(model: Any, tokenizer: Any, batch_size: int, prefix_cache_bytes: int) -> Connection:
    """Wraps a model that is loaded already, and puts it in evaluation mode."""
    # These modules import torch, which `import structgen` must not load.
    from structgen.backends.transformers.choice import forward_for
    from structgen.backends.transformers.network import TransformersNetwork

    if not hasattr(model, "generate") or not hasattr(model, "generation_config"):
        raise ModelError(f"a {type(model).__name__} can't generate. Load it with AutoModelForCausalLM.")
    config = model.config.get_text_config(decoder=True)
    vocabulary = read_vocabulary(tokenizer, model.generation_config.eos_token_id, config.vocab_size)
    window = getattr(config, "max_position_embeddings", None)
    shares_window = not model.config.is_encoder_decoder
    prompter = Prompter(tokenizer_for(tokenizer, vocabulary), vocabulary, window, shares_window)
    forward = run_tensor_work(lambda: forward_for(model.eval(), batch_size, prefix_cache_bytes))
    scheduler = Scheduler(prompter, forward, batch_size, has_half_precision=model.dtype.itemsize < 4)
    return Connection(
        model.name_or_path,
        prompter,
        scheduler,
        network=TransformersNetwork(model),
        generation_config=model.generation_config.to_diff_dict(),
    )

"""Makes a `Model` on each backend."""

from __future__ import annotations

import os
from typing import Any, Literal, get_args

from structgen.backends.base import ModelName
from structgen.backends.tensorrt_llm import backend as tensorrt_llm
from structgen.backends.transformers import backend as transformers
from structgen.backends.vllm import backend as vllm
from structgen.compilers.base import check_count, one_of
from structgen.generation.model import Model

Backend = Literal["transformers", "vllm", "tensorrt-llm"]
BACKENDS = get_args(Backend)
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
DEFAULT_BATCH_SIZE = 8


def model_name(name: ModelName) -> str:
    """The same for a folder, however its path is written."""
    return os.path.realpath(name) if os.path.isdir(name) else os.fspath(name)


def load(
    name: ModelName, *, backend: Backend = "transformers", batch_size: int | None = None, **options: Any
) -> Model:
    """Loads a model by its name on the Hugging Face Hub, or from a folder.

    `batch_size` sequences run at once: by default 8 on transformers, and the engine's own number on the
    others. Further keywords go to the backend's own constructor.
    """
    if batch_size is not None:
        check_count("batch_size", batch_size, 1)
    if one_of("backend", backend, BACKENDS) == "transformers":
        return from_transformers(
            *transformers.load(name, **options), batch_size=batch_size or DEFAULT_BATCH_SIZE
        )
    if batch_size is not None:
        options.setdefault("max_num_seqs" if backend == "vllm" else "max_batch_size", batch_size)
    if backend == "vllm":
        return from_vllm(vllm.load(name, **options))
    return from_tensorrt_llm(tensorrt_llm.load(name, **options))


def from_transformers(model: Any, tokenizer: Any, *, batch_size: int = DEFAULT_BATCH_SIZE) -> Model:
    """Wraps a transformers model that is already loaded, and puts it in evaluation mode."""
    from structgen.backends.transformers.packed import forward_for
    from structgen.generation.scheduler import Scheduler

    check_count("batch_size", batch_size, 1)
    prompter = transformers.prompter_for(model, tokenizer)
    return Model(
        prompter, Scheduler(prompter, forward_for(model.eval()), batch_size), model_name(model.name_or_path)
    )


def from_vllm(llm: Any) -> Model:
    """Wraps a `vllm.LLM` that has one of structgen's logits processors."""
    prompter = vllm.prompter_for(llm)
    return Model(prompter, vllm.VLLMRunner(llm, prompter), model_name(llm.llm_engine.model_config.model))


def from_tensorrt_llm(llm: Any) -> Model:
    """Wraps a `tensorrt_llm.LLM` whose overlap scheduler is off."""
    prompter = tensorrt_llm.prompter_for(llm)
    return Model(prompter, tensorrt_llm.TensorRTRunner(llm, prompter), model_name(llm.args.model))

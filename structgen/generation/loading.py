"""Makes a `Model`: from a name, or from a model that a host has loaded already."""

from __future__ import annotations

from typing import Any

from structgen.backends.connection import ModelName
from structgen.backends.llama_cpp import backend as llama_cpp
from structgen.backends.table import BACKENDS, BackendName
from structgen.backends.tensorrt_llm import backend as tensorrt_llm
from structgen.backends.transformers import backend as transformers
from structgen.backends.vllm import backend as vllm
from structgen.compilers.base import check_count, one_of
from structgen.errors import UsageError
from structgen.generation.core import ModelCore
from structgen.generation.model import Model

BACKEND_NAMES = tuple(BACKENDS)
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


def load(
    name: ModelName, *, backend: BackendName = "transformers", batch_size: int | None = None, **options: Any
) -> Model:
    """Loads a model by its name on the Hugging Face Hub, from a folder, or for llama.cpp from a GGUF file.

    `batch_size` sequences run at once: by default 8 on transformers, and the host's own number on the
    others. On transformers, `device` replaces the best device that there is, and `prefix_cache_bytes` bounds
    what is kept between calls. Further keywords, such as `dtype`, go to the host's own constructor.
    """
    if batch_size is not None:
        check_count("batch_size", batch_size, 1)
    if backend == "transformers" and str(name).endswith(".gguf"):
        raise UsageError(f'{name} is a GGUF file. Load it with backend="llama.cpp", or --backend llama.cpp.')
    chosen = BACKENDS[one_of("backend", backend, BACKEND_NAMES)]
    return Model(ModelCore(chosen, chosen.load(name, batch_size, **options)))


def from_transformers(
    model: Any,
    tokenizer: Any,
    *,
    batch_size: int = transformers.DEFAULT_BATCH_SIZE,
    prefix_cache_bytes: int = transformers.DEFAULT_PREFIX_CACHE_BYTES,
) -> Model:
    """Wraps a transformers model that is already loaded, and puts it in evaluation mode."""
    check_count("batch_size", batch_size, 1)
    check_count("prefix_cache_bytes", prefix_cache_bytes, 0)
    connection = transformers.connect(model, tokenizer, batch_size, prefix_cache_bytes)
    return Model(ModelCore(BACKENDS["transformers"], connection))


def from_vllm(llm: Any) -> Model:
    """Wraps a `vllm.LLM` that has one of structgen's logits processors."""
    return Model(ModelCore(BACKENDS["vllm"], vllm.connect(llm)))


def from_llama_cpp(llama: Any) -> Model:
    """Wraps a `llama_cpp.Llama`."""
    return Model(ModelCore(BACKENDS["llama.cpp"], llama_cpp.connect(llama)))


def from_tensorrt_llm(llm: Any) -> Model:
    """Wraps a `tensorrt_llm.LLM` whose overlap scheduler is off."""
    return Model(ModelCore(BACKENDS["tensorrt-llm"], tensorrt_llm.connect(llm)))

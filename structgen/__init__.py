"""Structured generation that is exact, always finishes, and is fast."""

import importlib
from typing import TYPE_CHECKING

from structgen.backends.llama_cpp.processor import LlamaCppLogitsProcessor
from structgen.backends.tensorrt_llm.hooks import (
    TensorRTBatchedLogitsProcessor,
    TensorRTLogitsProcessor,
    TensorRTPostProcessor,
    TensorRTRuntimeLogitsProcessor,
)
from structgen.backends.transformers.processor import TransformersLogitsProcessor
from structgen.backends.vllm.requests import vllm_args
from structgen.compilers.composition import AnyOf, Concat, Repeat, Text, Token
from structgen.compilers.constraints import Choice, JsonSchema, Regex
from structgen.compilers.grammar.constraint import Grammar
from structgen.compilers.quotes.values import Quote, Quoted
from structgen.compilers.reasoning import Reasoning
from structgen.compilers.structural_tags.constraint import StructuralTag
from structgen.compilers.tools.constraint import ToolCall, ToolReply, Tools
from structgen.decoding.samplers import BeamSearch, Greedy, Multinomial
from structgen.errors import (
    BudgetError,
    BudgetWarning,
    ConstraintError,
    ContextLengthExceededError,
    LimitError,
    ModelError,
    OutputError,
    StructgenError,
    UnsatisfiableError,
    UnsupportedError,
    UsageError,
)
from structgen.extraction.on_ray import extract_on_ray
from structgen.extraction.pipeline import Record, extract
from structgen.extraction.summary import Summary
from structgen.extraction.to_file import extract_to_file
from structgen.extras import require as _require
from structgen.generation.loading import from_llama_cpp, from_tensorrt_llm, from_transformers, from_vllm, load
from structgen.generation.model import Model
from structgen.generation.response import Response, Score
from structgen.generation.steps import generate_steps
from structgen.guides.check import check, parse
from structgen.guides.compiling import compile
from structgen.guides.guide import Guide
from structgen.guides.logits import apply_mask
from structgen.guides.matcher import Matcher, fill_masks
from structgen.guides.vocabulary import Vocabulary

if TYPE_CHECKING:
    from structgen.backends.vllm.batch_update import (
        VLLMBatchUpdateLogitsProcessor as VLLMBatchUpdateLogitsProcessor,
    )
    from structgen.backends.vllm.processor import VLLMLogitsProcessor as VLLMLogitsProcessor
    from structgen.rl.policy import TorchRLPolicy as TorchRLPolicy

__version__ = "0.1.0"

__all__ = [
    "AnyOf",
    "BeamSearch",
    "BudgetError",
    "BudgetWarning",
    "Choice",
    "Concat",
    "ConstraintError",
    "ContextLengthExceededError",
    "Grammar",
    "Greedy",
    "Guide",
    "JsonSchema",
    "LimitError",
    "LlamaCppLogitsProcessor",
    "Matcher",
    "Model",
    "ModelError",
    "Multinomial",
    "OutputError",
    "Quote",
    "Quoted",
    "Reasoning",
    "Record",
    "Regex",
    "Repeat",
    "Response",
    "Score",
    "StructgenError",
    "StructuralTag",
    "Summary",
    "TensorRTBatchedLogitsProcessor",
    "TensorRTLogitsProcessor",
    "TensorRTPostProcessor",
    "TensorRTRuntimeLogitsProcessor",
    "Text",
    "Token",
    "ToolCall",
    "ToolReply",
    "Tools",
    "TransformersLogitsProcessor",
    "UnsatisfiableError",
    "UnsupportedError",
    "UsageError",
    "Vocabulary",
    "apply_mask",
    "check",
    "compile",
    "extract",
    "extract_on_ray",
    "extract_to_file",
    "fill_masks",
    "from_llama_cpp",
    "from_tensorrt_llm",
    "from_transformers",
    "from_vllm",
    "generate_steps",
    "load",
    "parse",
    "vllm_args",
]

# These extend a host's own classes, so each is imported only when it is asked for.
_HOSTED = {
    "TorchRLPolicy": ("torchrl", "structgen.rl.policy"),
    "VLLMBatchUpdateLogitsProcessor": ("vllm", "structgen.backends.vllm.batch_update"),
    "VLLMLogitsProcessor": ("vllm", "structgen.backends.vllm.processor"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOSTED:
            raise AttributeError(f"module 'structgen' has no attribute {name!r}")
        host, module = _HOSTED[name]
        _require(host, host)
        try:
            return getattr(importlib.import_module(module), name)
        except ImportError as error:
            raise ModelError(f"{name} does not fit this release of {host}: {error}") from None

"""Structured generation that is exact, always finishes, and is fast."""

from structgen.backends.transformers.processor import TransformersLogitsProcessor
from structgen.compilers.constraints import Choice, JsonSchema, Regex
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
from structgen.generation.model import Model, from_transformers, load
from structgen.guides.check import check
from structgen.guides.guide import Guide, compile
from structgen.guides.logits import apply_mask
from structgen.guides.matcher import Matcher, fill_masks
from structgen.guides.vocabulary import Vocabulary

__version__ = "0.1.0"

__all__ = [
    "BudgetError",
    "BudgetWarning",
    "Choice",
    "ConstraintError",
    "ContextLengthExceededError",
    "Guide",
    "JsonSchema",
    "LimitError",
    "Matcher",
    "Model",
    "ModelError",
    "OutputError",
    "Regex",
    "StructgenError",
    "TransformersLogitsProcessor",
    "UnsatisfiableError",
    "UnsupportedError",
    "UsageError",
    "Vocabulary",
    "apply_mask",
    "check",
    "compile",
    "fill_masks",
    "from_transformers",
    "load",
]

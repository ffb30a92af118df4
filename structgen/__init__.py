"""Structured generation that is exact, always finishes, and is fast."""

from typing import TYPE_CHECKING

from structgen.backends.samplers import BeamSearch, Greedy, Multinomial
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
from structgen.generation.response import Response, Score
from structgen.generation.steps import generate_steps
from structgen.guides.check import check
from structgen.guides.guide import Guide, compile
from structgen.guides.logits import apply_mask
from structgen.guides.matcher import Matcher, fill_masks
from structgen.guides.vocabulary import Vocabulary

if TYPE_CHECKING:
    from structgen.generation.policy import TorchRLPolicy as TorchRLPolicy

__version__ = "0.1.0"

__all__ = [
    "BeamSearch",
    "BudgetError",
    "BudgetWarning",
    "Choice",
    "ConstraintError",
    "ContextLengthExceededError",
    "Greedy",
    "Guide",
    "JsonSchema",
    "LimitError",
    "Matcher",
    "Model",
    "ModelError",
    "Multinomial",
    "OutputError",
    "Regex",
    "Response",
    "Score",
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
    "generate_steps",
    "load",
]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The policy is a torch module, so it is imported only when it is asked for."""
        if name != "TorchRLPolicy":
            raise AttributeError(f"module 'structgen' has no attribute {name!r}")
        from structgen.backends.base import require

        require("torchrl", "torchrl")
        from structgen.generation.policy import TorchRLPolicy

        return TorchRLPolicy

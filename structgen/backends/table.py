"""The table of backends: how each loads a model, and what each can do.

To add a backend, write a folder whose `load` returns a `Connection`, and list it here.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from structgen.backends.connection import Connection
from structgen.backends.llama_cpp import backend as llama_cpp
from structgen.backends.tensorrt_llm import backend as tensorrt_llm
from structgen.backends.transformers import backend as transformers
from structgen.backends.vllm import backend as vllm
from structgen.decoding.request import Request
from structgen.decoding.samplers import NO_PENALTIES
from structgen.errors import UnsupportedError

BackendName = Literal["transformers", "vllm", "tensorrt-llm", "llama.cpp"]

Ability = Literal["logits", "logprobs", "constrained_min_tokens", "gradients", "fork"]

# What each ability gives users. A test holds the table in docs/generation.md to this.
FEATURES: dict[Ability, str] = {
    # Our own scheduler gets the model's logits.
    "logits": "`beams`, `generate_steps`, repair, penalties, `jump_forward` and `drafts`",
    # The host reports log-probs from before the mask.
    "logprobs": "Log-probs in a `Response`, `score`, `classify` and `TorchRLPolicy`",
    # An output that can only end may do so before `min_tokens`.
    "constrained_min_tokens": "`min_tokens` with a constraint",
    "gradients": "The `get_dist` of a `TorchRLPolicy`",
    "fork": "Calls in the child of a fork",
}


@dataclass(frozen=True)
class Backend:
    """One row of the table. `load` takes a model's name, a batch size or None, and the host's keywords."""

    title: str
    load: Callable[..., Connection]
    abilities: set[Ability]

    def require(self, ability: Ability, feature: str) -> None:
        """Refuses a feature that needs an ability which this backend lacks."""
        if ability not in self.abilities:
            able = " and ".join(other.title for other in BACKENDS.values() if ability in other.abilities)
            raise UnsupportedError(f"{feature} does not run on {self.title}. It runs only on {able}.")

    def check(self, request: Request) -> None:
        """Refuses a request that this backend can't run, before it is submitted."""
        if request.beams:
            self.require("logits", "beams=")
        if request.repairs:
            self.require("logits", "repair=True")
        for name, penalty in request.penalties._asdict().items():
            if penalty != getattr(NO_PENALTIES, name):
                self.require("logits", f"{name}_penalty")
        if request.tokens_to_score is not None:
            self.require("logprobs", "scoring, which score and classify need,")
        if request.guide and request.min_tokens:
            self.require("constrained_min_tokens", "min_tokens with a constraint")


BACKENDS: dict[str, Backend] = {
    "transformers": Backend(
        "transformers",
        transformers.load,
        {"logits", "logprobs", "constrained_min_tokens", "gradients", "fork"},
    ),
    "vllm": Backend("vLLM", vllm.load, {"logprobs", "constrained_min_tokens"}),
    # TensorRT-LLM computes its log-probs, and applies `min_tokens`, after the mask.
    "tensorrt-llm": Backend("TensorRT-LLM", tensorrt_llm.load, set()),
    "llama.cpp": Backend("llama.cpp", llama_cpp.load, {"logits", "logprobs", "constrained_min_tokens"}),
}

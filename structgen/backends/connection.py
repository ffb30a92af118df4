"""What a backend hands to the layers above it, for one loaded model."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

from structgen.decoding.request import Request
from structgen.decoding.runner import Loop
from structgen.prompts.prompter import Prompter

ModelName: TypeAlias = str | os.PathLike[str]


class Network(Protocol):
    """A model's weights, for training."""

    # The torch module that holds them.
    module: Any

    def logits_of(self, prompt: Sequence[int], response: Sequence[int]) -> Any:
        """The logits from which each token of the response is chosen, with their gradients."""


@dataclass(frozen=True)
class Connection:
    """A loaded model. `loop` is a `Scheduler` over the backend's forward passes, or the host's own loop."""

    name: ModelName
    prompter: Prompter
    loop: Loop
    # It raises for a request that this model's settings rule out, although the backend could run it.
    check_request: Callable[[Request], object] | None = None
    network: Network | None = None
    # The settings that the checkpoint itself gives for generation, under transformers' names.
    generation_config: Mapping[str, Any] = field(default_factory=dict)

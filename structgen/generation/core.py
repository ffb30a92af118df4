"""The inside of a `Model`: its backend, its guides and the runner that its calls share."""

from __future__ import annotations

import os
from functools import lru_cache, partial
from typing import Any

from structgen.backends.connection import Connection, ModelName, Network
from structgen.backends.table import Backend
from structgen.decoding.forward import Forward
from structgen.decoding.request import Request
from structgen.decoding.runner import Runner
from structgen.decoding.scheduler import Scheduler
from structgen.errors import ModelError
from structgen.guides.guide import Guide
from structgen.processes import current_process

_KEPT_GUIDES = 64


def model_name(name: ModelName) -> str:
    """The name under which results are stored. It is the same for a folder however its path is written."""
    return os.path.realpath(name) if os.path.isdir(name) else os.fspath(name)


class ModelCore:
    """Users hold a `Model`. The rest of structgen works with its core, which `core_of` returns."""

    def __init__(self, backend: Backend, connection: Connection) -> None:
        self.backend, self.connection = backend, connection
        self.name, self.prompter = model_name(connection.name), connection.prompter
        # The number of sequences that the model takes on at once.
        self.capacity = connection.loop.capacity
        self.runner = Runner(connection.loop, stops_first=not isinstance(connection.loop, Scheduler))
        self.guide_for = lru_cache(_KEPT_GUIDES)(partial(Guide, vocabulary=self.prompter.vocabulary))
        self._process = current_process()

    @property
    def sampling_defaults(self) -> dict[str, Any]:
        """The checkpoint's own settings for sampling, as far as the backend has them."""
        config = self.connection.generation_config
        names = ["temperature", "top_k", "top_p", "min_p"]
        if "logits" in self.backend.abilities:
            names.append("repetition_penalty")
        settings = {name: config[name] for name in names if config.get(name) is not None}
        return settings | {"temperature": 0} if config.get("do_sample") is False else settings

    def check(self, request: Request) -> None:
        """Refuses a request that this model can't run."""
        if self._process != current_process() and "fork" not in self.backend.abilities:
            raise ModelError(
                f"a model on {self.backend.title} can't be used after a fork.\n"
                'Load it in the child, or start processes with the "spawn" method.'
            )
        self.backend.check(request)
        if self.connection.check_request:
            self.connection.check_request(request)

    def forward(self, feature: str) -> Forward:
        """The model's forward passes, for a feature that can't do without them."""
        self.backend.require("logits", feature)
        assert isinstance(self.connection.loop, Scheduler)
        return self.connection.loop.forward

    def network(self, feature: str) -> Network:
        """The model's weights, for a feature that needs their gradients."""
        self.backend.require("gradients", f"{feature}, which needs the model's gradients,")
        assert self.connection.network
        return self.connection.network

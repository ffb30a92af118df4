"""The metrics that Prometheus reads from the server's `/metrics`."""

from __future__ import annotations

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from structgen.generation.interface import ModelCore, Output


class Metrics:
    """One server's metrics. They have their own registry, so that a process can hold several servers."""

    def __init__(self, core: ModelCore) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "structgen_requests", "Replies, by HTTP status", ["status"], registry=registry
        )
        self.in_flight = Gauge(
            "structgen_sequences", "Sequences that compile, wait or run", registry=registry
        )
        queue = Gauge(
            "structgen_queue_length", "Sequences that wait for a place in the batch", registry=registry
        )
        queue.set_function(core.runner.waiting_count)
        self.compile_seconds = Histogram(
            "structgen_compile_seconds",
            "From a request's constraint to its guide",
            buckets=[0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3],
            registry=registry,
        )
        self._mask_seconds = Histogram(
            "structgen_mask_seconds",
            "A constrained sequence's time in masks, per token",
            buckets=[1e-5, 3e-5, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.1],
            registry=registry,
        )
        self._tokens = Counter(
            "structgen_generated_tokens", "Tokens of finished sequences", registry=registry
        )
        self._closed_by_budget = Counter(
            "structgen_forced_endings", "Outputs that the budget closed", registry=registry
        )

    def note(self, output: Output) -> None:
        """Counts one finished output."""
        self._tokens.inc(len(output.token_ids))
        if output.finish_reason == "budget":
            self._closed_by_budget.inc()
        if output.mask_seconds:
            self._mask_seconds.observe(output.mask_seconds / len(output.token_ids))

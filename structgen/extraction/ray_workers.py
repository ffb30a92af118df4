"""Decides what each of Ray's workers asks for, so that the cluster can place all of them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from structgen.errors import ModelError

# Ray's own default is no bound, so a row that kills its worker would be tried for ever.
_RETRIES = 2
_PARALLEL_SIZES = ("tensor_parallel_size", "pipeline_parallel_size")


class Nodes(NamedTuple):
    """So many nodes of one size. A kind that an autoscaler may add without bound counts as infinite."""

    resources: Mapping[str, float]
    most: float


def _kinds_of_nodes(ray: Any) -> list[Nodes]:
    """An autoscaling cluster may have none of its nodes just now, so its configuration counts instead."""
    config = getattr(ray._private.state.state, "get_cluster_config", lambda: None)()
    groups = getattr(config, "node_group_configs", ())
    if any(group.resources for group in groups):
        return [Nodes(dict(g.resources), math.inf if g.max_count < 0 else g.max_count) for g in groups]
    return [Nodes(node["Resources"], 1) for node in ray.nodes() if node["Alive"]]


def _room(kinds: list[Nodes], cpus: float, gpus: float) -> float:
    """How many workers of this size fit. One worker can't span two nodes."""
    needs = {name: need for name, need in (("CPU", cpus), ("GPU", gpus)) if need}
    each = [
        min((kind.resources.get(name, 0) // needs[name] for name in needs), default=math.inf)
        for kind in kinds
    ]
    return sum(
        fitting * kind.most for fitting, kind in zip(each, kinds, strict=True) if fitting and kind.most
    )


def _gpus_for(load_options: Mapping[str, Any], kinds: list[Nodes]) -> int:
    device = str(load_options.get("device") or load_options.get("device_map") or "")
    is_on_cpu = load_options.get("backend") == "llama.cpp" and not load_options.get("n_gpu_layers")
    if device == "cpu" or is_on_cpu or not (device.startswith("cuda") or _room(kinds, 0, 1)):
        return 0
    return math.prod(int(load_options.get(name, 1)) for name in _PARALLEL_SIZES)


def worker_options(
    ray: Any,
    workers: int,
    load_options: Mapping[str, Any],
    given: Mapping[str, Any],
    shares_cpus: bool = False,
) -> dict[str, Any]:
    """The keywords for `map_batches`. With `shares_cpus`, workers without a GPU divide all CPUs."""
    kinds = _kinds_of_nodes(ray)
    options = {"num_cpus": 1, "num_gpus": _gpus_for(load_options, kinds), **given}
    cpus, gpus = options["num_cpus"] or 0, options["num_gpus"] or 0
    if workers > (room := _room(kinds, cpus, gpus)):
        raise ModelError(
            f"the Ray cluster has room for {room:.0f} workers, not {workers}. "
            f"Each needs {cpus:g} CPUs and {gpus:g} GPUs on one node."
        )
    if shares_cpus and not gpus:
        largest = int(max(kind.resources.get("CPU", 0) for kind in kinds))
        options["num_cpus"] = next(
            share for share in range(largest, 0, -1) if _room(kinds, share, 0) >= workers
        )
    if options.setdefault("max_restarts", _RETRIES):
        options.setdefault("max_task_retries", _RETRIES)
    return options

"""Extraction on Ray Data, with one model in each worker."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from structgen.backends.base import ModelName
from structgen.compilers.base import check_count
from structgen.errors import ModelError, StructgenError
from structgen.extraction import pipeline
from structgen.extraction.rows import Task, Template
from structgen.extras import require
from structgen.generation.call import Call
from structgen.generation.loading import load
from structgen.generation.model import Model
from structgen.generation.options import Options
from structgen.guides.check import check

if TYPE_CHECKING:
    from typing_extensions import Unpack

# What a worker takes at a time: enough to keep its batch full, and little to lose with it.
_ROWS_PER_BLOCK = 256


class _Worker:
    def __init__(
        self, name: ModelName, load_options: Mapping[str, Any], output: Any, options: Options
    ) -> None:
        self._arguments = name, load_options, output, options

    @cached_property
    def _loaded(self) -> tuple[Model, Call]:
        """Not in the constructor: Ray would start a worker that fails there again and again."""
        name, load_options, output, options = self._arguments
        model = load(name, **load_options)
        return model, pipeline.call_for(model, output, options)

    def _records(self, tasks: list[Task]) -> list[dict[str, Any]]:
        return [record.to_dict() for record in pipeline.records_for(*self._loaded, tasks)]


class _RowWorker(_Worker):
    def __init__(self, template: Template, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._template = template

    def __call__(self, batch: Any) -> Any:
        import pyarrow

        records = self._records([self._template.task(row, None) for row in batch.to_pylist()])
        for record in records:
            record["value"] = None if record["error"] else json.dumps(record["value"], ensure_ascii=False)
        for name in ("value", "error", "finish_reason"):
            column = pyarrow.array([record[name] for record in records], pyarrow.string())
            batch = batch.drop_columns([name] if name in batch.column_names else []).append_column(
                name, column
            )
        return batch


class _TaskWorker(_Worker):
    """Its rows are JSON: tasks in, and out records or the message of an error that ends the run."""

    def __call__(self, batch: Any) -> Any:
        import pyarrow

        results: list[Any]
        try:
            results = self._records([Task(*json.loads(task)) for task in batch["task"].to_pylist()])
        except StructgenError as error:
            results = [str(error)]
        return pyarrow.table({"record": [json.dumps(result) for result in results]})


def _map(dataset: Any, workers: int, ray_options: Mapping[str, Any], worker: type, *arguments: Any) -> Any:
    check_count("workers", workers, 1)
    return dataset.map_batches(
        worker,
        fn_constructor_args=arguments,
        batch_format="pyarrow",
        compute=require("ray.data", "ray").ActorPoolStrategy(size=workers),
        **{"batch_size": None, "num_cpus": 1, **ray_options},
    )


def extract_on_ray(
    model: ModelName,
    rows: Any,
    output: Any,
    *,
    workers: int = 1,
    load_options: Mapping[str, Any] | None = None,
    ray_options: Mapping[str, Any] | None = None,
    text_field: str = "text",
    instruction: str | None = None,
    **options: Unpack[Options],
) -> Any:
    """The Ray dataset `rows`, with the columns `value` (as JSON), `error` and `finish_reason` added.

    Each worker calls `load(model, **load_options)` once. `ray_options` go to `map_batches`.
    """
    output = pipeline.for_extraction(output)
    check(output)
    arguments = model, load_options or {}, output, pipeline.with_defaults(options)
    return _map(rows, workers, ray_options or {}, _RowWorker, Template(instruction, text_field), *arguments)


def records_on_ray(
    tasks: Iterator[Task],
    workers: int,
    name: ModelName,
    load_options: Mapping[str, Any],
    output: Any,
    options: Options,
) -> Iterator[dict[str, Any]]:
    """In order. The tasks wait in Ray's object store, which spills to disk."""
    data, arrow, ray = (require(module, "ray") for module in ("ray.data", "pyarrow", "ray"))
    try:
        ray.init("auto", ignore_reinit_error=True, log_to_driver=False)
    except ConnectionError:
        raise ModelError(
            "no Ray cluster is running. Start one with `ray start --head`, or set RAY_ADDRESS."
        ) from None
    cluster = ray.cluster_resources()
    if workers > (room := int(cluster.get("GPU") or cluster.get("CPU", 0))):
        raise ModelError(f"the Ray cluster has room for {room} workers, not {workers}")
    shares = {"num_gpus": 1} if cluster.get("GPU") else {"num_cpus": cluster["CPU"] // workers}
    context = data.DataContext.get_current()
    context.execution_options.preserve_order, context.enable_progress_bars = True, False
    blocks, size = [], 8  # small at first, so that every worker gets some of a short input
    while block := [json.dumps(task) for task in itertools.islice(tasks, size)]:
        blocks.append(ray.put(arrow.table({"task": block})))
        size = min(size * (1 + (len(blocks) % (2 * workers) == 0)), _ROWS_PER_BLOCK)
    mapped = _map(
        data.from_arrow_refs(blocks), workers, shares, _TaskWorker, name, load_options, output, options
    )
    try:
        for batch in mapped.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            for result in map(json.loads, batch["record"].to_pylist()):
                if isinstance(result, str):
                    raise ModelError(result)
                yield result
    except ray.exceptions.RayError as error:
        raise ModelError(f"a worker failed: {error}") from error

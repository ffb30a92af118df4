"""Extraction on Ray Data, with one model in each worker."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from structgen.compilers.base import check_count
from structgen.errors import ModelError, StructgenError
from structgen.extraction import pipeline
from structgen.extraction.examples import Examples
from structgen.extraction.plan import Plan
from structgen.extraction.ray_workers import worker_options
from structgen.extraction.rows import Task, Template
from structgen.extras import require
from structgen.generation.interface import Call, Model, ModelName, Options, load
from structgen.guides.check import check

if TYPE_CHECKING:
    from typing_extensions import Unpack

# A worker takes this many rows at a time. They keep its batch full, and are little to lose if it dies.
_ROWS_PER_BLOCK = 256
_TEXT_COLUMNS = ("value", "error", "finish_reason")


class _Worker:
    """The base of Ray's actors. Each holds one model."""

    def __init__(self, name: ModelName, load_options: Mapping[str, Any], plan: Plan) -> None:
        self._name, self._load_options, self._plan = name, load_options, plan
        self._loaded: tuple[Model, Call] | None = None

    def _load(self) -> tuple[Model, Call]:
        """The constructor does not load, since Ray would restart a worker that fails there for ever."""
        model = load(self._name, **self._load_options)
        return model, self._plan.call_on(model)

    def _records(self, tasks: list[Task]) -> list[dict[str, Any]]:
        model, call = self._loaded = self._loaded or self._load()
        return [record.to_dict() for record in pipeline.records_for(model, self._plan, call, tasks)]


def _free_name(name: str, batch: Any) -> str:
    """A column of the user's own keeps its name."""
    while name in batch.column_names:
        name = f"structgen.{name}"
    return name


class _RowWorker(_Worker):
    """Adds the columns of the results to a batch of the user's own rows."""

    def __call__(self, batch: Any) -> Any:
        import pyarrow

        records = self._records([self._plan.template.task(row, None) for row in batch.to_pylist()])
        for record in records:
            record["value"] = None if record["error"] else json.dumps(record["value"], ensure_ascii=False)
        asked_for = ["confidence"] if self._plan.confidence else []
        for name in (*_TEXT_COLUMNS, "forced", "rejected", *asked_for, "quotes", "conflicts"):
            cells = [record[name] for record in records]
            if name not in _TEXT_COLUMNS:
                cells = [None if cell is None else json.dumps(cell) for cell in cells]
            batch = batch.append_column(_free_name(name, batch), pyarrow.array(cells, pyarrow.string()))
        return batch


class _TaskWorker(_Worker):
    """Takes a block of tasks in one cell. Returns records, or the message of an error that ends the run."""

    def __call__(self, batch: Any) -> Any:
        import pyarrow

        results: list[Any]
        try:
            results = self._records([Task(*task) for task in json.loads(batch["tasks"][0].as_py())])
        except StructgenError as error:
            results = [str(error)]
        return pyarrow.table({"record": [json.dumps(result) for result in results]})


def _map(dataset: Any, workers: int, ray_options: Mapping[str, Any], worker: type, *arguments: Any) -> Any:
    pool = require("ray.data", "ray").ActorPoolStrategy(size=workers)
    return dataset.map_batches(
        worker, fn_constructor_args=arguments, batch_format="pyarrow", **{"compute": pool, **ray_options}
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
    confidence: bool = False,
    examples: Examples | None = None,
    chunk_tokens: int | None = None,
    **options: Unpack[Options],
) -> Any:
    """The Ray dataset `rows`, with a column added for each key of a record but its id.

    All of them but `error` and `finish_reason` hold JSON.
    Each worker calls `load(model, **load_options)` once. `ray_options` go to `map_batches`.
    """
    plan = Plan(output, Template(instruction, text_field), options, confidence, examples, chunk_tokens)
    check(plan.output)
    check_count("workers", workers, 1)
    ray, given = require("ray", "ray"), dict(ray_options or {})
    if not ray.is_initialized():
        ray.init()
    # A pool of the user's own may grow and shrink, so only one worker has to fit.
    settings = worker_options(ray, 1 if "compute" in given else workers, load_options or {}, given)
    # Ray gives no GPU to a job whose batches are whole blocks.
    settings.setdefault("batch_size", _ROWS_PER_BLOCK if settings["num_gpus"] else None)
    return _map(rows, workers, settings, _RowWorker, model, load_options or {}, plan)


def records_on_ray(
    tasks: Iterator[Task],
    workers: int,
    name: ModelName,
    load_options: Mapping[str, Any],
    plan: Plan,
) -> Iterator[dict[str, Any]]:
    """The tasks' records, in order. The tasks wait in Ray's object store, which spills to disk."""
    data, arrow, ray = (require(module, "ray") for module in ("ray.data", "pyarrow", "ray"))
    try:
        ray.init("auto", ignore_reinit_error=True, log_to_driver=False)
    except ConnectionError:
        raise ModelError(
            "no Ray cluster is running. Start one with `ray start --head`, or set RAY_ADDRESS."
        ) from None
    settings = worker_options(ray, workers, load_options, {"batch_size": 1}, shares_cpus=True)
    context = data.DataContext.get_current()
    context.execution_options.preserve_order, context.enable_progress_bars = True, False
    # The first blocks are small, so that every worker gets some of a short input.
    blocks, size = [], 8
    while block := list(itertools.islice(tasks, size)):
        blocks.append(ray.put(arrow.table({"tasks": [json.dumps(block)]})))
        if len(blocks) % (2 * workers) == 0:
            size = min(2 * size, _ROWS_PER_BLOCK)
    mapped = _map(data.from_arrow_refs(blocks), workers, settings, _TaskWorker, name, load_options, plan)
    try:
        for batch in mapped.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            for result in map(json.loads, batch["record"].to_pylist()):
                if isinstance(result, str):
                    raise ModelError(result)
                yield result
    except ray.exceptions.RayError as error:
        raise ModelError(f"a worker failed: {error}") from error

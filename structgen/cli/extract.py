"""Turn documents into a table. The same command resumes a run that stopped."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from typing import Any

import structgen
from structgen.cli import models, outputs
from structgen.extraction import on_ray, pipeline, to_file
from structgen.extraction.rows import Task
from structgen.generation.interface import model_name


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input",
        metavar="INPUT",
        help="JSON Lines, JSON, CSV, TSV, Parquet, a document or a folder of them, or - for standard input",
    )
    parser.add_argument("--out", metavar="FILE", required=True, help="ends in .jsonl, .csv or .parquet")
    outputs.add_flags(parser, whitespace="spaced", json_only=True)
    models.add_template(parser)
    models.add_flags(parser, shown="fields")
    models.add_budget(parser)
    parser.add_argument("--confidence", action="store_true", help="add the model's probability of each value")
    parser.add_argument(
        "--workers", metavar="N", type=models.count, help="run N models on a running Ray cluster"
    )


def run(arguments: argparse.Namespace) -> tuple[int, None]:
    schema = outputs.checked(outputs.constraint_from(arguments))
    load_options = models.load_options(arguments, arguments.backend)
    plan = models.plan_from(arguments, schema, models.call_options(arguments), arguments.confidence)

    def work(tasks: Iterator[Task]) -> Iterator[dict[str, Any]]:
        if arguments.workers:
            return on_ray.records_on_ray(tasks, arguments.workers, arguments.model, load_options, plan)
        model = structgen.load(arguments.model, **load_options)
        records = pipeline.records_for(model, plan, plan.call_on(model), tasks)
        return (record.to_dict() for record in records)

    stored = plan.stored_options()
    if arguments.dtype:
        stored["dtype"] = arguments.dtype
    summary = to_file.run(
        work, model_name(arguments.model), arguments.input, schema, arguments.out, plan.template, stored
    )
    print(
        f"{arguments.out}: {summary.rows:,} rows, {summary.errors:,} with an error, "
        f"{summary.closed_by_budget:,} closed by the token budget, "
        f"{summary.forced:,} with a value that structgen chose or cut",
        file=sys.stderr,
    )
    return 0, None

"""Turn documents into a table. The same command resumes a run that stopped."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import json
import sys
from collections.abc import Iterator
from typing import Any

import structgen
from structgen.cli import models, outputs
from structgen.extraction import on_ray, pipeline, to_file
from structgen.extraction.rows import Task
from structgen.extraction.summary import Summary, TooManyErrorsError
from structgen.generation.interface import model_name

# This is the version of the summary that --json prints.
FORMAT_VERSION = 1
# The command exits with this status if it stops at --max-errors, or if every row fails.
TOO_MANY_ERRORS = 1


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input",
        metavar="INPUT",
        help="JSON Lines, JSON, CSV, TSV, Parquet, XLSX, a document, a folder, or - for standard input",
    )
    parser.add_argument(
        "--out", metavar="FILE", required=True, help="ends in .jsonl, .csv, .parquet or .xlsx"
    )
    outputs.add_flags(parser, whitespace="spaced", json_only=True)
    models.add_template(parser)
    models.add_flags(parser, shown="fields")
    models.add_budget(parser)
    parser.add_argument("--confidence", action="store_true", help="add the model's probability of each value")
    parser.add_argument(
        "--workers", metavar="N", type=models.count, help="run N models on a running Ray cluster"
    )
    parser.add_argument(
        "--keep",
        metavar="NAME",
        action="append",
        default=[],
        help="carry this input column to the output; repeat it",
    )
    group = parser.add_argument_group("for a job that runs again and again")
    group.add_argument(
        "--update", action="store_true", help="do only new or changed rows, and drop those that are gone"
    )
    group.add_argument(
        "--redo", metavar="errors,forced", help="do these rows again, with any model and options"
    )
    group.add_argument(
        "--max-errors", metavar="N", type=_error_limit, help="stop past this count, or a share such as 5%%"
    )
    group.add_argument("--json", action="store_true", help="print the summary as JSON")


def _error_limit(text: str) -> float:
    with contextlib.suppress(ValueError):
        if text.isdecimal():
            return int(text)
        if 0 <= (share := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) <= 1:
            return share
    raise argparse.ArgumentTypeError(f"{text!r} is not a count, such as 10, or a share, such as 0.05 or 5%")


def run(arguments: argparse.Namespace) -> tuple[int, str | None]:
    schema = outputs.checked(outputs.constraint_from(arguments))
    load_options = models.load_options(arguments, arguments.backend)
    keep = [name.strip() for names in arguments.keep for name in names.split(",")]
    plan = models.plan_from(arguments, schema, models.call_options(arguments), arguments.confidence, keep)

    def extractor(tasks: Iterator[Task]) -> Iterator[dict[str, Any]]:
        if arguments.workers:
            return on_ray.records_on_ray(tasks, arguments.workers, arguments.model, load_options, plan)
        model = structgen.load(arguments.model, **load_options)
        records = pipeline.records_for(model, plan, plan.call_on(model), tasks)
        return (record.to_dict() for record in records)

    of_the_model = {"dtype": arguments.dtype} if arguments.dtype else {}
    options = to_file.RunOptions(
        models.input_options(arguments), arguments.update, arguments.redo, arguments.max_errors, of_the_model
    )
    try:
        summary = to_file.run(
            extractor, model_name(arguments.model), arguments.input, plan, arguments.out, options
        )
    except TooManyErrorsError as error:
        print(f"structgen: {error}", file=sys.stderr)
        return TOO_MANY_ERRORS, _as_json(error.summary, is_complete=False) if arguments.json else None
    print(_in_words(arguments, summary), file=sys.stderr)
    # The count 1 equals the share 1.0, so the type has to tell them apart.
    allows_all = isinstance(arguments.max_errors, float) and arguments.max_errors == 1
    status = TOO_MANY_ERRORS if summary.errors == summary.rows and not allows_all else 0
    return status, _as_json(summary, is_complete=True) if arguments.json else None


def _as_json(summary: Summary, is_complete: bool) -> str:
    return json.dumps({"version": FORMAT_VERSION, "complete": is_complete, **dataclasses.asdict(summary)})


def _in_words(arguments: argparse.Namespace, summary: Summary) -> str:
    is_update = arguments.update or arguments.redo
    return (
        f"{arguments.out}: {summary.rows:,} rows, {summary.errors:,} with an error, "
        f"{summary.closed_by_budget:,} closed by the token budget, "
        f"{summary.forced:,} with a value that structgen chose or cut"
    ) + (f"; {summary.generated:,} generated, {summary.removed:,} removed" if is_update else "")

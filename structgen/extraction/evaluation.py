"""Runs rows that have an expected value, with the constraint or without, and scores the outputs."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import statistics
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from structgen.compilers import interface
from structgen.compilers.constraints import JsonSchema
from structgen.errors import ContextLengthExceededError, OutputError, UsageError
from structgen.extraction import pipeline, scores
from structgen.extraction.readers import open_rows
from structgen.extraction.rows import Template, field_of
from structgen.generation.interface import Model, Options, Output, Request, confidences
from structgen.progress import with_progress

EXPECTED_FIELD = "expected"


class Example(NamedTuple):
    """A row's prompt, and the fields that its output should have."""

    prompt: str
    expected: dict[str, Any]


def read_examples(source: str | os.PathLike[str], template: Template, limit: int | None) -> list[Example]:
    """A row that can't be used is an error here, since leaving it out would change the scores."""
    examples = []
    with open_rows(source, [*template.fields, EXPECTED_FIELD]) as read:
        for number, row in enumerate(itertools.islice(read(), limit), 1):
            task = template.task(row, number)
            try:
                if task.error:
                    raise KeyError(task.error)
                expected = field_of(row if isinstance(row, Mapping) else {}, EXPECTED_FIELD)
                # In a table, the expected value is JSON in a cell.
                if isinstance(expected, str) and expected.lstrip().startswith(("{", "[")):
                    expected = json.loads(expected)
            except (KeyError, ValueError) as error:
                raise UsageError(f"can't use row {number} of {source}: {error.args[0]}") from None
            examples.append(Example(task.prompt, scores.fields_of(expected)))
    if not examples:
        raise UsageError(f"{source} has no rows")
    return examples


def _judged(schema: JsonSchema, text: str) -> tuple[Any, bool]:
    """A text's value, and whether it is valid. The judge is `jsonschema` or the type, and never the mask."""

    def is_valid(value: Any) -> bool:
        with contextlib.suppress(OutputError):
            interface.parse_value(schema, json.dumps(value))
            return interface.has_python_types(schema) or interface.violations(schema, value) == []
        return False

    return scores.fair_parse(text, is_valid)


def evaluate(
    model: Model,
    examples: list[Example],
    schema: JsonSchema,
    options: Options,
    free_text: Collection[str],
    is_constrained: bool,
) -> dict[str, Any]:
    """The scores and the speed of one run over the examples."""
    call, beams = pipeline.call_for(model, schema, options), options.get("beams") or 1

    def request_for(example: Example) -> Request | None:
        try:
            request = call.value_request(example.prompt, beams)
        except ContextLengthExceededError:
            return None
        return request if is_constrained else replace(request, guide=None, repairs=False)

    began = time.perf_counter()
    ended = pipeline.in_order(model, examples, request_for)
    results: list[list[Output]] = []
    latencies: list[float] = []
    for _, job in with_progress(ended, total=len(examples), unit="row"):
        results.append(job.result() if job else [])
        if job:
            latencies.append(job.ended - job.began)
    seconds, expected = time.perf_counter() - began, [example.expected for example in examples]
    judged = [
        [_judged(schema, own[beam].text if beam < len(own) else "") for own in results]
        for beam in range(beams)
    ]
    by_beam = [scores.score(outputs, expected, free_text) for outputs in judged]
    # Repair has the log-probs at hand. A run without it doesn't ask for them, since that would slow it down.
    leaves = [confidences(own[0]) if own and is_constrained else {} for own in results]
    with_leaves = [(value, own) for (value, _), own in zip(judged[0], leaves, strict=True)]
    latencies.sort()
    return {
        "rows": len(examples),
        "too_long": results.count([]),
        **by_beam[0],
        **({"beams": by_beam} if beams > 1 else {}),
        "confidence_auc": scores.confidence_auc(with_leaves, expected, free_text),
        "latency_seconds": {
            "mean": statistics.fmean(latencies or [0]),
            **{f"p{rank}": (latencies or [0])[len(latencies) * rank // 100] for rank in (50, 95)},
        },
        "tokens_per_second": sum(len(own[0].token_ids) for own in results if own) / seconds,
        "rows_per_second": len(examples) / seconds,
    }

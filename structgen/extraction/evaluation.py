"""Runs rows that have an expected value, with the constraint or without, and scores the outputs."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import statistics
import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from structgen.compilers import interface, sourcing
from structgen.compilers.constraints import JsonSchema
from structgen.compilers.quotes import places
from structgen.compilers.quotes.source_text import ANY_SOURCE, SourceText
from structgen.errors import ContextLengthExceededError, OutputError, UnsatisfiableError, UsageError
from structgen.extraction import overlap_scores, pipeline, scores
from structgen.extraction.chunks import Splitter
from structgen.extraction.comparison import Comparer
from structgen.extraction.examples import EXPECTED_FIELD, converted, expected_of
from structgen.extraction.input_options import InputOptions
from structgen.extraction.overlap_scores import Span
from structgen.extraction.plan import Plan
from structgen.extraction.readers import open_rows
from structgen.extraction.rows import SPANS_FIELD, Task, field_of
from structgen.generation.interface import Model, Output, Request, confidences, core_of
from structgen.progress import with_progress


class Case(NamedTuple):
    """A row's task, the fields that its output should have, and its quotes' offsets if it lists them."""

    task: Task
    expected: dict[str, Any]
    spans: list[Span] | None


class _Judged(NamedTuple):
    """The value that was found in an output, whether it is valid, and the places of its quotes."""

    value: Any
    is_valid: bool
    quotes: places.Places

    def fields(self) -> dict[str, Any]:
        return {} if self.value is scores.UNREADABLE else scores.fields_of(self.value)


def _spans_of(row: Any) -> list[Span] | None:
    """A row's own column of that name may hold anything else, and is then left alone."""
    with contextlib.suppress(KeyError, TypeError, ValueError):
        spans = field_of(row, SPANS_FIELD)
        return [
            (int(start), int(end)) for start, end in (json.loads(spans) if isinstance(spans, str) else spans)
        ]
    return None


def read_cases(
    source: str | os.PathLike[str], plan: Plan, limit: int | None, reading: InputOptions | None = None
) -> list[Case]:
    """A row that can't be used is an error here, since leaving it out would change the scores."""
    assert isinstance(plan.constraint, JsonSchema)
    cases, template = [], plan.template
    with open_rows(source, [*template.wanted, EXPECTED_FIELD], (), reading) as read:
        for number, row in enumerate(itertools.islice(read(), limit), 1):
            task = template.task(row, number)
            try:
                if task.error:
                    raise KeyError(task.error)
                expected = expected_of(row)
            except (KeyError, ValueError) as error:
                raise UsageError(f"can't use row {number} of {source}: {error.args[0]}") from None
            if plan.has_quotes:
                expected = converted(expected, plan.constraint, SourceText(task.source, plan.locale))
            cases.append(Case(task, scores.fields_of(expected), _spans_of(row)))
    if not cases:
        raise UsageError(f"{source} has no rows")
    return cases


def _judged(plan: Plan, task: Task, text: str) -> _Judged:
    """The judge is `jsonschema` or the type, with a search of the source for quotes, and never the mask."""
    assert isinstance(plan.constraint, JsonSchema)
    schema = sourcing.with_source(plan.constraint, SourceText(task.source, plan.locale))

    def is_valid(value: Any) -> bool:
        with contextlib.suppress(OutputError):
            interface.parse_value(schema, json.dumps(value))
            return interface.has_python_types(schema) or interface.violations(schema, value) == []
        return False

    value, valid = scores.fair_parse(text, is_valid)
    if not valid or not plan.has_quotes:
        return _Judged(value, valid, {})
    grounded = sourcing.grounded(schema, json.dumps(value))
    return _Judged(places.as_plain_data(grounded), True, places.flattened(grounded, grounded)[1])


def _scores(
    judged: list[_Judged], cases: list[Case], free_text: Collection[str], has_quotes: bool, comparer: Comparer
) -> dict[str, Any]:
    expected = [case.expected for case in cases]
    fields = [own.fields() for own in judged]
    spans = [[(place["start"], place["end"]) for place in own.quotes.values()] for own in judged]
    return {
        **scores.score([own[:2] for own in judged], expected, free_text, comparer),
        "f1": overlap_scores.f1_by_field(fields, expected),
        "spans": overlap_scores.span_scores(spans, [case.spans for case in cases]) if has_quotes else None,
    }


def _misses(
    judged: list[_Judged], cases: list[Case], free_text: Collection[str], comparer: Comparer
) -> Iterator[dict[str, Any]]:
    for own, case in zip(judged, cases, strict=True):
        fields = own.fields()
        for name, wanted in case.expected.items():
            outcome = scores.outcome_of(own.value, name, fields.get(name), wanted, comparer)
            if outcome != "right" and name not in free_text:
                yield {
                    "id": case.task.id,
                    "field": name,
                    "outcome": outcome,
                    "expected": wanted,
                    "got": fields.get(name),
                }


def evaluate(
    model: Model, plan: Plan, cases: list[Case], free_text: Collection[str], is_constrained: bool
) -> dict[str, Any]:
    """The scores and the speed of one run over the cases."""
    call, beams = plan.call_on(model), plan.options.get("beams") or 1
    splitter = Splitter(plan, call, core_of(model).prompter)
    long = {
        at: case.task for at, case in enumerate(cases) if is_constrained and splitter.chunks_of(case.task)
    }
    too_long: list[int] = []

    def request_for(at: int) -> Request | None:
        task = cases[at].task
        try:
            own = call.quoting(SourceText(task.source, plan.locale) if is_constrained else ANY_SOURCE)
            request = None if at in long else own.value_request(task.prompt, beams)
        except ContextLengthExceededError:
            too_long.append(at)
            return None
        except UnsatisfiableError:  # The text lacks a quote that the schema requires.
            return None
        return request if is_constrained or not request else replace(request, guide=None, repairs=False)

    began = time.perf_counter()
    results: list[list[Output]] = []
    latencies: list[float] = []
    for _, job in with_progress(
        pipeline.in_order(model, range(len(cases)), request_for), total=len(cases), unit="row"
    ):
        results.append(job.result() if job else [])
        if job:
            latencies.append(job.ended - job.began)
    token_seconds = time.perf_counter() - began
    merged = dict(zip(long, pipeline.records_for(model, plan, call, long.values()), strict=True))
    seconds = time.perf_counter() - began

    def judged_at(at: int, beam: int) -> _Judged:
        if at in merged and merged[at].error is None:
            return _Judged(merged[at].to_dict()["value"], True, merged[at].quotes)
        return _judged(plan, cases[at].task, results[at][beam].text if beam < len(results[at]) else "")

    assert isinstance(plan.constraint, JsonSchema)
    comparer = Comparer(interface.outline_of(plan.constraint))
    judged = [[judged_at(at, beam) for at in range(len(cases))] for beam in range(beams)]
    by_beam = [_scores(own, cases, free_text, plan.has_quotes, comparer) for own in judged]
    # Repair has the log-probs at hand. A run without it doesn't ask for them, since that would slow it down.
    leaves = [confidences(own[0]) if own and is_constrained else {} for own in results]
    with_leaves = [(own.value, shares) for own, shares in zip(judged[0], leaves, strict=True)]
    latencies.sort()
    return {
        "rows": len(cases),
        "too_long": len(too_long),
        **by_beam[0],
        **({"beams": by_beam} if beams > 1 else {}),
        "confidence_auc": scores.confidence_auc(
            with_leaves, [case.expected for case in cases], free_text, comparer
        ),
        "latency_seconds": {
            "mean": statistics.fmean(latencies or [0]),
            **{f"p{rank}": (latencies or [0])[len(latencies) * rank // 100] for rank in (50, 95)},
        },
        "tokens_per_second": sum(len(own[0].token_ids) for own in results if own) / token_seconds,
        "rows_per_second": len(cases) / seconds,
        "misses": list(_misses(judged[0], cases, free_text, comparer)),
    }

"""Score extraction on rows that have "text" and "expected"."""

from __future__ import annotations

import argparse
import json
import statistics
import sys
from typing import Any

import structgen
from structgen.cli import models, outputs
from structgen.errors import UsageError
from structgen.extraction import evaluation, scores
from structgen.extraction.rows import Template

# Of the JSON report.
FORMAT_VERSION = 1
BELOW_THRESHOLD = 1

_THRESHOLDS = {"valid": "the share of valid outputs", "accuracy": "field accuracy", "rouge_l": "mean ROUGE-L"}


def _share(text: str) -> float:
    if not 0 <= (share := float(text)) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not from 0 to 1")
    return share


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="any input of extract, with a field named expected")
    outputs.add_flags(parser, whitespace="spaced", json_only=True)
    models.add_template(parser)
    models.add_flags(parser, shown="fields", backends="append")
    models.add_budget(parser)
    parser.add_argument("--beams", metavar="N", type=models.count, help="search, and score each of N beams")
    parser.add_argument("--limit", metavar="N", type=models.count, help="only the first N rows")
    parser.add_argument("--free-text", metavar="FIELD", action="append", help="score it by ROUGE; repeat it")
    parser.add_argument("--constrained-only", action="store_true", help="leave the unconstrained side out")
    parser.add_argument("--json", action="store_true", help="print JSON, not a table")
    group = parser.add_argument_group("thresholds, from 0 to 1, under which the exit status is 1")
    for name, meaning in _THRESHOLDS.items():
        group.add_argument(f"--min-{name.replace('_', '-')}", metavar="X", type=_share, help=meaning)


def run(arguments: argparse.Namespace) -> tuple[int, str]:
    schema = outputs.checked(outputs.constraint_from(arguments))
    assert isinstance(schema, structgen.JsonSchema)
    template = Template(arguments.instruction, arguments.text_field)
    examples = evaluation.read_examples(arguments.data, template, arguments.limit)
    free_text = _free_text(arguments, [example.expected for example in examples])
    options = models.call_options(arguments) | {"beams": arguments.beams}
    backends = list(dict.fromkeys(arguments.backend or [None]))
    sides = {}
    for backend in backends:
        model = structgen.load(arguments.model, **models.load_options(arguments, backend))
        kinds = {backend: True} if len(backends) > 1 else {"constrained": True, "unconstrained": False}
        for name, is_constrained in kinds.items():
            if is_constrained or not arguments.constrained_only:
                sides[name] = evaluation.evaluate(model, examples, schema, options, free_text, is_constrained)
        del model  # the next one may need its memory
    failures = [
        f for name, side in sides.items() if name != "unconstrained" for f in _failures(name, side, arguments)
    ]
    for failure in failures:
        print(f"structgen: {failure}", file=sys.stderr)
    report = {"version": FORMAT_VERSION, "model": arguments.model, "sides": sides}
    return BELOW_THRESHOLD if failures else 0, json.dumps(report, indent=2) if arguments.json else _table(
        sides
    )


def _free_text(arguments: argparse.Namespace, expected: list[dict[str, Any]]) -> list[str]:
    names = {name for fields in expected for name in fields}
    free_text: list[str] = arguments.free_text or scores.free_text_fields(expected)
    if unknown := set(free_text) - names:
        raise UsageError(f"no row expects the field {min(unknown)!r}, only {sorted(names)!r:.300}")
    if arguments.min_rouge_l is not None and not free_text:
        raise UsageError("--min-rouge-l needs a field of free text. Name one with --free-text.")
    if arguments.min_accuracy is not None and names <= set(free_text):
        raise UsageError("--min-accuracy needs a field that is not free text. Use --min-rouge-l.")
    if free_text:
        scores.rouge_scorer()  # so that a missing package shows before the run
    return free_text


def _failures(name: str, side: dict[str, Any], arguments: argparse.Namespace) -> list[str]:
    found = side | {"rouge_l": statistics.fmean([own["rougeL"] for own in side["rouge"].values()] or [0])}
    return [
        f"{name}: {meaning} is {found[key]:.3f}, under {least}"
        for key, meaning in _THRESHOLDS.items()
        if (least := getattr(arguments, f"min_{key}")) is not None and found[key] < least
    ]


def _quality(side: dict[str, Any]) -> dict[str, str]:
    cells = {"valid": f"{side['valid']:.1%}"}
    cells |= {"field accuracy": f"{side['accuracy']:.1%}"} if side["fields"] else {}
    cells |= {f"  {name}": f"{share:.1%}" for name, share in side["fields"].items()}
    for name, own in side["rouge"].items():
        cells |= {f"{name}, ROUGE-{kind[-1]}": f"{100 * value:.1f}" for kind, value in own.items()}
    return cells


def _table(sides: dict[str, dict[str, Any]]) -> str:
    columns = {}
    for name, side in sides.items():
        cells = {"rows": str(side["rows"]), "too long": str(side["too_long"]), **_quality(side)}
        cells |= {f"latency {kind}, s": f"{value:.2f}" for kind, value in side["latency_seconds"].items()}
        cells |= {"tokens/s": f"{side['tokens_per_second']:.1f}", "rows/s": f"{side['rows_per_second']:.2f}"}
        columns[name] = cells
        columns |= {
            f"{name}, beam {n}": _quality(beam) for n, beam in enumerate(side.get("beams", [])[1:], 2)
        }
    labels = list(next(iter(columns.values())))
    width = max(map(len, labels))
    lines = [" " * width + "".join(f"  {name:>8}" for name in columns)]
    for label in labels:
        row = (f"  {cells.get(label, ''):>{max(len(name), 8)}}" for name, cells in columns.items())
        lines.append((label.ljust(width) + "".join(row)).rstrip())
    return "\n".join(lines)

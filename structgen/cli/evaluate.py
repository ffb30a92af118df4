"""Score extraction on rows that have "text" and "expected"."""

from __future__ import annotations

import argparse
import json
import statistics
import sys
from pathlib import Path
from typing import Any

import structgen
from structgen.cli import models, outputs
from structgen.errors import UsageError
from structgen.extraction import evaluation, scores
from structgen.extraction.plan import Plan
from structgen.extraction.run_files import json_line

# This is the version of the report that --json prints, and of each line that --misses writes.
FORMAT_VERSION = 1
_MISSES_START = f'{{"version": {FORMAT_VERSION}, "side": '.encode()
# The command exits with this status if a score is under its threshold.
BELOW_THRESHOLD = 1

# Each of these scores has a flag, such as --min-valid, and is described by these words.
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
    parser.add_argument(
        "--misses", metavar="FILE", type=Path, help="write each field that is not right, as JSON Lines"
    )
    parser.add_argument("--json", action="store_true", help="print JSON, not a table")
    group = parser.add_argument_group("thresholds, from 0 to 1, under which the exit status is 1")
    for name, meaning in _THRESHOLDS.items():
        group.add_argument(f"--min-{name.replace('_', '-')}", metavar="X", type=_share, help=meaning)


def run(arguments: argparse.Namespace) -> tuple[int, str]:
    schema = outputs.checked(outputs.constraint_from(arguments))
    plan = models.plan_from(arguments, schema, models.call_options(arguments) | {"beams": arguments.beams})
    cases = evaluation.read_cases(arguments.data, plan, arguments.limit, models.input_options(arguments))
    free_text = _free_text(arguments, [case.expected for case in cases])
    if arguments.misses:
        _check_can_hold_misses(arguments.misses)
    sides = _evaluate_sides(arguments, plan, cases, free_text)
    misses = [{"side": name, **miss} for name, side in sides.items() for miss in side.pop("misses")]
    if arguments.misses:
        _write_misses(arguments.misses, [miss for miss in misses if miss["side"] != "unconstrained"])
    failures = []
    for name, side in sides.items():
        if name != "unconstrained":
            failures += _failures(name, side, arguments)
    for failure in failures:
        print(f"structgen: {failure}", file=sys.stderr)
    status = BELOW_THRESHOLD if failures else 0
    if arguments.json:
        report = {"version": FORMAT_VERSION, "model": arguments.model, "sides": sides}
        return status, json.dumps(report, indent=2)
    return status, _table(sides)


def _check_can_hold_misses(path: Path) -> None:
    """An earlier file of misses is replaced, and no other. A bad name shows before the model is loaded."""
    if path.suffix.lower() != ".jsonl":
        raise UsageError(f"--misses writes JSON Lines, so its name must end in .jsonl, and {path} does not")
    try:
        with path.open("a+b") as file:
            file.seek(0)
            if not _MISSES_START.startswith(file.read(len(_MISSES_START))):
                raise UsageError(f"{path} exists, and is not a list of misses. Choose another name.")
    except OSError as error:
        raise UsageError(f"can't write {path}: {error.strerror}") from None


def _write_misses(path: Path, misses: list[dict[str, Any]]) -> None:
    try:
        path.write_bytes(b"".join(json_line({"version": FORMAT_VERSION, **miss}) for miss in misses))
    except OSError as error:
        raise UsageError(f"can't write {path}: {error.strerror}") from None


def _evaluate_sides(
    arguments: argparse.Namespace,
    plan: Plan,
    cases: list[evaluation.Case],
    free_text: list[str],
) -> dict[str, dict[str, Any]]:
    """Scores each side of the comparison, by its name.

    With several backends, each is a side. With one, the sides are its constrained and unconstrained runs.
    """
    backends = list(dict.fromkeys(arguments.backend or [None]))
    load_options = {backend: models.load_options(arguments, backend) for backend in backends}
    sides = {}
    for backend in backends:
        model = structgen.load(arguments.model, **load_options[backend])
        kinds = {backend: True} if len(backends) > 1 else {"constrained": True, "unconstrained": False}
        for name, is_constrained in kinds.items():
            if is_constrained or not arguments.constrained_only:
                sides[name] = evaluation.evaluate(model, plan, cases, free_text, is_constrained)
        # The next backend's model may need this one's memory.
        del model
    return sides


def _free_text(arguments: argparse.Namespace, expected: list[dict[str, Any]]) -> list[str]:
    """The fields to score by ROUGE. A flag that doesn't fit them is refused before a model is loaded."""
    names = {name for fields in expected for name in fields}
    free_text: list[str] = arguments.free_text or scores.free_text_fields(expected)
    if unknown := set(free_text) - names:
        raise UsageError(f"no row expects the field {min(unknown)!r}, only {sorted(names)!r:.300}")
    if arguments.min_rouge_l is not None and not free_text:
        raise UsageError("--min-rouge-l needs a field of free text. Name one with --free-text.")
    if arguments.min_accuracy is not None and names <= set(free_text):
        raise UsageError("--min-accuracy needs a field that is not free text. Use --min-rouge-l.")
    if free_text:
        # Making a scorer now shows a missing package before the run, not after it.
        scores.rouge_scorer()
    return free_text


def _failures(name: str, side: dict[str, Any], arguments: argparse.Namespace) -> list[str]:
    """A message for each threshold that one side's scores are under."""
    rouge_ls = [rouges["rougeL"] for rouges in side["rouge"].values()]
    found = side | {"rouge_l": statistics.fmean(rouge_ls) if rouge_ls else 0}
    failures = []
    for key, meaning in _THRESHOLDS.items():
        least = getattr(arguments, f"min_{key}")
        if least is not None and found[key] < least:
            failures.append(f"{name}: {meaning} is {found[key]:.3f}, under {least}")
    return failures


def _quality_cells(side: dict[str, Any]) -> dict[str, str]:
    """The table's cells for the scores of a side or of one beam, by the labels of their lines."""
    cells = {"valid": f"{side['valid']:.1%}"}
    if side["fields"]:
        cells["field accuracy"] = f"{side['accuracy']:.1%}"
    for name, share in side["fields"].items():
        cells[f"  {name}"] = f"{share:.1%}"
        counts = side["outcomes"][name]
        cells[f"    {name}: wrong/missing/invented"] = "{wrong}/{missing}/{invented}".format_map(counts)
    for name, share in side["f1"].items():
        cells[f"{name}, F1"] = f"{100 * share:.1f}"
    for kind, share in (side["spans"] or {}).items():
        cells[f"spans, {kind.replace('f1', 'F1')}"] = f"{100 * share:.1f}"
    for name, rouges in side["rouge"].items():
        for kind, value in rouges.items():
            cells[f"{name}, ROUGE-{kind.removeprefix('rouge')}"] = f"{100 * value:.1f}"
    return cells


def _side_cells(side: dict[str, Any]) -> dict[str, str]:
    cells = {"rows": str(side["rows"]), "too long": str(side["too_long"]), **_quality_cells(side)}
    if side["confidence_auc"] is not None:
        cells["confidence, ROC area"] = f"{side['confidence_auc']:.2f}"
    for kind, seconds in side["latency_seconds"].items():
        cells[f"latency {kind}, s"] = f"{seconds:.2f}"
    cells["tokens/s"] = f"{side['tokens_per_second']:.1f}"
    cells["rows/s"] = f"{side['rows_per_second']:.2f}"
    return cells


def _table(sides: dict[str, dict[str, Any]]) -> str:
    """The report as text, with a column for each side and for each of its beams after the best."""
    columns = {}
    for name, side in sides.items():
        columns[name] = _side_cells(side)
        for number, beam in enumerate(side.get("beams", [])[1:], 2):
            columns[f"{name}, beam {number}"] = _quality_cells(beam)
    labels = list(next(iter(columns.values())))
    label_width = max(map(len, labels))
    widths = {name: max(len(name), 8, *map(len, cells.values())) for name, cells in columns.items()}
    lines = [["".ljust(label_width), *(name.rjust(widths[name]) for name in columns)]]
    for label in labels:
        row = [cells.get(label, "").rjust(widths[name]) for name, cells in columns.items()]
        lines.append([label.ljust(label_width), *row])
    return "\n".join("  ".join(line).rstrip() for line in lines)

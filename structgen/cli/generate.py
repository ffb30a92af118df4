"""Write one output that fits a constraint."""

from __future__ import annotations

import argparse
import json

import structgen
from structgen.cli import models, outputs
from structgen.compilers.sourcing import dumped_with_places
from structgen.errors import warn
from structgen.files import read_text


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prompt", metavar="PROMPT", help="the prompt, or - to read it from standard input")
    outputs.add_flags(parser)
    models.add_flags(parser, shown="full")
    models.add_budget(parser)


def run(arguments: argparse.Namespace) -> tuple[int, str]:
    constraint = outputs.checked(outputs.constraint_from(arguments))
    prompt = read_text("-") if arguments.prompt == "-" else arguments.prompt
    model = structgen.load(arguments.model, **models.load_options(arguments, arguments.backend))
    value = model.generate(prompt, constraint, **models.call_options(arguments))
    if not isinstance(constraint, structgen.JsonSchema):
        return 0, str(value)
    data, quotes = dumped_with_places(constraint, value, "")
    for pointer, place in quotes.items():
        if place.get("ambiguous"):
            warn(
                UserWarning(
                    f"{place['text']!r} is ambiguous, at {pointer or 'the value'}. --locale may settle it."
                )
            )
    return 0, json.dumps(data, ensure_ascii=False)

"""Write one output that fits a constraint."""

from __future__ import annotations

import argparse
import json

import structgen
from structgen.cli import models, outputs
from structgen.compilers.interface import dumped_value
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
    return 0, json.dumps(dumped_value(constraint, value, ""), ensure_ascii=False)

"""Write one HTML page that shows each document of an extraction beside its values."""

from __future__ import annotations

import argparse
import math
import sys
from pathlib import Path

from structgen.cli import models
from structgen.extraction.review.page import write_page
from structgen.extraction.rows import Template


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("records", metavar="OUT", type=Path, help="the file that `structgen extract` wrote")
    parser.add_argument("--input", metavar="INPUT", required=True, help="the input of that run")
    models.add_input(parser)
    parser.add_argument("--out", metavar="PAGE", type=Path, help="default: OUT with the suffix .html")
    parser.add_argument(
        "--unsure",
        metavar="X",
        type=_probability,
        default=0.5,
        help="a value is unsure if its confidence is under X (default: %(default)s)",
    )


def _probability(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 1, such as 0.8")
    return number


def run(arguments: argparse.Namespace) -> tuple[int, None]:
    template, reading = (
        Template(None, arguments.text_field, arguments.id_field),
        models.input_options(arguments),
    )
    page, entries = write_page(
        arguments.records, arguments.input, template, reading, arguments.out, arguments.unsure
    )
    marked = sum(bool(entry["marks"]) for entry in entries)
    print(f"{page}: {len(entries):,} records, {marked:,} with a mark or an error", file=sys.stderr)
    return 0, None

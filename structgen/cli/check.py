"""Say why a text is rejected, or what is enforced."""

from __future__ import annotations

import argparse

import structgen
from structgen.cli import outputs
from structgen.files import read_text

REJECTED = 1


def add_flags(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("text", metavar="TEXT", nargs="?", help="without one, lists what the schema enforces")
    source.add_argument("--file", metavar="FILE", help="read the text from a file, or - for standard input")
    outputs.add_flags(parser)


def run(arguments: argparse.Namespace) -> tuple[int, str]:
    constraint = outputs.constraint_from(arguments)
    is_json = isinstance(constraint, structgen.JsonSchema)
    if arguments.text is None and arguments.file is None:
        report = structgen.check(constraint)
        return 0, str(report) if is_json else "enforced in full"
    text = arguments.text
    if arguments.file is not None:  # editors end a file with a line break
        saved = read_text(arguments.file)
        text = saved.strip(" \t\r\n") if is_json else saved.removesuffix("\n").removesuffix("\r")
        text = saved if structgen.check(constraint, saved) else text
    verdict = structgen.check(constraint, text)
    return 0 if verdict else REJECTED, str(verdict)

"""Say why a text is rejected, or what is enforced."""

from __future__ import annotations

import argparse

import structgen
from structgen.cli import outputs
from structgen.compilers.base import Constraint
from structgen.files import read_text

# The command exits with this status if the constraint rejects the text.
REJECTED = 1


def add_flags(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("text", metavar="TEXT", nargs="?", help="without one, lists what the schema enforces")
    source.add_argument("--file", metavar="FILE", help="read the text from a file, or - for standard input")
    outputs.add_flags(parser)


def run(arguments: argparse.Namespace) -> tuple[int, str]:
    constraint = outputs.constraint_from(arguments)
    if arguments.text is None and arguments.file is None:
        report = structgen.check(constraint)
        return 0, (str(report) if isinstance(constraint, structgen.JsonSchema) else "enforced in full")
    text = arguments.text if arguments.file is None else _text_in(arguments.file, constraint)
    verdict = structgen.check(constraint, text)
    return (0 if verdict else REJECTED), str(verdict)


def _text_in(name: str, constraint: Constraint) -> str:
    """A file's text. Editors end a file with a line break, which is dropped unless the text fits with it."""
    saved = read_text(name)
    if structgen.check(constraint, saved):
        return saved
    if isinstance(constraint, structgen.JsonSchema):
        return saved.strip(" \t\r\n")
    return saved.removesuffix("\n").removesuffix("\r")

"""Parses the command line, and turns errors into short messages."""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import structgen
from structgen.cli import outputs
from structgen.compilers.base import Constraint
from structgen.compilers.constraints import JsonSchema
from structgen.files import read_text
from structgen.generation.loading import DEFAULT_MODEL

REJECTED, FAILED, INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(
                f"structgen: warning: {message}", file=sys.stderr
            )
            status: int = arguments.run(arguments)
            return status
    except structgen.StructgenError as error:
        print(f"structgen: {error}", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="structgen", description=structgen.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=structgen.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    generate = commands.add_parser(
        "generate", help="write one output that fits a constraint", allow_abbrev=False
    )
    generate.add_argument("prompt", metavar="PROMPT", help="the prompt, or - to read it from standard input")
    outputs.add_flags(generate)
    generate.add_argument("--model", metavar="M", default=DEFAULT_MODEL, help="default: %(default)s")
    generate.add_argument(
        "--max-tokens", metavar="N", type=int, help="the output is complete within N tokens"
    )
    generate.set_defaults(run=_generate)

    check = commands.add_parser(
        "check", help="say why a text is rejected, or what is enforced", allow_abbrev=False
    )
    source = check.add_mutually_exclusive_group()
    source.add_argument("text", metavar="TEXT", nargs="?", help="without one, lists what the schema enforces")
    source.add_argument("--file", metavar="FILE", help="read the text from a file, or - for standard input")
    outputs.add_flags(check)
    check.set_defaults(run=_check)
    return parser


def _generate(arguments: argparse.Namespace) -> int:
    # Only the value goes to standard output, whatever the user's module or a library prints.
    with contextlib.redirect_stdout(sys.stderr):
        constraint = outputs.constraint_from(arguments)
        for keyword in structgen.check(constraint).relaxed:  # and a bad constraint fails before a download
            print(f"structgen: warning: going on without {keyword}", file=sys.stderr)
        prompt = read_text("-") if arguments.prompt == "-" else arguments.prompt
        value = structgen.load(arguments.model).generate(prompt, constraint, max_tokens=arguments.max_tokens)
    print(_as_text(constraint, value))
    return 0


def _as_text(constraint: Constraint, value: Any) -> str:
    if not isinstance(constraint, JsonSchema):
        return str(value)
    if constraint._adapter:
        value = constraint._adapter.dump_python(value, mode="json", by_alias=True)
    return json.dumps(value, ensure_ascii=False)


def _check(arguments: argparse.Namespace) -> int:
    constraint = outputs.constraint_from(arguments)
    if arguments.text is None and arguments.file is None:
        report = structgen.check(constraint)
        print(report if isinstance(constraint, JsonSchema) else "enforced in full")
        return 0
    text = arguments.text
    if arguments.file is not None:  # editors end a file with a line break
        text = read_text(arguments.file)
        text = (
            text.strip(" \t\r\n")
            if isinstance(constraint, JsonSchema)
            else text.removesuffix("\n").removesuffix("\r")
        )
    verdict = structgen.check(constraint, text)
    print(verdict)
    return 0 if verdict else REJECTED

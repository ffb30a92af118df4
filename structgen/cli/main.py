"""Parses the command line, and turns errors into short messages."""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

import structgen
from structgen.cli import check, evaluate, extract, generate, serve

FAILED, INTERRUPTED = 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        # Only the result goes to standard output, whatever the user's module or a library prints.
        with warnings.catch_warnings(), contextlib.redirect_stdout(sys.stderr):
            warnings.showwarning = lambda message, *_, **__: print(
                f"structgen: warning: {message}", file=sys.stderr
            )
            status, result = arguments.run(arguments)
        if result is not None:
            print(result, flush=True)
        return int(status)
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
    # Each adds its flags, and runs to an exit status and what is to be printed.
    for module in (generate, check, extract, evaluate, serve):
        name, about = module.__name__.rpartition(".")[2], module.__doc__
        command = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        module.add_flags(command)
        command.set_defaults(run=module.run)
    return parser

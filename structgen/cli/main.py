"""The `structgen` program. It parses the command line, runs a command, and turns errors into short messages.

Each command is a module with two functions. `add_flags(parser)` declares its flags, and `run(arguments)`
returns the exit status and the text to print, or None for no text. The module's docstring is its help.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

import structgen
from structgen.cli import check, evaluate, extract, generate, review, serve

# These are exit statuses. A command itself returns 0, or 1 if its answer is no.
FAILED = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    # The hosts read these variables when they are imported, and would otherwise clutter the output.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        # Only the result goes to standard output, whatever the user's module or a library prints.
        with warnings.catch_warnings(), contextlib.redirect_stdout(sys.stderr):
            warnings.showwarning = _show_warning
            status, result = arguments.run(arguments)
        if result is not None:
            print(result, flush=True)
        return int(status)
    except structgen.StructgenError as error:
        print(f"structgen: {error}", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python flushes the output at exit, and would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"structgen: warning: {message}", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="structgen", description=structgen.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=structgen.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (generate, check, extract, review, evaluate, serve):
        name, about = module.__name__.rpartition(".")[2], module.__doc__
        command = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        module.add_flags(command)
        command.set_defaults(run=module.run)
    return parser

"""The flags that name a model and say how to prompt it, which the commands share."""

from __future__ import annotations

import argparse
from typing import Any

from structgen.generation.loading import BACKENDS, DEFAULT_MODEL
from structgen.generation.options import Options

SHOWN: dict[str, Any] = {"fields": "fields", "full": True, "none": False}


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def add_flags(parser: argparse.ArgumentParser, shown: str, backends: Any = "store") -> None:
    group = parser.add_argument_group("the model")
    group.add_argument("--model", metavar="M", default=DEFAULT_MODEL, help="default: %(default)s")
    if backends:
        group.add_argument("--backend", choices=BACKENDS, action=backends, help="default: transformers")
    group.add_argument("--batch-size", metavar="N", type=count, help="how many sequences run at once")
    group.add_argument(
        "--show-schema",
        choices=list(SHOWN),
        default=shown,
        help="what the model is shown; default: %(default)s",
    )


def add_budget(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--max-tokens", metavar="N", type=count, help="an output is complete within N tokens")


def add_template(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--text-field", metavar="NAME", default="text", help="default: %(default)s")
    parser.add_argument(
        "--instruction",
        metavar="TEXT",
        help="stands before the text or, with {field} in it, is the whole prompt",
    )


def load_options(arguments: argparse.Namespace, backend: str | None) -> dict[str, Any]:
    given = {"backend": backend, "batch_size": arguments.batch_size}
    return {name: value for name, value in given.items() if value}


def call_options(arguments: argparse.Namespace) -> Options:
    return {"max_tokens": arguments.max_tokens, "show_schema": SHOWN[arguments.show_schema]}

"""The flags that name a model and say how to prompt it, which the commands share."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any

from structgen.errors import UsageError
from structgen.extraction.input_options import InputOptions
from structgen.extraction.plan import Plan
from structgen.extraction.rows import Template
from structgen.generation.interface import BACKEND_NAMES, DEFAULT_MODEL, Options

# Each value of --show-schema stands for a value of the option `show_schema`.
SHOWN: dict[str, Any] = {"fields": "fields", "full": True, "none": False}
DTYPES = ("float32", "bfloat16", "float16")


def count(text: str) -> int:
    """Reads a flag's value that must be a whole number from 1."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def add_flags(parser: argparse.ArgumentParser, shown: str, backends: Any = "store") -> None:
    """`shown` is the default of --show-schema. `backends` is the action of --backend."""
    group = parser.add_argument_group("the model")
    group.add_argument("--model", metavar="M", default=DEFAULT_MODEL, help="default: %(default)s")
    group.add_argument("--backend", choices=BACKEND_NAMES, action=backends, help="default: transformers")
    group.add_argument("--batch-size", metavar="N", type=count, help="how many sequences run at once")
    group.add_argument("--device", metavar="D", help="cpu, cuda, cuda:1 or mps; default: the best there is")
    group.add_argument("--dtype", choices=DTYPES, help="default: float32 on a CPU, else the model's own")
    group.add_argument(
        "--no-prefix-cache", action="store_true", help="keep nothing of a prompt once its answer is done"
    )
    group.add_argument(
        "--show-schema",
        choices=list(SHOWN),
        default=shown,
        help="what the model is shown; default: %(default)s",
    )


def add_budget(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--max-tokens", metavar="N", type=count, help="an output is complete within N tokens")


def add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--text-field", metavar="NAME", default="text", help="default: %(default)s")
    parser.add_argument(
        "--id-field", metavar="NAME", help="the rows' key; default: id, or else the row's number"
    )
    parser.add_argument("--encoding", metavar="NAME", help="of the input's text files, such as cp1250")
    parser.add_argument("--whole-files", action="store_true", help="each file is one document, never a table")


def input_options(arguments: argparse.Namespace) -> InputOptions:
    return InputOptions(arguments.encoding, arguments.whole_files)


def add_template(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    parser.add_argument(
        "--instruction",
        metavar="TEXT",
        help="stands before the text or, with {field} in it, is the whole prompt",
    )
    parser.add_argument(
        "--examples", metavar="FILE", help='rows with "text" and "expected", to show the model'
    )
    parser.add_argument("--chunk-tokens", metavar="N", type=count, help="split a text of more than N tokens")


def plan_from(
    arguments: argparse.Namespace,
    output: Any,
    options: Options,
    confidence: bool = False,
    keep: Sequence[str] = (),
) -> Plan:
    """The extraction that the flags of `add_template` describe."""
    template = Template(arguments.instruction, arguments.text_field, arguments.id_field, keep)
    return Plan(
        output, template, options, confidence, arguments.examples, arguments.chunk_tokens, arguments.encoding
    )


def load_options(arguments: argparse.Namespace, backend: str | None) -> dict[str, Any]:
    given = {"backend": backend, "batch_size": arguments.batch_size, "dtype": arguments.dtype}
    if backend in (None, "transformers"):
        given |= {"device": arguments.device, "prefix_cache_bytes": 0 if arguments.no_prefix_cache else None}
    elif backend == "llama.cpp" and arguments.dtype:
        raise UsageError("a GGUF file has its own precision. Leave --dtype out.")
    elif arguments.device or arguments.no_prefix_cache:
        raise UsageError(
            f"--device and --no-prefix-cache are for transformers. {backend} sees to both itself."
        )
    return {name: value for name, value in given.items() if value is not None}


def call_options(arguments: argparse.Namespace) -> Options:
    return {"max_tokens": arguments.max_tokens, "show_schema": SHOWN[arguments.show_schema]}

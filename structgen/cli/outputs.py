"""Declares the flags that name a constraint, which the commands share, and makes the constraint from them."""

from __future__ import annotations

import argparse
import functools
import importlib
import os
import sys
from typing import Any, Literal

from structgen.cli.schema_file import read_schema
from structgen.compilers.base import Constraint
from structgen.compilers.constraints import DIALECTS, Choice, JsonSchema, Regex
from structgen.compilers.grammar.constraint import BUILTIN, Grammar
from structgen.errors import UsageError
from structgen.extraction.readers import read_one_text
from structgen.guides.check import check

DIALECT_HELP = 'read schemas as OpenAPI does, where "nullable": true allows null'
_JSON_OPTIONS = ("key_order", "whitespace", "unsupported", "dialect", "locale")


def add_flags(parser: argparse.ArgumentParser, whitespace: str = "flexible", json_only: bool = False) -> None:
    parser.set_defaults(default_whitespace=whitespace)
    kinds = parser.add_argument_group("the output (give one)").add_mutually_exclusive_group(required=True)
    kinds.add_argument("--schema", metavar="FILE", help="a JSON Schema, in JSON or YAML")
    kinds.add_argument("--type", metavar="MODULE:NAME", help="a Python type, such as models:Person")
    if not json_only:
        kinds.add_argument("--regex", metavar="R", help="a pattern, as in Python's re")
        kinds.add_argument("--choice", metavar="TEXT", action="append", help="one possible output; repeat it")
        kinds.add_argument("--grammar", metavar="FILE", help=f"Lark or GBNF, or one of {', '.join(BUILTIN)}")
        parser.add_argument_group("for --grammar").add_argument(
            "--lexer", choices=["any", "longest"], help="longest splits a text as Lark does; default: any"
        )
    options = parser.add_argument_group("for --schema and --type")
    options.add_argument("--key-order", choices=["declared", "any"], help="default: declared")
    options.add_argument(
        "--whitespace", choices=["flexible", "spaced", "compact"], help=f"default: {whitespace}"
    )
    options.add_argument("--unsupported", choices=["error", "relax"], help="default: error")
    options.add_argument("--dialect", choices=DIALECTS, help=DIALECT_HELP)
    options.add_argument(
        "--locale", metavar="NAME", help="how the source writes numbers and dates, such as de_DE"
    )
    if not json_only:
        options.add_argument("--source", metavar="FILE", help="the text that quotes come from")


def constraint_from(arguments: argparse.Namespace) -> Constraint:
    options = {name: value for name in _JSON_OPTIONS if (value := getattr(arguments, name))}
    if getattr(arguments, "lexer", None) and arguments.grammar is None:
        raise UsageError("--lexer goes only with --grammar")
    if arguments.schema is not None or arguments.type is not None:
        schema = _import_type(arguments.type) if arguments.schema is None else read_schema(arguments.schema)
        if getattr(arguments, "source", None) is not None:
            options["source"] = read_one_text(arguments.source)
        options.setdefault("whitespace", arguments.default_whitespace)
        return JsonSchema(schema, **options)
    if options:
        flag = "--" + next(iter(options)).replace("_", "-")
        raise UsageError(f"{flag} goes only with --schema or --type")
    if arguments.grammar is not None:
        return _grammar(arguments.grammar, arguments.lexer or "any")
    return Choice(arguments.choice) if arguments.choice else Regex(arguments.regex)


def _grammar(name: str, lexer: Literal["any", "longest"]) -> Grammar:
    # A file wins over the built-in grammar of the same name.
    if name not in BUILTIN or os.path.isfile(name):
        return Grammar.from_file(name, lexer=lexer)
    if lexer != "any":
        raise UsageError(f"the built-in grammar {name} spells out its spaces. Leave --lexer out.")
    return Grammar.builtin(name)


def checked(constraint: Constraint) -> Constraint:
    """Checks a constraint and prints its warnings, so that a bad one fails before a model is downloaded."""
    report = check(constraint)
    if report.annotations and not report.enforced:
        message = 'no keyword of the schema constrains anything. Fields go under "properties".'
        print(f"structgen: warning: {message}", file=sys.stderr)
    for keyword in report.relaxed:
        print(f"structgen: warning: going on without {keyword}", file=sys.stderr)
    return constraint


def _import_type(name: str) -> Any:
    """Imports the type that `module:Name` or `path/to/file.py:Name` names."""
    path, _, attribute = name.rpartition(":")
    if not path or not attribute:
        raise UsageError(f"--type takes module:Name, such as models:Person, not {name!r}")
    folder, module = os.path.split(path.removesuffix(".py")) if path.endswith(".py") else ("", path)
    sys.path.insert(0, os.path.abspath(folder))
    try:
        return functools.reduce(getattr, attribute.split("."), importlib.import_module(module))
    except Exception as error:
        # The module is the user's own code, so it may raise anything.
        raise UsageError(f"can't import {name}: {type(error).__name__}: {error}") from None

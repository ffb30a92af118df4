"""Pins what programs may rely on. A line of public_api.txt may gain optional arguments, and is never removed.

`python tests/test_public_api.py > tests/public_api.txt` writes it anew.
"""

import dataclasses
import inspect
import types

from pages import ROOT

import structgen
from structgen.cli.main import _parser
from structgen.compilers.schema.context import Keyword
from structgen.generation.options import Options
from structgen.generation.steps import Step
from structgen.guides.check import Report, Verdict
from structgen.guides.guide import Instruction

# Users get these from a call, and never make one.
RETURNED = [Instruction, Keyword, Report, Step, Verdict, structgen.Guide, structgen.Matcher, structgen.Model]
RETURNED += [structgen.Record, structgen.Response, structgen.Score, structgen.Summary]


def signature(function):
    found = inspect.signature(function)
    plain = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    return found.replace(parameters=plain, return_annotation=found.empty)


def class_lines(kind):
    name = kind.__name__
    if issubclass(kind, BaseException):
        yield f"{name}: {', '.join(base.__name__ for base in kind.__bases__)}"
        yield from [f"{name}{signature(kind.__init__)}"] if "__init__" in vars(kind) else []
        return
    yield name if kind in RETURNED else f"{name}{signature(kind.__init__)}"
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    own = [
        member for base in kind.__mro__ if base.__module__.startswith("structgen") for member in vars(base)
    ]
    for member in sorted({*fields, *own}):
        if not member.startswith("_") or member == "__call__":
            value = getattr(kind, member, None)
            yield f"{name}.{member}{signature(value) if inspect.isroutine(value) and callable(value) else ''}"


def surface():
    for value in dict.fromkeys(
        [*(getattr(structgen, name) for name in structgen.__all__), *RETURNED, structgen.TorchRLPolicy]
    ):
        yield from class_lines(value) if inspect.isclass(value) else [f"{value.__name__}{signature(value)}"]
    yield from (f"imported on use: {name}" for name in structgen._HOSTED)
    yield from (f"option {name}" for name in Options.__annotations__)
    for command, parser in _parser()._subparsers._group_actions[0].choices.items():
        for action in parser._actions[1:]:
            choices = f" {{{','.join(action.choices)}}}" if action.choices else ""
            default = f" = {action.default}" if action.default else ""
            yield f"structgen {command} {(action.option_strings or [action.metavar])[0]}{choices}{default}"


def test_names_signatures_and_flags_are_as_pinned():
    assert list(surface()) == (ROOT / "tests" / "public_api.txt").read_text().splitlines()


def test_nothing_else_is_exported():
    names = {name for name, value in vars(structgen).items() if not isinstance(value, types.ModuleType)}
    assert {name for name in names if not name.startswith("_")} - {"TYPE_CHECKING"} == set(structgen.__all__)


def test_the_reference_has_every_name_and_flag():
    reference, flags = ((ROOT / "docs" / page).read_text() for page in ("api.md", "cli.md"))
    assert [name for name in [*structgen.__all__, *structgen._HOSTED] if f"`{name}" not in reference] == []
    assert [line for line in surface() if " --" in line and f"`{line.split()[2]}" not in flags] == []


if __name__ == "__main__":
    print(*surface(), sep="\n")

"""The parts that the text around a call is made of.

The same parts give an expression for the mask, a pattern for the reader, and a sample text for the prompt. A
part that is a string stands for itself, and any name of a special token in it for that token.
"""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple, TypeAlias

from structgen.compilers import expr
from structgen.compilers.constraints import Regex
from structgen.compilers.expr import Expr
from structgen.compilers.schema.syntax import MAX_BLANKS, MAX_INDENT
from structgen.compilers.token_bytes import AS_WRITTEN, TokenBytes


class Loose(NamedTuple):
    """Any text that matches a regex. A model mostly writes the `usual` one."""

    pattern: str
    usual: str = ""


class OneOf(NamedTuple):
    """Any of some runs of parts. The first is the usual one."""

    options: tuple[Parts, ...]


Parts: TypeAlias = tuple["str | Loose | OneOf", ...]

GAP = Loose(rf"[ \t]{{0,{MAX_BLANKS}}}(?:(?:\r?\n){{1,2}}[ \t]{{0,{MAX_INDENT}}})?")
SPACE, LINE = GAP._replace(usual=" "), GAP._replace(usual="\n")


def maybe(*parts: str | Loose | OneOf) -> OneOf:
    return OneOf(((), parts))


@cache
def _loose_program(pattern: str) -> Expr:
    return Regex(pattern)._compile(AS_WRITTEN).program


def expression(parts: Parts, token_bytes: TokenBytes) -> Expr:
    """A part that names an end token matches nothing, since no text can go on after it."""

    def of(part: str | Loose | OneOf) -> Expr:
        if isinstance(part, str):
            return token_bytes.marker(part) if token_bytes.before_end(part) is None else expr.NOTHING
        if isinstance(part, Loose):
            return _loose_program(part.pattern)
        return expr.union(*[expression(option, token_bytes) for option in part.options])

    return expr.concat(*map(of, parts))


def pattern(parts: Parts) -> str:
    def of(part: str | Loose | OneOf) -> str:
        if isinstance(part, str):
            return re.escape(part)
        return f"(?:{part.pattern if isinstance(part, Loose) else '|'.join(map(pattern, part.options))})"

    return "".join(map(of, parts))


def usual(parts: Parts) -> str:
    def of(part: str | Loose | OneOf) -> str:
        if isinstance(part, str):
            return part
        return part.usual if isinstance(part, Loose) else usual(part.options[0])

    return "".join(map(of, parts))

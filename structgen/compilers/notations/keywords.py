"""The arguments of a Python call, with their parentheses: `(city="Oslo", days=3)`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from structgen.compilers import expr
from structgen.compilers.expr import Expr
from structgen.compilers.notations.base import GAP, Cursor, Members, Setting
from structgen.compilers.notations.literals import PYTHON, LiteralEmitter
from structgen.compilers.schema.shapes import Object, Term


@dataclass(frozen=True)
class Keywords:
    """It implements `Notation`."""

    def expression(self, setting: Setting, term: Term) -> Expr:
        emitter, opening = LiteralEmitter(PYTHON, setting), expr.concat(b"(", GAP)
        shapes = [shape for shape in setting.form.shapes(term) if isinstance(shape, Object)]
        calls = [emitter.with_bare_keys(shape, opening, "=", b")") for shape in shapes]
        emitter.fill_rules()
        return expr.union(*calls)

    def read(self, text: str) -> tuple[Members, int]:
        cursor = Cursor(text)
        cursor.expect("(")
        return PYTHON.read_members(cursor, ")", "="), cursor.at

    def write(self, arguments: dict[str, Any]) -> str:
        return f"({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"


KEYWORDS = Keywords()

"""Joins a schema to a notation."""

from __future__ import annotations

from structgen.compilers.base import Compiled
from structgen.compilers.constraints import JsonSchema
from structgen.compilers.expr import Expr
from structgen.compilers.notations.base import Members, Notation, Setting
from structgen.compilers.notations.literals import JSON
from structgen.compilers.schema.compiler import object_text
from structgen.compilers.schema.normal_form import NormalForm
from structgen.compilers.schema.shapes import Term
from structgen.compilers.schema.syntax import Style
from structgen.compilers.token_bytes import TokenBytes


def compile_in(
    notation: Notation, schema: JsonSchema, token_bytes: TokenBytes, banned: tuple[str, ...] = ()
) -> Compiled:
    """The program for a schema's values in a notation. No string holds one of the `banned` texts."""
    if notation is JSON and not banned:
        return schema._compile(token_bytes)

    def write(form: NormalForm, style: Style, term: Term) -> Expr:
        return notation.expression(Setting(form, style, token_bytes, banned), term)

    return Compiled(*schema._compiler().program(schema._is_partial, write))


def json_text(members: Members, schema: JsonSchema) -> str:
    """The JSON for members that a notation has read. The schema decides where one has several readings."""
    if all(len(readings) == 1 for _, readings in members):
        return object_text((key, value) for key, (value,) in members)
    return schema._compiler().valid_object(members)

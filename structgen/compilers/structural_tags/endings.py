"""Expressions for texts that may stop at an end token, such as the `<|call|>` that ends a call of gpt-oss.

An end token is no part of an expression: it follows any complete output. So a text that a tag ends with one
must be the whole rest of the output.
"""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

from structgen import _kernel
from structgen.compilers import expr
from structgen.compilers.expr import Expr


class Texts(NamedTuple):
    """The texts after which an output goes on, and those that an end token follows."""

    going_on: Expr
    ended: tuple[Expr, ...] = ()

    @property
    def whole(self) -> Expr:
        return expr.union(self.going_on, *self.ended)


def union(*options: Texts) -> Texts:
    ended = [part for option in options for part in option.ended]
    going_on = expr.union(*[option.going_on for option in options])
    return Texts(going_on, (expr.union(*ended),) if ended else ())


def concat(*parts: Texts) -> Texts:
    if not any(part.ended for part in parts):
        return Texts(expr.concat(*[part.going_on for part in parts]))
    return reduce(_pair, parts)


def _pair(first: Texts, second: Texts) -> Texts:
    ended = [expr.concat(first.going_on, part) for part in second.ended]
    if first.ended and _kernel.Recognizer(_kernel.Program(second.going_on)).matches(b""):
        ended += first.ended
    return Texts(expr.concat(first.going_on, second.going_on), (expr.union(*ended),) if ended else ())


def repeat(item: Texts, low: int = 0, high: int | None = None) -> Texts:
    if high == 0:
        return Texts(expr.EMPTY)
    earlier = expr.repeat(item.going_on, max(low - 1, 0), high and high - 1)
    return Texts(
        expr.repeat(item.going_on, low, high), tuple(expr.concat(earlier, part) for part in item.ended)
    )

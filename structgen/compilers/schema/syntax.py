"""JSON's punctuation, in each style of whitespace."""

from __future__ import annotations

from typing import NamedTuple

from structgen.compilers import expr
from structgen.compilers.expr import Expr, Punctuation

# Enough for `json.dumps(indent=4)` at 20 levels. Without a bound, a model can write blanks for ever.
MAX_INDENT = 80
MAX_BLANKS = 4

_BLANK = expr.one_byte_of(b" \t")
_LINE_BREAKS = expr.repeat(expr.concat(expr.optional(b"\r"), b"\n"), 1, 2)
_FLEXIBLE = expr.lexeme(
    expr.concat(
        expr.repeat(_BLANK, 0, MAX_BLANKS),
        expr.optional(expr.concat(_LINE_BREAKS, expr.repeat(_BLANK, 0, MAX_INDENT))),
    )
)


class Syntax(NamedTuple):
    open_object: Expr
    members: Punctuation
    open_array: Expr
    items: Punctuation


def _syntax(gap: Expr, after_mark: Expr) -> Syntax:
    comma, colon = expr.shared(expr.concat(b",", after_mark)), expr.shared(expr.concat(gap, b":", after_mark))
    gap = expr.shared(gap)
    return Syntax(
        expr.shared(expr.concat(b"{", gap)),
        Punctuation(lead=b'"', joiner=colon, trail=gap, separator=comma, close=b"}"),
        expr.shared(expr.concat(b"[", gap)),
        Punctuation(lead=expr.EMPTY, joiner=expr.EMPTY, trail=gap, separator=comma, close=b"]"),
    )


STYLES = {
    "flexible": _syntax(_FLEXIBLE, _FLEXIBLE),
    "spaced": _syntax(expr.EMPTY, b" "),
    "compact": _syntax(expr.EMPTY, expr.EMPTY),
}

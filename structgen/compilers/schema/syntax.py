"""JSON's punctuation in each style of whitespace, and the options that choose how a value is written."""

from __future__ import annotations

from typing import NamedTuple

from structgen.compilers import expr
from structgen.compilers.expr import Expr, Punctuation

# Whitespace is bounded, because a model could otherwise write blanks for ever. This indent is enough for
# `json.dumps(indent=4)` at 20 levels.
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


class Style(NamedTuple):
    """What the texts of a schema look like, apart from what its keywords say."""

    # A key of `STYLES`.
    whitespace: str
    # Whether an object's keys may come in any order, and not only in the declared one.
    any_order: bool
    # Whether every object is kept from repeating an unnamed key. If not, that holds only for maps and for
    # objects whose keywords need it.
    distinct_keys: bool
    # Whether the value is an item of an array without repeats, or lies inside one.
    is_compared: bool = False


class Syntax(NamedTuple):
    """The punctuation of objects and arrays, with the whitespace that may stand around it."""

    open_object: Expr
    members: Punctuation
    open_array: Expr
    items: Punctuation
    # These say how the kernel compares extra keys and unique items. See `quote` of `expr.keyed_list`.
    key_quote: Expr = expr.NOTHING
    item_quote: Expr = expr.NOTHING


def _syntax(gap: Expr, after_mark: Expr) -> Syntax:
    """The punctuation with `after_mark` after each comma and colon, and `gap` between any other two parts."""
    comma = expr.shared(expr.concat(b",", after_mark))
    colon = expr.shared(expr.concat(gap, b":", after_mark))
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

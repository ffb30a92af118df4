"""Parses the text of a grammar, in either syntax, with Lark's LALR parser, and words its syntax errors."""

from __future__ import annotations

from functools import cache
from typing import Any

import lark

from structgen.compilers.grammar.nodes import Place


@cache
def _parser(syntax: str) -> lark.Lark:
    return lark.Lark(syntax, parser="lalr", lexer="basic")


def place_of(text: str, token: Any) -> Place:
    return Place(text, token.start_pos, token.end_pos)


def parse(syntax: str, text: str, hint: str) -> Any:
    """Lark's parse tree of `text`. `syntax` is the grammar of grammars, and `hint` ends a syntax error."""
    try:
        return _parser(syntax).parse(text)
    except lark.UnexpectedCharacters as error:
        at = error.pos_in_stream or 0
        is_opening = text[at] in '"/['
        Place(text, at, at + 1).fail("this is not closed" if is_opening else f"this can't stand here. {hint}")
    except lark.UnexpectedToken as error:
        if error.token.type != "$END" and error.token.strip():
            place_of(text, error.token).fail(f"this can't stand here. {hint}")
        # The text or a line ended too soon, so the error points just after the last thing written.
        end = len(text[: error.token.end_pos].rstrip())
        lacking = [mark for name, mark in (("RPAR", ")"), ("RSQB", "]")) if name in error.expected]
        Place(text, end, end).fail(f"a {lacking[0]} is missing" if lacking else f"it ends too soon. {hint}")

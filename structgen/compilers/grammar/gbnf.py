"""Reads llama.cpp's GBNF."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from structgen.compilers import charsets
from structgen.compilers.grammar import nodes
from structgen.compilers.grammar.nodes import Definition, Name, Node, Pattern, Place, Repeat, Source, Special
from structgen.compilers.grammar.parsing import parse, place_of
from structgen.compilers.regex import tree
from structgen.errors import UnsupportedError

# A rule runs up to the next head, so line breaks need no care.
_SYNTAX = r"""
start: rule*
rule: HEAD either
either: sequence ("|" sequence)*
sequence: item*
?item: NAME | STRING | CLASS | DOT | TOKEN | "(" either ")" | item (OPERATOR | COUNTS) -> repeat
HEAD.2: /[\w-]+\s*::=/
NAME: /[\w-]+/
STRING: /"(\\.|[^"\\])*"/
CLASS: /\[(\\.|[^\]\\])*\]/
DOT: "."
TOKEN: /!?<[^<>\n]+>/
OPERATOR: /[*+?]/
COUNTS: /\{\s*([0-9]{1,9}\s*(,\s*([0-9]{1,9}\s*)?)?|,\s*[0-9]{1,9}\s*)\}/
%ignore /\s+|#[^\n]*/
"""
_CHARACTER = re.compile(r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)|.", re.DOTALL)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"} | {mark: mark for mark in "\\\"'[]-^/"}


def read(text: str) -> Source:
    source = Source("root")
    for rule in parse(_SYNTAX, text, "A rule is: name ::= alternatives").children:
        head, body = rule.children
        name = head.removesuffix("::=").strip()
        source.define(
            name, Definition(_node(text, body), Place(text, head.start_pos, head.start_pos + len(name)))
        )
    return source


def _node(text: str, part: Any) -> Node:
    if isinstance(part, str):
        return _atom(part, place_of(text, part))
    if part.data != "repeat":
        join = nodes.either if part.data == "either" else nodes.sequence
        return join(*[_node(text, child) for child in part.children])
    item, counts = part.children
    if counts in nodes.COUNTS:
        return Repeat(_node(text, item), *nodes.COUNTS[counts])
    ends = [int(end) if end.strip() else None for end in counts[1:-1].split(",")]
    if ends[-1] is not None and ends[-1] < (ends[0] or 0):
        place_of(text, counts).fail("the counts are out of order")
    return Repeat(_node(text, item), ends[0] or 0, ends[-1])


def _atom(token: Any, place: Place) -> Node:
    match token.type:
        case "NAME":
            return Name(str(token), place)
        case "DOT":
            return Pattern(tree.ANY, place)
        case "STRING":
            points = [point for point, _ in _code_points(token[1:-1], place)]
            return Pattern(tree.Sequence(tuple(tree.Chars(((point, point),)) for point in points)), place)
        case "CLASS":
            return Pattern(tree.Chars(_character_class(token[1:-1], place)), place)
    if token.startswith("!"):
        place.fail("a negated token can't be enforced. Use Text(until=...)", UnsupportedError)
    by_id = re.fullmatch(r"<\[([0-9]{1,9})\]>", token)
    return Special(int(by_id[1]) if by_id else str(token), place)


def _code_points(text: str, place: Place) -> Iterator[tuple[int, bool]]:
    """Each with whether it is a bare hyphen."""
    for written in _CHARACTER.findall(text):
        if len(written) == 2 and written[1] not in _ESCAPES:
            place.fail(f"{written} is not an escape of GBNF")
        point = int(written[2:], 16) if len(written) > 2 else ord(_ESCAPES.get(written[1:], written))
        if point > charsets.LAST:
            place.fail(f"{written} is beyond Unicode")
        yield point, written == "-"


def _character_class(body: str, place: Place) -> charsets.CharSet:
    points, ranges, at = list(_code_points(body.removeprefix("^"), place)), [], 0
    while at < len(points):
        width = 3 if at + 2 < len(points) and points[at + 1][1] else 1
        ranges.append((points[at][0], points[at + width - 1][0]))
        at += width
    if any(low > high for low, high in ranges):
        place.fail("a range is out of order")
    return charsets.complement(charsets.merge(ranges)) if body.startswith("^") else charsets.merge(ranges)

"""Reads a grammar in GBNF, the syntax of llama.cpp, into the classes of `nodes`."""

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

# This is the syntax of GBNF, written in Lark's. A rule runs up to the next "name ::=", so a line break is
# ordinary whitespace.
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
        place = Place(text, head.start_pos, head.start_pos + len(name))
        source.define(name, Definition(_node(text, body), place))
    return source


def _node(text: str, part: Any) -> Node:
    """The node for a part of Lark's parse tree. The tree's leaves are Lark tokens, which are strings."""
    if isinstance(part, str):
        return _atom(part, place_of(text, part))
    if part.data != "repeat":
        join = nodes.either if part.data == "either" else nodes.sequence
        return join(*[_node(text, child) for child in part.children])
    item, counts = part.children
    if counts in nodes.COUNTS:
        return Repeat(_node(text, item), *nodes.COUNTS[counts])
    ends = [int(end) if end.strip() else None for end in counts[1:-1].split(",")]
    low, high = ends[0] or 0, ends[-1]  # In "{3}", the one number is both ends.
    if high is not None and high < low:
        place_of(text, counts).fail("the counts are out of order")
    return Repeat(_node(text, item), low, high)


def _atom(token: Any, place: Place) -> Node:
    """The node for a name, a dot, a string, a class, or a model's token such as `<name>` or `<[id]>`."""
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
    """Each code point of a string or a class, and whether it was written as a hyphen without an escape."""
    for written in _CHARACTER.findall(text):
        if len(written) == 2 and written[1] not in _ESCAPES:
            place.fail(f"{written} is not an escape of GBNF")
        if len(written) == 1:
            point = ord(written)
        elif len(written) == 2:
            point = ord(_ESCAPES[written[1]])
        else:
            point = int(written[2:], 16)
        if point > charsets.LAST:
            place.fail(f"{written} is beyond Unicode")
        yield point, written == "-"


def _character_class(body: str, place: Place) -> charsets.CharSet:
    """The characters of a class, given the text between its brackets."""
    points = list(_code_points(body.removeprefix("^"), place))
    ranges = []
    at = 0
    while at < len(points):
        is_range = at + 2 < len(points) and points[at + 1][1]  # A hyphen stands between two characters.
        width = 3 if is_range else 1
        ranges.append((points[at][0], points[at + width - 1][0]))
        at += width
    if any(low > high for low, high in ranges):
        place.fail("a range is out of order")
    return charsets.complement(charsets.merge(ranges)) if body.startswith("^") else charsets.merge(ranges)

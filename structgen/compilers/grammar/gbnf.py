"""Reads a grammar in GBNF, the syntax of llama.cpp, or in XGrammar's EBNF, into the classes of `nodes`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from structgen.compilers import charsets
from structgen.compilers.grammar import nodes
from structgen.compilers.grammar.nodes import Definition, Literal, Name, Node, Pattern, Place, Repeat, Source
from structgen.compilers.grammar.parsing import COUNTS_PATTERN, END, Words, counts_in
from structgen.compilers.grammar.special_tokens import read_token
from structgen.compilers.regex import tree
from structgen.errors import UnsupportedError

# A rule runs up to the next "name ::=", so a line break is ordinary whitespace.
_WORD = re.compile(
    rf"""(?: \s+ | \#[^\n]* )*
    (?: (?P<HEAD> [\w-][\w.-]*(?:\[[^\]\n]*\])?\s*::= )
      | (?P<NAME> [\w-]+ )
      | (?P<STRING> "(?:\\.|[^"\\])*" )
      | (?P<CLASS> \[(?:\\.|[^\]\\])*\] )
      | (?P<TOKEN> !?<[^<>\n]+> )
      | (?P<COUNTS> {COUNTS_PATTERN} )
      | (?P<MARK> \(= | [()|.*+?] )
      | (?P<END> \Z )
      | (?P<OTHER> . ) )""",
    re.VERBOSE,
)
# In GBNF a dot is any character, but XGrammar's names may have dots.
_WORD_WITH_DOTS = re.compile(_WORD.pattern.replace(r"<NAME> [\w-]+", r"<NAME> [\w-][\w.-]*"), re.VERBOSE)
_DEFINED = re.compile(r"^[ \t]*([\w.-]+)\s*::=", re.MULTILINE)
_MACROS = {"TagDispatch", "TokenTagDispatch", "Regex", "Token", "ExcludeToken", "Substring"}
_STARTS_AN_ITEM = {"NAME", "STRING", "CLASS", "TOKEN", "(", "."}
_CHARACTER = re.compile(r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)|.", re.DOTALL)
_ESCAPES = dict(zip("0abefnrtv", "\0\a\b\x1b\f\n\r\t\v", strict=True))
_ESCAPES |= {mark: mark for mark in "\\\"'[](){}-^/$.*+?|"}


def read(text: str) -> Source:
    names = {*_DEFINED.findall(text)}
    pattern = _WORD_WITH_DOTS if any("." in name for name in names) else _WORD
    words, source = Words(pattern, text, "A rule is: name ::= alternatives"), Source("root")
    while words.kind != END:
        head, place = words.take("HEAD")
        name, _, attributes = head.removesuffix("::=").strip().partition("[")
        if attributes:
            place.fail(f"the attribute {re.split('[],=]', attributes)[0]} is not supported", UnsupportedError)
        reader = _Reader(words, _MACROS - names)
        body = reader.either()
        # XGrammar's lookahead repeats what the other rules say about the text that follows, to save it work.
        if words.skip("(="):
            reader.either()
            words.take(")")
        source.define(name, Definition(body, place._replace(end=place.start + len(name)), uses=reader.uses))
    return source


class _Reader:
    """Parses the body of one rule, and collects the names in it."""

    def __init__(self, words: Words, macros: set[str]) -> None:
        self.words, self.macros, self.uses = words, macros, list[Name]()

    def either(self) -> Node:
        options = []
        while True:
            items = []
            while self.words.kind in _STARTS_AN_ITEM:
                items.append(self.item())
            options.append(nodes.sequence(*items))
            if not self.words.skip("|"):
                return nodes.either(*options)

    def item(self) -> Node:
        item = self.atom()
        while self.words.kind in nodes.COUNTS or self.words.kind == "COUNTS":
            counts, place = self.words.take()
            item = Repeat(item, *(nodes.COUNTS.get(counts) or counts_in(counts, place)))
        return item

    def atom(self) -> Node:
        kind = self.words.kind
        written, place = self.words.take()
        if written in self.macros and self.words.kind == "(":
            place.fail(f"XGrammar's macro {written} is not supported", UnsupportedError)
        if kind == "NAME":
            self.uses.append(Name(written, place))
            return self.uses[-1]
        if kind == "STRING":
            return Literal("".join(chr(point) for point, _ in _code_points(written[1:-1], place)), place)
        if kind == "CLASS":
            return Pattern(tree.Chars(_character_class(written[1:-1], place)), place, written)
        if kind == "TOKEN":
            return read_token(written, place)
        if kind == ".":
            return Pattern(tree.ANY, place, written)
        inner = self.either()
        self.words.take(")")
        return inner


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

"""Reads a grammar in Lark's syntax, with llguidance's additions, into the classes of `nodes`.

Lark's own loader is not used, because it keeps no positions for error messages, and opens whatever file a
grammar names.
"""

from __future__ import annotations

import json
import re

from structgen.compilers.grammar import nodes
from structgen.compilers.grammar.nodes import Definition, Import, Literal, Name, Node, Pattern, Repeat, Source
from structgen.compilers.grammar.parsing import COUNTS_PATTERN, END, Words, counts_in
from structgen.compilers.grammar.special_tokens import read_token
from structgen.compilers.regex import parser, tree
from structgen.errors import StructgenError, UnsupportedError

_WORD = re.compile(
    rf"""(?: [ \t\r]+ | //[^\n]* | \#[^\n]* | \\[ \r]*\n )*
    (?: (?P<NAME> _?[a-z][_a-z0-9]*(?:-[_a-z0-9]+)* | _?[A-Z][_A-Z0-9]*(?:-[_A-Z0-9]+)* )
      | (?P<STRING> "(?:\\.|[^"\\\n])*"i? )
      | (?P<OR> (?:\n(?:\s|//[^\n]*\n|\#[^\n]*\n)*)?\| )
      | (?P<BREAK> \n(?:\s|//[^\n]*|\#[^\n]*)* )
      | (?P<NUMBER> [+-]?[0-9]{{1,9}} )
      | (?P<COUNTS> {COUNTS_PATTERN} )
      | (?P<JSON> %(?:json|llguidance|regex)\s*(?=\{{) )
      | (?P<MARK> -> | \.\. | :: | %[a-z]+ | [(){{}}\[\]:,.~*+?!=&@] )
      | (?P<REGEXP> /(?s:\\.|[^/\\])+/[imsux]* )
      | (?P<TOKEN> <[^<>\n]+> )
      | (?P<END> \Z )
      | (?P<OTHER> . ) )""",
    re.VERBOSE,
)
_ESCAPE = re.compile(r'\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|[\\"nrtf])')
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "f": "\f"}
_REFUSED = {
    "@": "a reference to another grammar is not supported. Pass that one in definitions=",
    "%lark": "a nested grammar is not supported. Pass it in definitions=",
    "::": "a parametric rule is not supported",
    "%if": "a parametric rule is not supported",
}
_STARTS_AN_ITEM = {"NAME", "STRING", "REGEXP", "TOKEN", "JSON", "(", "[", "~", *_REFUSED}
# These options of llguidance's change nothing about which texts are valid here.
_HARMLESS_OPTIONS = {"no_forcing", "allow_initial_skip"}


def read(text: str, file: str = "") -> Source:
    """`file` names an imported file in errors. Imports and changes are only listed in the result."""
    return _Reader(text, file).source


def _unescaped(literal: str) -> str:
    """The text that a string literal stands for, without its quotes and its flag."""

    def meaning(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)

    text = literal[1 : literal.rindex('"')]
    return _ESCAPE.sub(meaning, text) if "\\" in text else text


class _Reader:
    """Parses one grammar, and collects its statements in `source`."""

    def __init__(self, text: str, file: str) -> None:
        self.words, self.source = Words(_WORD, text, "A rule is: name: alternatives", file), Source("start")
        # These are the names that the current statement has used so far.
        self.uses: list[Name] = []
        while self.words.kind != END:
            if self.words.kind != "BREAK":
                self.statement()
            if self.words.kind != END:
                self.words.take("BREAK")

    def statement(self) -> None:
        words, source, self.uses = self.words, self.source, []
        if words.skip("%ignore"):
            source.ignored.append(self.either())
            source.ignored_uses += self.uses
        elif words.skip("%declare"):
            while words.kind == "NAME":
                name, place = words.take()
                source.define(name, Definition(None, place, name.isupper()))
        elif words.skip("%import"):
            self.load()
        elif words.kind in ("%override", "%extend"):
            source.changes.append((words.take()[0][1:], *self.definition()))
        elif words.kind == "JSON":
            self.options()
        else:
            source.define(*self.definition())

    def options(self) -> None:
        written, place = self.words.take()
        if not written.startswith("%llguidance"):
            place.fail("this can stand only in a rule")
        for name, value in json.loads(written.removeprefix("%llguidance")).items():
            if value and name not in _HARMLESS_OPTIONS:
                place.fail(f"the option {name} is not supported", UnsupportedError)

    def definition(self) -> tuple[str, Definition]:
        """Reads a rule or a terminal. The marks before its name only shape Lark's trees, and are skipped."""
        words = self.words
        while words.kind in ("?", "!"):
            words.take()
        (name, place), parameters, priority = words.take("NAME"), [], 0
        is_lazy, ending, is_stop = self.attributes() if words.skip("[") else (False, nodes.EMPTY, False)
        if words.skip("{"):
            parameters = self.names()
            words.take("}")
        if words.skip("."):
            priority = int(words.take("NUMBER")[0])
        self.refuse_what_is_not_supported()
        words.take(":")
        body = self.either()
        if is_lazy:
            body = nodes.Earliest(nodes.sequence(body, ending), ending if is_stop else None)
        uses = [use for use in self.uses if use.name not in parameters] if parameters else self.uses
        return name, Definition(body, place, is_lazy or name.isupper(), tuple(parameters), priority, uses)

    def attributes(self) -> tuple[bool, Node, bool]:
        """Reads what follows a "[": whether the rule is lazy, what ends it, and whether that is a stop."""
        is_lazy, is_stop = False, False
        ending: Node = nodes.EMPTY
        while True:
            name, place = self.words.take("NAME")
            if name not in ("lazy", "suffix", "stop", "capture", "stop_capture"):
                place.fail(f"the attribute {name} is not supported", UnsupportedError)
            value = self.atom() if self.words.skip("=") else None
            is_lazy |= name == "lazy"
            if name in ("suffix", "stop") and value and not (isinstance(value, Literal) and not value.text):
                is_lazy, ending, is_stop = True, value, name == "stop"
            if not self.words.skip(","):
                self.words.take("]")
                return is_lazy, ending, is_stop

    def names(self) -> list[str]:
        names = [self.words.take("NAME")[0]]
        while self.words.skip(","):
            names.append(self.words.take("NAME")[0])
        return names

    def load(self) -> None:
        """Reads what follows `%import`: `module (A, B)`, or `module.A` with an optional `-> ALIAS`."""
        words = self.words
        is_relative = words.skip(".")
        path = [words.take("NAME")]
        while words.skip("."):
            path.append(words.take("NAME"))
        place = path[0][1]._replace(start=path[0][1].start - is_relative, end=path[-1][1].end)
        if words.skip("("):
            names = [words.take("NAME")]
            while words.skip(","):
                names.append(words.take("NAME"))
            words.take(")")
            imported = [(Name(*name), Name(*name)) for name in names]
        else:
            name = path.pop()
            imported = [(Name(*name), Name(*(words.take("NAME") if words.skip("->") else name)))]
        module = "." * is_relative + ".".join(part for part, _ in path)
        self.source.imports += [Import(module, place, *pair) for pair in imported]

    def either(self) -> Node:
        options = [self.option()]
        while self.words.skip("OR"):
            options.append(self.option())
        return nodes.either(*options)

    def option(self) -> Node:
        words, items = self.words, []
        while words.kind in _STARTS_AN_ITEM:
            items.append(self.item())
        if words.kind == "&":
            place = words.take()[1]
            return nodes.Both(nodes.sequence(*items), self.option(), place)
        if words.skip("->"):
            words.take("NAME")
        return nodes.sequence(*items)

    def item(self) -> Node:
        words, atom = self.words, self.atom()
        if words.kind in nodes.COUNTS:
            return Repeat(atom, *nodes.COUNTS[words.take()[0]])
        if words.kind == "COUNTS":
            return Repeat(atom, *counts_in(*words.take()))
        if words.kind != "~" or words.kind_after() != "NUMBER":
            return atom
        words.take()
        low, place = words.take()
        high = words.take("NUMBER")[0] if words.skip("..") else low
        if not 0 <= int(low) <= int(high):
            place.fail("the counts are out of order")
        return Repeat(atom, int(low), int(high))

    def refuse_what_is_not_supported(self) -> None:
        if note := _REFUSED.get(self.words.kind):
            self.words.take()[1].fail(note, UnsupportedError)

    def atom(self) -> Node:
        words, kind = self.words, self.words.kind
        if kind == "NAME":
            use = Name(*words.take())
            self.uses.append(use)
            while words.skip("," if use.arguments else "{"):
                if words.kind in ("(", "["):
                    words.fail()
                use.arguments += (self.atom(),)
            if use.arguments:
                words.take("}")
            return use
        if kind == "STRING":
            return self.string()
        if kind in ("(", "["):
            words.take()
            inner = self.either()
            words.take(")" if kind == "(" else "]")
            return inner if kind == "(" else Repeat(inner, 0, 1)
        self.refuse_what_is_not_supported()
        if kind not in _STARTS_AN_ITEM:
            words.fail()
        written, place = words.take()
        if kind == "~":
            return nodes.Not(self.atom(), place)
        if kind == "TOKEN":
            return read_token(written, place)
        if kind == "JSON":
            if not written.startswith("%json"):
                place.fail(f"{written.partition('{')[0].strip()} is not supported here", UnsupportedError)
            return nodes.Json(written.removeprefix("%json"), place)
        source, _, flags = written[1:].rpartition("/")
        try:
            return Pattern(
                parser.parse(source, python=True, flags=flags.replace("u", "")), place, source, flags
            )
        except StructgenError as error:
            place.fail(f"in this pattern:\n{error}", type(error))

    def string(self) -> Node:
        """Reads a string, or a range of characters."""
        written, place = self.words.take()
        if not self.words.skip(".."):
            return Literal(_unescaped(written), place, ignores_case=written[-1] == "i")
        last, last_place = self.words.take("STRING")
        low, high, place = _unescaped(written), _unescaped(last), place._replace(end=last_place.end)
        if len(low) != 1 or len(high) != 1 or low > high:
            place.fail("a range runs from one character up to another")
        return Pattern(tree.Chars(((ord(low), ord(high)),)), place, f"[{written[1:-1]}-{last[1:-1]}]")

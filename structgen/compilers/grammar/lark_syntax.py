"""Reads a grammar in Lark's syntax into the classes of `nodes`.

Lark's own loader is not used, because it keeps no positions for error messages, and opens whatever file a
grammar names.
"""

from __future__ import annotations

import re
from functools import cache
from importlib import resources
from typing import Any

from structgen.compilers.grammar import nodes
from structgen.compilers.grammar.nodes import Definition, Name, Node, Pattern, Place, Repeat, Source
from structgen.compilers.grammar.parsing import parse, place_of
from structgen.compilers.regex import parser, tree
from structgen.errors import StructgenError, UnsupportedError

# This is the syntax of Lark's grammars, written in that same syntax.
_SYNTAX = r"""
start: (_statement? _BREAK)* _statement?
_statement: definition | override | extend | ignore | declare | import_one | import_many
definition: MODIFIERS? NAME parameters ("." NUMBER)? ":" either
parameters: ("{" NAME ("," NAME)* "}")?
override: "%override" definition
extend: "%extend" definition
ignore: "%ignore" either
declare: "%declare" NAME+
import_one: "%import" path ("->" NAME)?
import_many: "%import" path "(" NAME ("," NAME)* ")"
!path: "."? NAME ("." NAME)*
either: option (_OR option)*
option: sequence ("->" NAME)?
sequence: item*
?item: atom | atom OPERATOR -> repeat | atom "~" NUMBER (".." NUMBER)? -> repeat
?atom: value | "(" either ")" | "[" either "]" -> maybe
?value: NAME | STRING | REGEXP | STRING ".." STRING -> range | NAME "{" value ("," value)* "}" -> template
MODIFIERS.2: /(?<![^\s])(![?]?|[?]!?)(?=[_a-z])/
OPERATOR: /[*+?]/
NAME: /_?[a-z][_a-z0-9]*|_?[A-Z][_A-Z0-9]*/
NUMBER: /[+-]?[0-9]{1,9}/
STRING: /"(\\.|[^"\\\n])*"i?/
REGEXP: /\/(\\.|[^\/\\])+\/[imsux]*/s
_OR.3: /(\n(\s|\/\/[^\n]*\n|#[^\n]*\n)*)?\|/
_BREAK: /\n(\s|\/\/[^\n]*|#[^\n]*)*/
%ignore /[ \t\r]+|\/\/[^\n]*|#[^\n]*|\\[ \r]*\n/
"""
# A grammar may import only from these files, which come with Lark.
_LIBRARIES = ("common", "unicode")
_ESCAPE = re.compile(r'\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|[\\"nrtf])')
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "f": "\f"}


def read(text: str) -> Source:
    return _Reader(text).source


@cache
def _library(name: str) -> Source:
    return read((resources.files("lark") / "grammars" / f"{name}.lark").read_text(encoding="utf-8"))


def _inlined(node: Any, library: Source, place: Place) -> Node:
    """A library's terminal with every name replaced by its definition.

    The importing grammar may give the same names other meanings. Errors point to `place`, the import.
    """
    match node:
        case Name(name):
            return _inlined(library.definitions[name].body, library, place)
        case nodes.Sequence(items) | nodes.Either(items):
            return type(node)(tuple(_inlined(item, library, place) for item in items))
        case Repeat(item, low, high):
            return Repeat(_inlined(item, library, place), low, high)
    return Pattern(node.tree, place)


def _unescaped(literal: str) -> str:
    """The text that a string literal stands for, without its quotes and its flag."""

    def meaning(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)

    return _ESCAPE.sub(meaning, literal[1 : literal.rindex('"')])


class _Reader:
    """Parses one grammar, and collects its statements in `source`."""

    def __init__(self, text: str) -> None:
        self.text, self.source = text, Source("start")
        statements = parse(_SYNTAX, text, "A rule is: name: alternatives").children
        # As in Lark, an %override or %extend may stand before the rule that it changes, so those are read
        # last.
        for statement in sorted(statements, key=lambda statement: statement.data in ("override", "extend")):
            self.statement(statement.data, statement.children)

    def place(self, token: Any) -> Place:
        return place_of(self.text, token)

    def statement(self, kind: str, parts: list[Any]) -> None:
        """Adds a definition or a directive to the source. `kind` is its rule's name in `_SYNTAX`."""
        source = self.source
        if kind == "definition":
            source.define(*self.definition(parts))
        elif kind == "ignore":
            source.ignored.append(self.node(parts[0]))
        elif kind == "declare":
            for name in parts:
                source.define(str(name), Definition(None, self.place(name), name.isupper()))
        elif kind.startswith("import"):
            self.load(parts[0].children, parts[1:], is_list=kind == "import_many")
        else:
            name, new = self.definition(parts[0].children)
            if (old := source.definitions.get(name)) is None:
                new.place.fail(f"there is no {name} to {kind}")
            bodies = [old.body, new.body] if kind == "extend" else [new.body]
            source.definitions[name] = new._replace(body=nodes.either(*filter(None, bodies)))

    def definition(self, parts: list[Any]) -> tuple[str, Definition]:
        """Reads a rule or a terminal. Modifiers and priorities only shape Lark's trees, and are skipped."""
        if parts[0].type == "MODIFIERS":
            parts = parts[1:]
        name, parameters = parts[:2]
        body, names = self.node(parts[-1]), tuple(map(str, parameters.children))
        return str(name), Definition(body, self.place(name), name.isupper(), names)

    def load(self, path: list[Any], others: list[Any], is_list: bool) -> None:
        """Carries out `%import module (A, B)` if `is_list`, and otherwise `%import module.A -> ALIAS`.

        `path` has the names and dots after `%import`. `others` has the listed names, or the alias if any.
        """
        place = Place(self.text, path[0].start_pos, path[-1].end_pos)
        module = "".join(path if is_list else path[:-2])
        if module not in _LIBRARIES:
            place.fail("only common and unicode can be imported. Paste the rules in", UnsupportedError)
        library = _library(module)
        if is_list:
            imports = [(name, name) for name in others]
        else:
            imports = [(path[-1], others[-1] if others else path[-1])]
        for name, alias in imports:
            if name not in library.definitions:
                self.place(name).fail(f"{module} has no {name}")
            body = _inlined(library.definitions[name].body, library, self.place(name))
            self.source.define(str(alias), Definition(body, self.place(alias), is_terminal=True))

    def node(self, part: Any) -> Node:
        """The node for a part of Lark's parse tree. The tree's leaves are Lark tokens, which are strings."""
        if isinstance(part, str):
            return self.atom(part)
        children = part.children
        match part.data:
            case "either":
                return nodes.either(*[self.node(option.children[0]) for option in children])
            case "sequence":
                return nodes.sequence(*map(self.node, children))
            case "maybe":
                return Repeat(self.node(children[0]), 0, 1)
            case "template":
                return Name(str(children[0]), self.place(children[0]), tuple(map(self.node, children[1:])))
            case "range":
                low, high = map(_unescaped, children)
                place = Place(self.text, children[0].start_pos, children[1].end_pos)
                if len(low) != 1 or len(high) != 1 or low > high:
                    place.fail("a range runs from one character up to another")
                return Pattern(tree.Chars(((ord(low), ord(high)),)), place)
        # What remains is a repetition, with an operator or with counts after "~".
        if children[1] in nodes.COUNTS:
            return Repeat(self.node(children[0]), *nodes.COUNTS[children[1]])
        if not 0 <= int(children[1]) <= int(children[-1]):
            self.place(children[1]).fail("the counts are out of order")
        return Repeat(self.node(children[0]), int(children[1]), int(children[-1]))

    def atom(self, token: Any) -> Node:
        """The node for a name, a string or a regex."""
        place = self.place(token)
        if token.type == "NAME":
            return Name(str(token), place)
        if token.type == "STRING":
            pattern = re.escape(_unescaped(token))
            flags = "i" if token.endswith("i") else ""
            if pattern.isascii():  # By Unicode's rules, "select"i would also match a long s (U+017F).
                flags += "a"
        else:
            pattern, _, flags = token[1:].rpartition("/")
        try:
            return Pattern(parser.parse(pattern, python=True, flags=flags.replace("u", "")), place)
        except StructgenError as error:
            place.fail(f"in this pattern:\n{error}", type(error))

"""The notations that have JSON's brackets: JSON itself, Python's literals, and Gemma's."""

from __future__ import annotations

import contextlib
import copy
import json
import re
from dataclasses import dataclass
from typing import Any

from structgen.compilers import expr
from structgen.compilers.expr import Expr
from structgen.compilers.notations import texts
from structgen.compilers.notations.base import GAP, Cursor, Members, Setting
from structgen.compilers.schema import objects, strings
from structgen.compilers.schema.compiler import object_text
from structgen.compilers.schema.emitter import Emitter, ItemPrograms, RuleQueue
from structgen.compilers.schema.shapes import NEVER, Boolean, Null, Object, Shape, String, Term
from structgen.compilers.schema.syntax import Syntax
from structgen.compilers.schema.value_emitter import KeyStyle

_PYTHON_WORDS = {"true": "True", "false": "False", "null": "None"}
_JSON_WORDS = {python: word for word, python in _PYTHON_WORDS.items()}
_WORD = re.compile(r"[Tt]rue|[Ff]alse|null|None|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_STRING = re.compile(r""""[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'""", re.DOTALL)
_ESCAPE_OR_QUOTE = re.compile(r'\\.|"', re.DOTALL)
_IN_JSON = {"\\'": "'", "\\x": "\\u00", '"': '\\"'}


@dataclass(frozen=True)
class Literals:
    """It implements `Notation`. With its defaults, it is JSON."""

    # Whether True, False and None may stand for JSON's words.
    python_words: bool = False
    # Whether single quotes may stand for double ones.
    python_strings: bool = False
    # If this is not empty, it surrounds each string, which then has no escapes, and keys are bare.
    quote: str = ""

    def expression(self, setting: Setting, term: Term) -> Expr:
        return LiteralEmitter(self, setting).emit(term)

    def read(self, text: str) -> tuple[Members, int]:
        cursor = Cursor(text)
        cursor.expect("{")
        return self.read_members(cursor, "}", ":" if self.quote else None), cursor.at

    def read_members(self, cursor: Cursor, closing: str, after_bare_key: str | None) -> Members:
        members: Members = []
        while not cursor.take(closing):
            if members:
                cursor.expect(",")
                cursor.skip_blanks()
            if after_bare_key:
                key = cursor.until(after_bare_key)
            else:
                key = self._read_string(cursor)
                cursor.expect(":")
            members.append((key, (self.read_value(cursor),)))
        return members

    def read_value(self, cursor: Cursor) -> str:
        """The next value as JSON text. A number keeps its digits."""
        if cursor.take("{"):
            members = self.read_members(cursor, "}", ":" if self.quote else None)
            return object_text((key, value) for key, (value,) in members)
        if cursor.take("["):
            items: list[str] = []
            while not cursor.take("]"):
                if items:
                    cursor.expect(",")
                items.append(self.read_value(cursor))
            return f"[{', '.join(items)}]"
        if self.quote and cursor.take(self.quote):
            return dumps(cursor.until(self.quote))
        if cursor.text.startswith(("'", '"'), cursor.at):
            return dumps(self._read_string(cursor))
        word = cursor.match(_WORD)
        if word in _JSON_WORDS and not self.python_words:
            raise ValueError(f"{word} is not JSON")
        return _JSON_WORDS.get(word, word)

    def _read_string(self, cursor: Cursor) -> str:
        string = cursor.match(_STRING)
        if not self.python_strings:
            return str(json.loads(string))
        content = _ESCAPE_OR_QUOTE.sub(lambda found: _IN_JSON.get(found[0], found[0]), string[1:-1])
        return str(json.loads(f'"{content}"', strict=False))

    def write(self, arguments: Any) -> str:
        if not self.quote:
            return repr(arguments) if self.python_strings else dumps(arguments)
        if isinstance(arguments, dict):
            return "{" + ",".join(f"{key}:{self.write(value)}" for key, value in arguments.items()) + "}"
        if isinstance(arguments, list):
            return f"[{','.join(map(self.write, arguments))}]"
        return f"{self.quote}{arguments}{self.quote}" if isinstance(arguments, str) else dumps(arguments)


JSON = Literals()
PYTHON = Literals(python_words=True, python_strings=True)
GEMMA = Literals(python_words=True, quote='<|"|>')


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


class LiteralEmitter(Emitter):
    """Writes values in one of these notations.

    The kernel can compare items only in JSON's or Gemma's spelling, so an item of an array without repeats
    has neither Python's words nor its quotes.
    """

    def __init__(
        self,
        notation: Literals,
        setting: Setting,
        queue: RuleQueue | None = None,
        item_programs: ItemPrograms | None = None,
    ) -> None:
        form, style, token_bytes, banned = self._setting = setting
        super().__init__(form, style, {NEVER: expr.NOTHING}, queue=queue, item_programs=item_programs)
        self._notation = Literals(quote=notation.quote) if style.is_compared else notation
        self._banned = (*banned, notation.quote) if notation.quote else banned
        self._quote, self._json = token_bytes.marker(notation.quote), texts.JsonTexts(banned)
        self._json_syntax = self.syntax
        if notation.quote:
            self.syntax = self.syntax._replace(item_quote=self._quote)

    def _with_distinct_keys(self, queue: RuleQueue) -> Emitter:
        style = self.style._replace(distinct_keys=True, is_compared=True)
        return LiteralEmitter(self._notation, self._setting._replace(style=style), queue, self._item_programs)

    def expression_for(self, shape: Shape) -> Expr:
        if isinstance(shape, String):
            strings.check_cost(shape)
            return self._string(shape)
        if isinstance(shape, Object):
            return self._object(shape)
        if isinstance(shape, Boolean | Null):
            spellings = self.listed_spellings(shape) or {}
            return expr.union(*filter(None, [*spellings, *spellings.values()]))
        return super().expression_for(shape)

    def listed_spellings(self, shape: Shape) -> dict[bytes, bytes | None] | None:
        if isinstance(shape, String) and shape.values is not None:
            values = texts.listed_values(shape, self._banned, is_compared=True)
            if self._quote:
                return {self._quote + text.encode() + self._quote: None for text in values}
            if self._notation.python_strings:
                return {strings.quoted(text): texts.single_quoted(text).encode() for text in values}
            return dict.fromkeys(map(strings.quoted, values))
        spellings = super().listed_spellings(shape)
        if isinstance(shape, Boolean | Null) and self._notation.python_words and spellings:
            return {word: _PYTHON_WORDS[word.decode()].encode() for word in spellings}
        return spellings

    def _string(self, shape: String) -> Expr:
        is_compared = self.style.is_compared
        if self._quote:
            closed = expr.concat(texts.bare(shape, self._banned, is_compared), self._quote)
            return expr.concat(self._quote, texts.marked(closed, shape))
        is_python = self._notation.python_strings
        if is_python and shape.values is None and not shape.banned and not shape.quote:
            return texts.python_string(shape, self._banned)
        as_json = expr.concat(strings.QUOTE, texts.marked(self._json.closed(shape, None, is_compared), shape))
        if not is_python:
            return as_json
        if shape.values is None:
            unescaped = texts.bare(shape, (*self._banned, "'", "\\"))
            return expr.union(as_json, expr.concat(b"'", texts.marked(expr.concat(unescaped, b"'"), shape)))
        values = texts.listed_values(shape, self._banned)
        return expr.union(as_json, expr.words(texts.single_quoted(text).encode() for text in values))

    def _object(self, shape: Object) -> Expr:
        if self._quote:
            return self.with_bare_keys(shape, self._json_syntax.open_object, ":", b"}")
        options = [self._members(shape, self._json, self._json_syntax)]
        if self._notation.python_strings:
            marks = self._json_syntax.members._replace(lead=b"'")
            syntax = self._json_syntax._replace(members=marks, key_quote=expr.EMPTY)
            # A key that needs an escape can still stand between double quotes.
            with contextlib.suppress(texts.UnwritableKeyError):
                options.append(self._members(shape, texts.BareKeys("'", b"'", self._banned), syntax))
        return expr.union(*options)

    def with_bare_keys(self, shape: Object, opening: Expr, after_key: str, closing: bytes) -> Expr:
        """The texts of the objects that have a shape, with keys that have no quotes."""
        marks = self._json_syntax.members._replace(lead=expr.EMPTY, joiner=GAP, close=closing)
        syntax = self.syntax._replace(open_object=opening, members=marks, key_quote=expr.EMPTY)
        return self._members(shape, texts.BareKeys(after_key, after_key.encode(), self._banned), syntax)

    def _members(self, shape: Object, keys: KeyStyle, syntax: Syntax) -> Expr:
        # The copy shares this emitter's rules and its queue.
        writer = copy.copy(self)
        writer.keys, writer.syntax = keys, syntax
        return objects.emit(writer, shape)

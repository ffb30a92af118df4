"""The notations in the manner of XML, in which each argument is an element, and a string is bare.

A bare string can't hold the mark that closes its element, and neither can a string inside a list or an
object there. So a reader finds each element's end by that mark alone.
"""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from structgen.compilers import expr
from structgen.compilers.composition import ANY_TEXT
from structgen.compilers.expr import Expr, Punctuation
from structgen.compilers.notations import texts
from structgen.compilers.notations.base import GAP, Cursor, Members, Setting
from structgen.compilers.notations.literals import JSON, LiteralEmitter, Literals, dumps
from structgen.compilers.schema import arrays, objects, strings
from structgen.compilers.schema.emitter import Emitter, RuleQueue
from structgen.compilers.schema.shapes import ANY_STRING, NEVER, Array, Object, Shape, String, Term
from structgen.compilers.schema.syntax import Syntax


@dataclass(frozen=True, eq=False)
class Elements:
    """It implements `Notation`. An element is `lead`, key, `after_key`, `opening`, value and `closing`."""

    lead: str
    after_key: str
    opening: str
    closing: str
    # A "{}" in `opening` stands for the label of the value's JSON type. The key "" labels all other types.
    labels: Mapping[str, str] = field(default_factory=dict)
    # Whether blanks may stand before `opening`.
    has_gap: bool = False
    # This may stand on both sides of a string, and is no part of it.
    padding: str = ""
    # This is the notation of a value that is not a string.
    values: Literals = JSON
    # With these two marks around each item, lists and objects are made of elements too.
    item_marks: tuple[str, str] | None = None
    # If an element's closing names its key, this stands before the key, and `after_key` behind it.
    named_closing: str = ""
    # No string holds these texts, nor the `closing`.
    banned: tuple[str, ...] = ()

    def opening_for(self, kind: str) -> str:
        return self.opening.format(self.labels.get(kind, self.labels.get("", kind)))

    def expression(self, setting: Setting, term: Term) -> Expr:
        banned = tuple(filter(None, [*setting.banned, *self.banned, self.closing]))
        emitter = _ElementEmitter(self, setting._replace(banned=banned))
        shapes = [shape for shape in setting.form.shapes(term) if isinstance(shape, Object)]
        members = [objects.emit(emitter, shape) for shape in shapes]
        emitter.fill_rules()
        return expr.union(*members)

    def read(self, text: str) -> tuple[Members, int]:
        cursor, members, end = Cursor(text), [], 0
        while cursor.take(self.lead):
            key = cursor.until(self.after_key)
            may_be_string = cursor.take(self.opening_for("string").lstrip()) if self.opening else True
            if not may_be_string:
                cursor.expect(self.opening_for("").lstrip())
            members.append((key, self._readings(cursor.until(self.closing), may_be_string)))
            end = cursor.at
        return members, end

    def _readings(self, written: str, may_be_string: bool) -> tuple[str, ...]:
        """Without labels, only the schema can tell the number 5 from the string "5"."""
        cursor = Cursor(written.strip(" \t\r\n"))
        if not may_be_string:
            return (self.values.read_value(cursor),)
        string = dumps(written.removeprefix(self.padding).removesuffix(self.padding))
        if not self.labels and not cursor.text.startswith(("'", '"')):
            with contextlib.suppress(ValueError, RecursionError):
                value = self.values.read_value(cursor)
                if cursor.at == len(cursor.text):
                    return value, string
        return (string,)

    def write(self, arguments: dict[str, Any]) -> str:
        lines = []
        for key, value in arguments.items():
            kind, text = ("string", value) if isinstance(value, str) else ("", dumps(value))
            content = f"{self.opening_for(kind)}{self.padding}{text}{self.padding}{self.closing}"
            lines.append(f"{self.lead}{key}{self.after_key}{content}\n")
        return "".join(lines)


QWEN = Elements("<parameter=", ">", "", "</parameter>", padding="\n")
GLM = Elements("<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>", has_gap=True)
MINIMAX = Elements('<parameter name="', '">', "", "</parameter>")
KIMI_K3 = Elements('<|open|>argument key="', '"', ' type="{}"<|sep|>', "<|close|>argument<|sep|>")
COHERE = Elements(
    '<cofl:value name="',
    '"',
    ' type="{}">',
    "</cofl:value>",
    labels={"string": "raw", "object": "dict", "array": "list", "": "json"},
    item_marks=("<cofl:value", ""),
)
_MINIMAX_M3 = "]<]minimax[>["
MINIMAX_M3 = Elements(
    f"{_MINIMAX_M3}<",
    ">",
    "",
    "",
    item_marks=(f"{_MINIMAX_M3}<item>", f"{_MINIMAX_M3}</item>"),
    named_closing=f"{_MINIMAX_M3}</",
    banned=(_MINIMAX_M3,),
)


def deepseek(prefix: str) -> Elements:
    """DeepSeek's DSML, whose versions differ in what stands before the name of a tag."""
    labels = {"string": "true", "": "false"}
    return Elements(f'<{prefix}parameter name="', '"', ' string="{}">', f"</{prefix}parameter>", labels)


class _ElementEmitter(Emitter):
    """Writes each value with its element's `opening` and `closing`."""

    def __init__(self, notation: Elements, setting: Setting, queue: RuleQueue | None = None) -> None:
        super().__init__(setting.form, setting.style, {NEVER: expr.NOTHING}, queue=queue)
        self._notation, self._setting, self._spell = notation, setting, setting.token_bytes.marker
        self._literals = LiteralEmitter(notation.values, setting, self._queue)
        after_key = notation.after_key
        self.keys = texts.BareKeys(
            after_key, self._spell(after_key), setting.banned, not notation.named_closing
        )
        joiner = GAP if notation.has_gap else expr.EMPTY
        members = Punctuation(self._spell(notation.lead), joiner, GAP, expr.EMPTY, expr.EMPTY)
        before_item, after_item = map(self._spell, notation.item_marks or ("", ""))
        items = Punctuation(before_item, expr.EMPTY, expr.concat(after_item, GAP), expr.EMPTY, expr.EMPTY)
        self.syntax = Syntax(GAP, members, GAP, items, key_quote=expr.EMPTY, item_quote=expr.EMPTY)

    def _with_distinct_keys(self, queue: RuleQueue) -> Emitter:
        style = self.style._replace(is_compared=True)
        return _ElementEmitter(self._notation, self._setting._replace(style=style), queue)

    def listed_spellings(self, shape: Shape) -> None:
        return None

    def member(self, key: str, term: Term) -> Expr:
        closing = self._notation.named_closing
        if not closing:
            return self.value(term)
        return expr.concat(self.value(term), self._spell(closing + key + self._notation.after_key))

    def expression_for(self, shape: Shape) -> Expr:
        notation = self._notation
        opening, closing = self._spell(notation.opening_for(shape.kind)), self._spell(notation.closing)
        if isinstance(shape, String):
            strings.check_cost(shape)
            return expr.concat(opening, texts.marked(expr.concat(self._string(shape), closing), shape))
        if notation.item_marks and isinstance(shape, Object):
            value = objects.emit(self, shape)
        elif notation.item_marks and isinstance(shape, Array):
            value = arrays.emit(self, self._comparable(shape))
        else:
            value = expr.concat(GAP, self._literals.expression_for(shape), GAP)
        return expr.concat(opening, value, closing)

    def _string(self, shape: String) -> Expr:
        content = texts.bare(shape, self._setting.banned, self.style.is_compared)
        padding = self._notation.padding.encode()
        if not padding or shape == ANY_STRING:
            return content
        # A reader strips the padding, so a string without it must not begin or end like it.
        edges = expr.union(expr.concat(padding, expr.ANY_BYTES), expr.concat(ANY_TEXT, padding))
        return expr.union(expr.concat(padding, content, padding), expr.minus(content, edges))

    def _comparable(self, shape: Array) -> Array:
        """Of the values that are written as elements, only a string has just one spelling."""
        items = [item for term in (*shape.prefix, shape.rest) for item in self.form.shapes(term)]
        if not shape.unique or all(isinstance(item, String) for item in items):
            return shape
        reason = "this format can compare only strings"
        self.form.context.unsupported(shape.unique, "uniqueItems", reason, "Remove it")
        return replace(shape, unique=None)

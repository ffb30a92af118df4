"""Compiles the formats of a structural tag. Each type of format has a method here."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from structgen.compilers import charsets, expr
from structgen.compilers.constraints import JsonSchema, Regex
from structgen.compilers.expr import Expr
from structgen.compilers.grammar.constraint import Grammar
from structgen.compilers.notations import elements
from structgen.compilers.notations.base import Notation
from structgen.compilers.notations.literals import GEMMA, JSON
from structgen.compilers.notations.schemas import compile_in
from structgen.compilers.schema.syntax import MAX_BLANKS, MAX_INDENT
from structgen.compilers.structural_tags import endings
from structgen.compilers.structural_tags.endings import Texts
from structgen.compilers.token_bytes import TokenBytes
from structgen.compilers.tools.definitions import with_only_listed_keys
from structgen.compilers.tools.formats import DSML
from structgen.errors import ConstraintError, StructgenError, UnsupportedError

STYLES: dict[str, Notation] = {
    "json": JSON,
    "gemma": GEMMA,
    "qwen_xml": elements.QWEN,
    "glm_xml": elements.GLM,
    "minimax_xml": elements.MINIMAX,
    "minimax_m3_xml": elements.MINIMAX_M3,
    "cohere_xml": elements.COHERE,
    "kimi_k3_xml": elements.KIMI_K3,
    "deepseek_xml": elements.deepseek(DSML),
    "deepseek_v4_1_xml": elements.deepseek(f"{DSML} "),
}
_COUNTS = {"optional": (0, 1), "star": (0, None), "plus": (1, None)}
# Flexible whitespace has some blanks, two line breaks of two bytes each, and an indent.
_LONGEST_GAP = MAX_BLANKS + 4 + MAX_INDENT
_REQUIRED = object()
Marker = str | int


def _is_text(given: Any) -> bool:
    return isinstance(given, str) and given.encode(errors="ignore").decode() == given


def _is_marker(given: Any) -> bool:
    return isinstance(given, int) or (_is_text(given) and given != "")


class _Format(NamedTuple):
    """One format as it was given, its place in the tag, and the marks that end the tag around it."""

    data: dict[str, Any]
    path: str
    ends: tuple[Marker, ...] = ()

    def fail(self, reason: str, error: type[StructgenError] = ConstraintError) -> NoReturn:
        raise error(f"can't use the structural tag at {self.path}: {reason}")

    def get(self, key: str, kind: Any, default: Any = _REQUIRED) -> Any:
        value = default if self.data.get(key) is None else self.data[key]
        if value is _REQUIRED or not (value is default or isinstance(value, kind)):
            self.fail(f'"{key}" is missing, or has the wrong type')
        return value

    def markers(self, key: str, default: Any = ()) -> tuple[Marker, ...]:
        given = self.get(key, list, default)
        if not all(map(_is_marker, given)):
            self.fail(f'"{key}" must list texts that are not empty, or tokens')
        return tuple(given)

    def part(self, data: Any, step: str) -> _Format:
        if not isinstance(data, dict):
            self.fail(f'"{step}" must be a format')
        return _Format(data, f"{self.path}/{step}", self.ends)

    def parts(self, key: str) -> list[_Format]:
        return [self.part(item, f"{key}/{index}") for index, item in enumerate(self.get(key, list))]

    def content(self) -> _Format:
        return self.part(self.data.get("content"), "content")


class TagCompiler:
    """Compiles one tag for one vocabulary."""

    def __init__(self, token_bytes: TokenBytes) -> None:
        self._token_bytes = token_bytes

    def whole(self, data: dict[str, Any]) -> Expr:
        return self._texts(_Format(data, "#/format")).whole

    def _texts(self, form: _Format) -> Texts:
        match kind := form.get("type", str, "tag"):
            case "const_string":
                return self._text(form, form.get("value", str))
            case "token":
                return self._token(form, form.get("token", str | int))
            case "json_schema" | "qwen_xml_parameter":
                return self._schema(
                    form, form.get("style", str, "json" if kind == "json_schema" else "qwen_xml")
                )
            case "regex":
                pattern = form.get("pattern", str)
                return self._compiled(
                    form, lambda: Regex(pattern, re.ASCII)._compile(self._token_bytes).program
                )
            case "grammar":
                grammar = form.get("grammar", str)
                return self._compiled(form, lambda: Grammar(grammar)._compile(self._token_bytes).program)
            case "any_text" | "any_tokens":
                return self._any_text(form)
            case "sequence":
                return endings.concat(*map(self._texts, form.parts("elements")))
            case "or":
                return endings.union(*map(self._texts, form.parts("elements")))
            case "optional" | "star" | "plus" | "repeat":
                return self._repeat(form, kind)
            case "tag":
                return self._tag(form)
            case "tags_with_separator":
                return self._tags_with_separator(form)
            case "triggered_tags" | "token_triggered_tags":
                return self._triggered_tags(
                    form, "triggers" if kind == "triggered_tags" else "trigger_tokens"
                )
            case "dispatch" | "token_dispatch":
                return self._dispatch(form, self._text if kind == "dispatch" else self._token)
        reason = f"there is no format of the type {kind!r:.60}"
        if kind == "exclude_token":
            reason = '"exclude_token" counts tokens, and a mask knows only text. Use "any_tokens".'
        return form.fail(reason, UnsupportedError)

    def _text(self, form: _Format, text: Any) -> Texts:
        if not _is_text(text):
            form.fail(f"{text!r:.60} is not a text")
        if (before_end := self._token_bytes.before_end(text)) is not None:
            return Texts(expr.NOTHING, (self._token_bytes.marker(before_end),))
        return Texts(self._token_bytes.marker(text))

    def _token(self, form: _Format, token: Marker) -> Texts:
        if self._token_bytes.is_end(token):
            return Texts(expr.NOTHING, (expr.EMPTY,))
        return Texts(self._spelled_token(form, token))

    def _spelled_token(self, form: _Format, token: Marker) -> bytes:
        spelled = (
            self._token_bytes(token) if _is_text(token) or (isinstance(token, int) and token >= 0) else None
        )
        if spelled is None:
            form.fail(f"the vocabulary has no token {token!r:.60}", UnsupportedError)
        return spelled

    def _compiled(self, form: _Format, compile_part: Callable[[], Expr]) -> Texts:
        try:
            return Texts(compile_part())
        except StructgenError as error:
            form.fail(str(error), UnsupportedError if isinstance(error, UnsupportedError) else type(error))

    def _schema(self, form: _Format, style: str) -> Texts:
        if style not in STYLES:
            form.fail(f"the style {style!r:.60} is not one of {', '.join(STYLES)}", UnsupportedError)
        given, banned = form.get("json_schema", dict | bool | str), tuple(map(str, form.markers("excludes")))
        order: Any = "any" if form.get("any_order", bool, False) else "declared"
        blanks = form.get("max_whitespace_cnt", int, _LONGEST_GAP)
        whitespace: Any = "flexible" if blanks >= _LONGEST_GAP else "spaced" if blanks > 0 else "compact"

        def program() -> Expr:
            data = json.loads(JsonSchema(given)._text) if isinstance(given, str) else given
            data = with_only_listed_keys(data) if isinstance(data, dict) else data
            schema = JsonSchema(data, key_order=order, whitespace=whitespace)
            return compile_in(STYLES[style], schema, self._token_bytes, banned).program

        return self._compiled(form, program)

    def _any_text(self, form: _Format) -> Texts:
        if form.data.get("max_tokens") is not None:
            form.fail(
                '"max_tokens" can\'t be enforced for a part of an output. Use "max_chars".', UnsupportedError
            )
        return self._free_text(form, longest=form.get("max_chars", int, None))

    def _free_text(
        self,
        form: _Format,
        triggers: Sequence[Marker] = (),
        longest: int | None = None,
        last: Sequence[str] = (),
    ) -> Texts:
        """Text and special tokens, with no trigger, no excluded text, and no end of the tag around it.

        It does not end with one of the `last` texts either.
        """
        token_bytes, banned = self._token_bytes, []
        for marker in (*triggers, *form.ends, *form.markers("excludes"), *form.markers("exclude_tokens")):
            if isinstance(marker, str):
                # A special token's name may hold the banned text, or be a part of it.
                holders = [token_bytes(name) for name in token_bytes.specials if marker in name]
                banned += [
                    marker.encode(),
                    token_bytes.marker(marker),
                    *filter(None, holders),
                ]
            elif not token_bytes.is_end(marker):
                banned.append(self._spelled_token(form, marker))
        removed = (
            [expr.concat(expr.ANY_BYTES, expr.union(*sorted(set(banned))), expr.ANY_BYTES)] if banned else []
        )
        removed += [expr.concat(expr.ANY_BYTES, text.encode()) for text in last]
        item = charsets.utf8(charsets.ANY)
        # A special token has no characters to count.
        text = expr.repeat(expr.union(item, token_bytes.any_special) if longest is None else item, 0, longest)
        return Texts(expr.lexeme(expr.minus(text, expr.union(*removed))))

    def _repeat(self, form: _Format, kind: str) -> Texts:
        low, high = _COUNTS.get(kind) or (form.get("min", int), form.get("max", int))
        high = None if high == -1 else high
        if low < 0 or (high is not None and high < low):
            form.fail('"min" must be from 0 up to "max"')
        content = form.content()
        if content.data.get("type") == "exclude_token" and (low, high) == (0, None):
            return self._free_text(content)
        return endings.repeat(self._texts(content), low, high)

    def _tag(self, form: _Format) -> Texts:
        begin, end = form.get("begin", str | dict), form.get("end", str | list | dict)
        opening = (
            self._texts(form.part(begin, "begin")) if isinstance(begin, dict) else self._text(form, begin)
        )
        if isinstance(end, dict):
            closings, ends = [self._texts(form.part(end, "end"))], [end.get("token", "")]
        else:
            ends = end if isinstance(end, list) else [end]
            closings = [self._text(form, text) for text in ends]
        content = self._texts(form.content()._replace(ends=tuple(mark for mark in ends if mark != "")))
        return endings.concat(opening, content, endings.union(*closings))

    def _tags_with_separator(self, form: _Format) -> Texts:
        some = tag = endings.union(*map(self._texts, form.parts("tags")))
        if not form.get("stop_after_first", bool, False):
            later = endings.concat(self._text(form, form.get("separator", str)), tag)
            some = endings.concat(tag, endings.repeat(later))
        return some if form.get("at_least_one", bool, False) else endings.repeat(some, 0, 1)

    def _triggered_tags(self, form: _Format, triggers_key: str) -> Texts:
        triggers = form.markers(triggers_key, _REQUIRED)
        by_trigger: dict[Marker, list[Texts]] = {trigger: [] for trigger in triggers}
        for tag in form.parts("tags"):
            begin = tag.get("begin", str | dict)
            own = [trigger for trigger in by_trigger if self._opens(trigger, begin)]
            if len(own) != 1:
                tag.fail(f'"begin" must start with just one of the triggers, and it starts with {len(own)}')
            by_trigger[own[0]].append(self._tag(tag))
        branches = {trigger: endings.union(*tags) for trigger, tags in by_trigger.items()}
        loops = not form.get("stop_after_first", bool, False)
        if not form.get("at_least_one", bool, False):
            return self._branches_in_text(form, branches, loops)
        first = endings.union(*branches.values())
        return endings.concat(first, self._branches_in_text(form, branches, loops)) if loops else first

    def _opens(self, trigger: Marker, begin: Any) -> bool:
        if isinstance(begin, str):
            return isinstance(trigger, str) and begin.startswith(trigger)
        token = begin.get("token")
        return _is_marker(token) and self._token_bytes(token) == self._token_bytes(trigger)

    def _dispatch(self, form: _Format, opening: Callable[[_Format, Any], Texts]) -> Texts:
        branches: dict[Marker, Texts] = {}
        for index, rule in enumerate(form.get("rules", list)):
            match rule:
                case [str() | int() as trigger, content] if _is_marker(trigger) and trigger not in branches:
                    following = self._texts(form.part(content, f"rules/{index}/1"))
                    branches[trigger] = endings.concat(opening(form, trigger), following)
                case _:
                    form.fail(f"rule {index} must be a pair of a trigger of its own and a format")
        return self._branches_in_text(form, branches, form.get("loop", bool, True))

    def _branches_in_text(self, form: _Format, branches: dict[Marker, Texts], loops: bool) -> Texts:
        """Free text in which each trigger begins its branch."""
        text, triggers = (
            self._free_text(form, list(branches)),
            [key for key in branches if isinstance(key, str)],
        )
        ways = []
        for trigger, branch in branches.items():
            # Text that ends in "[" would make the trigger "[[" begin one character sooner.
            overlaps = [
                other[:length]
                for other in triggers
                for length in range(1, len(other))
                if str(trigger).startswith(other[length:])
            ]
            before = self._free_text(form, list(branches), last=overlaps) if overlaps else text
            ways.append(endings.concat(before, branch))
        way = endings.union(*ways)
        return endings.concat(endings.repeat(way), text) if loops else endings.union(text, way)

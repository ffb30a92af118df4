"""The constraint on a reply that calls tools, and the way from its text to typed calls."""

from __future__ import annotations

import collections
import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from structgen import _kernel
from structgen.compilers import expr
from structgen.compilers.base import Compiled, Constraint, TokenBytes, one_of
from structgen.compilers.composition import keywords_of, marker_bytes, through, through_marker, without
from structgen.compilers.constraints import DIALECTS, Dialect
from structgen.compilers.expr import Expr
from structgen.compilers.quotes.source_text import SourceText, checked_locale
from structgen.compilers.schema.context import Keyword
from structgen.compilers.schema.syntax import STYLES
from structgen.compilers.tools.definitions import read_tool
from structgen.compilers.tools.formats import FORMATS, Format
from structgen.errors import OutputError, StructgenError, UsageError

_SYNTAX = STYLES["flexible"]
_GAP, _COLON, _COMMA = _SYNTAX.members.trail, _SYNTAX.members.joiner, _SYNTAX.members.separator
_FIRST_KEY = expr.concat(_SYNTAX.open_object, b'"name"')
# In a format without tags, this text opens a call. It stands here as an expression and as a pattern.
_TRIGGER = expr.concat(b"{", expr.repeat(expr.one_byte_of(b" \t\r\n")), b'"name"')
_TRIGGER_PATTERN = r'\{[ \t\r\n]*"name"'
_HEADER = re.compile(r'\s*\{\s*"name"\s*:\s*"([^"]*)"\s*,\s*"\w+"\s*:\s*')


@dataclass(frozen=True)
class ToolCall:
    """One call. `arguments` are validated: a Pydantic model's instance, or else a dict of keywords."""

    name: str
    arguments: Any


@dataclass(frozen=True)
class ToolReply:
    """The calls, and the free text around them."""

    text: str
    calls: list[ToolCall]


class Tools(Constraint):
    """A reply that calls functions, Pydantic models or OpenAI tool definitions. Its value is a `ToolReply`.

    `tool_choice` is "auto" for free text that may hold calls, "required" for calls alone, or a tool's name
    for one call of it. Without `format`, a model's calls follow its chat template; others use "json".
    `dialect` says how to read the schemas of definitions, as for `JsonSchema`.
    """

    _kind = "tools"

    def __init__(
        self,
        tools: Iterable[Any],
        tool_choice: str = "auto",
        *,
        parallel: bool = True,
        format: Literal["json", "hermes", "llama3"] | None = None,
        dialect: Dialect | None = None,
    ) -> None:
        self._dialect = None if dialect is None else one_of("dialect", dialect, DIALECTS)
        if isinstance(tools, Mapping | str) or not isinstance(tools, Iterable):
            raise UsageError(f"Tools takes a list of tools, not {tools!r:.60}")
        self._sources = tuple(tools)
        read = [read_tool(source, dialect) for source in self._sources]
        self._tools = {tool.name: tool for tool in read}
        if not read:
            raise UsageError("Tools needs at least one tool")
        if len(self._tools) < len(read):
            name = collections.Counter(tool.name for tool in read).most_common(1)[0][0]
            raise UsageError(f"two tools have the name {name!r}. Rename one.")
        if not isinstance(tool_choice, str) or tool_choice not in {"auto", "required", *self._tools}:
            raise UsageError(
                f"tool_choice={tool_choice!r:.60} is not 'auto', 'required' or one of "
                f"{list(self._tools)!r:.300}"
            )
        self._choice, self._parallel = tool_choice, bool(parallel)
        self._format_name = format and one_of("format", format, tuple(FORMATS))

    @property
    def _format(self) -> Format:
        return FORMATS[self._format_name or "json"]

    def _with_default_format(self, name: str) -> Tools:
        return self._changed(_format_name=self._format_name or name)

    def _with_schemas(self, change: Callable[[Any], Any]) -> Constraint:
        tools = {name: replace(tool, arguments=change(tool.arguments)) for name, tool in self._tools.items()}
        return self._changed(_tools=tools)

    @property
    def _source_text(self) -> SourceText | None:
        """The source of the quotes in the arguments. A model's call gives all tools the same one."""
        return next(
            (tool.arguments._source_text for tool in self._tools.values() if tool.arguments._source_text),
            None,
        )

    @classmethod
    def _from_fields(cls, first: Any, /, source: Any = None, locale: Any = None, **others: Any) -> Constraint:
        tools = cls(first, **others)
        if source is None:
            return tools
        quoted = SourceText(source, checked_locale(locale))
        return tools._with_schemas(lambda schema: schema._with_source(quoted))

    def _fields(self, typed: bool) -> dict[str, Any]:
        definitions = (tool.definition(json.loads(tool.arguments._text)) for tool in self._tools.values())
        tools = self._sources if typed else list(definitions)
        return {
            "tools": tools,
            "tool_choice": self._choice,
            "parallel": self._parallel,
            "format": self._format_name,
            **({"dialect": self._dialect} if self._dialect else {}),
            **(
                {"source": self._source_text.text, "locale": self._source_text.locale}
                if self._source_text
                else {}
            ),
        }

    def _identity(self) -> object:
        tools = tuple((name, tool.arguments._identity()) for name, tool in self._tools.items())
        return tools, self._choice, self._parallel, self._format_name, self._dialect

    def _described(self) -> list[dict[str, Any]]:
        """The definitions for a model to read."""
        definitions = []
        for tool in self._tools.values():
            schema = tool.arguments._described()
            for repeated in ("title", "description"):
                schema.pop(repeated, None)
            definitions.append(tool.definition(schema))
        return definitions

    def _keywords(self) -> tuple[list[Keyword], list[Keyword]]:
        return keywords_of(tool.arguments for tool in self._tools.values())

    def _typed_parts(self) -> list[Any]:
        return [typed for tool in self._tools.values() for typed in tool.arguments._typed_parts()]

    def _after_first_key(self, token_bytes: TokenBytes) -> Expr:
        """The rest of a call after `{"name"`: the tool's name, its arguments and the closing brace."""
        names = list(self._tools) if self._choice in ("auto", "required") else [self._choice]
        arguments: list[Expr] = []
        for name in names:
            try:
                arguments.append(self._tools[name].arguments._compile(token_bytes).program)
            except StructgenError as error:
                raise type(error)(f"in the tool {name}: {error}") from None
        # A list of one member picks its value by its key, at a cost that hardly grows with the tools.
        joiner = expr.concat(_GAP, _COMMA, f'"{self._format.arguments_key}"'.encode(), _COLON)
        keys = expr.words(f'{name}"'.encode() for name in names)
        punctuation = _SYNTAX.members._replace(joiner=joiner)
        call = expr.keyed_list(punctuation, keys, arguments, [False] * len(names), low=1, high=1)
        return expr.concat(_COLON, call)

    def _compile(self, token_bytes: TokenBytes) -> Compiled:
        form, rest = self._format, self._after_first_key(token_bytes)
        opening, text_and_opening, text = _FIRST_KEY, through(_TRIGGER), without(_TRIGGER)
        if form.opening_tag:
            opening = marker_bytes(form.opening_tag, token_bytes)
            text_and_opening = through_marker(form.opening_tag, token_bytes)
            text = without(form.opening_tag.encode())
            rest = expr.concat(_GAP, _FIRST_KEY, rest, _GAP, marker_bytes(form.closing_tag, token_bytes))
        call = expr.concat(opening, rest)
        more: Expr = expr.EMPTY
        if self._parallel and self._choice == "required":
            more = expr.repeat(expr.concat(form.separator.encode(), call))
        elif self._parallel and self._choice == "auto":
            more = expr.concat(expr.repeat(expr.concat(text_and_opening, rest)), text)
        replies = [expr.concat(call, more)]
        if self._choice == "auto":
            replies = [text, expr.concat(text_and_opening, rest, more)]
        if form.herald and (herald := token_bytes(form.herald)):
            replies.append(expr.concat(herald, call, more))
        return Compiled(_kernel.Program(expr.union(*replies)))

    def _opening_pattern(self) -> re.Pattern[str]:
        return re.compile(re.escape(self._format.opening_tag) or f"(?={_TRIGGER_PATTERN})")

    def _pieces(self, text: str) -> tuple[str, list[tuple[str, str]]]:
        """The free text, and each call's name and the text of its arguments."""
        form, opening = self._format, self._opening_pattern()
        closing = re.compile(r"\s*\}" + (rf"\s*{re.escape(form.closing_tag)}" if form.closing_tag else ""))
        rest, prose = text.removeprefix(form.herald), []
        calls: list[tuple[str, str]] = []
        while found := opening.search(rest):
            try:
                if not (header := _HEADER.match(rest, found.end())) or header[1] not in self._tools:
                    raise ValueError("it names no tool")
                end = json.JSONDecoder().raw_decode(rest, header.end())[1]
                if not (closed := closing.match(rest, end)):
                    raise ValueError("it is not closed")
            except (ValueError, RecursionError) as error:
                raise OutputError(f"call {len(calls) + 1} can't be read: {error}", text) from None
            prose.append(rest[: found.start()])
            calls.append((header[1], rest[header.end() : end]))
            rest = rest[closed.end() :]
        if not calls:
            return rest, []
        later = [part for part in [*prose[1:], rest] if part.strip() != form.separator.strip()]
        return "".join([prose[0], *later]).rstrip(), calls

    def _plain_value(self, text: str) -> Any:
        prose, calls = self._pieces(text)
        return {
            "text": prose,
            "calls": [{"name": name, "arguments": json.loads(part)} for name, part in calls],
        }

    def _parse(self, text: str, context: Any = None) -> ToolReply:
        prose, calls = self._pieces(text)
        parsed = [ToolCall(name, self._tools[name].parse(part, context)) for name, part in calls]
        return ToolReply(prose, parsed)

    def __repr__(self) -> str:
        return f"Tools({list(self._tools)!r}, {self._choice!r})"

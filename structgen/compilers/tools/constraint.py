"""The constraint on a reply that calls tools, and the way from its text to typed calls."""

from __future__ import annotations

import collections
import json
import re
import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, get_args

from structgen import _kernel
from structgen.compilers.base import Compiled, Constraint, from_data, one_of
from structgen.compilers.composition import checked_stops, keywords_of
from structgen.compilers.constraints import DIALECTS, Dialect
from structgen.compilers.notations.schemas import compile_in
from structgen.compilers.quotes.source_text import SourceText, checked_locale
from structgen.compilers.schema.context import Keyword
from structgen.compilers.token_bytes import TokenBytes
from structgen.compilers.tools.definitions import SchemaOptions, read_tools
from structgen.compilers.tools.formats import FORMATS, NAME, Format, FormatName
from structgen.compilers.tools.reader import ReplyReader
from structgen.compilers.tools.replies import Replies
from structgen.errors import OutputError, StructgenError, UnsupportedError, UsageError


def _new_id() -> str:
    """Mistral's chat templates take only ids of nine letters and digits."""
    return secrets.token_hex(5)[:9]


@dataclass(frozen=True)
class ToolCall:
    """One call. `arguments` are validated: a Pydantic model's instance, or else a dict of keywords."""

    name: str
    arguments: Any
    id: str = field(default="", compare=False, repr=False)
    # A call that a model made keeps its arguments as JSON text too, since a dump may lose or rename some.
    _written: ClassVar[str | None] = None


@dataclass(frozen=True)
class ToolReply:
    """The calls, and the free text around them. It can go back into a list of messages as it is."""

    text: str
    calls: list[ToolCall]


class Tools(Constraint):
    """A reply that calls functions, Pydantic models or tool definitions. Its value is a `ToolReply`.

    `tool_choice` is "auto" for free text that may hold calls, "required" for calls alone, or a tool's name
    for one call of it. Without `format`, a model's calls follow its chat template; others use "json".
    `key_order`, `unsupported` and `dialect` apply to each tool's arguments, as in `JsonSchema`.
    """

    _kind = "tools"
    # The server has two more settings: an answer that may stand in the place of calls, and texts that end
    # the reply's free text.
    _answer: Constraint | None = None
    _stops: tuple[str, ...] = ()

    def __init__(
        self,
        tools: Iterable[Any],
        tool_choice: str = "auto",
        *,
        parallel: bool = True,
        format: FormatName | None = None,
        key_order: Literal["declared", "any"] = "any",
        unsupported: Literal["error", "relax"] = "error",
        dialect: Dialect | None = None,
    ) -> None:
        if dialect is not None:
            one_of("dialect", dialect, DIALECTS)
        self._options = SchemaOptions(key_order, unsupported, dialect)
        if isinstance(tools, Mapping | str) or not isinstance(tools, Iterable):
            raise UsageError(f"Tools takes a list of tools, not {tools!r:.60}")
        self._sources = tuple(tools)
        read = read_tools(self._sources, self._options)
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
        self._format_name = format and one_of("format", format, get_args(FormatName))

    @property
    def _format(self) -> Format:
        return FORMATS[self._format_name or "json"]

    def _with_schemas(self, change: Callable[[Any], Any]) -> Constraint:
        tools = {name: replace(tool, arguments=change(tool.arguments)) for name, tool in self._tools.items()}
        return self._changed(_tools=tools, _answer=self._answer and self._answer._with_schemas(change))

    @property
    def _source_text(self) -> SourceText | None:
        """The source of the quotes in the arguments. A model's call gives all tools the same one."""
        return next(
            (tool.arguments._source_text for tool in self._tools.values() if tool.arguments._source_text),
            None,
        )

    @classmethod
    def _from_fields(cls, first: Any, /, **fields: Any) -> Constraint:
        source, locale, answer = (fields.pop(name, None) for name in ("source", "locale", "answer"))
        stops = checked_stops(fields.pop("stops", ()))
        tools: Constraint = cls(first, **fields)
        if source is not None:
            quoted = SourceText(source, checked_locale(locale))
            tools = tools._with_schemas(lambda schema: schema._with_source(quoted))
        return tools._changed(_answer=answer and from_data(answer), _stops=stops)

    def _fields(self, typed: bool) -> dict[str, Any]:
        definitions = (tool.definition(json.loads(tool.arguments._text)) for tool in self._tools.values())
        source, defaults = self._source_text, SchemaOptions()._asdict()
        return {
            "tools": self._sources if typed else list(definitions),
            "tool_choice": self._choice,
            "parallel": self._parallel,
            "format": self._format_name,
            # The defaults are left out, so that the digests in stored extraction logs still match.
            **{name: value for name, value in self._options._asdict().items() if value != defaults[name]},
            **({"source": source.text, "locale": source.locale} if source else {}),
            **({"answer": self._answer} if self._answer else {}),
            **({"stops": self._stops} if self._stops else {}),
        }

    def _identity(self) -> object:
        tools = tuple((name, tool.arguments._identity()) for name, tool in self._tools.items())
        return tools, self._choice, self._parallel, self._format_name, self._answer, self._stops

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

    def _compiled_arguments(self, name: str, token_bytes: TokenBytes) -> Compiled:
        form = self._format
        if not form.quotes_names and not re.fullmatch(NAME.pattern, name):
            raise UnsupportedError(
                f"the format {self._format_name} can't write the tool's name {name!r:.60}.\n"
                'Use only letters, digits and "_-./".'
            )
        try:
            return compile_in(form.arguments, self._tools[name].arguments, token_bytes)
        except StructgenError as error:
            kind = UnsupportedError if isinstance(error, UnsupportedError) else type(error)
            raise kind(f"in the tool {name}: {error}") from None

    def _compile(self, token_bytes: TokenBytes) -> Compiled:
        has_choice = self._choice in ("auto", "required")
        names = list(self._tools) if has_choice else [self._choice]
        compiled = {name: self._compiled_arguments(name, token_bytes) for name in names}
        programs = {name: arguments.program for name, arguments in compiled.items()}
        replies = Replies(self._format, programs, self._parallel and has_choice, token_bytes)
        relaxed = tuple(keyword for arguments in compiled.values() for keyword in arguments.relaxed)
        if self._answer:
            expression = replies.calls_or(self._answer._compile(token_bytes).program)
        else:
            expression = (
                replies.calls_in_text(self._stops) if self._choice == "auto" else replies.calls_alone()
            )
        return Compiled(_kernel.Program(expression), relaxed)

    def _reader(self) -> ReplyReader:
        schemas = {name: tool.arguments for name, tool in self._tools.items()}
        return ReplyReader(self._format, schemas, self._answer is not None)

    def _read(self, text: str) -> ReplyReader:
        reader = self._reader()
        try:
            reader.read(text)
            reader.finish()
        except (ValueError, RecursionError) as error:
            number = len(reader.calls) + (not reader.is_in_call)
            raise OutputError(f"call {number} can't be read: {error}", text) from None
        return reader

    def _plain_value(self, text: str) -> Any:
        reply = self._read(text)
        calls = [{"name": call.name, "arguments": json.loads(call.arguments)} for call in reply.calls]
        return {"text": reply.text, "calls": calls}

    def _parse(self, text: str, context: Any = None) -> ToolReply:
        reply, calls = self._read(text), []
        for written in reply.calls:
            call = ToolCall(
                written.name, self._tools[written.name].parse(written.arguments, context), _new_id()
            )
            object.__setattr__(call, "_written", written.arguments)
            calls.append(call)
        return ToolReply(reply.text, calls)

    def __repr__(self) -> str:
        return f"Tools({list(self._tools)!r}, {self._choice!r})"

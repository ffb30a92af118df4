"""The constraints of requests that a serving host takes in its own API, where structgen is its engine."""

from __future__ import annotations

import json
import re
from typing import Any, Literal, NamedTuple

from structgen.compilers import expr
from structgen.compilers.base import Constraint
from structgen.compilers.composition import through_marker, without
from structgen.compilers.constraints import Choice, JsonSchema, Regex
from structgen.compilers.expr import Expr
from structgen.compilers.grammar.constraint import Grammar
from structgen.compilers.reasoning import Reasoning
from structgen.compilers.schema.documents import subschemas
from structgen.compilers.structural_tags.constraint import StructuralTag
from structgen.compilers.token_bytes import TokenBytes
from structgen.compilers.tools.definitions import with_only_listed_keys
from structgen.errors import UnsupportedError

Kind = Literal["json", "regex", "choice", "grammar", "structural_tag"]


class JsonStyle(NamedTuple):
    """A host's settings for JSON. `whitespace_pattern` is a regex for what may stand between two parts."""

    any_whitespace: bool = True
    whitespace_pattern: str | None = None
    only_listed_keys: bool = False

    def whitespace(self) -> Literal["flexible", "spaced", "compact"]:
        if self.whitespace_pattern is None:
            return "flexible" if self.any_whitespace else "spaced"
        gap = re.compile(self.whitespace_pattern)
        if not gap.fullmatch(""):
            raise UnsupportedError("a whitespace pattern must allow no whitespace too. Leave it out.")
        return "spaced" if gap.fullmatch(" ") else "compact"


class Thought(NamedTuple):
    """A thought as the host's reasoning parser sees it."""

    # This is None if the prompt has opened the thought.
    start: str | None
    end: str
    # The parser takes each of these for the end of the thought too, such as the tag that opens a call.
    other_ends: tuple[str, ...] = ()
    max_tokens: int | None = None


class Asked(NamedTuple):
    """What a request asks for. `text` is a regex, a grammar, or JSON."""

    kind: Kind
    text: str
    style: JsonStyle = JsonStyle()
    thought: Thought | None = None

    def constraint(self) -> Constraint:
        answer = self._answer()
        return _HostedThought(answer, self.thought) if self.thought else answer

    def _answer(self) -> Constraint:
        if self.kind == "json":
            return JsonSchema(self._schema(), whitespace=self.style.whitespace())
        if self.kind == "regex":
            # In the hosts' own engines, \d and \w are ASCII.
            return Regex(self.text, re.ASCII)
        if self.kind == "choice":
            return Choice(json.loads(self.text))
        return Grammar(self.text) if self.kind == "grammar" else StructuralTag(self.text)

    def _schema(self) -> Any:
        if not self.style.only_listed_keys:
            return self.text
        schema = json.loads(JsonSchema(self.text)._text)
        pending = [schema] if isinstance(schema, dict) else []
        while pending:
            part = pending.pop()
            pending += [inner for inner, _ in subschemas(part)]
            part.update(with_only_listed_keys(part))
        return schema


class _HostedThought(Reasoning):
    """The host gives its client all that follows the end marker, so only JSON may have blanks before it."""

    def __init__(self, answer: Constraint, thought: Thought) -> None:
        opened = thought.start is None
        super().__init__(
            answer, max_tokens=thought.max_tokens, start=thought.start, end=thought.end, opened=opened
        )
        self._other_ends = thought.other_ends

    def _thought(self, token_bytes: TokenBytes) -> Expr:
        body = through_marker(self._end, token_bytes)
        if self._other_ends:
            banned = expr.union(*(marker.encode() for marker in (self._end, *self._other_ends)))
            body = expr.concat(without(banned), token_bytes.marker(self._end))
        return body if self._opened else expr.concat(self._opening(token_bytes), body)

    def _expression(self, parts: list[Expr], token_bytes: TokenBytes) -> Expr:
        if isinstance(self._answer, JsonSchema):
            return super()._expression(parts, token_bytes)
        return expr.concat(self._thought(token_bytes), *parts)

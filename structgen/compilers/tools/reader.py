"""Reads a reply that may call tools, whole or piece by piece."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

import regex

from structgen.compilers.constraints import JsonSchema
from structgen.compilers.notations.literals import JSON
from structgen.compilers.notations.schemas import json_text
from structgen.compilers.tools.formats import NAME, Format
from structgen.compilers.tools.parts import pattern, usual

# In every format, a call ends with one of these marks.
_MAY_END_A_CALL = regex.compile(r"[})>]")


class Delta(NamedTuple):
    """What a piece adds to a reply: free text, the name of a new call, or more of that call's arguments."""

    kind: Literal["text", "call", "arguments"]
    text: str


@dataclass
class WrittenCall:
    """A call with its arguments as JSON text. `start` and `end` are positions in the reply."""

    name: str
    start: int
    arguments: str = ""
    end: int | None = None


class _Patterns(NamedTuple):
    """A format's parts as patterns. Those that find a call's head have the group "name"."""

    trigger: regex.Pattern[str]
    first_head: regex.Pattern[str]
    head_or_closing: regex.Pattern[str]
    tail: regex.Pattern[str]
    text_opening: regex.Pattern[str]
    after: regex.Pattern[str]


@cache
def _patterns(form: Format) -> _Patterns:
    name = '(?P<name>[^"]+)' if form.quotes_names else f"(?P<name>{NAME.pattern}+)(?=(?s:.))"
    heads = "(?:" + "|".join(pattern(before) + name + pattern(after) for before, after in form.heads) + ")"
    return _Patterns(
        *map(
            regex.compile,
            [
                pattern(form.trigger),
                f"(?:{pattern(form.text_closing)})?(?P<calls>{pattern(form.before + form.opening)}{heads})",
                f"{pattern(form.separator)}{heads}|{pattern(form.closing)}",
                r"[ \t\r\n]*" + pattern(form.tail) if form.tail else "",
                pattern(form.text_opening),
                pattern(form.after) + r"\Z",
            ],
        )
    )


def first_call_at(form: Format, text: str) -> int | None:
    """The position in a text at which calls in this format first seem to begin."""
    found = _patterns(form).first_head.search(text)
    return found.start("calls") if found else None


class ReplyReader:
    """Splits a reply into its free text and its calls. The reply must be one that its constraint allows.

    With `may_be_answer`, a reply that does not begin with a call is an answer, and all of it is text.
    """

    def __init__(self, form: Format, schemas: Mapping[str, JsonSchema], may_be_answer: bool = False) -> None:
        self._form, self._patterns, self._schemas = form, _patterns(form), schemas
        self._may_be_answer = may_be_answer
        self.calls: list[WrittenCall] = []
        # The free text has a list of pieces for each stretch between calls.
        self._stretches: list[list[str]] = [[]]
        # This text has arrived but is not settled. It begins at the position `_settled` of the reply.
        self._held, self._settled = "", 0
        self._deltas: list[Delta] = []
        # So many characters of free text have gone out as deltas.
        self._given = 0
        self._is_finished = self._may_close = False
        # Each step settles what it can, and returns the step that comes next, or None to wait for more text.
        self._step: Callable[[ReplyReader], _Step | None] = ReplyReader._start

    def read(self, piece: str) -> list[Delta]:
        """Only the free text before the first call is given here. Any other comes with `finish`."""
        self._held += piece
        self._may_close |= _MAY_END_A_CALL.search(piece) is not None
        while following := self._step(self):
            self._step = following
        deltas, self._deltas = self._deltas, []
        return [delta for delta in deltas if delta.text]

    def finish(self) -> list[Delta]:
        """Ends the reply. It raises ValueError if a call is unfinished."""
        self._is_finished = self._may_close = True
        deltas = self.read("")
        if self._step not in (ReplyReader._text, ReplyReader._answer):
            raise ValueError("it is not closed" if self.is_in_call else "it names no tool")
        last = "".join(self._stretches[-1]) + self._held
        self._stretches[-1] = [self._patterns.after.sub("", last) if self.calls else last]
        rest = self.text[self._given :]
        return [*deltas, Delta("text", rest)] if rest else deltas

    @property
    def text(self) -> str:
        """The free text of a finished reply."""
        first, *later = map("".join, self._stretches)
        if not self.calls:
            return first
        separator = usual(self._form.separator).strip()
        return "".join([first, *(text for text in later if text.strip() != separator)]).rstrip()

    @property
    def is_in_call(self) -> bool:
        return bool(self.calls) and self.calls[-1].end is None

    @property
    def is_in_text(self) -> bool:
        return self._step is ReplyReader._text

    def copy(self) -> ReplyReader:
        twin = ReplyReader(self._form, self._schemas)
        vars(twin).update(vars(self), _deltas=[], _stretches=list(map(list, self._stretches)))
        twin.calls = [WrittenCall(**vars(call)) for call in self.calls]
        return twin

    def _take(self, length: int) -> str:
        taken, self._held = self._held[:length], self._held[length:]
        self._settled += length
        return taken

    def _match(self, wanted: regex.Pattern[str]) -> regex.Match[str] | None:
        return wanted.match(self._held, partial=not self._is_finished)

    def _start(self) -> _Step | None:
        if self._form.text_opening or self._may_be_answer:
            head, opening = self._match(self._patterns.first_head), self._match(self._patterns.text_opening)
            if head and not head.partial and head["name"] in self._schemas:
                return ReplyReader._head
            if any(found and found.partial for found in (head, opening)):
                return None
            self._take(opening.end() if opening else 0)
        return ReplyReader._answer if self._may_be_answer else ReplyReader._text

    def _answer(self) -> None:
        self._give_text(len(self._held))

    def _text(self) -> _Step | None:
        found = self._patterns.trigger.search(self._held, partial=not self._is_finished)
        end = found.start() if found else len(self._held)
        # Blanks before a call are no part of the text, so they wait until more text follows them.
        text_end = len(self._held[:end].rstrip())
        self._give_text(text_end)
        if not found or found.partial:
            return None
        self._stretches[-1].append(self._take(end - text_end))
        self._stretches.append([])
        return ReplyReader._head

    def _give_text(self, length: int) -> None:
        self._stretches[-1].append(text := self._take(length))
        if not self.calls:
            self._given += length
            self._deltas.append(Delta("text", text))

    def _head(self) -> _Step | None:
        return self._begin_call(self._patterns.first_head.match(self._held))

    def _head_or_closing(self) -> _Step | None:
        found = self._patterns.head_or_closing.match(self._held)
        if not found or found["name"]:
            return self._begin_call(found)
        self._take(found.end())
        return ReplyReader._text

    def _begin_call(self, head: regex.Match[str] | None) -> _Step | None:
        if not head or head["name"] not in self._schemas:
            return None
        self.calls.append(WrittenCall(head["name"], self._settled))
        self._deltas.append(Delta("call", head["name"]))
        self._take(head.end())
        self._may_close = True
        return ReplyReader._arguments

    def _arguments(self) -> _Step | None:
        """The arguments are read from their start, but only when a piece has come that may end them."""
        call = self.calls[-1]
        if not call.arguments:
            self._take(len(self._held) - len(self._held.lstrip(" \t\r\n")))
        end = self._read_arguments(call) if self._may_close else None
        if end is None:
            if not self._may_close and self._form.arguments is JSON and self._held.startswith("{"):
                self._give_arguments(call, self._held)
            return None
        self._take(end)
        call.end = self._settled
        return ReplyReader._head_or_closing if self._form.closing else ReplyReader._text

    def _read_arguments(self, call: WrittenCall) -> int | None:
        """The position after the call's tail, or None if that has not arrived."""
        try:
            if self._form.arguments is JSON:
                end = json.JSONDecoder().raw_decode(self._held)[1]
                self._give_arguments(call, self._held[:end])
            else:
                members, end = self._form.arguments.read(self._held)
        except ValueError:
            self._may_close = False
            return None
        if not (tail := self._patterns.tail.match(self._held, end)):
            return None
        if self._form.arguments is not JSON:
            self._give_arguments(call, json_text(members, self._schemas[call.name]))
        return tail.end()

    def _give_arguments(self, call: WrittenCall, so_far: str) -> None:
        self._deltas.append(Delta("arguments", so_far[len(call.arguments) :]))
        call.arguments = so_far


_Step = Callable[[ReplyReader], "_Step | None"]

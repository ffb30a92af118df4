"""Turns the pieces of an output's text into what `stream` yields."""

from __future__ import annotations

from typing import Any

from structgen.backends.base import Job
from structgen.compilers.constraints import JsonSchema
from structgen.compilers.tools.constraint import ToolReply, Tools
from structgen.generation.call import Call


class Stream:
    def __init__(self, call: Call, job: Job, as_text: bool) -> None:
        self._call, self._job, self._as_text = call, job, as_text
        self._has_values = not as_text and isinstance(call.answer, JsonSchema | Tools)
        self._text = self._answer = ""
        self._last: list[Any] = []

    def items(self, piece: str) -> list[Any]:
        if self._as_text:
            return [piece]
        self._text += piece
        before, self._answer = (
            self._answer,
            self._call.split(self._job.request, self._text, is_whole=False)[1],
        )
        if self._answer == before:
            return []
        if not self._has_values:
            return [self._answer[len(before) :]]
        if (values := self._partial_values()) == self._last:
            return []
        self._last = values or self._last
        return values

    def _partial_values(self) -> list[Any]:
        from structgen.generation.partial import NOTHING_YET, partial_value

        if isinstance(constraint := self._call.answer, Tools):
            text = constraint._settled_text(self._answer)
            return [ToolReply(text, [])] if text else []
        assert isinstance(constraint, JsonSchema)
        value = partial_value(constraint, self._answer)
        return [] if value is NOTHING_YET else [value]

    def final_items(self) -> list[Any]:
        value = self._call.value(self._job)
        return [value] if self._has_values else []

"""Turns the events of a streaming job into the items that `Model.stream` yields."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from structgen.compilers.constraints import JsonSchema
from structgen.compilers.interface import answer_reader, python_type, reply_reader
from structgen.compilers.tools.constraint import ToolReply, Tools
from structgen.errors import UsageError
from structgen.generation.call import Call, constraint_for
from structgen.generation.submission import Event
from structgen.prompts.writer import Prompt

if TYPE_CHECKING:
    from structgen.generation.partial import PartialValues


class _PartialReplies:
    """Gives a `ToolReply` with the free text so far, each time that text grows."""

    def __init__(self, tools: Tools) -> None:
        self._reader, self._text = reply_reader(tools), ""

    def read(self, piece: str) -> list[Any]:
        more = "".join(delta.text for delta in self._reader.read(piece) if delta.kind == "text")
        self._text += more
        return [ToolReply(self._text, [])] if more else []


class Stream:
    """The request of one streamed output, and the reader of its text. No piece is ever read twice."""

    def __init__(self, call: Call, prompt: Prompt, as_text: bool) -> None:
        prompt = list(prompt) if isinstance(prompt, Iterator) else prompt
        self._call = call = call.about(prompt)
        self.request = call.value_request(prompt)
        if self.request.beams:
            raise UsageError("beam search can't stream, since its best sequence changes. Use generate.")
        if call.retries:
            raise UsageError(
                "a stream can't take back what it has shown, so it takes no retries. Use generate."
            )
        self._answer_reader = None if as_text else answer_reader(constraint_for(self.request))
        self._values: PartialValues | _PartialReplies | None = None
        if isinstance(call.answer, Tools) and not as_text:
            self._values = _PartialReplies(call.answer)
        elif isinstance(call.answer, JsonSchema) and not as_text:
            # This import is late because Pydantic takes long to load.
            from structgen.generation import partial

            self._values = partial.PartialValues(python_type(call.answer))

    def items(self, event: Event) -> list[Any]:
        """What to yield for an event. At the job's end, the whole output is validated."""
        if event.piece is None:
            value = self._call.value(event.job.result()[0])
            return [value] if self._values else []
        piece = self._answer_reader.read(event.piece) if self._answer_reader else event.piece
        if not piece:
            return []
        return self._values.read(piece) if self._values else [piece]

"""Reads one output into its thought, its text and its tool calls, whole or while it is written."""

from __future__ import annotations

import uuid
from typing import Any, Literal, NamedTuple

from structgen.compilers.composition import without_start_of
from structgen.compilers.constraints import JsonSchema
from structgen.compilers.interface import answer_reader, reply_reader, split_thought
from structgen.compilers.tools.reader import Delta
from structgen.generation.interface import Output, forced_pointers
from structgen.server.plans import Plan


class Change(NamedTuple):
    """More of the thought or of the text, the name of a new call, or more of that call's arguments."""

    kind: Literal["thought", "text", "call", "arguments"]
    text: str


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


class Choice:
    """Each piece of the output gives the changes that can't be taken back any more."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._thoughts = plan, answer_reader(plan.constraint)
        self._calls = reply_reader(plan.outputs.tools) if plan.outputs.tools else None
        # The blanks after a thought may belong to an answer that is not JSON, which only its end can tell.
        answer = plan.outputs.answer
        self._waits = bool(self._thoughts and answer and not isinstance(answer, JsonSchema))
        self._length_read = self._length_shown = 0
        # These deltas may yet turn out to be an answer, and this text the start of a stop string.
        self._held_deltas: list[Delta] = []
        self._held_text, self._has_stopped = "", False

    def read(self, piece: str, is_last: bool = False) -> list[Change]:
        self._length_read += len(piece)
        thought, answer = self._thoughts.split(piece, is_last) if self._thoughts else ("", piece)
        changes = [Change("thought", thought)] if thought else []
        if self._waits or not answer:
            return changes
        return changes + self._changes(self._deltas(answer))

    def _deltas(self, answer: str) -> list[Delta]:
        if not self._calls:
            return [Delta("text", answer)]
        deltas = self._calls.read(answer)
        if self._plan.calls_guide and self._calls.calls:
            self._held_deltas += deltas
            return []
        return deltas

    def finish(self, output: Output) -> list[Change]:
        """The changes that are left when the output has ended. This may compile, so it can take a while."""
        changes = self.read(output.text[self._length_read :], is_last=True)
        answer = split_thought(self._plan.constraint, output.text)[1]
        if self._calls and self._plan.has_calls(output.token_ids):
            deltas = self._calls.read(answer) if self._waits else self._held_deltas
            deltas += self._calls.finish()
        elif self._calls:
            deltas = [Delta("text", answer.removeprefix(self._plan.answer_opening)[self._length_shown :])]
        else:
            deltas = [Delta("text", answer if self._waits else "")]
        changes += self._changes(deltas)
        return [*changes, Change("text", self._held_text)] if self._held_text else changes

    def _changes(self, deltas: list[Delta]) -> list[Change]:
        changes = []
        for kind, text in deltas:
            if kind == "text":
                self._length_shown += len(text)
                text = self._before_a_stop(text)
            elif self._held_text:
                changes.append(Change("text", self._held_text))
                self._held_text = ""
            changes.append(Change(kind, text))
        return [change for change in changes if change.text]

    def _before_a_stop(self, text: str) -> str:
        """A mask ends free text after a stop string, which the reply must not show."""
        if self._has_stopped:
            return ""
        text, stops = self._held_text + text, self._plan.masked_stops
        places = [text.index(stop) for stop in stops if stop in text]
        shown = text[: min(places)] if places else without_start_of(text, stops)
        self._held_text, self._has_stopped = "" if places else text[len(shown) :], bool(places)
        return shown


def is_cut_off(plan: Plan, output: Output) -> bool:
    """Whether the token limit ended a reply that has no constraint. Any other reply is valid all the same."""
    is_free = not plan.outputs.answer and not plan.outputs.tools
    return is_free and output.finish_reason != "stop"


def findings(plan: Plan, output: Output) -> dict[str, Any]:
    """The fields that structgen adds to OpenAI's."""
    is_closed = output.finish_reason == "budget" and not is_cut_off(plan, output)
    return {"closed_by_budget": is_closed, "forced": forced_pointers(output)}

"""The constraint for a reasoning model: a free thought, and then a constrained answer."""

from __future__ import annotations

from typing import Any

from structgen import _kernel
from structgen.compilers import expr
from structgen.compilers.base import Constraint, TokenBytes, as_written, check_count
from structgen.compilers.composition import (
    Composite,
    Text,
    checked_marker,
    marker_bytes,
    part_from_data,
    through_marker,
)
from structgen.compilers.constraints import JsonSchema
from structgen.compilers.expr import Expr
from structgen.errors import UsageError

# A few blanks may stand before the thought, and between the thought and the answer.
_BLANKS, _MOST_BLANKS = " \n", 4
_GAP = expr.repeat(expr.one_byte_of(_BLANKS.encode()), 0, _MOST_BLANKS)


class Reasoning(Composite):
    """Free text between `start` and `end`, and then `answer`, whose value it has.

    The thought takes at most `max_tokens`: by default, half of the budget that the shortest output leaves.
    `opened` says whether the prompt already ends with `start`. A model's calls see that for themselves;
    elsewhere, `None` allows both.
    """

    _kind = "reasoning"
    _is_outermost = True

    def __init__(
        self,
        answer: Any = None,
        *,
        max_tokens: int | None = None,
        start: str | None = "<think>",
        end: str = "</think>",
        opened: bool | None = None,
    ) -> None:
        if max_tokens is not None:
            check_count("max_tokens", max_tokens, 0)
        if not isinstance(opened, bool | None):
            raise UsageError(f"opened must be True, False or None, not {opened!r:.60}")
        self._take_parts([Text() if answer is None else answer])
        self._max_tokens, self._opened = max_tokens and int(max_tokens), opened
        self._start = None if start is None else checked_marker("start", start)
        if start is not None and not start.strip(_BLANKS):
            raise UsageError("start can't be only blanks. For a thought with no opening, pass None.")
        self._end = checked_marker("end", end)

    @property
    def _answer(self) -> Constraint:
        return self._parts[0]

    def _fields(self, typed: bool) -> dict[str, Any]:
        settings = {"max_tokens": self._max_tokens, "start": self._start, "end": self._end}
        return {"reasoning": self._answer, **settings, "opened": self._opened}

    @classmethod
    def _from_fields(cls, first: Any, /, **others: Any) -> Constraint:
        return cls(None if first is None else part_from_data(first), **others)

    def _with(self, answer: Constraint, opened: bool | None) -> Reasoning:
        return Reasoning(answer, max_tokens=self._max_tokens, start=self._start, end=self._end, opened=opened)

    def _thought(self, token_bytes: TokenBytes) -> Expr:
        body = through_marker(self._end, token_bytes)
        if self._opened or self._start is None:
            return body
        opening = marker_bytes(self._start, token_bytes)
        if self._opened is None and (opening == self._start.encode() or self._end in self._start):
            # The marker is plain text here, so the body can already begin with it.
            return body
        opened = expr.concat(_GAP, opening, body)
        return expr.union(opened, body) if self._opened is None else opened

    def _expression(self, parts: list[Expr], token_bytes: TokenBytes) -> Expr:
        return expr.concat(self._thought(token_bytes), _GAP, parts[0])

    def _split(self, text: str) -> tuple[str, str]:
        """The thought and the answer in a finished output."""
        if self._start and self._opened is False:
            text = text.partition(self._start)[2]
        thought, _, rest = text.partition(self._end)
        if self._start and self._opened is None:
            thought = thought.lstrip().removeprefix(self._start.lstrip())
        gap = min(len(rest) - len(rest.lstrip(_BLANKS)), _MOST_BLANKS)
        # Some of the blanks may belong to the answer, unless it is JSON.
        if gap and not isinstance(self._answer, JsonSchema):
            answers = _kernel.Recognizer(self._answer._compile(as_written).program)
            gap = next((cut for cut in range(gap, -1, -1) if answers.matches(rest[cut:].encode())), gap)
        return thought.strip(), rest[gap:]

    def _parse(self, text: str, context: Any = None) -> Any:
        return self._answer._parse(self._split(text)[1], context)

    def _why_empty(self) -> str:
        return self._answer._why_empty()

    def __repr__(self) -> str:
        return f"Reasoning({self._answer!r})"


class AnswerReader:
    """Picks the answer out of an output that arrives in pieces."""

    def __init__(self, reasoning: Reasoning) -> None:
        self._awaited_markers = [reasoning._end]
        if reasoning._start and reasoning._opened is False:
            self._awaited_markers.insert(0, reasoning._start)
        # A marker may be split between two pieces, so the end of the last piece is searched again.
        self._recent = ""
        self._blanks_left = _MOST_BLANKS

    @property
    def has_begun(self) -> bool:
        """Whether the thought has ended."""
        return not self._awaited_markers

    def read(self, piece: str) -> str:
        """The part of the piece that belongs to the answer."""
        while self._awaited_markers:
            marker, text = self._awaited_markers[0], self._recent + piece
            if marker not in text:
                self._recent = text[-len(marker) :]
                return ""
            self._recent, piece = "", text.partition(marker)[2]
            del self._awaited_markers[0]
        gap = min(len(piece) - len(piece.lstrip(_BLANKS)), self._blanks_left)
        self._blanks_left = 0 if piece[gap:] else self._blanks_left - gap
        return piece[gap:]


def answer_of(constraint: Constraint | None) -> Constraint | None:
    """The constraint on the answer alone, without any thought before it."""
    return constraint._answer if isinstance(constraint, Reasoning) else constraint

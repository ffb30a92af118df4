"""The constraint for a reasoning model: a free thought, and then a constrained answer."""

from __future__ import annotations

from typing import Any, NamedTuple

from structgen import _kernel
from structgen.compilers import expr
from structgen.compilers.base import Constraint, check_count
from structgen.compilers.composition import (
    Composite,
    Text,
    checked_marker,
    part_from_data,
    through_marker,
    without_start_of,
)
from structgen.compilers.constraints import JsonSchema
from structgen.compilers.expr import Expr
from structgen.compilers.token_bytes import AS_WRITTEN, TokenBytes
from structgen.compilers.tools.constraint import Tools
from structgen.errors import UsageError

# A few blanks may stand before the thought, and between the thought and the answer.
_BLANKS, _MOST_BLANKS = " \n", 4
_GAP = expr.repeat(expr.one_byte_of(_BLANKS.encode()), 0, _MOST_BLANKS)


class Markers(NamedTuple):
    """The texts between which a model writes its thought."""

    start: str = "<think>"
    end: str = "</think>"


class _Unchosen(str):
    """A marker that the user did not give, so that a model's own may take its place."""


_START, _END = map(_Unchosen, Markers())


class Reasoning(Composite):
    """Free text between `start` and `end`, and then `answer`, whose value it has.

    A model's calls use the model's own markers, unless one is given. The thought takes at most `max_tokens`:
    by default, half of the budget that the shortest output leaves. `opened` says whether the prompt already
    ends with `start`. A model's calls see that for themselves; elsewhere, `None` allows both.
    """

    _kind = "reasoning"
    _is_outermost = True
    # The server leaves it to the model whether to think at all.
    _is_optional = False

    def __init__(
        self,
        answer: Any = None,
        *,
        max_tokens: int | None = None,
        start: str | None = _START,
        end: str = _END,
        opened: bool | None = None,
    ) -> None:
        if max_tokens is not None:
            check_count("max_tokens", max_tokens, 0)
        if not isinstance(opened, bool | None):
            raise UsageError(f"opened must be True, False or None, not {opened!r:.60}")
        self._take_parts([Text() if answer is None else answer])
        self._max_tokens, self._opened = max_tokens and int(max_tokens), opened
        self._has_own_markers = start is not _START or end is not _END
        self._start = None if start is None else str(checked_marker("start", start))
        if start is not None and not start.strip(_BLANKS):
            raise UsageError("start can't be only blanks. For a thought with no opening, pass None.")
        self._end = str(checked_marker("end", end))

    @property
    def _answer(self) -> Constraint:
        return self._parts[0]

    @property
    def _most_blanks(self) -> int:
        """A reply in gpt-oss's format begins with a header, whose first space is its own."""
        return 0 if isinstance(self._answer, Tools) and self._answer._format.text_opening else _MOST_BLANKS

    def _fields(self, typed: bool) -> dict[str, Any]:
        markers = {"start": self._start, "end": self._end} if self._has_own_markers or not typed else {}
        return {
            "reasoning": self._answer,
            "max_tokens": self._max_tokens,
            **markers,
            "opened": self._opened,
            **({"optional": True} if self._is_optional else {}),
        }

    @classmethod
    def _from_fields(cls, first: Any, /, optional: Any = False, **others: Any) -> Constraint:
        reasoning = cls(None if first is None else part_from_data(first), **others)
        return reasoning._made_optional() if optional else reasoning

    def _made_optional(self) -> Reasoning:
        if not self._start:
            raise UsageError("an optional thought needs a start")
        return self._changed(_is_optional=True, _opened=False)

    def _opening(self, token_bytes: TokenBytes) -> Expr:
        return expr.concat(_GAP, token_bytes.marker(self._start or ""))

    def _thought(self, token_bytes: TokenBytes) -> Expr:
        body = through_marker(self._end, token_bytes)
        if self._opened or self._start is None:
            return body
        is_plain = token_bytes.marker(self._start) == self._start.encode()
        if self._opened is None and (is_plain or self._end in self._start):
            # The body can already begin with such a marker.
            return body
        opened = expr.concat(self._opening(token_bytes), body)
        return expr.union(opened, body) if self._opened is None else opened

    def _expression(self, parts: list[Expr], token_bytes: TokenBytes) -> Expr:
        [answer] = parts
        after_thought = expr.concat(
            self._thought(token_bytes), _GAP if self._most_blanks else expr.EMPTY, answer
        )
        if not self._is_optional:
            return after_thought
        if not isinstance(self._answer, JsonSchema):
            answer = expr.minus(answer, expr.concat(self._opening(AS_WRITTEN), expr.ANY_BYTES))
        return expr.union(after_thought, answer)

    def _split(self, text: str) -> tuple[str | None, str]:
        """The thought, if there is one, and the answer in a finished output."""
        if self._is_optional and not _without_gap(text).startswith(self._start or ""):
            return None, text
        if self._start and self._opened is False:
            text = text.partition(self._start)[2]
        thought, _, rest = text.partition(self._end)
        if self._start and self._opened is None:
            thought = thought.lstrip().removeprefix(self._start.lstrip())
        gap = min(len(rest) - len(rest.lstrip(_BLANKS)), self._most_blanks)
        # Some of the blanks may belong to the answer, unless it is JSON.
        if gap and not isinstance(self._answer, JsonSchema):
            answers = _kernel.Recognizer(self._answer._compile(AS_WRITTEN).program)
            gap = next((cut for cut in range(gap, -1, -1) if answers.matches(rest[cut:].encode())), gap)
        return thought.strip(), rest[gap:]

    def _parse(self, text: str, context: Any = None) -> Any:
        return self._answer._parse(self._split(text)[1], context)

    def _why_empty(self) -> str:
        return self._answer._why_empty()

    def __repr__(self) -> str:
        return f"Reasoning({self._answer!r})"


def _without_gap(text: str) -> str:
    return text[:_MOST_BLANKS].lstrip(_BLANKS) + text[_MOST_BLANKS:]


class AnswerReader:
    """Tells the thought from the answer in an output that arrives in pieces."""

    def __init__(self, reasoning: Reasoning) -> None:
        self._awaited_markers = [reasoning._end]
        if reasoning._start and reasoning._opened is False:
            self._awaited_markers.insert(0, reasoning._start)
        self._is_undecided = reasoning._is_optional
        # This text may turn out to begin a marker, or to be the blanks before one.
        self._held = ""
        self._blanks_left, self._has_thought = reasoning._most_blanks, False

    @property
    def has_begun(self) -> bool:
        """Whether the answer has begun, after a thought or without one."""
        return not self._awaited_markers

    def read(self, piece: str, is_last: bool = False) -> str:
        """The part of the piece that belongs to the answer."""
        return self.split(piece, is_last)[1]

    def split(self, piece: str, is_last: bool = False) -> tuple[str, str]:
        """What the piece adds to the thought, and to the answer."""
        text, thought, self._held = self._held + piece, "", ""
        if self._is_undecided:
            start, begun = self._awaited_markers[0], _without_gap(text)
            if start.startswith(begun) and start != begun and not is_last:
                self._held = text
                return "", ""
            self._is_undecided = False
            if not begun.startswith(start):
                self._awaited_markers, self._blanks_left = [], 0
        while self._awaited_markers:
            marker = self._awaited_markers[0]
            before, found, after = text.partition(marker)
            settled = (before if found else without_start_of(before, [marker])).rstrip()
            if len(self._awaited_markers) == 1:
                thought = settled if self._has_thought else settled.lstrip()
                self._has_thought |= bool(thought)
            if not found:
                self._held = text[len(settled) :]
                return thought, ""
            text = after
            del self._awaited_markers[0]
        gap = min(len(text) - len(text.lstrip(_BLANKS)), self._blanks_left)
        self._blanks_left = 0 if text[gap:] else self._blanks_left - gap
        return thought, text[gap:]


def answer_of(constraint: Constraint | None) -> Constraint | None:
    """The constraint on the answer alone, without any thought before it."""
    return constraint._answer if isinstance(constraint, Reasoning) else constraint

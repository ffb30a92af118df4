"""What every notation offers."""

from __future__ import annotations

import re
from typing import Any, NamedTuple, Protocol, TypeAlias

from structgen.compilers.expr import Expr
from structgen.compilers.schema.normal_form import NormalForm
from structgen.compilers.schema.shapes import Term
from structgen.compilers.schema.syntax import STYLES, Style
from structgen.compilers.token_bytes import TokenBytes

# Each key of an object, with the JSON texts that its value may stand for, the likeliest first.
Members: TypeAlias = list[tuple[str, tuple[str, ...]]]

GAP = STYLES["flexible"].members.trail
_BLANKS = re.compile(r"[ \t\r\n]*")


class Setting(NamedTuple):
    """All that a notation needs to write one schema. No string may hold one of the `banned` texts."""

    form: NormalForm
    style: Style
    token_bytes: TokenBytes
    banned: tuple[str, ...] = ()


class Notation(Protocol):
    """One way to write the arguments of a call."""

    def expression(self, setting: Setting, term: Term) -> Expr:
        """The texts of the values that satisfy a term."""

    def read(self, text: str) -> tuple[Members, int]:
        """The object at the start of a text, and where it ends. An unfinished one is a ValueError."""

    def write(self, arguments: dict[str, Any]) -> str:
        """The text of some arguments, as a model would write it."""


class Cursor:
    """A place in a text that is being read."""

    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0

    def skip_blanks(self) -> None:
        self.match(_BLANKS)

    def match(self, pattern: re.Pattern[str]) -> str:
        if not (found := pattern.match(self.text, self.at)):
            raise ValueError(f"it is malformed at character {self.at}")
        self.at = found.end()
        return found[0]

    def take(self, mark: str) -> bool:
        """Skips blanks, and then passes `mark` if that comes next."""
        self.skip_blanks()
        if is_next := self.text.startswith(mark, self.at):
            self.at += len(mark)
        return is_next

    def expect(self, mark: str) -> None:
        if not self.take(mark):
            raise ValueError(f"it lacks {mark!r}")

    def until(self, mark: str) -> str:
        """The text before the next `mark`, which is passed too."""
        start, end = self.at, self.text.find(mark, self.at)
        if end < 0:
            raise ValueError(f"it lacks {mark!r}")
        self.at = end + len(mark)
        return self.text[start:end]

"""What a compiler knows of a vocabulary: how an expression spells its tokens."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

from structgen.compilers import expr
from structgen.compilers.expr import Expr


def unnamed(token_id: int) -> str:
    """The text that stands for a special token that has no name."""
    return f"<|{token_id}|>"


class TokenBytes:
    """This base class has no vocabulary, so a token is its name. `guides/token_table.py` extends it."""

    def __init__(
        self, specials: Mapping[str, int] | None = None, ends: Collection[int] = (), size: int | None = None
    ) -> None:
        self.specials, self.ends, self.size = specials or {}, ends, size
        self._special_name: re.Pattern[str] | None = None
        self._any_special: Expr | None = None

    def __call__(self, token: str | int) -> bytes | None:
        """The bytes that stand for a token, by its name or id, or None if no output can hold that token."""
        return (token if isinstance(token, str) else unnamed(token)).encode()

    @property
    def special_name(self) -> re.Pattern[str]:
        """A pattern for the name of any special token. It has one group, so that `split` keeps the names."""
        if self._special_name is None:
            names = sorted(filter(None, self.specials), key=len, reverse=True)
            self._special_name = re.compile(f"({'|'.join(map(re.escape, names)) or '(?!)'})")
        return self._special_name

    @property
    def any_special(self) -> Expr:
        """Any one special token that has a name, but no end token."""
        if self._any_special is None:
            self._any_special = expr.shared(expr.words({*filter(None, map(self, self.specials))}))
        return self._any_special

    def is_end(self, token: str | int) -> bool:
        return (self.specials.get(token) if isinstance(token, str) else token) in self.ends

    def marker(self, text: str) -> bytes:
        """A text in which each name of a special token is that token. An end token's name stays text."""
        pieces = self.special_name.split(text)
        return b"".join((at % 2 and self(piece)) or piece.encode() for at, piece in enumerate(pieces))

    def before_end(self, text: str) -> str | None:
        """A marker's text before the first end token that it names, or None if it names none."""
        ends = (found for found in self.special_name.finditer(text) if self.is_end(found[0]))
        return next((text[: found.start()] for found in ends), None)


AS_WRITTEN = TokenBytes()

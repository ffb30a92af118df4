"""An output's text as its tokens arrive."""

from __future__ import annotations

import codecs
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Text:
    """It is immutable, so that sequences can share it. It never ends in part of a character."""

    whole: str = ""
    undecoded: bytes = b""
    begun: bool = False
    stopped: bool = False

    def extended(self, data: bytes, drops_space: bool, stops: tuple[str, ...]) -> Text:
        if not data:
            return self
        data = self.undecoded + (data.removeprefix(b" ") if drops_space and not self.begun else data)
        piece, used = codecs.utf_8_decode(data, "replace", False)
        whole = self.whole + piece
        found = [at for stop in stops if (at := whole.find(stop, max(0, len(self.whole) - len(stop)))) >= 0]
        return Text(whole[: min(found)], b"", True, True) if found else Text(whole, data[used:], True)

    def settled(self, stops: tuple[str, ...]) -> str:
        """Less an end that may yet turn out to begin a stop string."""
        held = [n for stop in stops for n in range(1, len(stop)) if self.whole.endswith(stop[:n])]
        return self.whole[: len(self.whole) - max(held, default=0)]

    def final(self) -> str:
        return self.whole + self.undecoded.decode(errors="replace")

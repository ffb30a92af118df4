"""Streams the free text of a reply that may go on to call tools."""

from __future__ import annotations

import re

from structgen.compilers.tools.constraint import Tools

# In a format without tags, a text that ends like this may be about to open a call.
_START_OF_TRIGGER = re.compile(r'\{\s*("(n(a(me?)?)?)?)?\Z')


class ProseReader:
    """Picks the free text before the first call out of a reply that arrives in pieces."""

    def __init__(self, tools: Tools) -> None:
        self._opening, self._tag = tools._opening_pattern(), tools._format.opening_tag
        self._awaited_herald = tools._format.herald
        # This text has arrived, but it is blank or may turn out to open a call.
        self._held = ""
        self._has_call = False

    def read(self, piece: str) -> str:
        """The text that is now known to be free text, and that no earlier call has returned."""
        if self._has_call:
            return ""
        self._held += piece
        if self._awaited_herald:
            if self._awaited_herald.startswith(self._held):
                return ""
            self._held, self._awaited_herald = self._held.removeprefix(self._awaited_herald), ""
        text, *calls = self._opening.split(self._held, maxsplit=1)
        settled = self._without_start_of_call(text).rstrip()
        self._held, self._has_call = self._held[len(settled) :], bool(calls)
        return settled

    def _without_start_of_call(self, text: str) -> str:
        if not self._tag:
            return _START_OF_TRIGGER.sub("", text)
        held = max(length for length in range(len(self._tag)) if text.endswith(self._tag[:length]))
        return text[: len(text) - held]

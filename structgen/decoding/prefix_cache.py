"""Decides how long the model's work on a prefix may be shared between requests."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from structgen.decoding.forward import Forward


class PrefixCache:
    """The scheduler owns it, and invalidates it whenever the model's weights may have changed.

    A `Forward` may reuse any prefix whose past is still alive. So keeping a past here is what caches it.
    """

    def __init__(self, forward: Forward) -> None:
        self._forward = forward
        self._pasts: list[Any] = []

    def keep(self, pasts: Iterable[Any]) -> None:
        """Keeps these pasts, in place of those that it kept before."""
        self._pasts = list(pasts)

    def invalidate(self) -> None:
        self._pasts = []
        self._forward.forget_prefixes()

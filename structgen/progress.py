"""Progress bars, which show only on a terminal."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import Any, TypeVar

from structgen.processes import PerProcess, current_process

T = TypeVar("T")


def _bar_class() -> Any:
    from tqdm import tqdm

    if not current_process():
        return tqdm
    # The child of a fork may have inherited tqdm's lock from a thread that was drawing a bar.
    own_class: Any = type("Bar", (tqdm,), {})
    own_class.set_lock(threading.RLock())
    return own_class


_bar = PerProcess(_bar_class)


def with_progress(items: Iterable[T], **settings: Any) -> Iterable[T]:
    """The same items, counted on a bar. The settings are tqdm's."""
    counted: Iterable[T] = _bar.get()(items, disable=None, **settings)
    return counted

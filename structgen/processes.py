"""Keeps structgen usable in the child of a fork.

Only the thread that forks lives on in the child. A lock that another thread held stays locked for ever, and
a queue that another thread served is never emptied. So such state is made anew in each process.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

T = TypeVar("T")

_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_count_fork)


def current_process() -> int:
    """A number that differs between a process and each of its ancestors."""
    return _forks


class PerProcess(Generic[T]):
    """A value that each process makes for itself, when it first asks for it."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._values: dict[int, T] = {}

    def get(self) -> T:
        if _forks not in self._values:
            # If two threads get here at once, `setdefault` gives both the same value.
            self._values.setdefault(_forks, self._make())
        return self._values[_forks]


def run_tensor_work(work: Callable[[], T]) -> T:
    """Runs a function that computes with torch, on a new thread if this process is the child of a fork.

    OpenMP keeps a pool of workers for each thread that has used it. The thread that forked would wait for
    ever for its pool, which the child does not have.
    """
    if not _forks:
        return work()
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(work).result()

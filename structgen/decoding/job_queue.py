"""The jobs that wait for a model."""

from __future__ import annotations

import collections
import threading
import time
import weakref
from collections.abc import Iterable

from structgen.decoding.job import Job


class JobQueue:
    """Any thread may add jobs, and one loop takes them. It remembers those that were taken."""

    def __init__(self) -> None:
        self._waiting: collections.deque[Job] = collections.deque()
        self._taken: weakref.WeakSet[Job] = weakref.WeakSet()
        self._lock = threading.Lock()

    def add(self, jobs: Iterable[Job]) -> None:
        with self._lock:
            self._waiting.extend(jobs)

    def peek(self) -> Job | None:
        """The job that has waited longest, or None. Cancelled jobs are dropped on the way."""
        with self._lock:
            while self._waiting and self._waiting[0].is_over:
                self._waiting.popleft()
            return self._waiting[0] if self._waiting else None

    def take(self) -> Job:
        """Removes the job that `peek` has just returned."""
        with self._lock:
            job = self._waiting.popleft()
            self._taken.add(job)
        job.began = time.perf_counter()
        return job

    def waiting(self) -> list[Job]:
        with self._lock:
            return [job for job in self._waiting if not job.is_over]

    def running(self) -> list[Job]:
        with self._lock:
            return [job for job in self._taken if not job.is_over]

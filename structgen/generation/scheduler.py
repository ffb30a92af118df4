"""Continuous batching: requests join and leave between forward passes, and each fails alone."""

from __future__ import annotations

import collections
import contextlib
import threading
from collections.abc import Sequence
from concurrent.futures import InvalidStateError
from dataclasses import dataclass
from typing import Any

from structgen.backends.base import Job, Prompter
from structgen.backends.samplers import BeamSearch
from structgen.backends.transformers.forward import Forward
from structgen.errors import ModelError, StructgenError
from structgen.generation.sequences import Group


@dataclass(eq=False)
class _Running:
    job: Job
    group: Group
    sent: int = 0  # characters that have been streamed


class Scheduler:
    """Runs the model on one thread, which lives while there is work."""

    def __init__(self, prompter: Prompter, forward: Forward, batch_size: int) -> None:
        self.forward, self._prompter, self._batch_size = forward, prompter, batch_size
        self._waiting: collections.deque[Job] = collections.deque()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def submit(self, jobs: Sequence[Job]) -> None:
        with self._lock:
            self._waiting += jobs
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._work, name="structgen")
                self._thread.start()

    def _work(self) -> None:
        running: list[_Running] = []
        while True:
            # Those that have just ended stay a step longer, so that their successors can share their
            # prefix. Nothing outlasts the work, since the weights may change between calls.
            ended, running = running, [item for item in running if not item.job.future.done()]
            self._admit(running)
            with self._lock:
                if not running and not self._waiting:
                    ended.clear()
                    self._thread = None
                    return
            self._step(running)

    def _admit(self, running: list[_Running]) -> None:
        room = self._batch_size - sum(_rows(item.job) for item in running)
        while self._waiting and (not running or _rows(self._waiting[0]) <= room):
            job = self._waiting.popleft()
            if job.future.done():
                continue
            try:
                item = _Running(
                    job, Group(job.request, self._prompter.vocabulary, self._prompter.encode_text)
                )
                self._report(item)
            except Exception as error:
                _fail(job, error)
            if not job.future.done():
                running.append(item)
                room -= _rows(job)

    def _step(self, running: list[_Running]) -> None:
        if not running:
            return
        feeds = [item.group.feeds() for item in running]
        try:
            logits, pasts = self.forward.run([feed for own in feeds for feed in own])
        except Exception as error:
            if len(running) == 1:
                _fail(running[0].job, error)
                return
            logits = None
        if logits is None:  # such as running out of memory: find out whose fault it is
            for item in running:
                self._step([item])
            return
        shares = logits.split([sum(feed.wanted for feed in own) for own in feeds])  # type: ignore[no-untyped-call]
        for item, own, rows in zip(running, feeds, shares, strict=True):
            mine, pasts = pasts[: len(own)], pasts[len(own) :]
            try:
                item.group.advance(rows, mine)
                self._report(item)
            except Exception as error:
                _fail(item.job, error)

    @staticmethod
    def _report(item: _Running) -> None:
        job, done = item.job, not item.group.live
        if job.on_text:
            text = item.group.branches[0].text
            settled = text.final() if done else text.settled(job.request.stop)
            if len(settled) > item.sent:
                job.on_text(settled[item.sent :])
                item.sent = len(settled)
        if done:
            with contextlib.suppress(InvalidStateError):  # it was cancelled meanwhile
                job.future.set_result(item.group.completions())


def _rows(job: Job) -> int:
    sampler = job.request.sampler
    return sampler.beams if isinstance(sampler, BeamSearch) else job.request.n


def _fail(job: Job, error: Any) -> None:
    if not isinstance(error, StructgenError):
        cause, error = error, ModelError(f"the model failed: {type(error).__name__}: {error}")
        error.__cause__ = cause
    with contextlib.suppress(InvalidStateError):
        job.future.set_exception(error)

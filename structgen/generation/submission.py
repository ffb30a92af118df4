"""The one way to submit requests to a model, to collect their results, and to cancel them."""

from __future__ import annotations

import asyncio
import contextlib
import queue
from collections.abc import Callable, Iterable
from typing import NamedTuple

from structgen.decoding.job import Job
from structgen.decoding.output import Output
from structgen.decoding.request import Request
from structgen.errors import StructgenError, UsageError
from structgen.generation.core import ModelCore
from structgen.processes import current_process


class Event(NamedTuple):
    """A new piece of a job's text or, if `piece` is None, the end of that job."""

    job: Job
    piece: str | None


class Submission:
    """One caller's jobs. Leaving its `with` block, for whatever reason, cancels those that have not ended."""

    def __init__(self, core: ModelCore) -> None:
        self._core, self._process = core, current_process()
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        # These are the jobs whose end the caller has not collected yet.
        self._open: set[Job] = set()
        self._wake_task: Callable[[], object] | None = None

    def __enter__(self) -> Submission:
        return self

    def __exit__(self, *_: object) -> None:
        for job in self._open:
            job.cancel()

    @property
    def is_open(self) -> bool:
        """Whether more events are to come."""
        return bool(self._open)

    def submit(self, requests: Iterable[Request], streams: bool = False) -> list[Job]:
        """Returns at once. A request that the model can't run is never queued: its job has the error."""
        jobs = [Job(request, self._report, streams) for request in requests]
        self._open.update(jobs)
        for job in jobs:
            try:
                self._core.check(job.request)
            except StructgenError as error:
                job.fail(error)
        self._core.runner.submit([job for job in jobs if not job.is_over])
        return jobs

    def _report(self, job: Job, piece: str | None) -> None:
        self._events.put(Event(job, piece))
        if wake_task := self._wake_task:
            # The task's event loop may have closed meanwhile.
            with contextlib.suppress(RuntimeError):
                wake_task()

    def next_event(self) -> Event:
        """Waits for the next event of any job."""
        self._check_process()
        event = self._events.get()
        if event.piece is None:
            self._open.discard(event.job)
        return event

    async def next_event_async(self) -> Event:
        """`next_event`, which lets other tasks run meanwhile."""
        self._check_process()
        loop, arrived = asyncio.get_running_loop(), asyncio.Event()
        self._wake_task = lambda: loop.call_soon_threadsafe(arrived.set)
        # Other tasks get a turn even if the model is ahead of this one.
        await asyncio.sleep(0)
        while self._events.empty():
            await arrived.wait()
            arrived.clear()
        return self.next_event()

    def wait(self, job: Job) -> Job:
        """Waits until a job has ended. The events on the way are dropped."""
        while job in self._open:
            self.next_event()
        return job

    def _check_process(self) -> None:
        if self._process != current_process():
            raise UsageError("this call began before the process forked. Make the call again in the child.")


def run_all(core: ModelCore, requests: Iterable[Request]) -> list[list[Output]]:
    """The outputs of each request, in order. It raises the error of the first one that failed."""
    with Submission(core) as submission:
        return [submission.wait(job).result() for job in submission.submit(requests)]

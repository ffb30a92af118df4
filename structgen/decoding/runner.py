"""The thread on which a model's loop runs, and what becomes of it at a fault, a fork or an exit."""

from __future__ import annotations

import atexit
import threading
import weakref
from collections.abc import Sequence
from functools import partial
from typing import Protocol

from structgen.decoding.job import Job
from structgen.decoding.job_queue import JobQueue
from structgen.processes import PerProcess


class Loop(Protocol):
    """Generates the outputs of jobs. `Scheduler` is our own loop, and a backend may bring its host's."""

    # The number of sequences that it takes on at once.
    capacity: int

    def work(self, queue: JobQueue) -> None:
        """Takes jobs and ends each, and returns when none is running. It drops those that are cancelled."""


class Runner:
    """Runs a loop on one thread, which lives while there is work."""

    def __init__(self, loop: Loop, stops_first: bool) -> None:
        """`stops_first` is for a host that an exit handler shuts down. The loop must stop before that."""
        # The child of a fork has none of its parent's threads, so it needs a worker of its own.
        self._worker = PerProcess(partial(_Worker, loop))
        if stops_first:
            atexit.unregister(_stop_all_workers)
            atexit.register(_stop_all_workers)

    def submit(self, jobs: Sequence[Job]) -> None:
        """Returns at once. Each job reports its own outputs, or its own error."""
        self._worker.get().submit(jobs)

    def waiting_count(self) -> int:
        return len(self._worker.get().queue.waiting())


class _LoopThread(threading.Thread):
    """A thread that runs a loop. The exit handler finds these by their class."""


class _Worker:
    """One process's queue and thread for a loop."""

    def __init__(self, loop: Loop) -> None:
        self.queue, self._loop = JobQueue(), loop
        self._lock = threading.Lock()
        self._is_working = False
        _workers.get().add(self)

    def submit(self, jobs: Sequence[Job]) -> None:
        with self._lock:
            if not _is_exiting.get().is_set():
                if not self._is_working:
                    # A daemon does not keep the process alive for a stream that nobody reads any more.
                    _LoopThread(target=self._serve, name="structgen", daemon=True).start()
                    self._is_working = True
                self.queue.add(jobs)
                return
        if threading.current_thread() is not threading.main_thread():
            raise SystemExit
        # This call comes from an exit handler of the user's, when Python may refuse to start a thread.
        self.queue.add(jobs)
        self._serve()

    def _serve(self) -> None:
        while self._has_work():
            try:
                self._loop.work(self.queue)
            except BaseException as error:
                # No caller may be left waiting. If the loop had taken nothing, the next job gets the
                # error, so that a loop which always fails can't spin.
                for job in self.queue.running() or self.queue.waiting()[:1]:
                    job.fail(error)

    def _has_work(self) -> bool:
        with self._lock:
            self._is_working = self.queue.peek() is not None
            return self._is_working

    def abandon_jobs(self) -> None:
        with self._lock:
            for job in [*self.queue.waiting(), *self.queue.running()]:
                job.abandon()


_workers: PerProcess[weakref.WeakSet[_Worker]] = PerProcess(weakref.WeakSet)
_is_exiting = PerProcess(threading.Event)


def _stop_all_workers() -> None:
    """Waits for each current pass. Python would abort if it shut down under a thread inside torch."""
    _is_exiting.get().set()
    for worker in list(_workers.get()):
        worker.abandon_jobs()
    # A thread can outlive its worker. If the program has dropped the model, the thread frees its tensors.
    for thread in threading.enumerate():
        if isinstance(thread, _LoopThread):
            thread.join()


# Exit handlers run in reverse order, so those that a program registers after this import can still use a
# model from any thread.
atexit.register(_stop_all_workers)

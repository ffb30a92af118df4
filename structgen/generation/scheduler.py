"""Continuous batching: requests join and leave between forward passes, and each fails alone."""

from __future__ import annotations

from dataclasses import dataclass

from structgen.backends.base import Job, Runner
from structgen.backends.prompter import Prompter
from structgen.backends.samplers import BeamSearch
from structgen.backends.transformers.forward import Forward
from structgen.generation.sequences import Group


@dataclass(eq=False)
class _Running:
    job: Job
    group: Group


class Scheduler(Runner):
    def __init__(self, prompter: Prompter, forward: Forward, batch_size: int) -> None:
        super().__init__(batch_size)
        self.forward, self._prompter = forward, prompter

    def _work(self) -> None:
        running: list[_Running] = []
        had_successors = False
        while True:
            # Those that have just ended stay a step longer, so that jobs that were already waiting can share
            # their prefix. A later job must not: its caller may have seen the result and changed the weights.
            ended = running if had_successors else []
            running = [item for item in running if not item.job.future.done()]
            self._admit(running)
            if not running:
                ended.clear()
            if not self._goes_on(bool(running)):
                return
            had_successors = bool(self.waiting)
            self._step(running)

    def _admit(self, running: list[_Running]) -> None:
        room = self.capacity - sum(_rows(item.job) for item in running)
        while self.waiting and (not running or _rows(self.waiting[0]) <= room):
            job = self._next_job()
            if job.future.done():
                continue
            try:
                item = _Running(
                    job, Group(job.request, self._prompter.vocabulary, self._prompter.encode_text)
                )
                self._report(item)
            except Exception as error:
                job.fail(error)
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
                running[0].job.fail(error)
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
                item.job.fail(error)

    @staticmethod
    def _report(item: _Running) -> None:
        job, done = item.job, not item.group.live
        job.stream(item.group.branches[0].text, done)
        if done:
            job.settle(item.group.completions())


def _rows(job: Job) -> int:
    sampler = job.request.sampler
    return sampler.beams if isinstance(sampler, BeamSearch) else job.request.n

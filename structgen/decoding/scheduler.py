"""Our own decoding loop. Jobs join and leave the batch between steps, and each one fails alone."""

from __future__ import annotations

from typing import NamedTuple

from structgen.decoding.forward import Feed, Forward, run_together
from structgen.decoding.group import Group
from structgen.decoding.job import Job
from structgen.decoding.job_queue import JobQueue
from structgen.decoding.prefix_cache import PrefixCache
from structgen.prompts.prompter import Prompter


class _Running(NamedTuple):
    """A job in the batch, with its sequences."""

    job: Job
    group: Group

    def report(self) -> None:
        self.job.stream(self.group.sequences[0].output)
        if not self.group.live:
            self.job.finish(self.group.outputs())

    def fail(self, error: Exception) -> None:
        self.group.release()
        self.job.fail(error)


class Scheduler:
    """A `Loop` over any backend's forward passes. It runs at most `capacity` sequences at once."""

    def __init__(self, prompter: Prompter, forward: Forward, capacity: int) -> None:
        self.forward, self.capacity, self._prompter = forward, capacity, prompter
        self._prefixes = PrefixCache(forward)

    def work(self, queue: JobQueue) -> None:
        batch: list[_Running] = []
        next_in_line: Job | None = None
        try:
            while batch := self._next_batch(batch, queue, next_in_line):
                next_in_line = queue.peek()
                self._step(batch)
        finally:
            self._prefixes.invalidate()

    def _next_batch(self, last: list[_Running], queue: JobQueue, next_in_line: Job | None) -> list[_Running]:
        """Drops the jobs that have ended, and admits waiting ones."""
        admitted = self._admit(queue, [item for item in last if not item.job.is_over])
        # The jobs are checked again, since a caller may have cancelled one and submitted another meanwhile.
        going_on = [item for item in last if not item.job.is_over]
        # A caller that trains the model may change its weights after a result, which makes prefixes stale.
        # So only a job that was waiting before the last step may share those of the jobs that ended in it.
        if any(item.job is next_in_line for item in admitted):
            ended = [item.group for item in last if item.job.is_over]
            self._prefixes.keep(sequence.past for group in ended for sequence in group.sequences)
        elif going_on:
            self._prefixes.keep([])
        else:
            self._prefixes.invalidate()
        return going_on + admitted

    def _admit(self, queue: JobQueue, running: list[_Running]) -> list[_Running]:
        """Takes the jobs that fit. One that is wider than the whole batch runs alone."""
        admitted: list[_Running] = []
        room = self.capacity - sum(item.job.request.width for item in running)
        while (job := queue.peek()) and (job.request.width <= room or not (running or admitted)):
            queue.take()
            try:
                item = _Running(job, Group(job.request, self._prompter, self.forward))
                item.report()
            except Exception as error:
                job.fail(error)
                continue
            if not job.is_over:
                admitted.append(item)
                room -= job.request.width
        return admitted

    def _step(self, batch: list[_Running]) -> None:
        """Feeds each job. Prompts share the step's allowance in their order of arrival."""
        allowance = self.forward.prompt_tokens_per_step
        feeding: list[tuple[_Running, list[Feed]]] = []
        for item in batch:
            try:
                feeds = item.group.feeds(allowance)
            except Exception as error:
                item.fail(error)
                continue
            feeding.append((item, feeds))
            if allowance is not None:
                allowance -= min(allowance, sum(s.unread_prompt_tokens for s in item.group.live))
        if not self._run(feeding):
            # The pass failed, perhaps for want of memory, so each job runs alone to find whose fault it
            # was. The longest goes first: if it fails, the others get its memory.
            feeding.sort(key=lambda entry: len(entry[0].job.request.prompt))
            while feeding:
                self._run([feeding.pop()])

    def _run(self, feeding: list[tuple[_Running, list[Feed]]]) -> bool:
        """Runs these feeds together. Returns False if that failed and no single job is to blame."""
        try:
            results = run_together(self.forward, [feeds for _, feeds in feeding])
        except Exception as error:
            if len(feeding) > 1:
                return False
            item, feeds = feeding[0]
            # The feeds hold the job's pasts, whose memory the other jobs may need.
            feeds.clear()
            item.fail(error)
            return True
        for (item, _), own in zip(feeding, results, strict=True):
            try:
                item.group.advance(own)
                item.report()
            except Exception as error:
                item.fail(error)
        return True

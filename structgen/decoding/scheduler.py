"""Our own decoding loop. Jobs join and leave the batch between steps, and each one fails alone."""

from __future__ import annotations

from typing import NamedTuple

from structgen.decoding.drafts.drafter import Drafter
from structgen.decoding.drafts.guesser import Guessers
from structgen.decoding.forward import Feed, Forward, run_together
from structgen.decoding.group import Group
from structgen.decoding.job import Job
from structgen.decoding.job_queue import JobQueue
from structgen.decoding.sequence import Sequence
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

    def __init__(
        self, prompter: Prompter, forward: Forward, capacity: int, has_half_precision: bool = False
    ) -> None:
        self.forward, self.capacity, self._prompter = forward, capacity, prompter
        self._guessers = Guessers(prompter, has_half_precision) if forward.can_rewind else None
        self.drafter = Drafter()

    def work(self, queue: JobQueue) -> None:
        batch: list[_Running] = []
        next_in_line: Job | None = None
        try:
            while batch := self._next_batch(batch, queue, next_in_line):
                next_in_line = queue.peek()
                self._step(batch)
        finally:
            for item in batch:
                item.group.release()
            if self.forward.prefixes:
                self.forward.prefixes.trim()

    def _next_batch(self, last: list[_Running], queue: JobQueue, next_in_line: Job | None) -> list[_Running]:
        """Drops the jobs that have ended, and admits waiting ones."""
        admitted = self._admit(queue, [item for item in last if not item.job.is_over])
        going_on = []
        # The jobs are checked again, since a caller may have cancelled one and submitted another meanwhile.
        for item in last:
            if item.job.is_over:
                self._retire(item.group)
            else:
                going_on.append(item)
        if admitted and self.forward.prefixes:
            # A caller that trains the model changes its weights after a result. It has had no chance to if
            # a job is still running, or was waiting before the last step.
            was_busy = bool(going_on) or any(item.job is next_in_line for item in admitted)
            self.forward.prefixes.drop_if_stale(was_idle=not was_busy)
        return going_on + admitted

    def _retire(self, group: Group) -> None:
        if self.forward.prefixes and group.sequences:
            self.forward.prefixes.keep(group.sequences[0].past)
        group.release()

    def _admit(self, queue: JobQueue, running: list[_Running]) -> list[_Running]:
        """Takes the jobs that fit. One that is wider than the whole batch runs alone."""
        admitted: list[_Running] = []
        room = self.capacity - sum(item.job.request.width for item in running)
        while (job := queue.peek()) and (job.request.width <= room or not (running or admitted)):
            queue.take()
            try:
                item = _Running(job, Group(job.request, self._prompter, self.forward, self._guessers))
                item.report()
            except Exception as error:
                job.fail(error)
                continue
            if not job.is_over:
                admitted.append(item)
                room -= job.request.width
        return admitted

    def _step(self, batch: list[_Running]) -> None:
        groups = [item.group for item in batch]
        allowances = _prompt_allowances(groups, self.forward.prompt_tokens_per_step)
        self.drafter.draft(groups, allowances)
        feeding: list[tuple[_Running, list[Feed]]] = []
        for item, allowance in zip(batch, allowances, strict=True):
            try:
                feeding.append((item, item.group.feeds(allowance)))
            except Exception as error:
                item.fail(error)
        if not self._run(feeding):
            # The pass failed, perhaps for want of memory, so each job runs alone to find whose fault it
            # was. The longest goes first: if it fails, the others get its memory.
            feeding.sort(key=lambda entry: len(entry[0].job.request.prompt))
            while feeding:
                self._run([feeding.pop()])

    def _run(self, feeding: list[tuple[_Running, list[Feed]]]) -> bool:
        """Runs these feeds together. Returns False if that failed and no single job is to blame."""
        try:
            with self.drafter.timing():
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


def _prompt_allowances(groups: list[Group], total: int | None) -> list[int | None]:
    """Shares out a step's allowance of prompt tokens among the groups, which are in their order of arrival.

    The oldest prompt is sure of half, so that it is never starved. The shortest ones get the rest, so that a
    long prompt does not hold them up.
    """
    unread = [max(map(_unread_after_skipping, group.live), default=0) for group in groups]
    readers = [number for number, count in enumerate(unread) if count]
    if total is None or not readers:
        return [None] * len(groups)
    shares = [0] * len(groups)
    shares[readers[0]] = min(unread[readers[0]], total // 2)
    left = total - shares[readers[0]]
    for number in sorted(readers, key=unread.__getitem__):
        more = min(unread[number] - shares[number], left)
        shares[number] += more
        left -= more
    return list(shares)


def _unread_after_skipping(sequence: Sequence) -> int:
    sequence.skip_known_prefix()
    return sequence.unread_prompt_tokens

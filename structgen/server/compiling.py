"""Compiles constraints in other processes.

A compile is mostly Python. On a thread, it would take the interpreter from the model after every one of its
operations, and so stall all running requests.
"""

from __future__ import annotations

import asyncio
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import cachetools

from structgen.compilers.base import Compiled, Constraint
from structgen.compilers.interface import compile_program
from structgen.errors import LimitError
from structgen.guides.guide import Guide
from structgen.guides.interface import tokens_of, with_cache_bytes
from structgen.guides.vocabulary import Vocabulary

WORKERS = 4
MAX_SECONDS = 4
KEPT_GUIDES = 128
# A worker only tries a guide out, so it needs little cache.
_WORKER_CACHE_BYTES = 16 << 20

_vocabulary: Vocabulary


def _begin_worker(vocabulary_arguments: dict[str, Any]) -> None:
    global _vocabulary
    _vocabulary = Vocabulary(**vocabulary_arguments)
    if sys.platform != "win32":
        # A signal to the server's process group must not end a worker while requests still need it.
        os.setpgid(0, 0)
        signal.signal(signal.SIGALRM, _out_of_time)

    def end_with_server() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(0)

    threading.Thread(target=end_with_server, daemon=True).start()


def _out_of_time(*_: object) -> None:
    raise LimitError(f"the constraint exceeds the limit of {MAX_SECONDS} seconds to compile.\nSimplify it.")


def _compile(constraint: Constraint) -> Compiled:
    """Compiles in a worker, and tries the first mask, so that a constraint which is too costly fails here.

    The time limit catches a constraint whose parts each stay under the limit on work.
    """
    _set_alarm(MAX_SECONDS)
    try:
        compiled = compile_program(constraint, tokens_of(_vocabulary).spelling)
        Guide(constraint, _vocabulary, compiled).matcher().fill_mask(_vocabulary.new_mask())
    finally:
        _set_alarm(0)
    return Compiled(compiled.program)


def _set_alarm(seconds: int) -> None:
    if sys.platform != "win32":
        signal.alarm(seconds)


class Compiler:
    """A pool of worker processes, and the guides that were asked for most recently."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._guides: cachetools.LRUCache[Constraint, Guide] = cachetools.LRUCache(KEPT_GUIDES)
        self._pool, self._free_workers = self._new_pool(), asyncio.Semaphore(WORKERS)

    def _new_pool(self) -> ProcessPoolExecutor:
        arguments = with_cache_bytes(self._vocabulary, _WORKER_CACHE_BYTES)
        return ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn"), _begin_worker, (arguments,))

    async def start(self) -> None:
        """Starts the workers now, so that no request has to wait for one."""
        await asyncio.gather(*[asyncio.wrap_future(self._pool.submit(os.getpid)) for _ in range(WORKERS)])

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    async def guide(self, constraint: Constraint) -> Guide:
        """A request that is cancelled takes its compile out of the queue."""
        guide = self._guides.get(constraint)
        if guide is None:
            compiled = await self._compiled(constraint)
            guide = await asyncio.to_thread(Guide, constraint, self._vocabulary, compiled)
            self._guides[constraint] = guide
        return guide

    async def _compiled(self, constraint: Constraint) -> Compiled:
        # There is a second try, since another request may have been what killed the worker.
        for _ in range(2):
            pool = self._pool
            try:
                async with self._free_workers:
                    return await asyncio.wrap_future(
                        await asyncio.to_thread(pool.submit, _compile, constraint)
                    )
            except BrokenProcessPool:
                if self._pool is pool:
                    self._pool = self._new_pool()
            except RecursionError:
                # Pickling the constraint for the worker has run out of stack.
                raise LimitError("the constraint exceeds the limit on nesting") from None
        raise LimitError("the constraint exceeds the machine's limit on memory.\nSimplify it.")

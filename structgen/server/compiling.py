"""Compiles constraints in other processes.

A compile is mostly Python. On a thread, it would take the interpreter from the model after every one of its
operations, and so stall all running requests.
"""

from __future__ import annotations

import asyncio
import collections
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from structgen.compilers.base import Compiled, Constraint
from structgen.errors import LimitError
from structgen.guides.guide import Guide
from structgen.guides.vocabulary import Vocabulary

WORKERS = 4
MAX_SECONDS = 4
KEPT_GUIDES = 128
# A worker only tries a guide out, so it needs little cache.
_WORKER_CACHE_BYTES = 16 << 20

_vocabulary: Vocabulary


def _begin_worker(state: dict[str, object]) -> None:
    global _vocabulary
    _vocabulary = object.__new__(Vocabulary)
    _vocabulary.__setstate__(state | {"cache_bytes": _WORKER_CACHE_BYTES})
    if sys.platform != "win32":
        os.setpgid(0, 0)  # a signal to the server's group must not end it before the server's requests
        signal.signal(signal.SIGALRM, _out_of_time)

    def end_with_server() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(0)

    threading.Thread(target=end_with_server, daemon=True).start()


def _out_of_time(*_: object) -> None:
    raise LimitError(f"the constraint passes the limit of {MAX_SECONDS} seconds to compile.\nSimplify it.")


def _compile(constraint: Constraint) -> Compiled:
    """Whatever passes a limit on work does so here. Many parts can each stay under it, so time has one."""
    alarm = getattr(signal, "alarm", int)
    alarm(MAX_SECONDS)
    try:
        compiled = constraint._compile(_vocabulary._token_bytes)
        Guide(constraint, _vocabulary, compiled).matcher().fill_mask(_vocabulary.new_mask())
    finally:
        alarm(0)
    return Compiled(compiled.program)


class Compiler:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._guides: collections.OrderedDict[Constraint, Guide] = collections.OrderedDict()
        self._pool, self._free_workers = self._new_pool(), asyncio.Semaphore(WORKERS)

    def _new_pool(self) -> ProcessPoolExecutor:
        context, state = multiprocessing.get_context("spawn"), self._vocabulary.__getstate__()
        return ProcessPoolExecutor(WORKERS, context, _begin_worker, (state,))

    async def start(self) -> None:
        """So that no request waits for a worker to start."""
        await asyncio.gather(*[asyncio.wrap_future(self._pool.submit(os.getpid)) for _ in range(WORKERS)])

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    async def guide(self, constraint: Constraint) -> Guide:
        """A request that is cancelled takes its compile out of the queue."""
        guide = self._guides.pop(constraint, None)
        if guide is None:
            guide = await asyncio.to_thread(
                Guide, constraint, self._vocabulary, await self._compiled(constraint)
            )
        self._guides[constraint] = guide
        if len(self._guides) > KEPT_GUIDES:
            self._guides.popitem(last=False)
        return guide

    async def _compiled(self, constraint: Constraint) -> Compiled:
        for _ in range(2):  # a worker may have died of another request
            pool = self._pool
            try:
                async with self._free_workers:
                    return await asyncio.wrap_future(
                        await asyncio.to_thread(pool.submit, _compile, constraint)
                    )
            except BrokenProcessPool:
                if self._pool is pool:
                    self._pool = self._new_pool()
            except RecursionError:  # from pickling
                raise LimitError("the constraint passes the limit on nesting") from None
        raise LimitError("the constraint passes the machine's limit on memory.\nSimplify it.")

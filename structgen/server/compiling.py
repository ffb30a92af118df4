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
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from structgen.compilers.base import Compiled, Constraint
from structgen.errors import LimitError
from structgen.guides.guide import Guide
from structgen.guides.vocabulary import Vocabulary

WORKERS = 4
KEPT_GUIDES = 128
# A worker only tries a guide out, so it needs little cache.
_WORKER_CACHE_BYTES = 16 << 20

_vocabulary: Vocabulary


def _begin_worker(state: dict[str, object]) -> None:
    global _vocabulary
    _vocabulary = object.__new__(Vocabulary)
    _vocabulary.__setstate__(state | {"cache_bytes": _WORKER_CACHE_BYTES})
    for name in (signal.SIGINT, signal.SIGTERM):  # the server ends it, once its own requests are done
        signal.signal(name, signal.SIG_IGN)

    def end_with_server() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(0)

    threading.Thread(target=end_with_server, daemon=True).start()


def _compile(constraint: Constraint) -> Compiled:
    """Whatever passes a limit on work does so here."""
    compiled = constraint._compile(_vocabulary._token_bytes)
    Guide(constraint, _vocabulary, compiled).matcher().fill_mask(_vocabulary.new_mask())
    return Compiled(compiled.program)


class Compiler:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._guides: collections.OrderedDict[Constraint, asyncio.Future[Guide]] = collections.OrderedDict()
        self._pool = self._new_pool()

    def _new_pool(self) -> ProcessPoolExecutor:
        context, state = multiprocessing.get_context("spawn"), self._vocabulary.__getstate__()
        return ProcessPoolExecutor(WORKERS, context, _begin_worker, (state,))

    async def start(self) -> None:
        """Starts every worker, which blocks for as long as it takes."""
        await asyncio.gather(*[asyncio.wrap_future(self._pool.submit(os.getpid)) for _ in range(WORKERS)])

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    async def guide(self, constraint: Constraint) -> Guide:
        """Requests for one constraint share one compile, and its error."""
        task = self._guides.pop(constraint, None) or asyncio.ensure_future(self._compile(constraint))
        self._guides[constraint] = task
        if len(self._guides) > KEPT_GUIDES:
            self._guides.popitem(last=False)
        try:
            return await asyncio.shield(task)
        except Exception:
            self._guides.pop(constraint, None)
            raise

    async def _compile(self, constraint: Constraint) -> Guide:
        pool = self._pool
        try:
            compiled = await asyncio.wrap_future(await asyncio.to_thread(pool.submit, _compile, constraint))
        except BrokenProcessPool:
            if self._pool is pool:
                self._pool = self._new_pool()
            raise LimitError(
                "a compile passed the machine's limit on memory. Try a smaller constraint."
            ) from None
        except RecursionError:  # from pickling
            raise LimitError("the constraint passes the limit on nesting") from None
        return await asyncio.to_thread(Guide, constraint, self._vocabulary, compiled)

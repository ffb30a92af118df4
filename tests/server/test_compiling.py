"""The server compiles constraints in worker processes, and survives the death of one."""

import asyncio
import multiprocessing

from support import accepts, byte_vocabulary

from structgen import Regex
from structgen.server.compiling import Compiler


def test_a_guide_from_a_worker_is_the_same_and_a_dead_worker_is_replaced():
    async def run():
        before, compiler = set(multiprocessing.active_children()), Compiler(byte_vocabulary())
        await compiler.start()
        workers = set(multiprocessing.active_children()) - before
        for worker in list(workers)[:1]:
            worker.kill()
            worker.join()
        guides = [await compiler.guide(Regex(pattern)) for pattern in (r"\w+é", "b", r"\w+é")]
        compiler.close()
        for worker in workers:
            worker.join(30)
        return guides, [worker for worker in workers if worker.is_alive()]

    (first, _, again), survivors = asyncio.run(run())
    assert first is again and survivors == []
    assert [accepts(first, text) for text in ("日aé", "é", "a-é")] == [True, False, False]

"""One request for a completion, from its body to the last byte of its reply."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Iterable, Iterator
from functools import partial
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from structgen.backends.base import Completion, Job
from structgen.errors import StructgenError
from structgen.generation.model import Model
from structgen.server.bodies import MAX_BODY_BYTES, Body, read_body
from structgen.server.metrics import Metrics
from structgen.server.plans import Plan, Planner
from structgen.server.refusals import RefusalError, refusal_for
from structgen.server.replies import Reply

_STREAM_HEADERS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]
# As nginx logs a client that left.
_DISCONNECTED = 499


def json_response(content: Any, status: int = 200) -> Response:
    headers = {"retry-after": "1"} if status == 429 else None
    return Response(json.dumps(content), status, headers, "application/json")


class Service:
    """What all requests share."""

    def __init__(self, model: Model, name: str, planner: Planner, metrics: Metrics, max_queue: int) -> None:
        self.model, self.name, self.planner, self.metrics = model, name, planner, metrics
        self._most, self._taken = model._runner.capacity + max_queue, 0
        metrics.in_flight.set_function(lambda: self._taken)

    def check_model(self, name: str | None) -> None:
        if name not in (None, self.name):
            raise RefusalError(f"this server has only the model {self.name}", "model", 404, "model_not_found")

    @contextlib.contextmanager
    def places(self, count: int) -> Iterator[None]:
        if self._taken and self._taken + count > self._most:
            raise RefusalError(
                f"the queue is full, with {self._taken} sequences. Try again.", None, 429, "queue_full"
            )
        self._taken += count
        try:
            yield
        finally:
            self._taken -= count


class Exchange(Response):
    """It is the response itself, so that one task holds its places and frees them however it ends."""

    def __init__(self, service: Service, kind: type[Body]) -> None:
        super().__init__()
        self._service, self._kind, self._is_streaming = service, kind, False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status = 500
        try:
            body = read_body(self._kind, await _read(Request(scope, receive)))
            work = asyncio.ensure_future(self._answer(body, scope, receive, send))
            leaving = asyncio.ensure_future(receive())  # after the body, only a disconnect can come
            try:
                await asyncio.wait([work, leaving], return_when=asyncio.FIRST_COMPLETED)
                status = work.result() if work.done() else _DISCONNECTED
            finally:
                work.cancel()
                leaving.cancel()
        except ClientDisconnect:
            status = _DISCONNECTED
        except (RefusalError, StructgenError) as error:
            refusal = error if isinstance(error, RefusalError) else refusal_for(error)
            status = refusal.status
            if self._is_streaming:
                await _send_events(send, [refusal.body()], is_last=True)
            else:
                await json_response(refusal.body(), status)(scope, receive, send)
        finally:
            self._service.metrics.requests.labels(status).inc()

    async def _answer(self, body: Body, scope: Scope, receive: Receive, send: Send) -> int:
        service = self._service
        service.check_model(body.model)
        with service.places(len(body.prompts()) * body.n):
            plan = await service.planner.plan(body)
            reply, completions = Reply(plan, service.name, service.model.vocabulary), {}
            if body.stream:
                await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
                self._is_streaming = True
                await _send_events(send, reply.first_chunks())
            with self._running(plan) as events:
                async for index, event in events:
                    if isinstance(event, str):
                        await _send_events(send, reply.chunks(index, event))
                        continue
                    completions[index] = event
                    service.metrics.note(event)
                    await _send_events(send, reply.last_chunks(index, event) if body.stream else ())
        ordered = [completions[index] for index in range(len(completions))]
        if body.stream:
            usage = [reply.usage_chunk(ordered)] if body.stream_options.include_usage else []
            await _send_events(send, usage, is_last=True)
        else:
            await json_response(reply.whole(ordered))(scope, receive, send)
        return 200

    @contextlib.contextmanager
    def _running(self, plan: Plan) -> Iterator[AsyncIterator[tuple[int, str | Completion]]]:
        """Gives each choice's pieces of text, if it is streamed, and then its completion."""
        loop, queue = asyncio.get_running_loop(), asyncio.Queue[tuple[int, Any]]()

        def put(index: int, event: Any) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(queue.put_nowait, (index, event))

        jobs = [Job(r, partial(put, i) if plan.body.stream else None) for i, r in enumerate(plan.requests)]
        for index, job in enumerate(jobs):
            job.future.add_done_callback(partial(put, index))

        async def events() -> AsyncIterator[tuple[int, str | Completion]]:
            left = len(jobs)
            while left:
                index, event = await queue.get()
                left -= not isinstance(event, str)
                yield index, event if isinstance(event, str) else event.result()[0]

        with self._service.model._running(jobs):
            yield events()


async def _read(request: Request) -> bytes:
    too_large = RefusalError(
        f"the body passes the limit of {MAX_BODY_BYTES:,} bytes", None, 413, "body_too_large"
    )
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    data = bytearray()
    async for part in request.stream():
        data += part
        if len(data) > MAX_BODY_BYTES:
            raise too_large
    return bytes(data)


async def _send_events(send: Send, events: Iterable[Any], is_last: bool = False) -> None:
    text = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n" * is_last
    if text:
        await send({"type": "http.response.body", "body": text.encode(), "more_body": not is_last})

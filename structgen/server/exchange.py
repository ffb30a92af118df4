"""One request for a completion, from its body to the last byte of its reply."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from structgen.errors import StructgenError
from structgen.generation.interface import ModelCore, Output, Submission
from structgen.server.bodies import MAX_BODY_BYTES, Body, read_body
from structgen.server.metrics import Metrics
from structgen.server.plans import Plan, Planner
from structgen.server.refusals import RefusalError, refusal_for
from structgen.server.replies import Reply

_STREAM_HEADERS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]
# This is the status under which nginx logs a client that has left.
_DISCONNECTED = 499


def json_response(content: Any, status: int = 200) -> Response:
    headers = {"retry-after": "1"} if status == 429 else None
    return Response(json.dumps(content), status, headers, "application/json")


class Service:
    """What all requests share: the model, and the count of sequences that have been taken on."""

    def __init__(
        self, core: ModelCore, name: str, planner: Planner, metrics: Metrics, max_queue: int
    ) -> None:
        self.core, self.name, self.planner, self.metrics = core, name, planner, metrics
        self._most, self._taken = core.capacity + max_queue, 0
        metrics.in_flight.set_function(lambda: self._taken)

    def check_model(self, name: str | None) -> None:
        if name not in (None, self.name):
            raise RefusalError(f"this server has only the model {self.name}", "model", 404, "model_not_found")

    @contextlib.contextmanager
    def places(self, count: int) -> Iterator[None]:
        """Holds places in the queue for a request's sequences, or refuses it if the queue is full."""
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
    """Reads a request and answers it.

    It is the response itself, so that one task holds the request's places and frees them however it ends.
    """

    def __init__(self, service: Service, kind: type[Body]) -> None:
        super().__init__()
        self._service, self._kind, self._is_streaming = service, kind, False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status = 500
        try:
            body = read_body(self._kind, await _read(Request(scope, receive)))
            work = asyncio.ensure_future(self._answer(body, scope, receive, send))
            # After the body, the only message that can come is that the client has left.
            leaving = asyncio.ensure_future(receive())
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
            reply = Reply(plan, service.name, service.core.prompter.vocabulary)
            if body.stream:
                await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
                self._is_streaming = True
                await _send_events(send, reply.first_chunks())
            outputs = await self._generate(plan, reply, send)
        if body.stream:
            usage = [reply.usage_chunk(outputs)] if body.stream_options.include_usage else []
            await _send_events(send, usage, is_last=True)
        else:
            await json_response(reply.whole(outputs))(scope, receive, send)
        return 200

    async def _generate(self, plan: Plan, reply: Reply, send: Send) -> list[Output]:
        """The output of each choice. If the client asked for a stream, their chunks are sent on the way."""
        with Submission(self._service.core) as submission:
            jobs = submission.submit(plan.requests, streams=plan.body.stream)
            while submission.is_open:
                job, piece = await submission.next_event_async()
                index = jobs.index(job)
                if piece is not None:
                    await _send_events(send, reply.chunks(index, piece))
                    continue
                [output] = job.result()
                self._service.metrics.note(output)
                if plan.body.stream:
                    await _send_events(send, reply.last_chunks(index, output))
        return [job.outputs[0] for job in jobs]


async def _read(request: Request) -> bytes:
    too_large = RefusalError(
        f"the body exceeds the limit of {MAX_BODY_BYTES:,} bytes", None, 413, "body_too_large"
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
    text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    if is_last:
        text += "data: [DONE]\n\n"
    if text:
        await send({"type": "http.response.body", "body": text.encode(), "more_body": not is_last})

"""One request for a completion, from its body to the last byte of its reply."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from structgen.errors import StructgenError
from structgen.generation.interface import ModelCore, Output, Submission
from structgen.server.bodies import MAX_BODY_BYTES, Settings, read_body
from structgen.server.choices import Change, Choice
from structgen.server.completions import CompletionWriter
from structgen.server.metrics import Metrics
from structgen.server.plans import Plan, Planner
from structgen.server.refusals import RefusalError, refusal_for
from structgen.server.response_body import ResponseBody
from structgen.server.responses import ResponseWriter

_STREAM_HEADERS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]
# This is the status under which nginx logs a client that has left.
_DISCONNECTED = 499


def json_response(content: Any, status: int = 200) -> Response:
    headers = {"retry-after": "1"} if status == 429 else None
    return Response(json.dumps(content), status, headers, "application/json")


class Service:
    """What all requests share: the model, and the count of sequences that have been taken on."""

    def __init__(
        self, core: ModelCore, names: Sequence[str], planner: Planner, metrics: Metrics, max_queue: int
    ) -> None:
        """The model answers to each of the `names`, and replies have the first."""
        self.core, self.names, self.planner, self.metrics = core, names, planner, metrics
        self._most, self._taken = core.capacity + max_queue, 0
        metrics.in_flight.set_function(lambda: self._taken)

    def check_model(self, name: str | None) -> None:
        if name not in (None, *self.names):
            raise RefusalError(
                f"this server has only the model {self.names[0]}", "model", 404, "model_not_found"
            )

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


class Writer(Protocol):
    """Writes the reply to one plan in a route's shapes. It must be given every change, even for `whole`."""

    def first_events(self) -> Iterable[Any]: ...

    def events(self, index: int, changes: Iterable[Change]) -> Iterable[Any]: ...

    def last_events(self, index: int, output: Output) -> Iterable[Any]:
        """The events that end one choice."""

    def final_events(self, outputs: Sequence[Output]) -> Iterable[Any]: ...

    def error_event(self, refusal: RefusalError) -> Any: ...

    def encode(self, events: Iterable[Any], is_last: bool) -> str:
        """The events as the text of a stream."""

    def whole(self, outputs: Sequence[Output]) -> Any: ...


class Exchange(Response):
    """Reads a request and answers it.

    It is the response itself, so that one task holds the request's places and frees them however it ends.
    """

    def __init__(self, service: Service, kind: type[Settings]) -> None:
        super().__init__()
        self._service, self._kind = service, kind
        # This is set once a stream has begun.
        self._stream_writer: Writer | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status = 500
        try:
            given = read_body(self._kind, await _read(Request(scope, receive)))
            work = asyncio.ensure_future(self._answer(given, scope, receive, send))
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
            refusal, status = refusal.renamed(self._kind.own_names), refusal.status
            if self._stream_writer:
                await self._stream(send, [self._stream_writer.error_event(refusal)], is_last=True)
            else:
                await json_response(refusal.body(), status)(scope, receive, send)
        finally:
            self._service.metrics.requests.labels(status).inc()

    async def _answer(self, given: Settings, scope: Scope, receive: Receive, send: Send) -> int:
        service, body = self._service, given.to_generate()
        service.check_model(body.model)
        with service.places(len(body.prompts()) * body.n):
            plan = await service.planner.plan(body)
            # What the backend can't do is refused before a stream begins, so that it is a 400.
            service.core.check(plan.requests[0])
            writer: Writer = (
                ResponseWriter(given, plan, service.names[0])
                if isinstance(given, ResponseBody)
                else CompletionWriter(plan, service.names[0], service.core.prompter.vocabulary)
            )
            if body.stream:
                await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
                self._stream_writer = writer
                await self._stream(send, writer.first_events())
            outputs = await self._generate(plan, writer, send)
        if body.stream:
            await self._stream(send, writer.final_events(outputs), is_last=True)
        else:
            await json_response(writer.whole(outputs))(scope, receive, send)
        return 200

    async def _generate(self, plan: Plan, writer: Writer, send: Send) -> list[Output]:
        """The output of each choice. If the client asked for a stream, their events are sent on the way."""
        choices = [Choice(plan) for _ in plan.requests]
        with Submission(self._service.core) as submission:
            jobs = submission.submit(plan.requests, streams=plan.body.stream)
            while submission.is_open:
                job, piece = await submission.next_event_async()
                index = jobs.index(job)
                if piece is not None:
                    await self._stream(send, writer.events(index, choices[index].read(piece)))
                    continue
                [output] = job.result()
                self._service.metrics.note(output)
                changes = await asyncio.to_thread(choices[index].finish, output)
                await self._stream(send, [*writer.events(index, changes), *writer.last_events(index, output)])
        return [job.outputs[0] for job in jobs]

    async def _stream(self, send: Send, events: Iterable[Any], is_last: bool = False) -> None:
        if self._stream_writer and (text := self._stream_writer.encode(events, is_last)):
            await send({"type": "http.response.body", "body": text.encode(), "more_body": not is_last})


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

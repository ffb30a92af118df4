"""The server's routes, and the function that serves them."""

from __future__ import annotations

import contextlib
import hmac
import signal
import socket
import time
from collections.abc import AsyncIterator
from typing import Any

import prometheus_client
import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from starlette.exceptions import HTTPException

from structgen.compilers.constraints import Dialect
from structgen.generation.interface import Model, ShowSchema, core_of
from structgen.server.bodies import ChatBody, CompletionBody
from structgen.server.compiling import Compiler
from structgen.server.exchange import Exchange, Service, json_response
from structgen.server.metrics import Metrics
from structgen.server.plans import Planner
from structgen.server.refusals import RefusalError
from structgen.server.response_body import ResponseBody


def _routes(service: Service, api_key: str | None) -> APIRouter:
    async def check_key(request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if api_key and not (
            scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1"), api_key.encode())
        ):
            raise RefusalError("the API key is missing or wrong", None, 401, "invalid_api_key")

    routes = APIRouter(prefix="/v1", dependencies=[Depends(check_key)])
    card = {"object": "model", "created": int(time.time()), "owned_by": "structgen"}

    @routes.post("/chat/completions")
    async def chat() -> Response:
        return Exchange(service, ChatBody)

    @routes.post("/completions")
    async def complete() -> Response:
        return Exchange(service, CompletionBody)

    @routes.post("/responses")
    async def respond() -> Response:
        return Exchange(service, ResponseBody)

    @routes.api_route("/responses/{path:path}", methods=["GET", "POST", "DELETE"])
    async def stored_response(path: str) -> Response:
        raise RefusalError("this server stores no responses, so keep each one in the client", None, 404)

    @routes.get("/models")
    async def models() -> Response:
        return json_response({"object": "list", "data": [{"id": name, **card} for name in service.names]})

    @routes.get("/models/{name:path}")
    async def model(name: str) -> Response:
        service.check_model(name)
        return json_response({"id": name, **card})

    return routes


def create_app(
    model: Model,
    name: str,
    *,
    api_key: str | None,
    max_queue: int,
    show_schema: ShowSchema,
    dialect: Dialect | None = None,
    alias: str | None = None,
) -> FastAPI:
    """The ASGI application that serves one model under `name`, and under `alias` if there is one."""
    core = core_of(model)
    compiler, metrics = Compiler(model.vocabulary), Metrics(core)
    planner = Planner(core, compiler, metrics, show_schema, dialect)
    service = Service(core, [alias, name] if alias else [name], planner, metrics, max_queue)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with contextlib.closing(compiler):
            await compiler.start()
            yield

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.include_router(_routes(service, api_key))

    @app.get("/health")
    async def health() -> Response:
        return json_response({"status": "ok"})

    @app.get("/metrics")
    async def read_metrics() -> Response:
        text = prometheus_client.generate_latest(metrics.registry)
        return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)

    async def refuse(request: Request, error: Any) -> Response:
        if isinstance(error, HTTPException):
            error = RefusalError(
                f"{error.detail}: {request.method} {request.url.path}", None, error.status_code
            )
        elif not isinstance(error, RefusalError):
            error = RefusalError("the server failed. Its log says why.", None, 500)
        return json_response(error.body(), error.status)

    for kind in (RefusalError, HTTPException, Exception):
        app.add_exception_handler(kind, refuse)
    return app


def serve(app: FastAPI, listener: socket.socket) -> None:
    """Serves until SIGINT or SIGTERM, and then finishes the requests that it has taken on."""
    # uvicorn raises the signal again when it is done, which would make a clean end look like a kill.
    signal.signal(signal.SIGTERM, lambda *_: None)
    uvicorn.Server(uvicorn.Config(app, lifespan="on")).run([listener])

"""Serve an OpenAI-compatible API whose constrained replies always validate."""

from __future__ import annotations

import argparse
import ipaddress
import os
import socket
import sys

import structgen
from structgen.cli import models
from structgen.cli.outputs import DIALECT_HELP
from structgen.compilers.constraints import DIALECTS
from structgen.errors import UsageError
from structgen.extras import require

API_KEY_VARIABLE = "STRUCTGEN_API_KEY"


def add_flags(parser: argparse.ArgumentParser) -> None:
    models.add_flags(parser, shown="full")
    parser.add_argument(
        "--served-model-name", metavar="NAME", help="a second name for the model, which replies have"
    )
    parser.add_argument("--host", metavar="H", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument("--port", metavar="P", type=int, default=8000, help="default: %(default)s")
    parser.add_argument(
        "--api-key", metavar="KEY", help=f"clients must send it; default: ${API_KEY_VARIABLE}"
    )
    parser.add_argument(
        "--max-queue",
        metavar="N",
        type=models.count,
        default=256,
        help="sequences that may wait; default: %(default)s",
    )
    parser.add_argument("--dialect", choices=DIALECTS, help=DIALECT_HELP)


def _bound_socket(host: str, port: int) -> socket.socket:
    """Binds a socket, which does not listen yet.

    This is done before the model loads, so that a port that is taken shows at once.
    """
    try:
        family, _, _, _, address = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        # On POSIX, this lets a restarted server have its port back. On Windows, it would share a taken port.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.bind((address[0], port))
    except (OSError, OverflowError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"can't listen on {host}, port {port}: {reason}.\nSee --host and --port.") from None
    return listener


def run(arguments: argparse.Namespace) -> tuple[int, None]:
    for module in ("fastapi", "prometheus_client", "uvicorn"):
        require(module, "server")
    from structgen.server.app import create_app, serve

    api_key = os.environ.get(API_KEY_VARIABLE) if arguments.api_key is None else arguments.api_key
    if api_key == "":
        raise UsageError("the API key is empty, which would let everyone in. Give one, or leave it out.")
    with _bound_socket(arguments.host, arguments.port) as listener:
        host, port = listener.getsockname()[:2]
        if not api_key and not ipaddress.ip_address(host).is_loopback:
            print(
                "structgen: warning: other machines can reach this server, and it has no --api-key",
                file=sys.stderr,
            )
        model = structgen.load(arguments.model, **models.load_options(arguments, arguments.backend))
        app = create_app(
            model,
            arguments.model,
            api_key=api_key,
            max_queue=arguments.max_queue,
            show_schema=models.SHOWN[arguments.show_schema],
            dialect=arguments.dialect,
            alias=arguments.served_model_name,
        )
        # A URL has brackets around an IPv6 address.
        url_host = f"[{host}]" if ":" in host else host
        print(f"Serving {arguments.model} at http://{url_host}:{port}/v1", file=sys.stderr)
        serve(app, listener)
    return 0, None

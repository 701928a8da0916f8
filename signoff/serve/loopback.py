"""Running a web application on this machine's loopback address."""

import asyncio
import os
import socket
from contextlib import suppress

import uvicorn
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from signoff.state.errors import BadInput


def listen(port: int) -> tuple[socket.socket, str]:
    """The socket and its URL. Port 0 takes any that is free."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise BadInput(f"Cannot listen on port {port}: {cause}. Choose another with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://127.0.0.1:{listener.getsockname()[1]}"


async def serve(app: ASGIApp, listener: socket.socket) -> None:
    """Until Ctrl-C or SIGTERM. There is no access log, because a URL may hold the token."""
    config = uvicorn.Config(
        _ending_quietly(app),
        log_level="warning",
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,  # longer than clients keep a connection, so none is closed as it is reused
        timeout_graceful_shutdown=2,
    )
    await uvicorn.Server(config).serve([listener])


def _ending_quietly(app: ASGIApp) -> ASGIApp:
    """A request that is still open when the server stops is cancelled, which uvicorn would report as a crash."""

    async def respond(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        except asyncio.CancelledError:
            if scope["type"] != "http":
                raise
            with suppress(RuntimeError):  # its reply has begun
                await PlainTextResponse("The server is stopping.", 503)(scope, receive, send)

    return respond

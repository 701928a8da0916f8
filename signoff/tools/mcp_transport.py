"""The official SDK's two transports to an MCP server, with what it leaves to us: statuses, time limits and children."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import IO, Any, TextIO, cast

import httpx2
from mcp import StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from signoff.state.mcp import McpServer
from signoff.tools import process
from signoff.tools.plain_http import past_the_proxy

CONNECT_SECONDS, GOODBYE_SECONDS = 30, 5
EVENT_LIMIT = 32_000_000
REFUSALS = {
    401: "Check its `headers`",
    403: "Check its `headers`",
    404: "Check its `url`",
    405: "Check that its `url` is for streamable HTTP",
    408: "Try again",
    413: "Send less",
    429: "Try again later",
}
"""The statuses which tell that a request was not acted on."""


class HttpFailure(httpx2.RequestError):
    """The SDK gives this as the cause of the request's error. Its own errors leave the status out."""

    def __init__(self, status: int) -> None:
        super().__init__(f"HTTP {status}. {REFUSALS.get(status, '')}".strip())
        self.refused, self.passing = status in REFUSALS, status in (408, 429) or status > 500


def transport(server: McpServer, stderr: IO[bytes]) -> AbstractAsyncContextManager[Any]:
    return _http(server.url, server.headers) if server.url else _stdio(server, stderr)


@asynccontextmanager
async def _stdio(server: McpServer, stderr: IO[bytes]) -> AsyncIterator[Any]:
    with process.marked() as mark:
        program = StdioServerParameters(
            command=server.command or "", args=server.args, env=server.env | mark, cwd=server.cwd
        )
        async with stdio_client(program, cast(TextIO, stderr)) as streams:
            yield streams


@asynccontextmanager
async def _http(url: str, headers: dict[str, str]) -> AsyncIterator[Any]:
    http = httpx2.AsyncClient(
        headers=headers,
        mounts=past_the_proxy(url),
        timeout=httpx2.Timeout(CONNECT_SECONDS, read=None),  # the SDK times each request
        event_hooks={"request": [_bound_goodbye], "response": [_check_status]},
    )
    endpoint = streamable_http_client(
        url, http_client=http, keep_open_on_network_error=True, max_sse_event_size=EVENT_LIMIT
    )
    async with http, endpoint as streams:
        yield streams


async def _bound_goodbye(request: httpx2.Request) -> None:
    """The SDK would wait forever for a stuck server to end its session."""
    if request.method == "DELETE":
        request.extensions["timeout"] = httpx2.Timeout(GOODBYE_SECONDS).as_dict()


async def _check_status(response: httpx2.Response) -> None:
    request, status = response.request, response.status_code
    if request.method != "POST" or request.headers.get("mcp-method") == "server/discover":
        return  # whatever the answer to its probe, the SDK goes on with an older revision
    if status == 404 and "mcp-session-id" in request.headers:
        return  # the SDK reports an expired session
    if status in REFUSALS or status > 500:
        raise HttpFailure(status)

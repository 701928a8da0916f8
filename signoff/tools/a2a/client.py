"""Talking to an agent over A2A, through the official SDK."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

import httpx
from a2a import types as wire
from a2a.client import A2ACardResolver, A2AClientError, Client, ClientConfig, ClientFactory
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from a2a.utils.errors import A2AError, InternalError, InvalidAgentResponseError, TaskNotFoundError
from google.protobuf.json_format import ParseError

from signoff.state.errors import BadInput, NotSent, SignoffError
from signoff.tools.plain_http import past_the_proxy, require_private

T = TypeVar("T")

TIMEOUT = 30
REPLY_LIMIT = 8_000_000
PAGES = 10
CLOCK_SKEW = 600
"""Seconds by which the agent's clock may be behind ours."""
_NO_ANSWER = (A2AClientError, InternalError, InvalidAgentResponseError, ParseError, ValueError, httpx.InvalidURL)
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}


class Unreachable(SignoffError):
    """No usable reply came. The request may have been acted on."""


class UnknownTask(BadInput):
    """The agent does not have the task, or has it no longer."""


class TooLarge(SignoffError):
    """The agent acted, but its reply cannot be taken. It would be as large on another try."""

    cause = "permanent"


class Peer:
    def __init__(self, url: str, card: wire.AgentCard, client: Client) -> None:
        self.url, self.card, self._client = url, card, client

    async def send(self, message: wire.Message) -> wire.Task | wire.Message:
        """Raises NotSent or BadInput when the agent certainly did not take it."""

        async def first_reply() -> wire.StreamResponse:
            [reply] = [reply async for reply in self._client.send_message(wire.SendMessageRequest(message=message))]
            return reply

        reply = await _call(self.url, first_reply(), timeout=None)  # some agents reply only when they are done
        return reply.task if reply.HasField("task") else reply.message

    async def get(self, id: str) -> wire.Task:
        return await _call(self.url, self._client.get_task(wire.GetTaskRequest(id=id)))

    async def cancel(self, id: str) -> None:
        await _call(self.url, self._client.cancel_task(wire.CancelTaskRequest(id=id)))

    async def find(self, message_id: str, since: float) -> wire.Task | None:
        """The task that a message started, if the agent lists its tasks with their history."""
        request = wire.ListTasksRequest(page_size=100, history_length=100)
        request.status_timestamp_after.FromSeconds(int(since - CLOCK_SKEW))
        for _ in range(PAGES):
            page = await _call(self.url, self._client.list_tasks(request))
            for task in page.tasks:
                if holds(task, message_id):
                    return await self.get(task.id)  # a list leaves the artifacts out
            if not page.next_page_token:
                break
            request.page_token = page.next_page_token
        return None


@asynccontextmanager
async def connect(url: str, token_env: str | None, patience: float = 0) -> AsyncIterator[Peer]:
    """`url` is the agent's address or its card's. `token_env` names the variable that holds its bearer token."""
    headers = {"Accept-Encoding": "identity"}  # so that the size limit counts what is parsed
    if token_env:
        headers["Authorization"] = f"Bearer {_token(url, token_env)}"
    timeout = httpx.Timeout(TIMEOUT, read=None)
    async with httpx.AsyncClient(
        headers=headers, timeout=timeout, event_hooks={"response": [_bound]}, mounts=past_the_proxy(url)
    ) as http:
        resolver = A2ACardResolver(http, url, "" if url.endswith(".json") else AGENT_CARD_WELL_KNOWN_PATH)
        card = await patiently(lambda: _call(url, resolver.get_agent_card()), patience)
        for each in card.supported_interfaces:
            if token_env and _is_elsewhere(each, httpx.URL(url)):
                raise BadInput(f"The card at {url} would send the token to {each.url}. To allow it, name that host.")
        config = ClientConfig(
            streaming=False, polling=True, httpx_client=http, supported_protocol_bindings=["JSONRPC", "HTTP+JSON"]
        )
        try:
            client = ClientFactory(config).create(card)
        except ValueError:
            raise BadInput(f"The agent at {url} offers neither JSON-RPC nor HTTP+JSON, which signoff speaks.") from None
        yield Peer(url, card, client)


async def patiently(request: Callable[[], Awaitable[T]], seconds: float) -> T:
    """Ask again while the agent is down. Only for requests that change nothing."""
    end = time.monotonic() + seconds
    while True:
        try:
            return await request()
        except (Unreachable, NotSent):
            if time.monotonic() >= end:
                raise
        await asyncio.sleep(1)


def holds(task: wire.Task, message_id: str) -> bool:
    return any(message.message_id == message_id for message in task.history)


def _token(url: str, variable: str) -> str:
    token = os.environ.get(variable, "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise BadInput(f"The agent at {url} needs a token. Set {variable} to one line of ASCII.")
    require_private(url, variable)
    return token


def _is_elsewhere(interface: wire.AgentInterface, named: httpx.URL) -> bool:
    if interface.protocol_binding == "GRPC":
        return False
    try:
        url = httpx.URL(interface.url)
    except httpx.InvalidURL:
        return True
    if {url.host, named.host} <= _LOOPBACK:
        return False
    return url.host != named.host or url.scheme not in ("https", named.scheme)


async def _bound(response: httpx.Response) -> None:
    assert isinstance(response.stream, httpx.AsyncByteStream)
    response.stream = _Bounded(response.stream, response.url)


class _Bounded(httpx.AsyncByteStream):
    """The SDK reads a reply to its end, however long it is."""

    def __init__(self, stream: httpx.AsyncByteStream, url: httpx.URL) -> None:
        self.stream, self.url = stream, url

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self.stream:
            size += len(chunk)
            if size > REPLY_LIMIT:
                raise TooLarge(f"The reply from {self.url} is larger than the limit of {REPLY_LIMIT / 1e6:g} MB.")
            yield chunk

    async def aclose(self) -> None:
        await self.stream.aclose()


async def _call(url: str, request: Awaitable[T], timeout: float | None = TIMEOUT) -> T:
    """The SDK's errors, as ours."""
    try:
        return await asyncio.wait_for(request, timeout)
    except TimeoutError:
        raise Unreachable(f"The agent at {url} did not reply within {TIMEOUT} s.") from None
    except _NO_ANSWER as error:
        raise _from_transport(url, error) from None
    except TaskNotFoundError:
        raise UnknownTask(f"The agent at {url} no longer knows the task.") from None
    except (A2AError, NotImplementedError) as error:  # the SDK raises the second for what version 0.3 lacks
        raise BadInput(f"The agent at {url} refused: {error}") from None


def _from_transport(url: str, error: Exception) -> SignoffError:
    cause = error.__cause__
    status = cause.response.status_code if isinstance(cause, httpx.HTTPStatusError) else 0
    if status in (408, 429):
        return NotSent(f"The agent at {url} is too busy: it answered {status}. Try again later.", passing=True)
    if isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
        why = str(cause) or "no answer"
        return NotSent(f"Cannot reach the agent at {url}: {why}. Check that it runs.", passing=True)
    if 300 <= status < 500:
        advice = "Check the token that `token_env` names." if status in (401, 403) else "Check the address."
        return BadInput(f"The agent at {url} answered {status}. {advice}")
    return Unreachable(f"No usable reply from the agent at {url}: {error}")

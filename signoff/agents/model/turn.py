"""One turn of a model: paid for, retried, and made to fit its context."""

import asyncio
import random
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, ToolMessage

from signoff.agents.job import Job
from signoff.agents.model.budget import price
from signoff.agents.model.client import Client, never_connected, retry_after, status
from signoff.agents.model.errors import ContextFull, ModelFailed
from signoff.agents.model.spec import request_timeout
from signoff.agents.toolbox import clip

REQUESTS = 4
BACKOFF = 0.5
LONGEST_WAIT = 120
TRIMS = 4
TRIMMED = "[Removed to fit your context. If you still need it, ask again for a smaller part.]"


async def take_turn(
    job: Job, client: Client, messages: Sequence[AnyMessage], tools: Sequence[dict[str, Any]]
) -> list[AnyMessage]:
    """Any tool results that had to be shortened, then the reply."""
    shortened: dict[str | None, AnyMessage] = {}
    trims = 0
    while True:
        view = [shortened.get(message.id, message) for message in messages]
        try:
            return [*shortened.values(), await _request(job, client, view, tools)]
        except ContextFull:
            if trims == TRIMS or not (changed := _halve_results(view)):
                raise
            trims += 1
            shortened |= {message.id: message for message in changed}
            job.log("context", trimmed={message.tool_call_id: len(message.text) for message in changed})


async def _request(
    job: Job, client: Client, messages: Sequence[AnyMessage], tools: Sequence[dict[str, Any]]
) -> AIMessage:
    sent = 0
    while True:
        sent += 1
        with await price(job, client, messages, tools) as charge:
            try:
                async with asyncio.timeout(request_timeout()):
                    reply = await client.send(messages, tools, charge.cap)
            except Exception as error:
                failure, wait = client.explain(error), retry_after(error)
                if status(error) or never_connected(error):
                    charge.refund()
            else:
                calls = [
                    {"name": c["name"], "arguments": c["args"]} for c in (*reply.tool_calls, *reply.invalid_tool_calls)
                ]
                job.log("model", model=str(client.spec), text=reply.text, tool_calls=calls, spent=charge.settle(reply))
                return reply
        job.log("model", model=str(client.spec), error=str(failure))
        if failure.cause != "transient" or sent == REQUESTS:
            raise failure
        if wait > LONGEST_WAIT:
            raise ModelFailed(f"{failure} It asks for a pause of {wait:.0f} s, so try again later.", "permanent")
        await asyncio.sleep(max(wait, 0) + BACKOFF * 2 ** (sent - 1) * random.uniform(0.5, 1))


def _halve_results(messages: Sequence[AnyMessage]) -> list[ToolMessage]:
    """Shorter versions of the oldest tool results, which together drop half of all that the tools have said."""
    results = [message for message in messages if isinstance(message, ToolMessage) and message.text != TRIMMED]
    excess, changed = sum(len(result.text) for result in results) // 2, []
    for result in results:
        if excess <= 0:
            break
        kept = len(result.text) - excess
        changed.append(result.model_copy(update={"content": clip(result.text, kept) if kept > 200 else TRIMMED}))
        excess -= len(result.text)
    return changed

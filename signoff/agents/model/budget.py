"""Paying for a request: the most that it can cost is reserved before it is sent, and corrected after."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from langchain_core.messages import AIMessage, BaseMessage

from signoff.agents.job import Job
from signoff.agents.model.client import Client
from signoff.state.tasks import Resource

LONGEST_REPLY = 32_768
USUAL_REPLY = 8_192  # for a model whose own maximum is unknown
ROOMY_REPLY = 4_096
SHORTEST_REPLY = 256
MESSAGE_FRAME = 16
TOOLS_FRAME = 600  # providers add instructions of their own when tools are offered

Amounts = dict[Resource, float]


class _Holds(set[asyncio.Event]):
    """A run's unsettled reservations in this process."""


_holds: WeakValueDictionary[str, _Holds] = WeakValueDictionary()


@dataclass
class Charge:
    """One request's claim on the budget. Left unsettled, by a crash or a lost reply, it stands in full."""

    job: Job
    client: Client
    read: int
    cap: int | None
    """The most output tokens that the request may ask for. None when neither tokens nor cost are limited."""
    holds: _Holds

    def __enter__(self) -> "Charge":
        self._reserved = _at_most(self.client, self.read, self.cap or 0)
        self.job.reserve(self._reserved)
        self._done = asyncio.Event()
        self.holds.add(self._done)
        return self

    def __exit__(self, *_: object) -> None:
        self.holds.discard(self._done)
        self._done.set()

    def settle(self, reply: AIMessage) -> Amounts:
        usage = reply.usage_metadata
        read = usage["input_tokens"] if usage else 0
        written = max(usage["output_tokens"], usage["total_tokens"] - read) if usage else 0
        cache = usage.get("input_token_details", {}) if usage and read else {}
        read, written = read or self.read, written or min(_size(reply), self.cap or LONGEST_REPLY)
        cached, stored = cache.get("cache_read") or 0, cache.get("cache_creation") or 0
        if cached + stored > read:  # some servers count cached tokens apart from the input
            read += cached + stored
        cost = self.client.spec.cost(read, written, cache_read=cached, cache_written=stored)
        return self._correct({"calls": 1, "tokens": read + written} | ({} if cost is None else {"cost": cost}))

    def refund(self) -> None:
        """The server did no work. The call still counts."""
        self._correct({"calls": 1})

    def _correct(self, used: Any) -> Amounts:
        self.job.settle({resource: used.get(resource, 0) - amount for resource, amount in self._reserved.items()})
        return dict(used)


async def price(job: Job, client: Client, messages: Sequence[BaseMessage], tools: Sequence[object]) -> Charge:
    """The charge for this request. While the budget is tight only because others hold some of it, wait for them."""
    read, holds = input_bound(messages, tools), _holds.setdefault(job.run.id, _Holds())
    longest = min(client.longest_reply or USUAL_REPLY, LONGEST_REPLY)
    while left := {resource: amount for resource, amount in job.remaining().items() if resource in ("tokens", "cost")}:
        if "cost" in left:
            client.spec.require_price()
        cap = longest
        # Leave room for a second reply, so that a lost one can be asked for again.
        while cap > SHORTEST_REPLY and not _fits(_at_most(client, read, 2 * cap), left):
            cap = max(cap // 2, SHORTEST_REPLY)
        if not holds or (cap >= min(longest, ROOMY_REPLY) and _fits(_at_most(client, read, cap), left)):
            return Charge(job, client, read, cap, holds)
        await next(iter(holds)).wait()
    return Charge(job, client, read, None, holds)


def input_bound(messages: Sequence[BaseMessage], tools: Sequence[object]) -> int:
    """No fewer tokens than the request holds: the provider's count of the earlier turns, and one for each new byte."""
    total = 0
    for message in reversed(messages):
        total += _size(message)
        if isinstance(message, AIMessage) and (usage := message.usage_metadata) and usage["input_tokens"]:
            return total + usage["input_tokens"] + usage.get("output_token_details", {}).get("reasoning", 0)
    return total + (TOOLS_FRAME + _bytes(tools) if tools else 0)


def _at_most(client: Client, read: int, written: int) -> Amounts:
    amounts: Amounts = {"calls": 1, "tokens": read + written}
    if (cost := client.spec.cost(read, written, cache_written=read)) is not None:
        amounts["cost"] = max(cost, client.spec.cost(read, written) or 0)
    return amounts


def _fits(amounts: Amounts, left: dict[str, float]) -> bool:
    return all(amount <= left.get(resource, amount) for resource, amount in amounts.items())


def _size(message: BaseMessage) -> int:
    calls = [message.tool_calls, message.invalid_tool_calls] if isinstance(message, AIMessage) else ""
    return MESSAGE_FRAME + _bytes(message.content) + _bytes(calls)


def _bytes(value: object) -> int:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return len(text.encode(errors="replace"))

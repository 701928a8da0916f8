"""Paying for a request: the most that it can cost is reserved before it is sent, and corrected after."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from weakref import WeakValueDictionary

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.ai import UsageMetadata

from signoff.agents.job import Job
from signoff.agents.model.client import LONGEST_REPLY, Client
from signoff.state.tasks import Resource

ROOMY_REPLY = 4_096
MESSAGE_FRAME = 16
TOOLS_FRAME = 600  # providers add instructions of their own when tools are offered

Amounts = dict[Resource, float]

_holds: WeakValueDictionary[str, set[asyncio.Event]] = WeakValueDictionary()
"""By run, the reservations that this process has not yet settled. Each event is set when its request ends."""


@dataclass
class Charge:
    """One request's claim on the budget. Left unsettled, by a crash or a lost reply, it stands in full."""

    job: Job
    client: Client
    read: int
    """The most input tokens that the request can hold."""
    cap: int | None
    """The most output tokens that the request may ask for. None when neither tokens nor cost are limited."""
    holds: set[asyncio.Event]

    def __enter__(self) -> "Charge":
        self._reserved = at_most(self.client, self.read, self.cap or 0)
        self.job.reserve(self._reserved)
        self._done = asyncio.Event()
        self.holds.add(self._done)
        return self

    def __exit__(self, *_: object) -> None:
        self.holds.discard(self._done)
        self._done.set()

    def settle(self, reply: AIMessage) -> Amounts:
        """Charge what the provider counted, and the upper bound of whatever it left out."""
        usage = reply.usage_metadata or UsageMetadata(input_tokens=0, output_tokens=0, total_tokens=0)
        cached, stored = _cache_use(usage)
        read = usage["input_tokens"]
        written = max(usage["output_tokens"], usage["total_tokens"] - read)  # some count reasoning only in the total
        if cached + stored > read:  # some count cached tokens apart from the input
            read += cached + stored
        read = read or self.read
        written = written or min(size_of(reply), self.cap or LONGEST_REPLY)
        used: Amounts = {"calls": 1, "tokens": read + written}
        if (
            cost := self.client.billed_as(reply).cost(read, written, cache_read=cached, cache_written=stored)
        ) is not None:
            used["cost"] = cost
        self._correct(used)
        return used

    def refund(self) -> None:
        """The server did no work. The call still counts."""
        self._correct({"calls": 1})

    def _correct(self, used: Amounts) -> None:
        self.job.settle({resource: used.get(resource, 0) - amount for resource, amount in self._reserved.items()})


async def price(job: Job, client: Client, messages: Sequence[BaseMessage], tools: Sequence[object]) -> Charge:
    """The charge for this request. While the budget is tight only because others hold some of it, wait for them."""
    read, holds = input_bound(messages, tools), _holds.setdefault(job.run.id, set())
    while left := {resource: amount for resource, amount in job.remaining().items() if resource in ("tokens", "cost")}:
        if "cost" in left:
            client.spec.require_price()
        cap = _affordable_cap(client, read, left)
        has_room = cap >= min(client.longest_reply, ROOMY_REPLY) and fits(at_most(client, read, cap), left)
        if has_room or not holds:
            return Charge(job, client, read, cap, holds)
        await next(iter(holds)).wait()
    return Charge(job, client, read, None, holds)


def input_bound(messages: Sequence[BaseMessage], tools: Sequence[object]) -> int:
    """No fewer tokens than the request holds: the provider's count of the earlier turns, and one for each new byte."""
    total = 0
    for message in reversed(messages):
        total += size_of(message)
        if isinstance(message, AIMessage) and (usage := message.usage_metadata) and usage["input_tokens"]:
            return total + usage["input_tokens"] + _count(usage.get("output_token_details", {}), "reasoning")
    return total + (TOOLS_FRAME + _bytes(tools) if tools else 0)


def _affordable_cap(client: Client, read: int, left: dict[str, float]) -> int:
    """It leaves room for a second reply, so that a lost one can be asked for again."""
    cap = client.longest_reply
    while cap > client.shortest_reply and not fits(at_most(client, read, 2 * cap), left):
        cap = max(cap // 2, client.shortest_reply)
    return cap


def at_most(client: Client, read: int, written: int) -> Amounts:
    amounts: Amounts = {"calls": 1, "tokens": read + written}
    if (cost := client.spec.cost(read, written)) is not None:
        amounts["cost"] = max(cost, client.spec.cost(read, written, cache_written=read) or 0)
    return amounts


def fits(amounts: Amounts, left: dict[str, float]) -> bool:
    return all(amount <= left.get(resource, amount) for resource, amount in amounts.items())


def _cache_use(usage: UsageMetadata) -> tuple[int, int]:
    """Tokens read from the provider's cache, and written to it. Anthropic names the latter by how long they stay."""
    counts = usage.get("input_token_details", {})
    return _count(counts, "cache_read"), _count(counts, "_input_tokens") or _count(counts, "cache_creation")


def _count(details: Mapping[str, object], suffix: str) -> int:
    """LangChain puts the service tier before a count's name, as in `priority_cache_read`."""
    return sum(count for name, count in details.items() if name.endswith(suffix) and isinstance(count, int))


def size_of(message: BaseMessage) -> int:
    parts: list[object] = [message.content]
    if isinstance(message, AIMessage):
        parts += [message.tool_calls, message.invalid_tool_calls, message.additional_kwargs]
    return MESSAGE_FRAME + sum(map(_bytes, parts))


def _bytes(value: object) -> int:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return len(text.encode(errors="replace"))

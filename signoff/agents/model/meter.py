"""Charging the requests that a user's graph or middleware sends with its own models.

A callback reserves the most that each request can cost, and settles after it. A callback cannot change a request, so
the four ways to call a LangChain chat model are wrapped, to cap a reply that the budget could not pay for in full.
They pass any call that no `Meter` watches straight through.
"""

import inspect
from bisect import bisect_left
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel, ParrotFakeChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages
from langchain_core.outputs import LLMResult
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import ensure_config

from signoff.agents.interrupts import plain
from signoff.agents.job import Job
from signoff.agents.model import budget, replies
from signoff.agents.model.client import Client, adopt
from signoff.agents.model.provider_errors import Fault
from signoff.agents.model.spec import ModelSpec, parse_model
from signoff.agents.threads import Halt
from signoff.state.errors import OverBudget

ANY_REPLY = 131_072  # taken for the longest reply of a model that states none

paid: ContextVar[bool] = ContextVar("paid", default=False)
"""True while a model agent takes its own turn, which pays for itself."""


class Meter(BaseCallbackHandler):
    """It is not async, because a plain `invoke` only logs what an async handler raises, and sends the request."""

    raise_error = run_inline = True

    def __init__(self, job: Job, agent: ModelSpec | None = None) -> None:
        """`agent` is the model of the model agent that is watched, if it is one. That counts its own tool calls."""
        _wrap_chat_models()
        self.job, self.agent = job, agent
        self._clients: dict[str, Client] = {}
        self._charges: dict[UUID, tuple[budget.Charge, int]] = {}
        self._calls: dict[UUID, dict[str, Any]] = {}
        self._imposed: set[int | None] = set()
        self._counted: dict[str | None, tuple[int, int]] = {}
        """By a reply's id, its request's size in bytes and in the provider's tokens."""

    def cap(self, model: BaseChatModel, messages: Sequence[BaseMessage], options: Mapping[str, Any]) -> dict[str, int]:
        """The option that shortens the reply to what the budget can pay for, if it needs one."""
        spec = adopt(model).spec
        client = self._clients[spec.name] = Client(model, self._priced(spec))
        read, _ = self._read(messages, options)
        left, longest = self.job.remaining(), _longest(client, options)
        if not client.cap_field or _affordable(client, read, left, longest) == longest:
            return {}
        cap = _affordable(client, read, left, min(longest, client.longest_reply))
        self._imposed.add(cap)
        return {"max_completion_tokens" if "max_completion_tokens" in options else client.cap_field: cap}

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **keywords: Any
    ) -> None:
        if paid.get():
            return
        known, options = keywords.get("metadata") or {}, keywords.get("invocation_params") or {}
        spec = ModelSpec(known.get("ls_provider", "python"), known.get("ls_model_name") or serialized.get("name", ""))
        client = self._clients.get(spec.name) or Client(ParrotFakeChatModel(), self._priced(spec))
        (read, size), left = self._read(messages[0], options), self.job.remaining()
        cap = _longest(client, options) if left.keys() & {"tokens", "cost"} else None
        if cap == ANY_REPLY and not client.cap_field:  # it cannot be told a cap, as a model agent's could not
            cap = _affordable(client, read, left, client.longest_reply)
        with halting():
            if "cost" in left:
                client.spec.require_price()
            self._charges[run_id] = budget.Charge(self.job, client, read, cap, set()).__enter__(), size

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **keywords: Any) -> None:
        reply = getattr(response.generations[0][0], "message", None) if response.generations[0] else None
        if run_id not in self._charges or not isinstance(reply, AIMessage):
            return
        charge, size = self._charges.pop(run_id)
        if reply.usage_metadata and reply.usage_metadata["input_tokens"]:
            self._counted[reply.id] = size, reply.usage_metadata["input_tokens"]
        calls = [{"name": call["name"], "arguments": call["args"]} for call in reply.tool_calls]
        with halting():
            spent = charge.settle(reply)
            self.job.log("model", model=str(charge.client.spec), text=reply.text, tool_calls=calls, spent=spent)
            if charge.cap in self._imposed and replies.was_cut(reply):
                raise OverBudget(
                    f"A reply was cut off at {charge.cap:,} tokens, to keep within the budget. "
                    f"Raise it: `signoff revise {self.job.run.id}` with --max-tokens or --max-cost."
                )

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **keywords: Any) -> None:
        charge, _ = self._charges.pop(run_id, (None, 0))
        if charge and isinstance(error, Exception) and Fault(error, charge.client).cost_nothing:
            charge.refund()

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **keywords: Any) -> None:
        if not self.agent:
            with halting():
                self.job.reserve({"tools": 1})
            arguments = plain(keywords.get("inputs") or input_str)
            self._calls[run_id] = {"name": serialized.get("name"), "arguments": arguments}

    def on_tool_end(self, output: Any, *, run_id: UUID, **keywords: Any) -> None:
        if call := self._calls.pop(run_id, None):
            self.job.log("tool", **call, reply=str(getattr(output, "content", output)))

    def on_custom_event(self, name: str, data: Any, **keywords: Any) -> None:
        self.job.log("custom", name=name, data=plain(data))

    def _priced(self, spec: ModelSpec) -> ModelSpec:
        """The agent's or the run's model knows its real provider, and any price that the user gave."""
        named = [self.agent, parse_model(self.job.options.model) if self.job.options.model else None]
        return next((each for each in named if each and each.name == spec.name), spec)

    def _read(self, messages: Sequence[BaseMessage], options: Mapping[str, Any]) -> tuple[int, int]:
        """The most tokens that a request can hold, and its bytes: each is a token, but for a start that was counted."""
        size = budget.input_bound((), options.get("tools") or ()) + sum(map(budget.size_of, messages))
        before, tokens = next((self._counted[m.id] for m in reversed(messages) if m.id in self._counted), (0, 0))
        return (tokens + size - before if size >= before else size), size


@contextmanager
def halting() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise Halt(error) from None


def _affordable(client: Client, read: int, left: dict[str, float], longest: int) -> int:
    """The longest reply that leaves as much again, for the requests beside and after it."""

    def is_too_long(cap: int) -> bool:
        return not budget.fits(budget.at_most(client, read, 2 * cap), left)

    if not is_too_long(longest):
        return longest
    return max(bisect_left(range(longest), True, key=is_too_long) - 1, min(client.shortest_reply, longest))


def _longest(client: Client, options: Mapping[str, Any]) -> int:
    asked = options.get(client.cap_field or "max_tokens") or options.get("max_completion_tokens")
    own = getattr(client.model, client.cap_field, None) or (client.model.profile or {}).get("max_output_tokens")
    return int(asked or own or ANY_REPLY)


@cache
def _wrap_chat_models() -> None:
    for name in ("invoke", "ainvoke", "stream", "astream"):
        setattr(BaseChatModel, name, _capped(getattr(BaseChatModel, name)))


def _capped(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(model: BaseChatModel, input: Any, config: Any = None, **options: Any) -> Any:
        callbacks: Any = None if paid.get() else ensure_config(config).get("callbacks")
        for meter in getattr(callbacks, "handlers", callbacks) or ():
            if isinstance(meter, Meter):
                given = input.to_messages() if isinstance(input, PromptValue) else input
                options |= meter.cap(model, convert_to_messages([given] if isinstance(given, str) else given), options)
        return method(model, input, config, **options)

    async def wait(*arguments: Any, **options: Any) -> Any:
        return await call(*arguments, **options)

    async def iterate(*arguments: Any, **options: Any) -> AsyncIterator[Any]:
        async with aclosing(call(*arguments, **options)) as chunks:
            async for chunk in chunks:
                yield chunk

    same_kind = wait if inspect.iscoroutinefunction(method) else iterate if inspect.isasyncgenfunction(method) else call
    return wraps(method)(same_kind)

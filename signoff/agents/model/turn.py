"""One turn of a model: paid for, watched, retried, and made to fit its context."""

import asyncio
import random
import time
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, ToolMessage

from signoff.agents.job import Job
from signoff.agents.model import ollama, replies
from signoff.agents.model.budget import Charge, price
from signoff.agents.model.client import Arrival, Client
from signoff.agents.model.errors import ContextFull, ModelFailed, Passing, Silent, StaleThinking
from signoff.agents.model.provider_errors import Fault
from signoff.agents.toolbox import clip
from signoff.state.errors import OverBudget

REQUESTS = 4
REQUESTS_WHEN_BUSY = 8  # with their backoff, these outlast a limit that is counted by the minute
REQUESTS_WHEN_SILENT = 2
FIRST_NOTE, LATER_NOTES = 10.0, 60.0  # seconds into a request at which a person is told of it
BACKOFF = 0.5
LONGEST_WAIT = 120
LOWEST_CAP = 2_048
TRIMS = 4
SHORT_RESULT = 200
TRIMMED = "[Removed to fit your context. If you still need it, ask again for a smaller part.]"


class Turn:
    def __init__(self, job: Job, client: Client, messages: Sequence[AnyMessage], tools: Sequence[Any]) -> None:
        self.job, self.client, self.tools = job, client, tools
        self._messages = messages
        self.rewritten: dict[str | None, AnyMessage] = {}
        """By id, the earlier messages that had to change before the server would take them."""

    @property
    def messages(self) -> list[AnyMessage]:
        return [replies.sendable(self.rewritten.get(message.id, message)) for message in self._messages]

    async def take(self) -> AIMessage:
        trims = 0
        while True:
            try:
                return replies.with_typed_arguments(await self._with_retries(), self.tools)
            except ContextFull:
                trims += 1
                if trims > TRIMS or not (shorter := _halve_results(self.messages)):
                    raise
                self.job.log("context", trimmed={each.tool_call_id: len(each.text) for each in shorter})
                self.rewritten |= {each.id: each for each in shorter}
            except StaleThinking:
                if not (plain := replies.without_thinking(self.messages)):
                    raise
                self.rewritten |= {each.id: each for each in plain}

    async def _with_retries(self) -> AIMessage:
        sent, silences, last = 0, 0, None
        while True:
            sent += 1
            try:
                return await self._request()
            except OverBudget as error:
                raise OverBudget(f"{last} No retry was possible. {error}" if last else str(error)) from None
            except Passing as failure:
                last, silences = failure, silences + isinstance(failure, Silent)
                if silences == REQUESTS_WHEN_SILENT:  # a retry of the task would only wait as long again
                    raise ModelFailed(f"{failure} It was asked {sent} times.", "wrong_agent") from None
                if sent >= (REQUESTS_WHEN_BUSY if failure.is_busy else REQUESTS):
                    raise
                if failure.wait > LONGEST_WAIT:
                    message = f"{failure} It asks for a pause of {failure.wait:.0f} s, so try again later."
                    raise ModelFailed(message, "permanent") from None
                pause = max(failure.wait, BACKOFF * 2 ** (sent - 1)) * random.uniform(1, 1.25)
                self._note(f"retry {sent} in {pause:.1f} s. {failure}")
                await asyncio.sleep(pause)

    async def _request(self) -> AIMessage:
        with await price(self.job, self.client, self.messages, self.tools) as charge:
            outcome = await self._send(charge)
        if isinstance(outcome, AIMessage):
            ollama.require_whole_prompt(outcome, self.client.spec, self.messages, self.tools, self.rewritten.keys())
            replies.require_usable(outcome, self.client.spec)
            return outcome
        failure = outcome.explained()
        self.job.log("model", model=str(self.client.spec), error=str(failure))
        if outcome.blames_cap and charge.cap and charge.cap > max(LOWEST_CAP, self.client.shortest_reply):
            self.client.longest_reply = max(charge.cap // 2, self.client.shortest_reply)
            self._note(f"asking again, for a shorter reply. {failure}")
            return await self._request()
        if outcome.blames_stream and self.client.streams:
            self.client.stop_streaming()
            self._note(f"asking again, without streaming. {failure}")
            return await self._request()
        raise failure

    def _note(self, text: str) -> None:
        """Shown in the run's progress and in its trace."""
        self.job.log("note", text=f"{self.job.task.id}: {text}")

    async def _tell_of_wait(self, arrival: Arrival) -> None:
        began, pause = time.monotonic(), FIRST_NOTE
        while True:
            await asyncio.sleep(pause)
            now, pause = time.monotonic(), min(2 * pause, LATER_NOTES)
            state = "nothing has arrived"
            if arrival.chunks:
                state = f"{len(arrival.chunks):,} pieces have arrived, the last {now - arrival.last:.0f} s ago"
            self._note(f"waiting for {self.client.spec} for {now - began:.0f} s; {state}.")

    async def _send(self, charge: Charge) -> AIMessage | Fault:
        """The client's exception is returned, not chained to ours, because it may hold the key."""
        arrival = Arrival()
        telling = asyncio.create_task(self._tell_of_wait(arrival))
        try:
            reply = await self.client.send(self.messages, self.tools, charge.cap, arrival)
        except Exception as error:
            fault = Fault(error, self.client)
            if fault.cost_nothing and not arrival.chunks:
                charge.refund()
            return fault
        finally:
            telling.cancel()
        calls = [{"name": c["name"], "arguments": c["args"]} for c in (*reply.tool_calls, *reply.invalid_tool_calls)]
        spent = charge.settle(reply)
        self.job.log("model", model=str(self.client.spec), text=reply.text, tool_calls=calls, spent=spent)
        return reply


def _halve_results(messages: Sequence[AnyMessage]) -> list[ToolMessage]:
    """Shorter versions of the oldest long results, which together drop half of what the long ones hold."""
    results = [each for each in messages if isinstance(each, ToolMessage) and len(each.text) > SHORT_RESULT]
    excess, changed = sum(len(result.text) for result in results) // 2, []
    for result in results:
        if excess <= 0:
            break
        kept = len(result.text) - excess
        text = clip(result.text, kept) if kept > SHORT_RESULT else TRIMMED
        changed.append(result.model_copy(update={"content": text}))
        excess -= len(result.text)
    return changed

"""Reading a model's reply: how it ended, what it says, and the form in which a server will take it back."""

import re
from collections.abc import Sequence
from uuid import uuid4

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from signoff.agents.model.errors import ContextFull, ModelFailed, Passing
from signoff.agents.model.spec import ModelSpec

CUT_OFF = "Your reply reached the limit on its length and was cut off. Write a shorter one."
NOT_JSON = "The arguments of this call were not a JSON object, so nothing was done. Call it again."

# Why a reply ended: in LangChain's words, and in those of the servers that it does not translate.
_CUT = {"length", "max_tokens", "model_length"}
_REFUSED = {"refusal", "content_filter", "content_filtered", "guardrail_intervened", "safety", "sensitive"}
_BROKEN = {"error", "abort", "insufficient_system_resource", "malformed_function_call"}
_THOUGHTS = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)


def _endings(reply: AIMessage) -> set[str]:
    names = ("normalized_finish_reason", "finish_reason", "stop_reason", "stopReason", "done_reason")
    return {str(reply.response_metadata.get(name)).lower() for name in names}


def was_cut(reply: AIMessage) -> bool:
    return bool(_endings(reply) & _CUT)


def require_usable(reply: AIMessage, model: ModelSpec) -> None:
    """A provider reports these failures as successes, often with the start of an answer or of a call."""
    endings = _endings(reply)
    if "context_exceeded" in endings:
        raise ContextFull(model, "the context ran out during the reply")
    if endings & _REFUSED:
        said = " ".join(block.get("refusal") or "" for block in reply.content_blocks if block["type"] == "refusal")
        message = f"{model} refused the request, or its content filter stopped the reply. {said[:400]}"
        raise ModelFailed(message.strip(), "permanent")
    if broken := endings & _BROKEN:
        raise Passing(f"{model} broke off its reply ({min(broken)}).")


def words(reply: AIMessage) -> str:
    """Its text, less the reasoning that some servers leave at the start."""
    return _THOUGHTS.sub("", reply.text).strip()


def mended(reply: AIMessage) -> list[AnyMessage]:
    """The reply with well-formed calls, then a refusal of each call that must not run.

    Local servers omit or repeat ids, and a call that was cut off may still parse, with a part of its arguments.
    """
    broken = [ToolCall(name=call["name"] or "", args={}, id=call["id"]) for call in reply.invalid_tool_calls]
    calls, ids = [*reply.tool_calls, *broken], set()
    for call in calls:
        if not call["id"] or call["id"] in ids:
            call["id"] = uuid4().hex[:9]  # the one length that Mistral takes
        ids.add(call["id"])
        call["name"] = re.sub(r"[^A-Za-z0-9_-]", "_", call["name"]) or "unknown"
    extras = {key: value for key, value in reply.additional_kwargs.items() if key != "tool_calls"}
    changes = {"id": str(uuid4()), "tool_calls": calls, "invalid_tool_calls": [], "additional_kwargs": extras}
    refused, why = (calls, CUT_OFF) if was_cut(reply) else (broken, NOT_JSON)
    return [reply.model_copy(update=changes), *(refusal(call, why) for call in refused)]


def refusal(call: ToolCall, why: str) -> ToolMessage:
    return ToolMessage(why, tool_call_id=call["id"], name=call["name"], status="error")


def sendable(message: AnyMessage) -> AnyMessage:
    """Servers refuse a turn of the model's that is empty, or that holds only reasoning."""
    is_empty = isinstance(message, AIMessage) and not message.tool_calls and not message.text.strip()
    return message.model_copy(update={"content": "(no reply)"}) if is_empty else message


def without_thinking(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """The model's turns that hold more than text and calls, cut down to those."""
    return [
        turn.model_copy(update={"content": str(turn.text), "additional_kwargs": {}})
        for turn in messages
        if isinstance(turn, AIMessage) and (isinstance(turn.content, list) or any(turn.additional_kwargs.values()))
    ]

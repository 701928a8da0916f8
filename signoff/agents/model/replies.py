"""Reading a model's reply: how it ended, what it says, and the form in which a server will take it back."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from signoff.agents.model.errors import ContextFull, ModelFailed, Passing
from signoff.agents.model.spec import ModelSpec
from signoff.tools.schemas import coerced

CUT_OFF = "Your reply reached the limit on its length and was cut off. Write a shorter one."
NOT_JSON = "The arguments of this call were not a JSON object, so nothing was done. Call it again with one object."

# Why a reply ended: in LangChain's words, and in those of the servers that it does not translate. A stream may repeat
# the word, which LangChain then joins, and Gemini adds its own, as in "content_filter: RECITATION".
_COMPLETE = re.compile(r"(stop(_sequence)?|end(_turn)?|eos(_token)?|completed?|tool_(calls?|use)|function_call)+")
_CUT = re.compile(r"length|max_tokens")
_REFUSED = re.compile(r"refusal|content_filter|guardrail|safety|sensitive|recitation|prohibited|blocklist|spii")
_TAG = r"(?:<{0}(?:seed:)?(?:think|thinking|thought)>|\[{0}THINK\]|◁{0}think▷)"
_UNQUOTED = rf"(?!(?<=`){_TAG}`(?!``)){_TAG}"
_THOUGHTS_START, _THOUGHTS_END = (re.compile(_UNQUOTED.format(slash)) for slash in ("", "/"))


def _ending(reply: AIMessage) -> str:
    """The reasons for its end that are not known to mean a whole reply."""
    names = ("normalized_finish_reason", "finish_reason", "stop_reason", "stopReason", "done_reason")
    given = {name: said.lower() for name in names if isinstance(said := reply.response_metadata.get(name), str)}
    if len(given) > 1 and "other" in given.get(names[0], ""):  # LangChain's word for one that it cannot translate
        del given[names[0]]
    return ", ".join(sorted({said for said in given.values() if said and not _COMPLETE.fullmatch(said)}))


def was_cut(reply: AIMessage) -> bool:
    return bool(_CUT.search(_ending(reply)))


def require_usable(reply: AIMessage, model: ModelSpec) -> None:
    """A provider reports these failures as successes, often with the start of an answer or of a call."""
    ending = _ending(reply)
    if "context_exceeded" in ending:
        raise ContextFull(model, "the context ran out during the reply")
    if _REFUSED.search(ending):
        said = " ".join(block.get("refusal") or "" for block in reply.content_blocks if block["type"] == "refusal")
        message = f"{model} refused the request, or its content filter stopped the reply ({ending[:80]}). {said[:400]}"
        raise ModelFailed(message.strip(), "permanent")
    if ending and not was_cut(reply):
        raise Passing(f"{model} broke off its reply ({ending[:80]}).")


def words(reply: AIMessage) -> str:
    """Its text, less the reasoning that some servers leave at the start.

    The opening tag is missing where the model's template wrote it into the prompt.
    """
    text = reply.text.strip()
    start, end = _THOUGHTS_START.search(text), _THOUGHTS_END.search(text)
    is_mention = start and end and 0 < start.start() < end.start()
    if is_mention or _json(text) is not None:
        return text
    answer = _THOUGHTS_END.split(text)[-1].strip()
    return "" if _THOUGHTS_START.match(answer) else answer


def with_typed_arguments(reply: AIMessage, tools: Sequence[dict[str, Any]]) -> AIMessage:
    """The reply, less those slips in its calls' arguments that have only one reading."""
    calls, invalid = list(reply.tool_calls), []
    for call in reply.invalid_tool_calls:
        value = _json(call["args"])
        value = _json(value) if isinstance(value, str) else value  # encoded twice
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        if isinstance(value, dict):
            calls.append(ToolCall(name=call["name"] or "", args=value, id=call["id"], type="tool_call"))
        else:
            invalid.append(call)
    schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in tools}
    typed = [{**call, "args": coerced(call["args"], schemas.get(call["name"]))} for call in calls]
    return reply.model_copy(update={"tool_calls": typed, "invalid_tool_calls": invalid})


def _json(text: str | None) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text or "")
    return None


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

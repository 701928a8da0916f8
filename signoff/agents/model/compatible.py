"""LangChain's OpenAI client keeps to OpenAI's own fields. This one adds what compatible servers need.

The providers' own packages do not replace it: langchain-deepseek reads `reasoning_content`, but does not send it back.
"""

import json
from collections.abc import AsyncIterator
from contextlib import nullcontext, suppress
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_openai import ChatOpenAI
from openai import BaseModel

KEPT = "thinking"
"""Where a reply keeps its reasoning. DeepSeek, Kimi, Gemini and OpenRouter refuse a next turn that lacks it."""


class WholeOrStreamed:
    """OpenAI's `chat.completions`, for a server that may answer a request for a stream with one whole reply."""

    def __init__(self, completions: Any) -> None:
        self._completions = completions

    def __getattr__(self, name: str) -> Any:
        return getattr(self._completions, name)

    async def create(self, **payload: Any) -> Any:
        # As `messages`, the SDK would walk every earlier message at each turn, only to leave it as it is.
        body = {"messages": payload["messages"], **(payload.get("extra_body") or {})}
        stream = await self._completions.create(**payload | {"messages": [], "extra_body": body})
        if payload.get("stream") and "json" in stream.response.headers.get("content-type", ""):
            with suppress(ValueError):  # a stream after all, under the wrong type
                return nullcontext(_as_stream(json.loads(await stream.response.aread())))
        return stream


async def _as_stream(body: dict[str, Any]) -> AsyncIterator[dict[str, Any]]:
    if body.get("error"):
        raise ValueError(body["error"])
    choice = body["choices"][0]
    calls = [call | {"index": index} for index, call in enumerate(choice["message"].get("tool_calls") or [])]
    delta = choice["message"] | {"tool_calls": calls}
    yield body | {"choices": [choice | {"delta": delta, "finish_reason": choice.get("finish_reason") or "stop"}]}


class ChatCompatible(ChatOpenAI):
    def _get_request_payload(self, input_: LanguageModelInput, **options: Any) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, **options)
        if "max_completion_tokens" in payload:  # many servers ignore this name without a word
            payload["max_tokens"] = payload.pop("max_completion_tokens")
        for message, sent in zip(self._convert_input(input_).to_messages(), payload["messages"], strict=True):
            thinking = dict(message.additional_kwargs.get(KEPT, {}))
            for call, signature in zip(sent.get("tool_calls", []), thinking.pop("signatures", []), strict=False):
                call["extra_content"] = signature
            sent.update(thinking)
        return payload

    def _create_chat_result(self, response: Any, generation_info: dict[str, Any] | None = None) -> ChatResult:
        body = response.model_dump(warnings=False) if isinstance(response, BaseModel) else response
        if not isinstance(body, dict) or not body.get("choices"):
            return super()._create_chat_result(body, generation_info)
        choice = body["choices"][0]
        if choice.get("error"):
            raise ValueError(choice["error"])
        _mend_calls(choice["message"])
        result = super()._create_chat_result(body, generation_info)
        result.generations[0].message.additional_kwargs[KEPT] = _thinking([choice["message"]])
        return result

    def _convert_chunk_to_generation_chunk(self, chunk: dict[str, Any], *others: Any) -> ChatGenerationChunk | None:
        for choice in chunk.get("choices") or []:
            if choice.get("error"):
                raise ValueError(choice["error"])
            _mend_calls(choice.get("delta") or {})
        converted = super()._convert_chunk_to_generation_chunk(chunk, *others)
        if converted and chunk.get("choices"):
            converted.message.additional_kwargs[KEPT] = chunk["choices"][0]["delta"]
        return converted

    async def _astream(self, *arguments: Any, **options: Any) -> AsyncIterator[ChatGenerationChunk]:
        """Reasoning and usage go in one last chunk. LangChain would add up a running total that each chunk repeats."""
        deltas, usage = [], None
        async for chunk in super()._astream(*arguments, **options):
            deltas.append(chunk.message.additional_kwargs.pop(KEPT, {}))
            if isinstance(chunk.message, AIMessageChunk) and chunk.message.usage_metadata:
                usage, chunk.message.usage_metadata = chunk.message.usage_metadata, None
            yield chunk
        if not deltas:
            return
        refusal = {"refusal": said} if (said := _text(deltas, "refusal")) else {}
        last = AIMessageChunk(content="", additional_kwargs={KEPT: _thinking(deltas)} | refusal, usage_metadata=usage)
        yield ChatGenerationChunk(message=last)


def _thinking(pieces: list[dict[str, Any]]) -> dict[str, Any]:
    """The reasoning in a whole message, or in a stream's pieces of one, under the names that the server used."""
    calls = [call for piece in pieces for call in piece.get("tool_calls") or []]
    found = {
        "reasoning": _text(pieces, "reasoning"),
        "reasoning_content": _text(pieces, "reasoning_content"),
        "reasoning_details": _joined([detail for piece in pieces for detail in piece.get("reasoning_details") or []]),
        "signatures": [call["extra_content"] for call in calls if call.get("extra_content")],
    }
    kept = {name: value for name, value in found.items() if value}
    is_empty = any(piece.get("reasoning_content") == "" for piece in pieces)  # DeepSeek wants even that back
    return {"reasoning_content": ""} | kept if is_empty else kept


def _mend_calls(message: dict[str, Any]) -> None:
    """Some servers send arguments as a JSON value and not as its text, or no index, without which a call is dropped."""
    for call in message.get("tool_calls") or []:
        call.setdefault("index", None)
        call["function"] = function = call.get("function") or {}
        if isinstance(function.get("arguments"), dict | list):
            function["arguments"] = json.dumps(function["arguments"])


def _text(pieces: list[dict[str, Any]], name: str) -> str:
    return "".join(piece[name] for piece in pieces if isinstance(piece.get(name), str))


def _joined(details: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A stream sends a block of text word by word, and then the signature that covers all of it."""
    blocks: list[dict[str, Any]] = []
    for detail in details:
        last = blocks[-1] if blocks else {}
        if detail.get("type") == last.get("type") == "reasoning.text" and not last.get("signature"):
            text = _text([last, detail], "text")
            last.update({name: value for name, value in detail.items() if value}, text=text)
        else:
            blocks.append(dict(detail))
    return blocks

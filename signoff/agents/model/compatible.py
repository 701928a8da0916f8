"""LangChain's OpenAI client keeps to OpenAI's own fields. This one adds what compatible servers need."""

import json
from collections.abc import AsyncIterator
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_openai import ChatOpenAI
from openai import BaseModel

KEPT = "thinking"
"""Where a reply keeps its reasoning. DeepSeek, Kimi, Gemini and OpenRouter refuse a next turn that lacks it."""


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
        for call in choice["message"].get("tool_calls") or []:
            if isinstance(arguments := call["function"].get("arguments"), dict):
                call["function"]["arguments"] = json.dumps(arguments)
        result = super()._create_chat_result(body, generation_info)
        result.generations[0].message.additional_kwargs[KEPT] = _thinking([choice["message"]])
        return result

    def _convert_chunk_to_generation_chunk(self, chunk: dict[str, Any], *others: Any) -> ChatGenerationChunk | None:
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
        last = AIMessageChunk(content="", additional_kwargs={KEPT: _thinking(deltas)}, usage_metadata=usage)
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
    return {name: value for name, value in found.items() if value}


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

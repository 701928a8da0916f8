"""Noticing that Ollama cut a prompt.

When a request does not fit its context, Ollama drops the oldest messages, or a part of a single one, and answers as if
it had read everything. Its OpenAI-compatible API has no switch for that. The one sign is the count of tokens read.
"""

import json
from collections.abc import Collection, Sequence
from typing import Any

import regex
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage

from signoff.agents.model.errors import ContextFull
from signoff.agents.model.spec import ModelSpec

SMALLEST_CUT = 500  # tokens; no context is so small that a cut leaves fewer
CONTEXTS = {2**power for power in range(11, 21)}
_PIECE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,3}|[^\p{L}\p{N}]?\p{L}{1,16}|\p{N}{1,3}|[^\s\p{L}\p{N}]+")
"""Tokenizers split text into such pieces first, and then make one token or more of each."""


def require_whole_prompt(
    reply: AIMessage, model: ModelSpec, sent: Sequence[AnyMessage], tools: Sequence[Any], changed: Collection[object]
) -> None:
    """`changed` holds the ids of the messages that were shortened since the model last read them."""
    is_ollama = model.provider == "ollama" or "fp_ollama" in str(reply.response_metadata.get("system_fingerprint"))
    if not is_ollama or not (read := _tokens_read(reply)):
        return
    before, least = _since_last_turn(sent, tools, changed)
    least = max(least, _fewest_tokens(sent))
    if max(read, before) >= SMALLEST_CUT and (read < least or read in CONTEXTS):
        advice = "Start Ollama with a larger context, as in OLLAMA_CONTEXT_LENGTH=32768."
        raise ContextFull(model, f"Ollama cut it to {read:,} tokens, so the reply was not used", advice)


def _since_last_turn(sent: Sequence[AnyMessage], tools: Sequence[Any], changed: Collection[object]) -> tuple[int, int]:
    """Ollama's own count for the last request, and the least that it can have grown to. Zeros where it is no guide."""
    turns = [index for index, message in enumerate(sent) if isinstance(message, AIMessage)]
    if not turns or any(message.id in changed for message in sent[: turns[-1]]):
        return 0, 0
    old, new = sent[: turns[-1]], sent[turns[-1] :]
    before = _tokens_read(new[0])
    least = before + _fewest_tokens(new[1:])
    if isinstance(old[-1], HumanMessage):  # some templates list the tools only while a user's message is the last
        least -= len(json.dumps(tools)) // 2
    if isinstance(new[-1], HumanMessage):  # and some drop all earlier reasoning at a user's message
        usages = [each.usage_metadata for each in old if isinstance(each, AIMessage) and each.usage_metadata]
        least -= sum(usage["output_tokens"] for usage in usages)
    return before, least


def _tokens_read(reply: AnyMessage) -> int:
    return reply.usage_metadata["input_tokens"] if isinstance(reply, AIMessage) and reply.usage_metadata else 0


def _fewest_tokens(messages: Sequence[AnyMessage]) -> int:
    """The model's own turns are left out, because a template may drop the reasoning in them."""
    text = "\n".join(message.text for message in messages if not isinstance(message, AIMessage))
    return int(0.9 * min(len(_PIECE.findall(text)), len(text.encode(errors="replace")) / 4))

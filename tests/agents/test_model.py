"""Conversations, through the real OpenAI and Anthropic clients."""

import asyncio
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from anthropic import AsyncAnthropic
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import FakeListChatModel
from langchain_openai import ChatOpenAI
from pydantic import BaseModel, Field

from signoff.agents.model.conversation import converse
from signoff.agents.model.errors import BadAnswer, ModelFailed
from signoff.agents.model.turn import REQUESTS
from signoff.state.errors import BadInput
from tests.support.jobs import serving
from tests.support.model_server import ModelServer, Reply, answer, call, error, hang, say

pytestmark = pytest.mark.anyio
every_api = pytest.mark.parametrize("model", ["openai:scripted", "openai:gpt-5.6", "anthropic:scripted"])


class Line(BaseModel):
    title: str


class Total(BaseModel):
    """The sum, with its parts."""

    total: int = Field(description="In cents.")
    lines: list[Line] = []


def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b


def talk(job, **options):
    return converse(job, **{"name": "clerk", "instructions": "Add things up.", "prompt": "What is due?"} | options)


@every_api
async def test_tools_then_a_structured_answer(home, model):
    script = [call("add", a=2, b=3) + call("add", a=7), answer(total=13)]
    async with serving(home, script, model=model) as (server, desk):
        assert await talk(desk.job(), tools=[add], answer=Total) == Total(total=13)
        assert server.requests[1].results == ["5", "8"]
        assert (desk.used()["calls"], desk.used()["tools"]) == (2, 2)


async def test_what_the_model_sees(home):
    script = [call("add", a=1), answer(total="much"), answer(total=2)]
    async with serving(home, script) as (server, desk):
        await talk(desk.job(), tools=[add], answer=Total, max_steps=3)
    seen = {key: server.requests[-1].body[key] for key in ("messages", "tools")}
    snapshot = Path(__file__).with_name("conversation.json")
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(json.dumps(seen, indent=2) + "\n")
    assert seen == json.loads(snapshot.read_text())


async def test_the_log_holds_the_context_and_every_call_and_reply(home):
    async with serving(home, [call("add", a=1), say("Two.", usage=(30, 4))]) as (server, desk):
        await talk(desk.job(), tools=[add])
        [context] = desk.logged("context")
        assert (context["instructions"], context["prompt"]) == (server.requests[0].system, "What is due?")
        assert context["tools"] == server.requests[0].body["tools"]
        first, second = desk.logged("model")
        assert first["tool_calls"] == [{"name": "add", "arguments": {"a": 1}}]
        assert (second["text"], second["spent"]) == ("Two.", {"calls": 1, "tokens": 34})
        assert desk.logged("tool") == [{"name": "add", "arguments": {"a": 1}, "reply": "2", "failed": False}]


@pytest.mark.parametrize(
    "text",
    [
        '{"total": 4}',
        'Here it is:\n```json\n{"total": 4}\n```\nDone.',
        '<tool_call>\n{"name": "submit_answer", "arguments": {"total": 4}}\n</tool_call>',
        '<think>Is it ```{"total": 3}```? No.</think>\n{"total": 4}',
    ],
)
async def test_an_answer_written_as_text_is_taken(home, text):
    async with serving(home, [text]) as (_, desk):
        assert await talk(desk.job(), answer=Total) == Total(total=4)


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        (say("About four."), "JSON that fits this schema"),
        (say("[" * 100_000), "JSON that fits this schema"),
        (answer(total="four"), "total: Input should be a valid integer"),
        (Reply(calls=(("submit_answer", '{"total": four'),)), "not a JSON object"),
        (answer(total=40).but(cut=True), "cut off"),
        (answer(total=1) + answer(total=2), "once and alone"),
        (call("add", a=1) + answer(total=1), "once and alone"),
    ],
)
async def test_a_malformed_answer_is_sent_back(home, bad, complaint):
    async with serving(home, [bad, answer(total=4)]) as (server, desk):
        assert await talk(desk.job(), tools=[add], answer=Total) == Total(total=4)
    repair = server.requests[1]
    assert complaint in repair.text
    calls = [each for message in repair.messages for each in message.get("tool_calls", [])]
    assert len(calls) == len(repair.results)
    assert all(isinstance(json.loads(each["function"]["arguments"]), dict) for each in calls)


async def test_a_call_that_was_cut_off_does_not_run(home):
    cut = Reply(calls=(("add", '{"a": 12'),), cut=True)
    async with serving(home, [cut, "Sorry."]) as (server, desk):
        await talk(desk.job(), tools=[add], on_text=len)
        assert "cut off" in server.requests[1].last
        assert desk.logged("tool") == []


async def test_calls_with_one_id_are_told_apart(home):
    calls = [{"id": "", "type": "function", "function": {"name": "add", "arguments": f'{{"a": {n}}}'}} for n in (1, 2)]
    body = {"id": "same", "choices": [{"message": {"role": "assistant", "tool_calls": calls}}]}
    twice = Reply(body=json.dumps(body).encode())
    async with serving(home, [twice, twice, "Done."]) as (server, desk):
        await talk(desk.job(), tools=[add])
    assert server.requests[2].results == ["2", "3", "2", "3"]


async def test_repairs_are_capped_and_the_refused_answer_is_kept(home):
    async def check(found):
        return f"{found.total} is not on the invoice."

    async with serving(home, [answer(total=1), answer(total=2), "I give up."]) as (server, desk):
        for _ in range(2):
            with pytest.raises(BadAnswer) as failure:
                await talk(desk.job(), answer=Total, check=check)
            assert (failure.value.answer, failure.value.cause) == (Total(total=2), "invalid")
    assert len(server.requests) == 3
    assert "1 is not on the invoice." in server.requests[1].last


async def test_text_is_checked_too(home):
    async def check(text):
        return None if "[1]" in text else "Cite a source."

    async with serving(home, ["", "Four.", "Four [1]."]) as (server, desk):
        assert await talk(desk.job(), check=check) == "Four [1]."
    assert "empty" in server.requests[1].last


@pytest.mark.parametrize(
    ("schema", "wrong", "right", "value"),
    [
        ({"type": "object", "required": ["n"]}, {"m": 1}, {"n": 1}, {"n": 1}),
        (
            {"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}},
            {"answer": ["a"]},
            {"answer": [1]},
            [1],
        ),
        ({"type": ["null", "string"]}, {}, {"answer": None}, None),
    ],
)
async def test_any_json_schema_can_be_the_answer(home, schema, wrong, right, value):
    async with serving(home, [wrong, right]) as (server, desk):
        assert await talk(desk.job(), answer=schema) == value
    offered = server.requests[1].tools["submit_answer"]
    assert offered["type"] == "object" and "$ref" not in json.dumps(offered)


@pytest.mark.parametrize("schema", [{"type": "text"}, {"$ref": "#/$defs/gone"}, {"$ref": "other.json"}])
async def test_a_broken_schema_is_refused_before_any_request(home, schema):
    async with serving(home, []) as (_, desk):
        with pytest.raises(BadInput, match="JSON schema of the answer"):
            await talk(desk.job(), answer=schema)


async def test_steps_are_bounded_and_the_last_is_announced(home):
    async with serving(home, lambda request: call("add", a=request.step)) as (server, desk):
        with pytest.raises(BadAnswer, match="all 4 steps"):
            await talk(desk.job(), tools=[add], max_steps=4)
        assert ["last turn" in request.last for request in server.requests] == [False, False, False, True]
        assert desk.used()["tools"] == 3


async def test_a_finished_conversation_is_reused_until_the_task_starts_afresh(home):
    async with serving(home, ["first", "other", "second"]) as (_, desk):
        assert [await talk(desk.job()), await talk(desk.job())] == ["first", "first"]
        assert await talk(desk.job(), name="auditor") == "other"
        desk.ledger.tasks.reopen(desk.run.id, ["task"], "Try again.")
        assert await talk(desk.job()) == "second"


KILLED = """
import asyncio, pathlib, sys
from signoff.agents.model.conversation import converse
from tests.support.jobs import open_desk

def add(a: int): return a + 1

async def main():
    async with open_desk(pathlib.Path(sys.argv[1])) as desk:
        await converse(desk.job(), name="clerk", instructions="", prompt="What is due?", tools=[add])
asyncio.run(main())
"""


async def test_after_a_kill_it_goes_on_from_its_last_step(home):
    stuck = threading.Event()

    def script(request):
        if request.step < 2:
            return call("add", a=request.step)
        if stuck.is_set():
            return " ".join(request.results)
        stuck.set()
        return hang()

    async with serving(home, script) as (server, desk):
        with subprocess.Popen([sys.executable, "-c", KILLED, str(home)], cwd=Path(__file__).parents[2]) as process:
            reached = await asyncio.to_thread(stuck.wait, 120)
            process.kill()
        assert reached
        assert await talk(desk.job(), tools=[add]) == "1 2"
        assert [request.step for request in server.requests] == [0, 1, 2, 2]
        assert (desk.used()["calls"], desk.used()["tools"]) == (4, 2)


@every_api
async def test_words_are_streamed_and_paid_for(home, model):
    words = []
    async with serving(home, [say("Nothing is due this month.", usage=(20, 6))], model=model) as (_, desk):
        assert await talk(desk.job(), on_text=words.append) == "".join(words) == "Nothing is due this month."
        assert len(words) > 1 and desk.used()["tokens"] == 26


async def test_a_stream_that_breaks_off_is_not_taken_for_the_answer(home):
    broken = Reply(body=b'data: {"choices": [{"delta": {"role": "assistant", "content": "Noth"}}]}\n\n')
    async with serving(home, [broken, "Nothing."]) as (_, desk):
        assert await talk(desk.job(), on_text=len) == "Nothing."


async def test_any_langchain_model_can_be_brought(home):
    async with serving(home, []) as (_, desk):
        assert await talk(desk.job(), model=FakeListChatModel(responses=["Nothing."])) == "Nothing."
        assert desk.used()["calls"] == 1 and desk.used()["tokens"] > 0


def claude_with_its_own_client(model, **options):
    return ChatAnthropic(model=model, async_client=AsyncAnthropic(**options), **options)


@pytest.mark.parametrize("kind", [ChatOpenAI, ChatAnthropic, claude_with_its_own_client])
async def test_a_brought_client_makes_no_retries_of_its_own(home, kind):
    async with serving(home, ["Hello.", *[error(500)] * REQUESTS]) as (server, desk):
        model = kind(model="scripted", api_key="none", base_url=server.url if kind is ChatOpenAI else server.root)
        await model.ainvoke("Hello?")
        with pytest.raises(ModelFailed):
            await talk(desk.job(), model=model)
        assert len(server.requests) - 1 == desk.used()["calls"] == REQUESTS


async def test_another_providers_model_does_not_use_the_runs_base_url(home, monkeypatch):
    with ModelServer(["From Anthropic."]) as other:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", other.root)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
        async with serving(home, ["From the run's server."]) as (server, desk):
            assert await talk(desk.job("a"), model="anthropic:scripted") == "From Anthropic."
            assert await talk(desk.job("b"), model="openai:small") == "From the run's server."
    assert server.requests[0].body["model"] == "small"
    assert other.requests[0].body["cache_control"] == {"type": "ephemeral"}


async def test_without_a_model_it_says_how_to_name_one(home):
    async with serving(home, [], model=None) as (_, desk):
        with pytest.raises(BadInput, match="--model"):
            await talk(desk.job())

"""What particular providers and servers send and demand, through the real clients."""

import json

import pytest

from signoff.agents.model.conversation import converse
from signoff.agents.model.errors import ModelFailed
from signoff.agents.toolbox import Tool
from signoff.state.errors import BadInput, OverBudget
from tests.support.jobs import RESPONSES, open_desk, serving
from tests.support.model_server import ModelServer, Reply, answer, call, error, say

pytestmark = pytest.mark.anyio
MESSAGES, COMPLETIONS = "anthropic:scripted", "openai:scripted"
whole_or_streamed = pytest.mark.parametrize("on_text", [None, len])


def add(a: int) -> int:
    """Add one."""
    return a + 1


def talk(job, **options):
    return converse(job, **{"name": "clerk", "instructions": "Add.", "prompt": "Go.", "tools": [add]} | options)


def raw(**body):
    return Reply(body=json.dumps(body).encode())


def stream(*chunks):
    return Reply(body="".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode())


@whole_or_streamed
async def test_openais_reasoning_models_go_over_responses_and_nothing_is_stored(home, on_text):
    script = [call("add", a=1).but(thinking="sealed"), Reply(thinking="unfinished", cut=True), "Two."]
    async with serving(home, script, model=RESPONSES, limits={"tokens": 500_000}) as (server, desk):
        assert await talk(desk.job(), on_text=on_text) == "Two."
    last = server.requests[-1]
    assert (last.path, last.body["store"], last.body["max_output_tokens"]) == ("/v1/responses", False, 32_768)
    assert [item["encrypted_content"] for item in last.body["input"] if item["type"] == "reasoning"] == ["sealed"]
    assert last.results == ["2"] and "cut off" in last.last


@whole_or_streamed
async def test_claudes_thinking_goes_back_until_it_is_refused(home, on_text):
    def script(request):
        if request.step < 2:
            return call("add", a=request.step).but(thinking="sealed")
        if "sealed" in json.dumps(request.body):
            return error(400, "messages.1.content.0: Invalid `signature` in `thinking` block.")
        return " ".join(request.results)

    async with serving(home, script, model=MESSAGES) as (server, desk):
        assert await talk(desk.job(), on_text=on_text) == "1 2"
    assert server.requests[1].messages[1]["content"][0] == {"type": "thinking", "thinking": "", "signature": "sealed"}
    assert server.requests[0].body["max_tokens"] == 16_384


@whole_or_streamed
async def test_a_compatible_servers_reasoning_goes_back_as_it_came(home, on_text):
    signed = {"google": {"thought_signature": "sealed"}}
    asked = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}
    asked["extra_content"] = signed
    detail = {"type": "reasoning.text", "format": "v1", "index": 0}
    thinking = {"reasoning_content": "One more.", "reasoning_details": [detail | {"text": "Hm, so", "signature": "s"}]}
    message = {"role": "assistant", "content": None, "tool_calls": [asked]} | thinking
    usage = {"prompt_tokens": 20, "completion_tokens": 5}
    deltas = [
        {"role": "assistant", "reasoning_content": "One ", "reasoning_details": [detail | {"text": "Hm, "}]},
        {"reasoning_content": "more.", "reasoning_details": [detail | {"text": "so"}, detail | {"signature": "s"}]},
        {"tool_calls": [asked]},
    ]
    chunks = [{"choices": [{"delta": delta}], "usage": usage} for delta in deltas]
    ended = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
    first = stream(*chunks, ended) if on_text else raw(choices=[{"message": message}], usage=usage)
    script = [first, error(400, "property 'reasoning_content' is unsupported"), say("Two.", usage=(30, 5))]
    async with serving(home, script) as (server, desk):
        assert await talk(desk.job(), on_text=on_text) == "Two."
        assert desk.used()["tokens"] == 60
    assert server.requests[1].messages[2] == message
    assert "reasoning_content" not in server.requests[2].messages[2]


@pytest.mark.parametrize(
    ("model", "ending"), [(COMPLETIONS, "content_filter"), (RESPONSES, "content_filter"), (MESSAGES, "refusal")]
)
async def test_a_stopped_reply_is_paid_for_and_neither_taken_nor_run(home, model, ending):
    stopped = [say("The first half", ending=ending), call("add", a=1).but(ending=ending)]
    async with serving(home, stopped, model=model) as (_, desk):
        for on_text in (len, None):
            with pytest.raises(ModelFailed, match="refused the request") as failure:
                await talk(desk.job(), on_text=on_text)
            assert failure.value.cause == "permanent"
        assert desk.logged("tool") == [] and all(reply["spent"]["tokens"] for reply in desk.logged("model"))


async def test_a_refusal_is_told_in_the_models_words(home):
    message = {"role": "assistant", "content": None, "refusal": "I cannot help with that."}
    async with serving(home, [raw(choices=[{"message": message, "finish_reason": "stop"}])]) as (_, desk):
        with pytest.raises(ModelFailed, match="I cannot help with that"):
            await talk(desk.job())


async def test_odd_turns_go_back_in_a_form_that_servers_take(home):
    unencoded = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": {"a": 1}}}
    script = ["", raw(choices=[{"message": {"role": "assistant", "tool_calls": [unencoded]}}]), call("my.add"), "Two."]
    async with serving(home, script) as (server, desk):
        await talk(desk.job())
    empty, _, misnamed = (message for message in server.requests[-1].messages if message["role"] == "assistant")
    assert empty["content"] and misnamed["tool_calls"][0]["function"]["name"] == "my_add"
    assert server.requests[-1].results[0] == "2"


async def test_schemas_are_offered_as_providers_take_them_and_held_in_full(home):
    either = {"properties": {"rows": {"type": "array"}}, "anyOf": [{"required": ["rows"]}, {"required": ["none"]}]}
    script = [answer(), answer(rows=[1])]
    async with serving(home, script, model=MESSAGES) as (server, desk):
        tools = [Tool("pick", "", either, None)]
        assert await talk(desk.job(), tools=tools, answer=either | {"type": "object"}) == {"rows": [1]}
    offered = {"type": "object", "properties": {"rows": {"type": "array", "items": {}}}}
    assert server.requests[0].tools == {"pick": offered, "submit_answer": offered}
    assert all('"anyOf"' in tool["description"] for tool in server.requests[0].body["tools"])
    assert either["properties"]["rows"] == {"type": "array"}


async def test_writing_to_claudes_cache_costs_more(home):
    usage = {"input_tokens": 0, "output_tokens": 1, "cache_creation_input_tokens": 10_000}
    usage["cache_creation"] = {"ephemeral_5m_input_tokens": 10_000, "ephemeral_1h_input_tokens": 0}
    reply = raw(type="message", role="assistant", content=[{"type": "text", "text": "Hi"}], usage=usage)
    async with serving(home, [reply], model="anthropic:claude-sonnet-4-6") as (_, desk):
        await talk(desk.job())
        assert desk.used()["cost"] == pytest.approx(10_000 * 3.75e-6 + 15e-6)


async def test_the_environment_names_the_server_and_its_proxy_is_passed_by(home, monkeypatch):
    with ModelServer(["Direct.", "Claude."]) as server, ModelServer() as proxy:
        for name, value in {"OPENAI_BASE_URL": server.url, "http_proxy": proxy.root, "no_proxy": ""}.items():
            monkeypatch.setenv(name, value)
        async with open_desk(home, model=COMPLETIONS, limits={"tokens": 500_000}) as desk:
            assert await talk(desk.job()) == "Direct."
    assert server.requests[0].body["max_tokens"] and not proxy.requests


async def test_claudes_address_may_end_in_v1(home):
    with ModelServer(["Hello."]) as server:
        async with open_desk(home, model=MESSAGES, base_url=server.url) as desk:
            await talk(desk.job())
    assert server.requests[0].path == "/v1/messages"


async def test_own_options_reach_the_request(home, monkeypatch):
    async with serving(home, ["Hello."], model=RESPONSES, limits={"tokens": 500_000}) as (server, desk):
        options = {"use_responses_api": False, "reasoning_effort": "none", "max_tokens": 900}
        monkeypatch.setenv("SIGNOFF_MODEL_OPTIONS", json.dumps(options))
        await talk(desk.job())
        [request] = server.requests
        assert (request.body["reasoning_effort"], request.body["max_completion_tokens"]) == ("none", 900)
        for bad, told in [("effort=low", "not a JSON object"), ('{"top_p": "high"}', "top_p")]:
            monkeypatch.setenv("SIGNOFF_MODEL_OPTIONS", bad)
            with pytest.raises(BadInput, match=told):
                await talk(desk.job(), name="other")


async def test_a_call_that_comes_as_text_is_no_answer(home):
    script = ['<tool_call>{"name": "add", "arguments": {"a": 1}}</tool_call>', "Two."]
    async with serving(home, script) as (server, desk):
        assert await talk(desk.job()) == "Two."
    assert "came as text" in server.requests[-1].last


async def test_a_budget_that_retries_used_up_names_their_cause(home):
    async with serving(home, [error(429), error(429)], limits={"calls": 2}) as (_, desk):
        with pytest.raises(OverBudget, match=r"429.*--max-calls"):
            await talk(desk.job())

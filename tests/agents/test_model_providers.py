"""What particular providers and servers send and demand, through the real clients."""

import json
from typing import Literal

import pytest

from signoff.agents.model.conversation import converse
from signoff.agents.model.errors import ContextFull, ModelFailed
from signoff.agents.reviewer import ReviewVerdict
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
    lifetimes = {"ephemeral_5m_input_tokens": 10_000, "ephemeral_1h_input_tokens": 0}
    reply = say("Hi", usage=(0, 1), extra={"cache_creation_input_tokens": 10_000, "cache_creation": lifetimes})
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


OBJECTION = {"summary": "No.", "objections": [{"task": "a", "problem": "It drops the table."}]}


@pytest.mark.parametrize(
    "vague",
    [
        "I object, this must not merge. It sets:\n```json\n{}\n```",
        'I object. I would not say:\n```json\n{"objections": []}\n```',
        "{}",
        answer(),
        answer(summary="I object."),
    ],
)
async def test_a_verdict_is_explicit_or_it_is_asked_for_again(home, vague):
    async with serving(home, [vague, f"```json\n{json.dumps(OBJECTION)}\n```"]) as (_, desk):
        assert (await talk(desk.job(), answer=ReviewVerdict)).model_dump() == OBJECTION


async def test_json_that_prose_only_quotes_is_no_answer(home):
    schema = {"type": "object", "properties": {"faults": {"type": "array"}}}
    script = ["Bad:\n```\n{}\n```", 'Bad:\n```\n{"debug": true}\n```', 'Here:\n```json\n{"faults": [1]}\n```']
    async with serving(home, script) as (_, desk):
        assert await talk(desk.job(), answer=schema) == {"faults": [1]}


async def test_reasoning_is_never_the_answer(home):
    draft = 'Perhaps\n```json\n{"objections": []}\n```\nNo, wait.\n</think>\n'
    mentions = ["Strip `</think>` first.", "It writes <think> and </think> tags.", '{"tag": "</think>"}']
    script = [draft + json.dumps(OBJECTION), "<think>Unfinished", "Hm.</think>Two.", *mentions]
    async with serving(home, script) as (_, desk):
        assert (await talk(desk.job(), answer=ReviewVerdict)).model_dump() == OBJECTION
        assert [await talk(desk.job(), name=f"clerk{n}") for n in range(4)] == ["Two.", *mentions]


async def test_a_draft_is_not_taken_however_the_reasoning_ends(home):
    draft, final, schema = '```json\n{"n": 1}\n```', '{"n": 2}', {"type": "object"}
    script = [draft + tag + final for tag in ("</think>", "[/THINK]", "</seed:think>", "◁/think▷")]
    script += [f"<reasoning>{draft}</reasoning> I cannot say.", f"No <think> tags. {draft}</think> No.", final]
    async with serving(home, script) as (_, desk):
        assert [await talk(desk.job(), name=f"clerk{n}", answer=schema) for n in range(5)] == [{"n": 2}] * 5


async def test_only_an_ending_known_to_be_complete_is_taken(home):
    refused = ["content_filter: PROHIBITED_CONTENT", "RECITATION", "SPII"]
    unknown = [say("Half", ending=ending) for ending in ("OTHER", "pause_turn", "something_new")]
    script = [*(say("Half", ending=ending) for ending in refused), *unknown, say("Whole.", ending="eos")]
    async with serving(home, script) as (_, desk):
        for ending in refused:
            with pytest.raises(ModelFailed, match=ending.lower()):
                await talk(desk.job())
        assert await talk(desk.job()) == "Whole."


async def test_a_stream_that_repeats_its_ending_is_complete(home):
    chunks = [{"choices": [{"delta": {"content": text}, "finish_reason": "stop"}]} for text in ("Two.", "")]
    async with serving(home, [stream(*chunks)]) as (_, desk):
        assert await talk(desk.job()) == "Two."


async def test_an_empty_reasoning_content_goes_back(home):
    asked = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}
    deltas = [{"role": "assistant", "reasoning_content": ""}, {"tool_calls": [asked], "reasoning_content": None}]
    streamed = stream(*({"choices": [{"delta": delta, "finish_reason": "tool_calls"}]} for delta in deltas))
    whole = raw(choices=[{"message": deltas[1] | deltas[0]}])
    async with serving(home, [streamed, whole, "Two."], model="deepseek:deepseek-chat") as (server, desk):
        await talk(desk.job())
    last = server.requests[-1]
    assert [turn["reasoning_content"] for turn in last.messages if turn["role"] == "assistant"] == ["", ""]
    assert last.results == ["2", "2"]


@pytest.mark.parametrize("tokens", [None, 45_000, 1_000_000])
async def test_claude_streams_and_its_cap_stays_above_its_thinking_budget(home, monkeypatch, tokens):
    monkeypatch.setenv("SIGNOFF_MODEL_OPTIONS", '{"thinking": {"type": "enabled", "budget_tokens": 40000}}')
    async with serving(home, ["Hi"], model="anthropic:claude-sonnet-4-5", limits={"tokens": tokens}) as (server, desk):
        await talk(desk.job())
    assert server.requests[0].body["stream"] and server.requests[0].body["max_tokens"] > 40_000


async def test_a_cap_that_is_too_low_is_not_halved(home):
    refusal = error(400, "`max_tokens` must be greater than `thinking.budget_tokens`.")
    async with serving(home, [refusal], model=MESSAGES, limits={"tokens": 500_000}) as (_, desk):
        with pytest.raises(ModelFailed, match="must be greater"):
            await talk(desk.job())


@pytest.mark.parametrize("model", [COMPLETIONS, MESSAGES])
async def test_arguments_are_coerced_where_they_have_one_reading(home, model):
    def look(size: int | None, deep: bool, rows: list[int], code: str | int, level: Literal[1, 2]) -> str:
        return repr((size, deep, rows, code, level))

    loose = {"size": "40", "deep": "true", "rows": '["1", 2]', "code": "7", "level": "2"}
    script = [call("look", **loose) + call("look", **loose | {"size": "4.5", "deep": "1"}), "Done."]
    async with serving(home, script, model=model) as (server, desk):
        await talk(desk.job(), tools=[look])
    taken, refused = server.requests[1].results
    assert taken == "(40, True, [1, 2], '7', 2)"
    assert "size: '4.5' is not of type 'integer'" in refused and "deep: '1' is not of type 'boolean'" in refused


async def test_the_model_is_told_of_arguments_that_are_no_object(home):
    arguments = ["[4, 5]", '{"a": 1', '[{"a": 2}]', json.dumps('{"a": 3}')]
    async with serving(home, [Reply(calls=tuple(("add", each) for each in arguments)), "Done."]) as (server, desk):
        await talk(desk.job())
    *refused, first, second = server.requests[1].results
    assert (first, second) == ("3", "4") and ["not a JSON object" in each for each in refused] == [True, True]


@pytest.mark.parametrize("name", ["gpt-4.1", "gpt-5"])
async def test_a_priority_tier_is_reserved_and_charged_at_its_own_price(home, monkeypatch, name):
    usual = say("Hi", usage=(1000, 100))
    priority = usual.but(extra={"service_tier": "priority"})
    async with serving(home, [usual, priority, usual], model=f"openai:{name}") as (_, desk):
        totals = []
        for number, options in enumerate(["{}", "{}", '{"service_tier": "priority"}']):
            monkeypatch.setenv("SIGNOFF_MODEL_OPTIONS", options)
            await talk(desk.job(), name=f"clerk{number}")
            totals.append(desk.logged("model")[-1]["spent"]["cost"])
    assert totals[2] == totals[1] >= 1.7 * totals[0]


def ollama(context, turns):
    """It drops the oldest messages that do not fit, but never the system's or the last, which it halves instead."""

    def script(request):
        system, *rest = [len((message["content"] or "").split()) + 5 for message in request.messages]
        while len(rest) > 1 and system + sum(rest) > context:
            rest.pop(0)
        read = system + sum(rest) if system + sum(rest) <= context else context // 2
        is_whole = len(rest) + 1 == len(request.messages) and read == system + sum(rest)
        reply = call("page") if request.step < turns else say("Whole.")
        return (reply if is_whole else say("Guessed.")).but(usage=(read, 10))

    return script


async def test_no_answer_comes_from_a_prompt_that_ollama_cut(home):
    def page() -> str:
        return "word " * 1100

    async with serving(home, ollama(4096, 0), model="ollama:qwen3") as (server, desk):
        assert await talk(desk.job(), prompt="word " * 3900) == "Whole."
        with pytest.raises(ContextFull, match="OLLAMA_CONTEXT_LENGTH"):
            await talk(desk.job(), name="long", prompt="word " * 4200)
        server.script = ollama(4096, 5)
        assert await talk(desk.job(), name="growing", prompt="word " * 800, tools=[page]) == "Whole."

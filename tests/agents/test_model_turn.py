"""Failing servers and budgets, through the real clients."""

import asyncio
import json
import re
import time
from email.utils import formatdate

import pytest

from signoff.agents.model.conversation import converse
from signoff.agents.model.errors import ContextFull, ModelFailed
from signoff.agents.model.turn import REQUESTS, REQUESTS_WHEN_BUSY, REQUESTS_WHEN_SILENT, TRIMMED
from signoff.state.errors import BadInput, OverBudget
from tests.support.jobs import open_desk, serving
from tests.support.model_server import ModelServer, Reply, call, error, hang, malformed, overflow, rate_limit, say

pytestmark = pytest.mark.anyio
both_clients = pytest.mark.parametrize("model", ["openai:scripted", "anthropic:scripted"])
KEY = "an-invented-key-0123456789"


def talk(job, **options):
    return converse(job, **{"name": "clerk", "instructions": "Be brief.", "prompt": "Hello?"} | options)


def page(number: int) -> str:
    """Read a page."""
    return str(number) * 4000


async def race(desk, agents, **options):
    return await asyncio.gather(*(talk(desk.job(f"t{n}"), **options) for n in range(agents)), return_exceptions=True)


@both_clients
@pytest.mark.parametrize("fault", [error(529), malformed(), malformed(b"<html>"), Reply(drop=True)])
async def test_a_passing_fault_is_retried_and_counted(home, model, fault):
    async with serving(home, [fault, "Hello."], model=model) as (server, desk):
        assert await talk(desk.job()) == "Hello."
        assert desk.used()["calls"] == len(server.requests) == 2


async def test_a_reply_that_is_no_reply_is_asked_for_again(home):
    bodies = [b"{}", b"null", b'{"choices": []}', b'{"error": {"message": "Overloaded"}}']
    faults = [*map(malformed, bodies), say("Hel", ending="error")]
    faults += [error(400, "Failed to call a function.", "tool_use_failed")]
    async with serving(home, [reply for fault in faults for reply in (fault, "Hello.")]) as (_, desk):
        for number in range(len(faults)):
            assert await talk(desk.job(), name=f"clerk{number}", tools=[page]) == "Hello."


async def test_a_busy_server_gets_more_tries(home):
    async with serving(home, lambda request: rate_limit()) as (server, desk):
        with pytest.raises(ModelFailed, match="lower --concurrency"):
            await talk(desk.job())
    assert len(server.requests) == REQUESTS_WHEN_BUSY


@both_clients
async def test_retries_are_bounded(home, model):
    async with serving(home, lambda request: error(500, "The disk is on fire."), model=model) as (server, desk):
        with pytest.raises(ModelFailed, match="HTTP 500: The disk is on fire") as failure:
            await talk(desk.job())
        assert failure.value.cause == "transient"
        assert len(server.requests) == REQUESTS
        assert desk.used() == {"calls": REQUESTS, "tokens": 0}


async def test_a_lasting_fault_is_not_retried(home):
    behind_a_gateway = {"code": 402, "message": "Provider returned error", "metadata": {"raw": "No credit"}}
    faults = {
        "Check the key": error(401),
        "ends in /v1": error(404),
        "Run: ollama pull qwen3": error(404, "model 'qwen3' not found"),
        "quota": error(429, "No credit.", "insufficient_quota"),
        "pause of 3600 s": rate_limit(3600),
        "pause of 3[56]\\d\\d s": rate_limit(formatdate(time.time() + 3600, usegmt=True)),
        "pause of 500 s": error(429, **{"retry-after-ms": "500000"}),
        "pause of 300 s": Reply(status=429, body=b'[{"error": {"message": "Please retry in 300.2s."}}]'),
        "HTTP 402: Provider returned error No credit": malformed(json.dumps({"error": behind_a_gateway}).encode()),
    }
    async with serving(home, list(faults.values()), model="ollama:qwen3") as (_, desk):
        for advice in faults:
            with pytest.raises(ModelFailed, match=advice) as failure:
                await talk(desk.job())
            assert failure.value.cause == "permanent"


async def test_retry_after_is_honoured(home):
    times = []

    def script(request):
        times.append(time.time())
        return "Hello." if len(times) > 1 else rate_limit(0.5)

    async with serving(home, script) as (_, desk):
        await talk(desk.job())
    assert times[1] - times[0] >= 0.5


@both_clients
async def test_a_hung_request_times_out_and_its_reservation_stands(home, model, monkeypatch):
    monkeypatch.setenv("SIGNOFF_MODEL_TIMEOUT", "0.2")
    async with serving(home, lambda request: hang(), model=model) as (_, desk):
        with pytest.raises(ModelFailed, match=r"did not answer in 0\.2 s") as failure:
            await talk(desk.job())
        assert desk.used()["calls"] == REQUESTS_WHEN_SILENT and desk.used()["tokens"] > 0
        assert failure.value.cause != "transient"  # or each retry of the task would wait as long again


@both_clients
async def test_waits_and_retries_are_told_and_a_slow_stream_is_no_silence(home, model, monkeypatch):
    monkeypatch.setenv("SIGNOFF_MODEL_TIMEOUT", "1.5")
    monkeypatch.setattr("signoff.agents.model.turn.FIRST_NOTE", 0.2)
    script = [error(503, "Back soon.").but(delay=0.6), say("slowly, " * 12, pace=0.15)]
    async with serving(home, script, model=model) as (_, desk):
        assert await talk(desk.job()) == ("slowly, " * 12).strip()
        notes = "\n".join(e.data["text"] for e in desk.ledger.views.trace(desk.run.id).events if e.kind == "note")
    assert re.search(f"waiting for {model}.*nothing has arrived.*retry 1 .*503: Back soon.*pieces have", notes, re.S)


async def test_a_reply_that_never_ends_is_given_up(home, monkeypatch):
    monkeypatch.setenv("SIGNOFF_MODEL_TIMEOUT", "2")
    monkeypatch.setattr("signoff.agents.model.client.SLOWEST_REPLY", 0.1)
    async with serving(home, lambda request: say("and on, " * 500, pace=0.02)) as (_, desk):
        with pytest.raises(ModelFailed, match="still writing"):
            await talk(desk.job())


async def test_a_server_that_will_not_stream_is_asked_without(home):
    def script(request):
        refusal = error(400, "Your organization must be verified to stream this model.")
        return refusal if request.body.get("stream") else "Ok" if request.step else call("page", number=1)

    async with serving(home, script) as (server, desk):
        assert await talk(desk.job(), tools=[page], on_text=len) == "Ok"
    assert len(server.requests) == 3


async def test_a_throttle_is_told_from_a_spent_balance(home):
    billing = "You exceeded your current quota, please check your plan and billing details."
    throttles = [f"{billing} See: https://help.aliyun.com/zh/model-studio/error-code", "Allocated quota exceeded."]
    spent = [error(429, said, "insufficient_quota") for said in (billing, "Free allocated quota exceeded.")]
    spent += [error(429, "Your account is suspended.", "exceeded_current_quota_error")]
    script = [*(error(429, said, "insufficient_quota") for said in throttles), "Hello.", *spent]
    async with serving(home, script) as (server, desk):
        assert await talk(desk.job()) == "Hello."
        for _ in spent:
            with pytest.raises(ModelFailed, match="HTTP 429"):
                await talk(desk.job(), name="other")
    assert len(server.requests) == len(script)


async def test_a_server_that_is_down_is_named_and_costs_no_tokens(home):
    with ModelServer() as stopped:
        pass
    async with open_desk(home, model=stopped.model, base_url=stopped.url) as desk:
        with pytest.raises(ModelFailed, match=rf"{stopped.url} \(.+\)\. Is the server running"):
            await talk(desk.job())
        assert desk.used()["tokens"] == 0


@pytest.mark.parametrize(
    ("model", "refusal"),
    [
        ("openai:scripted", overflow()),
        ("anthropic:scripted", say("Hm", ending="model_context_window_exceeded")),
        ("anthropic:scripted", error(400, "prompt is too long: 210000 tokens > 200000 maximum")),
    ],
)
async def test_an_overflow_drops_the_oldest_results_for_good(home, model, refusal):
    def script(request):
        return (
            refusal if len(request.text) > 14_000 else call("page", number=request.step) if request.step < 5 else "Ok"
        )

    async with serving(home, script, model=model) as (server, desk):
        assert await talk(desk.job(), tools=[page]) == "Ok"
        assert server.requests[-1].results == [TRIMMED, TRIMMED, page(2), page(3), page(4)]
        assert desk.used()["calls"] == len(server.requests) == 7


async def test_one_long_result_is_shortened_until_it_fits(home):
    def script(request):
        return overflow() if len(request.text) > 1500 else "Ok" if request.step else call("page", number=1)

    async with serving(home, script) as (server, desk):
        assert await talk(desk.job(), tools=[page]) == "Ok"
    assert server.requests[-1].last.startswith("111") and "left out" in server.requests[-1].last


async def test_a_prompt_that_cannot_fit_fails_at_once(home):
    refusals = [
        error(400, "the request exceeds the available context size", "exceed_context_size_error"),
        error(400, "The input token count (9000) exceeds the maximum number of tokens allowed (8000)."),
        error(400, "This model's maximum prompt length is 8000 but the request contains 9000 tokens."),
        error(400, "The decoder prompt is longer than the maximum model length of 8000."),
        error(413, "Request Entity Too Large"),
        error(429, "Request too large for the model on tokens per min (TPM)."),
    ]
    async with serving(home, refusals) as (_, desk):
        for _ in refusals:
            with pytest.raises(ContextFull, match="larger context"):
                await talk(desk.job())


async def test_a_cap_that_the_context_has_no_room_for_is_lowered_for_good(home):
    def script(request):
        if request.body["max_tokens"] > 6000:
            return error(400, "'max_tokens' is too large. This model's maximum context length is 8192 tokens.")
        return "Ok" if request.step else call("page", number=1)

    async with serving(home, script, limits={"tokens": 1_000_000}) as (server, desk):
        assert await talk(desk.job(), tools=[page]) == "Ok"
    assert [request.body["max_tokens"] for request in server.requests] == [16_384, 8_192, 4_096, 4_096]


async def test_racing_agents_never_pass_the_call_limit(home):
    def script(request):
        return (rate_limit() if len(server.requests) % 5 == 0 else say("Hello.")).but(delay=0.02)

    async with serving(home, script, limits={"calls": 20}) as (server, desk):
        results = await race(desk, 64)
        assert len(server.requests) == desk.used()["calls"] == 20
        assert all(result == "Hello." or isinstance(result, OverBudget) for result in results)


@pytest.mark.parametrize(("resource", "limit"), [("tokens", 30_000), ("cost", 0.05)])
async def test_limits_hold_when_every_reply_is_as_long_as_it_may_be(home, resource, limit):
    billed = []

    def script(request):
        billed.append((len(request.text.encode()), request.body["max_tokens"]))
        return call("page", number=1).but(usage=billed[-1], delay=0.02)

    async with serving(home, script, model="openai:scripted@1/4", limits={resource: limit}) as (_, desk):
        assert all(isinstance(result, OverBudget) for result in await race(desk, 6, tools=[page], prompt="价格" * 200))
        spent = {"tokens": sum(map(sum, billed)), "cost": sum(read + 4 * written for read, written in billed) / 1e6}
        assert limit / 2 < spent[resource] <= limit
        assert desk.used()[resource] == pytest.approx(spent[resource])


async def test_agents_wait_for_reservations_that_will_come_back(home):
    reply = say("Hello.", usage=(20, 5), delay=0.02)
    async with serving(home, lambda request: reply, limits={"tokens": 3000}) as (server, desk):
        assert await race(desk, 10) == ["Hello."] * 10
        assert desk.used()["tokens"] == 250
        assert min(request.body["max_tokens"] for request in server.requests) >= 1000


@both_clients
async def test_missing_usage_is_never_zero(home, model):
    async with serving(home, [say("word " * 100, usage=None)], model=model) as (_, desk):
        await talk(desk.job(), prompt="word " * 100)
        assert desk.used()["tokens"] >= 200


async def test_a_known_model_is_priced_and_capped(home):
    async with serving(home, [say("Hi", usage=(1000, 100))], model="openai:gpt-4.1", limits={"cost": 1}) as (
        server,
        desk,
    ):
        await talk(desk.job())
        assert desk.used()["cost"] == pytest.approx(1000 * 2e-6 + 100 * 8e-6)
        assert 256 <= server.requests[0].body["max_tokens"] <= 1 / 8e-6


async def test_anthropic_is_capped_too(home):
    async with serving(home, ["Hello."], model="anthropic:claude-sonnet-4-5", limits={"cost": 0.05}) as (server, desk):
        await talk(desk.job())
    assert 256 <= server.requests[0].body["max_tokens"] <= 0.05 / 15e-6


async def test_a_tasks_cost_limit_needs_a_price(home):
    async with serving(home, []) as (_, desk):
        with pytest.raises(BadInput, match=r"openai:scripted@0\.50/1\.50"):
            await talk(desk.job(budget={"cost": 1}))


async def test_a_conversation_goes_on_once_there_is_budget_again(home):
    async with serving(home, [call("page", number=1), "Read."], limits={"calls": 1}) as (_, desk):
        with pytest.raises(OverBudget):
            await talk(desk.job(), tools=[page])
        desk.ledger.budget.adjust(desk.run.id, "task", {"calls": -1})
        assert await talk(desk.job(), tools=[page]) == "Read."
        assert desk.used()["tools"] == 1


async def test_keys_reach_no_error_ledger_or_checkpoint(home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def settings() -> str:
        return f"the service uses {KEY}"

    async with serving(home, [call("settings"), error(401, f"Incorrect key: {KEY}")]) as (server, desk):
        with pytest.raises(ModelFailed, match="Incorrect key") as failure:
            await talk(desk.job(), tools=[settings], prompt=f"The log says {KEY}", instructions=f"Know {KEY}")
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY not in str(failure.value) and failure.value.__context__ is None
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"the service uses" in stored and KEY.encode() not in stored


@pytest.mark.parametrize(("provider", "key"), [("ollama", "none"), ("openrouter", "its-own")])
async def test_a_provider_is_sent_only_its_own_key(home, monkeypatch, provider, key):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENROUTER_API_KEY", "its-own")
    async with serving(home, ["Hello."], model=f"{provider}:qwen3:8b") as (server, desk):
        await talk(desk.job())
    [request] = server.requests
    assert (request.body["model"], request.headers["authorization"]) == ("qwen3:8b", f"Bearer {key}")

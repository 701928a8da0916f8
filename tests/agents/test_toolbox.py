import asyncio
import json
from datetime import date
from functools import partial

import pytest
from langchain_core.tools import StructuredTool
from pydantic import BaseModel, Field

from signoff.agents.job import Suspend
from signoff.agents.model.conversation import converse
from signoff.agents.toolbox import MAX_OUTPUT, Tool, Toolbox, tool
from signoff.state.errors import BadInput, Fenced, OverBudget
from signoff.state.tasks import Task
from tests.support.jobs import open_desk, serving
from tests.support.model_server import call

pytestmark = pytest.mark.anyio


class Stay(BaseModel):
    start: date


def talk(job, *tools):
    return converse(job, name="clerk", instructions="Help.", prompt="Go.", tools=tools)


def then_repeat(first):
    """A model that makes these calls, then says what they returned."""
    return lambda request: " | ".join(request.results) if request.step else first


def decide(desk, verdict, text=""):
    [pause] = desk.pending()
    desk.ledger.pauses.settle(desk.run.id, pause, verdict, text, "a test")


@pytest.fixture
def sent():
    return []


@pytest.fixture
def mail(sent):
    def mail(to: str) -> str:
        """Send the letter."""
        sent.append(to)
        if to == "void":
            raise ConnectionError("The line went dead.")
        return f"sent to {to}"

    return tool(mail, effect=True)


async def test_every_kind_of_tool(home):
    def weekday(stay: Stay, schema: str = Field("iso", description="How to count.")):
        return {schema: stay.start.isoweekday()}

    async def greet(greeting: str, name):
        return f"{greeting}, {name}"

    def double(n: int) -> int:
        """Double it."""
        return 2 * n

    async def remote(arguments, key):
        return arguments

    tools = [weekday, partial(greet, greeting="Hi"), StructuredTool.from_function(double), Tool("echo", "", {}, remote)]
    calls = call("weekday", stay={"start": "2024-01-01"}) + call("greet", name="Bo") + call("double", n=2)
    async with serving(home, then_repeat(calls + call("echo", 名="值"))) as (server, desk):
        assert await talk(desk.job(), *tools) == '{"iso":1} | Hi, Bo | 4 | {"名":"值"}'
    offered = server.requests[0].tools
    assert list(offered["greet"]["properties"]) == ["name"]
    assert offered["weekday"]["properties"]["schema"]["description"] == "How to count."


@pytest.mark.parametrize(
    ("name", "arguments", "told"),
    [
        ("divide", {"by": 0}, "ZeroDivisionError"),
        ("divide", {"by": -1}, "SystemExit"),
        ("divide", {"by": "x"}, "by: 'x' is not of type 'integer'"),
        ("divide", {"by": 1, "fast": True}, "'fast' was unexpected"),
        ("divide", {"by": 1, "day": "soon"}, "day: Input should be a valid date"),
        ("divde", {}, "Did you mean 'divide'?"),
    ],
)
async def test_a_failure_becomes_a_message(home, name, arguments, told):
    async def divide(by: int, day: date | None = None):
        if by < 0:
            raise SystemExit(1)
        return 1 / by

    async with serving(home, then_repeat(call(name, **arguments) + call("divide", by=2))) as (_, desk):
        failed, sibling = (await talk(desk.job(), divide)).split(" | ")
    assert failed.startswith("Error") and told in failed and sibling == "0.5"


async def test_output_is_bounded_and_storable(home):
    def flood() -> str:
        return "start\udc80" + "x" * 5_000_000 + "end"

    async with serving(home, then_repeat(call("flood"))) as (_, desk):
        reply = await talk(desk.job(), flood)
    assert len(reply) < MAX_OUTPUT + 100 and reply.startswith("start") and reply.endswith("end") and "left out" in reply


async def test_a_child_has_no_more_permissions_than_any_parent(home, mail, sent):
    def look() -> str:
        return "seen"

    async with serving(home, then_repeat(call("mail", to="a") + call("look")), yes=True) as (server, desk):
        desk.job("lead", config={"permissions": ["read"]})
        desk.job("middle", parent="lead")
        child = desk.job("child", parent="middle", config={"permissions": ["read", "write"]})
        assert (
            await talk(child, mail, look) == "Error: mail needs the permission 'write', which you do not have. | seen"
        )
        assert list(server.requests[0].tools) == ["look"] and sent == []


async def test_the_tool_budget_holds(home):
    ran = []

    async def note(n: int):
        ran.append(n)

    async with serving(home, lambda request: call("note", n=request.step), limits={"tools": 2}) as (_, desk):
        with pytest.raises(OverBudget, match="tool calls"):
            await talk(desk.job(), note)
    assert ran == [0, 1]


async def test_a_tools_limit_holds_across_the_runs_tasks(home):
    running, peaks = set(), []

    async def slow(n: int):
        running.add(n)
        await asyncio.sleep(0.01)
        peaks.append(len(running))
        running.remove(n)

    async with open_desk(home) as desk:
        boxes = [Toolbox(desk.job(f"t{n}"), [tool(slow, limit=2)]) for n in range(6)]
        await asyncio.gather(*(box.call("slow", {"n": n}, 0) for n, box in enumerate(boxes)))
    assert max(peaks) == 2 and len(peaks) == 6


async def test_an_effect_waits_for_approval_while_its_sibling_finishes_once(home, mail, sent):
    looks = []

    async def look() -> str:
        await asyncio.sleep(0.05)
        looks.append(1)
        return "seen"

    async with serving(home, then_repeat(call("mail", to="a") + call("look"))) as (server, desk):
        for _ in range(2):
            with pytest.raises(Suspend):
                await talk(desk.job(), mail, look)
        assert (sent, looks) == ([], [1])
        decide(desk, "approved")
        assert await talk(desk.job(), mail, look) == "sent to a | seen"
        assert (sent, looks, len(server.requests), desk.used()["tools"]) == (["a"], [1], 2, 2)


async def test_each_of_two_waiting_calls_goes_on_by_itself(home, mail, sent):
    async with serving(home, then_repeat(call("mail", to="a") + call("mail", to="a"))) as (_, desk):
        for approved in range(2):
            with pytest.raises(Suspend):
                await talk(desk.job(), mail)
            assert (len(sent), len(desk.pending())) == (approved, 2 - approved)
            desk.ledger.pauses.settle(desk.run.id, desk.pending()[-1], "approved", "", "a test")
        assert await talk(desk.job(), mail) == "sent to a | sent to a"
        assert sent == ["a", "a"]


async def test_a_rejection_reaches_the_model(home, mail, sent):
    async with serving(home, then_repeat(call("mail", to="a"))) as (_, desk):
        with pytest.raises(Suspend):
            await talk(desk.job(), mail)
        decide(desk, "rejected", "Wrong address.")
        assert "Wrong address." in await talk(desk.job(), mail)
    assert sent == []


@pytest.mark.parametrize(("edit", "told", "reached"), [({"to": "b"}, "sent to b", ["b"]), ({"to": 5}, "not fit", [])])
async def test_edited_arguments_are_checked_used_and_told(home, mail, sent, edit, told, reached):
    async with serving(home, then_repeat(call("mail", to="a"))) as (_, desk):
        with pytest.raises(Suspend):
            await talk(desk.job(), mail)
        [pause] = desk.pending()
        decide(desk, "edited")
        desk.ledger.pauses.add(desk.run, pause.ask.model_copy(update={"content": json.dumps(edit)}), pause.origin)
        decide(desk, "approved")
        reply = await talk(desk.job(), mail)
        assert [effect.state for effect in desk.ledger.effects.all(desk.run.id)] == ["confirmed" if sent else "dropped"]
    assert "A person changed the arguments" in reply and told in reply and sent == reached


async def test_a_retry_that_repeats_a_call_at_another_step_does_not_repeat_the_effect(home, mail, sent):
    script = [call("mail", to="a"), "Done.", call("other"), call("mail", to="a"), "Done again."]
    async with serving(home, script, yes=True) as (server, desk):
        await talk(desk.job(), mail)
        desk.ledger.tasks.reopen(desk.run.id, ["task"], "Try again.")
        assert await talk(desk.job(), mail) == "Done again."
    assert server.requests[-1].last == "sent to a" and sent == ["a"]


async def test_an_effect_that_raises_is_in_doubt(home, mail, sent):
    async with serving(home, then_repeat(call("mail", to="void")), yes=True) as (_, desk):
        with pytest.raises(Suspend):
            await talk(desk.job(), mail)
        assert [pause.ask.kind for pause in desk.pending()] == ["reconcile"]
        decide(desk, "answered", "arrived")
        assert "a person confirmed" in await talk(desk.job(), mail)
    assert sent == ["void"]


async def test_a_subagent_is_started_once_under_the_calls_key(home):
    async def helper(goal: str, call_key: str) -> str:
        return job.delegate([Task(id=f"helper-{call_key}", agent="helper", goal=goal)])[0].status

    async with serving(home, then_repeat(call("helper", goal="Count."))) as (server, desk):
        job = desk.job()
        with pytest.raises(Suspend):
            await talk(job, helper)
        [child] = desk.ledger.tasks.children(desk.run.id, "task")
        desk.ledger.tasks.change(desk.run.id, child.id, status="verified")
        job = desk.job()
        assert await talk(job, helper) == "verified"
    assert list(server.requests[0].tools["helper"]["properties"]) == ["goal"]


async def test_a_replaced_attempt_calls_nothing(home):
    async with open_desk(home) as desk:
        stale = Toolbox(desk.job(), [tool(lambda: pytest.fail("It ran."), name="act")])
        desk.job()
        with pytest.raises(Fenced):
            await stale.call("act", {}, 0)


async def test_unusable_tools_are_refused(home, mail):
    def opaque(lock: asyncio.Lock): ...

    async with open_desk(home) as desk:
        for tools, told in [([lambda: 1], "cannot be named"), ([opaque], "cannot be a tool"), (["x"], "cannot be a")]:
            with pytest.raises(BadInput, match=told):
                Toolbox(desk.job(), tools)
        with pytest.raises(BadInput, match="Did you mean 'effect'"):
            tool(mail, efect=True)
        with pytest.raises(BadInput, match="Two tools"):
            Toolbox(desk.job(), [mail, tool(mail, limit=1)])

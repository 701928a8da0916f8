"""A user's graph behaves as a member of a team as it does alone."""

import shutil
import sqlite3
import sys
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelRetryMiddleware
from langchain_core.callbacks import dispatch_custom_event
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_stream_writer
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

import signoff
from signoff import Agent, BadInput, Step, Team
from signoff.agents import interrupts
from signoff.state import answers
from tests.support import cli
from tests.support.model_server import ModelServer, call, say

EXAMPLE = Path(__file__).parents[2] / "examples" / "own-graphs"


class State(TypedDict, total=False):
    held: Any
    output: Any


def chain(*nodes, state=State, **options):
    return StateGraph(state).add_sequence(nodes).add_edge(START, nodes[0][0]).compile(**options)


def team_of(graph):
    return Team(agents={"g": Agent(graph=graph)}, tasks={"t": Step(agent="g", goal="Go.")})


def start(graph, **options):
    return signoff.run(team_of(graph), **options)


def output(run):
    assert run.status == "done", run.to_dict()
    return run.result["outputs"]["t"]


def model(server, **options):
    return ChatOpenAI(model="gpt-4o", base_url=server.url, api_key="unused", **options)


def paying(ran, **options):
    def node(name):
        return name, lambda state: ran.append(name) or {"output": name}

    return chain(node("price"), node("pay"), node("thank"), **options)


def called_from_a_table(inner):
    table = {"inner": inner}  # LangGraph cannot see a graph that is held so
    return chain(("outer", lambda state: table["inner"].invoke(state)))


NESTINGS = {"alone": lambda inner: inner, "node": lambda inner: chain(("outer", inner)), "call": called_from_a_table}


@pytest.mark.parametrize("nest", NESTINGS.values(), ids=NESTINGS)
@pytest.mark.parametrize("stop", [{"interrupt_before": ["pay"]}, {"interrupt_after": ["price"]}], ids=str)
def test_a_breakpoint_waits_for_approval(stop, nest):
    graph = nest(paying(ran := [], **stop))
    run = start(graph)
    assert ([item.kind for item in run.pending], ran) == (["approval"], ["price"])
    with pytest.raises(BadInput, match="cannot be edited"):
        run.edit({"output": "x"})
    assert run.reject().status != "done" and ran == ["price"]
    assert output(start(graph).approve()) == "thank" and ran == ["price", "price", "pay", "thank"]


def test_every_breakpoint_asks_and_a_stop_before_the_question_passes_none(monkeypatch):
    class Killed(BaseException):
        pass

    def dies(*_):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(interrupts, "_approve", dies)
        start(paying(ran := [], interrupt_before="*"))
    run, asked = signoff.get().resume(), []
    while run.pending:
        asked.append((run.pending[0].summary, len(ran)))
        run.approve()
    assert asked == [(f"Let g go on to {node}", n) for n, node in enumerate(["price", "pay", "thank"])]


def test_a_programs_answer_keeps_its_type():
    values = [False, {"to": ["Ann", 2]}, "false", "42", 0, None, {}, "", "plain words"]
    run = start(chain(("ask", lambda state: {"output": [interrupt(f"Value {n}?") for n in range(len(values))]})))
    for value in values:
        run.answer(value)
    assert repr(output(run)) == repr(values)


@pytest.mark.parametrize(
    ("text", "schema", "value"),
    [
        *[(text, {}, text) for text in ("no", "007", "3.10", "1e3", "NaN", "{half")],
        (" False ", {}, False),
        ("42", {}, 42),
        ('"42"', {}, "42"),
        ("no", {"type": "boolean"}, False),
        ("42", {"type": "string"}, "42"),
        ("3.10", {"type": "number"}, 3.1),
        ("false", None, "false"),
    ],
)
def test_typed_text_is_json_only_where_that_is_plain(text, schema, value):
    assert repr(answers.read(text, schema)) == repr(value)


def test_false_at_the_command_line_does_not_pay(desk):
    (desk.folder / "pay.py").write_text(
        "from langgraph.func import entrypoint\nfrom langgraph.types import interrupt\n"
        "@entrypoint()\ndef graph(task):\n    return 'paid' if interrupt(task['goal']) else 'kept'\n"
    )
    run = desk.run({"t": {"agent": "g", "goal": "Pay 500?"}}, {"g": {"graph": "pay.py:graph"}})
    assert run.pending[0].summary == "Pay 500?"
    assert cli.signoff("answer", "last", "false", "--json", code=0).json["result"]["outputs"] == {"t": "kept"}


class Size(Enum):
    BIG = "big"


class Order(BaseModel):
    amount: int
    size: Size = Size.BIG


@dataclass
class Box:
    order: Order


def test_an_answer_is_held_to_the_interrupts_schema():
    run = start(entrypoint()(lambda task: interrupt("How much?", response_schema=Order).amount))
    with pytest.raises(BadInput, match="amount"):
        run.answer({"amount": "much"})
    assert output(run.answer({"amount": 5})) == 5


def test_interrupts_side_by_side_are_asked_together():
    graph = StateGraph(State).add_edge(START, "held").add_edge(START, "output")
    for name in ("held", "output"):
        graph.add_node(name, lambda state, name=name: {name: interrupt(name)})
    run = start(graph.compile())
    ids = {item.summary: item.id for item in run.pending}
    assert output(run.answer(1, id=ids["held"]).answer(2, id=ids["output"])) == 2


def test_the_authors_classes_outlast_a_pause_and_a_checkpoint_imports_nothing(home, tmp_path, monkeypatch):
    graph = chain(
        ("hold", lambda state: {"held": Box(Order(amount=5))}),
        ("ask", lambda state: interrupt("Go on?") and {"output": repr(state["held"])}),
    )
    assert output(start(graph).answer(True)) == repr(Box(Order(amount=5)))

    run, planted = start(graph), "p" * len(__name__)
    (tmp_path / f"{planted}.py").write_text("class Box: pass")
    monkeypatch.syspath_prepend(tmp_path)
    with sqlite3.connect(home / "checkpoints.db") as db:
        for row, blob in db.execute("SELECT rowid, checkpoint FROM checkpoints").fetchall():
            changed = blob.replace(__name__.encode(), planted.encode())
            db.execute("UPDATE checkpoints SET checkpoint = ? WHERE rowid = ?", (changed, row))
    db.close()
    assert output(run.answer(True)).startswith("{'order'") and planted not in sys.modules


def cashier(server, paid, allowed=True, **options):
    def pay(amount: int) -> str:
        """Pay."""
        paid.append(amount)
        return "Paid."

    return create_agent(model(server), [pay], middleware=[HumanInTheLoopMiddleware({"pay": allowed}, **options)])


def pays(*amounts):
    calls = [call("pay", amount=amount) for amount in amounts]
    return ModelServer(lambda request: " ".join(request.results) or sum(calls[1:], calls[0]))


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_human_in_the_loop_takes_approve_edit_and_reject(mode):
    with pays(500) as server:
        graph = cashier(server, paid := [], interrupt_mode=mode)
        run = start(graph)
        assert (run.pending[0].summary, paid) == ("Let g call pay", []) and "500" in run.pending[0].content
        assert output(run.approve()) == "Paid."
        assert output(start(graph).edit({"amount": 50}).approve()).endswith("Paid.")
        assert "too much" in output(start(graph).reject("too much"))
    assert paid == [500, 50]


def test_human_in_the_loop_takes_its_own_decisions_and_only_those_that_it_allows():
    with pays(1, 2) as server:
        run = start(cashier(server, paid := [], {"allowed_decisions": ["approve", "reject"]}))
        with pytest.raises(BadInput, match="cannot be edited"):
            run.edit({"amount": 5})
        for wrong in ("yes", {"decisions": [{"type": "approve"}]}, {"decisions": [{"type": "edit"}] * 2}):
            with pytest.raises(BadInput, match="does not fit"):
                run.answer(wrong)
        output(run.answer({"decisions": [{"type": "reject"}, {"type": "approve"}]}))
        run = start(cashier(server, paid))
        output(run.edit({"1. pay": {"amount": 1}, "2. pay": {"amount": 3}}).approve())
    assert sorted(paid) == [1, 2, 3]


def long_winded(request):
    cap = request.body.get("max_completion_tokens") or 16_000
    return say("Well.", usage=(20, min(cap, 3000)), cut=cap < 3000)


@pytest.mark.parametrize("limit", [{"max_tokens": 8000}, {"max_cost": 0.08}], ids=str)
@pytest.mark.parametrize("way", ["invoke", "stream"])
def test_its_requests_cannot_pass_a_limit_even_if_it_catches_errors(limit, way):
    def talk(state):
        for _ in range(10):
            try:
                list(getattr(model(server, stream_usage=True), way)("Talk."))
            except Exception:
                return {"output": "It failed, and went on."}
        return {}

    with ModelServer(long_winded) as server:
        run = start(chain(("talk", talk)), **limit)
    [(name, most)] = limit.items()
    written = sum(min(request.body.get("max_completion_tokens", 3000), 3000) + 20 for request in server.requests)
    assert 3000 < written == run.budget["tokens"].used and run.budget[name.removeprefix("max_")].used <= most
    assert run.tasks[0].status == "failed" and "budget" in run.tasks[0].error


def test_a_request_that_the_budget_covers_is_sent_unchanged_and_retries_stop_at_the_limit():
    with ModelServer(lambda request: "Hello.") as server:
        agent = create_agent(model(server), middleware=[ModelRetryMiddleware(initial_delay=0)])
        assert output(start(agent, max_tokens=100_000)) == "Hello."
        assert "tokens" in start(agent, max_tokens=10).tasks[0].error
    [request] = server.requests
    assert "max_completion_tokens" not in request.body


def test_its_nodes_events_and_tokens_are_traced_and_streamed():
    def reply(state):
        get_stream_writer()({"done": 0.5})
        dispatch_custom_event("found", {"rows": 3})
        return {"messages": [model(server).invoke(state["messages"])]}

    inner = chain(("reply", reply), state=MessagesState)
    agents = {"g": Agent(graph=chain(("inner", inner), state=MessagesState)), "m": Agent(instructions="Greet.")}
    team = Team(agents=agents, tasks={"t": Step(agent="g"), "u": Step(agent="m")})
    with ModelServer(lambda request: "Hi there." if request.system else "Hello there.") as server:
        host = signoff.graph(team, model=server.model, base_url=server.url)
        parts = list(host.stream({}, stream_mode=["updates", "custom", "messages"], subgraphs=True))
    parts = [("/".join(part.partition(":")[0] for part in path), mode, data) for path, mode, data in parts]

    def of(path, mode):
        return [data for at, kind, data in parts if at.startswith("work/") and at.endswith(path) and kind == mode]

    assert [[*update] for update in of("/t/inner", "updates")] == [["reply"]]
    assert of("/t/inner", "custom") == [{"done": 0.5}]
    assert "".join(chunk.text for chunk, _ in of("/t/inner", "messages")) == "Hello there."
    assert "".join(chunk.text for chunk, _ in of("/u", "messages")) == "Hi there."
    assert "model" in of("/u", "updates")[0]
    traced = [(event.kind, event.data) for event in signoff.get().trace("t").events]
    assert [data["name"] for kind, data in traced if kind == "node"] == ["inner/reply", "inner"]
    assert ("custom", {"data": {"done": 0.5}}) in traced and (
        "custom",
        {"name": "found", "data": {"rows": 3}},
    ) in traced


def test_a_host_graphs_reply_keeps_its_type():
    graph = chain(("ask", lambda state: {"output": [interrupt("Pay?"), interrupt("Whom?"), interrupt("Code?")]}))
    host, thread = signoff.graph(team_of(graph), checkpointer=InMemorySaver()), {"configurable": {"thread_id": "1"}}
    host.invoke({}, thread)
    ends = [host.invoke(Command(resume=value), thread) for value in (False, {"name": "Ann"}, "42")]
    assert ends[-1]["result"]["outputs"] == {"t": [False, {"name": "Ann"}, "42"]}


def test_the_example_has_a_deep_agent_and_a_create_agent_as_members(desk, monkeypatch):
    pytest.importorskip("deepagents")

    def script(request):
        if "refund" in request.tools:
            return request.last if request.step else call("refund", order="A-17", dollars=160)
        if "task" not in request.tools:  # the deep agent's own subagent
            return request.last if request.step else call("look_up_order", order="A-17")
        steps = [
            call("task", description="Look up A-17.", subagent_type="general-purpose"),
            call("write_file", file_path="/notes.md", content=request.last),
            call("read_file", file_path="/notes.md"),
        ]
        return [*steps, request.last][request.step]

    with ModelServer(script) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        run = desk.start(shutil.copytree(EXAMPLE, desk.folder / "example") / "team.yaml", max_cost=2)
        assert run.pending[0].summary == "Let cashier call refund" and "broken" in run.result["outputs"]["analyse"]
        desk.decide("edited", '{"order": "A-17", "dollars": 80}')
        run = desk.decide("approved")
    assert run.status == "done" and "Refunded 80 dollars" in run.result["outputs"]["pay"]
    assert (run.budget["calls"].used, run.budget["tools"].used) == (len(server.requests), 5)

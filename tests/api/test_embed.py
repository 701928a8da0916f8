import asyncio
import json
from importlib import import_module
from pathlib import Path
from typing import TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command

import signoff
from signoff import Agent, BadInput, Step, Team
from tests.support.cli import Receiver
from tests.support.stages import Shop

ROOT = Path(__file__).parents[2]
THREAD = {"configurable": {"thread_id": "1"}}


class Host(TypedDict, total=False):
    team: str
    request: dict
    resume: str
    run: str
    status: str
    content: str
    refused: str


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def greeter(publish=None):
    return Team(
        inputs={"name": {"default": "Ada"}},
        agents={"writer": Agent(function=lambda task: " ".join([task.goal, *task.feedback]))},
        tasks={"greet": Step(agent="writer", goal="Hello {{ inputs.name }}")},
        publish=publish or {"file": "out.md"},
    )


def host(inner):
    return StateGraph(Host).add_node("inner", inner).add_edge(START, "inner").compile(InMemorySaver())


def pause(state):
    return state["__interrupt__"][0].value


def reply(graph, value):
    return graph.invoke(Command(resume=value), THREAD)


def test_a_pause_is_an_interrupt_and_its_reply_a_decision_in_the_ledger():
    graph = host(signoff.graph(greeter()))
    first = pause(graph.invoke({"request": {"name": "Bo"}}, THREAD))
    assert first["pending"] == signoff.get(first["run"]).to_dict()["pending"]
    assert "warmer" in pause(reply(graph, {"verdict": "redo", "text": "warmer"}))["pending"][0]["content"]
    reply(graph, {"verdict": "edited", "text": "Dear Bo"})
    assert not Path("out.md").exists()
    assert reply(graph, "approve")["status"] == signoff.get().status == "done"
    assert Path("out.md").read_text() == "Dear Bo\n"


def test_a_bad_reply_asks_again():
    graph = host(signoff.graph(greeter()))
    graph.invoke({}, THREAD)
    for bad in ("yes please", True, 3, {"verdict": "answered"}, {"verdict": "approved", "id": "x"}):
        assert pause(reply(graph, bad))["refused"]
    assert reply(graph, "reject")["status"] == "rejected"


def test_a_reply_is_bound_to_what_the_interrupt_showed():
    graph = host(signoff.graph(greeter()))
    graph.invoke({}, THREAD)
    signoff.get().edit("Changed elsewhere")
    again = pause(reply(graph, "approve"))
    assert "no longer pending" in again["refused"] and again["pending"][0]["content"] == "Changed elsewhere"
    assert not Path("out.md").exists()
    signoff.get().approve()
    end = reply(graph, "reject")
    assert end["status"] == "done" and "approved" in end["refused"]


def test_racing_and_replayed_replies_publish_once():
    async def main(graph):
        await graph.ainvoke({}, THREAD)
        history = [state async for state in graph.aget_state_history(THREAD)]
        await asyncio.gather(*(graph.ainvoke(Command(resume="approve"), THREAD) for _ in range(3)))
        return await graph.ainvoke(Command(resume="approve"), history[0].config)

    with Receiver() as receiver:
        graph = signoff.graph(greeter({"webhook": receiver.url}), checkpointer=InMemorySaver())
        assert asyncio.run(main(graph))["status"] == "done"
    assert len(receiver.received) == len(signoff.runs()) == 1


def test_a_start_that_runs_twice_makes_one_run(monkeypatch):
    create = signoff.api.client.Client.create

    async def dies_after(*args):
        await create(*args)
        raise OSError

    graph = host(signoff.graph(greeter()))
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr("signoff.api.client.Client.create", dies_after)
        graph.invoke({}, THREAD)
    assert [pause(graph.invoke(None, THREAD))["run"]] == [run.id for run in signoff.runs()]


def test_each_input_on_a_thread_is_a_new_run_and_events_are_streamed():
    graph = host(signoff.graph(greeter(), yes=True))
    events = [event for _, event in graph.stream({}, THREAD, stream_mode="custom", subgraphs=True)]
    assert {"verified", "ended"} <= {event["kind"] for event in events}
    assert graph.invoke({"request": {"name": "Bo"}}, THREAD)["run"] != events[0]["run"]


def test_the_supervisors_steps_stream_as_a_subgraphs_and_only_the_host_pauses():
    graph = host(signoff.graph(greeter()))
    parts = list(graph.stream({}, THREAD, stream_mode=["updates", "debug"], subgraphs=True))
    paths = [([part.partition(":")[0] for part in namespace], mode, data) for namespace, mode, data in parts]
    steps = {":".join([*path, node]) for path, mode, data in paths if mode == "updates" for node in data}
    assert {"inner:work:supervisor", "inner:work:team:dispatch", "inner:work:propose"} <= steps
    assert {step for step in steps if "__" in step} == {"__interrupt__", "inner:__interrupt__"}
    assert {data["type"] for path, mode, data in paths if mode == "debug" and "work" in path} == {"task", "task_result"}


def test_a_team_files_tasks_and_agents_are_drawn_as_they_run_and_a_run_passes_to_the_terminal_and_back(tmp_path):
    shop = Shop(tmp_path)
    own = StateGraph(Host).add_node("think", lambda state: {"content": "x"}).add_edge(START, "think").compile()
    team = Team(
        agents={"finder": Agent(team="debug"), "own": Agent(graph=own), "quick": Agent(function=lambda task: "x")},
        tasks={
            "find": Step(agent="finder", inputs=shop.fix()),
            "a:b": Step(agent="quick", for_each=[1, 2]),
            "group": Step(needs=["find", "a:b"], tasks={"one": Step(agent="own", approve=True)}),
            "last": Step(agent="quick", needs=["group"], approve=True),
        },
    )
    graph = signoff.graph(team, checkpointer=InMemorySaver())

    def steps(given):
        parts = graph.stream(given, THREAD, stream_mode="updates", subgraphs=True)
        paths = [([part.partition(":")[0] for part in namespace], data) for namespace, data in parts]
        return {":".join([*path, node]): data[node] for path, data in paths for node in data if "__" not in node}

    drawn, at = graph.get_graph(xray=True), "work:team:dispatch:"
    assert {f"{at}find:fix:fixer:model", f"{at}group:one:think", f"{at}a-b"} <= drawn.nodes.keys()
    assert (f"{at}group:one:think", f"{at}last") in {(edge.source, edge.target) for edge in drawn.edges}
    ran = steps({})
    assert ran[f"{at}find:fix:tester"] == {"tasks": {"find/test[fix#1]": "verified"}}
    assert (ran[f"{at}find"], f"{at}group" in ran) == ({"tasks": {"find": "verified"}}, False)
    state = graph.get_state(THREAD).values
    assert (state["stages"][0]["team"], state["tasks"]["group/one"]) == ("debug", "waiting")
    ran |= steps(Command(resume="approve"))
    assert {f"{at}group:one:think", f"{at}group"} <= ran.keys()
    assert [step for step in ran if not any(f"{node}:".startswith(f"{step}:") for node in drawn.nodes)] == []
    signoff.get().approve()
    reply(graph, {"verdict": "refresh"})
    assert (reply(graph, "approve")["status"], shop.edits()) == ("done", ["fix"])


def test_it_takes_up_a_run_from_elsewhere_and_text_answers_a_question():
    run = signoff.run(Team(tasks={"why": Step(ask="Why?")}))
    graph = host(signoff.graph(greeter()))
    graph.invoke({"resume": run.id}, THREAD)
    reply(graph, "reject rates are high")
    assert run.refresh().result["outputs"] == {"why": "reject rates are high"}


def test_the_graph_of_langgraph_json_draws_and_runs_every_team():
    module, name = json.loads((ROOT / "langgraph.json").read_text())["graphs"]["signoff"]["path"].split(":")
    studio = getattr(import_module(module), name)()
    roles = {"work:research:read:reader:model", "work:debug:fix:fixer:tools", "work:change:work:coder:model"}
    assert {"work:supervisor", "work:research:plan", "work:apply", *roles} <= studio.get_graph(xray=True).nodes.keys()
    assert {"team", "request"} <= studio.get_input_jsonschema()["properties"].keys()
    request = {"question": "What is the price per seat?", "sources": str(ROOT / "signoff/demo/larkspur")}
    assert "seat" in pause(studio.invoke({"team": "research", "request": request}))["pending"][0]["content"]
    assert studio.invoke({"team": str(ROOT / "examples/teams/peers.yaml")})["status"] == "done"
    with pytest.raises(BadInput, match="Did you mean 'research'"):
        studio.invoke({"team": "reserch"})

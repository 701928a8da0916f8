"""What a team file's tasks and agents do."""

import asyncio
import sys
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from signoff.state import live
from signoff.state.errors import BadInput, Elsewhere
from signoff.state.teamfile import Agent, Step, Team
from signoff.tools import http
from tests.support.documents import site
from tests.support.model_server import ModelServer, call, error
from tests.support.teams import says, statuses

FAIL = {"inputs": {"code": "sys.exit('it broke')"}}
ARGS = {"command": [sys.executable, "-S", "-c", "import sys; print(sys.argv[1:])", "{{ inputs.text }}"]}


def test_a_command_gets_its_task_and_only_the_results_that_it_needs(desk):
    desk.run({"a": {}, "b": {"needs": ["a"]}, "c": {"needs": ["b"], "goal": "Go", "inputs": {"n": 1}}})
    first, last = desk.calls("a")[0], desk.calls("c")[0]
    assert (first["inputs"], first["needs"], first["deadline"]) == ({}, {}, None)
    assert (last["goal"], last["inputs"], last["needs"]) == ("Go", {"n": 1}, {"b": "b"})
    assert (last["attempt"], last["input_revision"]) == (1, 1)


@pytest.mark.parametrize(("context", "seen"), [("all", ["a", "b", "x"]), ("last", ["x"]), ("none", [])])
def test_context_modes(desk, context, seen):
    desk.run({"a": {}, "b": {"needs": ["a"]}, "x": {}, "c": {"needs": ["b", "x"], "context": context}})
    assert sorted(desk.calls("c")[0]["needs"]) == seen


def test_a_value_stays_one_argument_and_is_never_a_template(desk):
    text = "a b; echo {{ 7 * 7 }} '"
    run = desk.run({"t": {"agent": "args"}}, {"args": ARGS}, given={"text": text}, inputs={"text": {}})
    assert run.result["outputs"]["t"] == repr([text])


def test_a_template_that_cannot_be_filled_fails_only_its_task(desk):
    assert statuses(desk.run({"t": {"value": "{{ 1 / 0 }}"}, "u": {"value": 1}})) == {"t": "failed", "u": "verified"}


def test_inputs_are_typed(desk):
    inputs = {"n": {"type": "integer"}, "loud": {"default": False}}
    tasks = {"t": {"value": ["{{ inputs.n + 1 }}", "{{ inputs.loud }}"]}}
    assert desk.run(tasks, inputs=inputs, given={"n": "2", "loud": "True"}).result["outputs"] == {"t": [3, True]}
    for given, words in [({}, "--input n="), ({"n": "two"}, "integer"), ({"n": "1", "lod": "1"}, "'loud'")]:
        with pytest.raises(BadInput, match=words):
            desk.run(tasks, inputs=inputs, given=given)
    assert len(desk.client.runs()) == 1


def test_a_failed_check_goes_back_with_its_complaint(desk):
    check = [
        sys.executable,
        "-c",
        "import json, sys; sys.exit(0 if json.load(sys.stdin)['output'] == 2 else 'too low')",
    ]
    run = desk.run({"t": {"inputs": {"code": "inputs['say'] = task['attempt']"}, "check": check, "retries": 3}})
    assert (run.result["outputs"], run.tasks[0].attempts) == ({"t": 2}, 2)
    assert "too low" in desk.calls()[1]["feedback"][0]


def test_bare_json_is_held_to_the_output_schema(desk):
    step = {"inputs": {"code": "print('[1, 2]'); sys.exit()"}}
    run = desk.run(
        {"text": step, "list": step | {"output": {"type": "array"}}, "bad": step | {"output": {"type": "object"}}}
    )
    assert run.result["outputs"] == {"text": "[1, 2]", "list": [1, 2]}


def test_an_invented_quote_is_not_verified_and_a_real_one_becomes_a_fact(desk, tmp_path):
    (tmp_path / "notes.txt").write_text("The limit is\nforty.")

    def claims(quote, source="notes.txt"):
        evidence = [{"source": source, "quote": quote}]
        return says(status="completed", claims=[{"text": quote, "evidence": evidence}, {"text": "a hunch"}], output=1)

    tasks = {
        "true": claims("limit is forty"),
        "false": claims("limit is fifty"),
        "prose": claims("limit is forty", source="the notes " * 40),
        "next": {"agent": "m", "needs": ["true"]},
    }
    run = desk.run(tasks, {"m": desk.worker | {"memory": True}})
    assert statuses(run) == {"true": "verified", "false": "failed", "prose": "failed", "next": "verified"}
    assert "is neither a file" in run.tasks[2].error
    assert list(desk.calls("next")[0]["memory"]["verified"]) == ["limit is forty"]


def test_private_memory_is_one_agents(desk):
    write = says(writes=[{"key": "k", "value": 1, "private": True}], status="completed")
    agents = {name: desk.worker | {"memory": True} for name in "ab"}
    desk.run(
        {"w": write | {"agent": "a"}, "a": {"agent": "a", "needs": "w"}, "b": {"agent": "b", "needs": "w"}}, agents
    )
    assert [desk.calls(name)[0]["memory"]["private"] for name in "ab"] == [{"k": {"value": 1, "version": 1}}, {}]


@pytest.mark.parametrize(
    ("mode", "group", "slow"),
    [
        ("continue", "verified", "verified"),
        ("all_or_nothing", "failed", "verified"),
        ("fail_fast", "failed", "cancelled"),
    ],
)
def test_failure_modes_of_a_group(desk, mode, group, slow):
    other = {"agent": "w", "inputs": {"wait": "never"} if mode == "fail_fast" else {}}
    run = desk.run({"g": {"on_failure": mode, "tasks": {"bad": FAIL | {"agent": "w"}, "slow": other}}})
    assert (run.status, statuses(run)) == ("partial", {"g": group, "g/bad": "failed", "g/slow": slow})


def test_for_each_keeps_order_its_limit_and_repeated_items(desk):
    code = "Path('busy').mkdir(); time.sleep(0.03); Path('busy').rmdir(); inputs['say'] = inputs['item']"
    lines = {"inputs": {"say": "b\na\nb\n"}}
    run = desk.run({"l": lines, "e": {"needs": "l", "for_each": "needs.l", "concurrency": 1, "inputs": {"code": code}}})
    assert run.result["outputs"]["e"] == ["b", "a", "b"]
    assert desk.calls("e[a]")[0]["needs"] == {}


def test_a_loop_that_never_meets_its_condition_is_partial(desk):
    run = desk.run({"l": {"repeat": {"max": 3, "until": "output == 'never'"}}})
    assert statuses(run) == {"l": "partial", "l#1": "verified", "l#2": "verified", "l#3": "verified"}


def test_the_wrong_agent_gives_way_to_another_with_the_capability(desk):
    wrong = {"command": ["echo", '{"status": "failed", "cause": "wrong_agent"}'], "capabilities": "c"}
    run = desk.run({"t": {"capability": "c"}}, {"wrong": wrong, "right": desk.worker | {"capabilities": "c"}})
    assert (run.status, run.tasks[0].agent, run.tasks[0].attempts) == ("done", "right", 2)


def test_ping_pong_is_stopped(desk):
    def passing(to):
        return {
            "command": ["echo", f'{{"status": "completed", "handoff": {{"to": "{to}", "goal": "yours"}} }}'],
            "handoffs": to,
        }

    run = desk.run({"t": {"agent": "a"}}, {"a": passing("b"), "b": passing("a")}, max_handoffs=20)
    assert (run.status, len(run.tasks)) == ("partial", 4)
    assert "nothing new" in run.tasks[0].error


def test_a_failed_plan_is_made_again_then_tried_alone(desk):
    def script(request):
        return {"tasks": [{"id": "x", "agent": "broken", "goal": "g"}]} if "Plan how" in request.prompt else "alone"

    agents = {"lead": {"instructions": "Lead."}, "broken": {"command": "false"}}
    with ModelServer(script) as server:
        run = desk.run({"t": {"agent": "lead", "plan": True}}, agents, {"model": server.model, "base_url": server.url})
    assert list(statuses(run)) == ["t", "t/plan#1", "t/x", "t/plan#2", "t/2/x", "t/alone"]
    assert (run.status, run.result["outputs"]["t"]) == ("partial", "alone")


def test_a_plan_that_the_budget_cannot_pay_for_is_refused(desk):
    plan = {"tasks": [{"id": f"x{n}", "agent": "other", "goal": "g"} for n in range(9)]}
    agents = {"lead": {"instructions": "Lead."}, "other": {"instructions": "Work."}}
    with ModelServer([plan, {"tasks": []}, "done alone"]) as server:
        options = {"model": server.model, "base_url": server.url, "max_calls": 6}
        run = desk.run({"t": {"agent": "lead", "plan": True}}, agents, options)
    assert "Plan fewer tasks" in server.requests[1].text
    assert (run.status, run.result["outputs"]["t"]) == ("done", "done alone")


def test_fetch_url_gives_a_pages_text_though_its_path_has_no_suffix(desk, monkeypatch):
    monkeypatch.setattr(http, "is_public", lambda address: address == "127.0.0.1")
    agents = {"m": {"instructions": "Read.", "tools": ["fetch_url"]}}
    with (
        site({"/terms": "<script>track()</script><p>Thirty days."}) as web,
        ModelServer([call("fetch_url", url=f"{web.url}/terms"), "Read."]) as server,
    ):
        desk.run({"t": {"agent": "m"}}, agents, {"model": server.model, "base_url": server.url})
    assert server.requests[1].results == ["Thirty days."]


def send_team(desk, server, **lead):
    send = {"command": "sh -c 'cat >> sent; echo >> sent'", "effect": True, "parameters": {"to": {"type": "string"}}}
    agents = {
        "lead": {"instructions": "Lead.", "subagents": ["mail", "w"]} | lead,
        "mail": {"instructions": "Mail.", "tools": ["send"]},
    }
    return desk.run(
        {"t": {"agent": "lead"}}, agents, {"model": server.model, "base_url": server.url}, tools={"send": send}
    )


def test_a_subagents_effect_can_be_edited_and_is_made_once_though_the_model_then_fails(desk, tmp_path):
    failures = [error(400)]

    def script(request):
        if "mail" in request.tools:
            return "all done" if request.results else call("mail", goal="Send") + call("w", goal="Other")
        return (failures.pop() if failures else "sent") if request.results else call("send", to="a")

    with ModelServer(script) as server:
        assert send_team(desk, server).pending[0].summary == "Let mail call send"
        assert desk.decide("edited", '{"to": "b"}').status == "waiting"
        assert not (tmp_path / "sent").exists()
        run = desk.decide("approved")
    assert run.result["outputs"]["t"] == "all done"
    assert (tmp_path / "sent").read_text() == '{"to": "b"}\n'
    assert len(desk.calls()) == 1
    with pytest.raises(BadInput, match="Already done: send"):
        desk.decide("approved")


def test_a_child_never_has_more_permissions_than_its_parent(desk, tmp_path):
    def script(request):
        if request.results:
            return "over"
        return call("mail", goal="Send") if "mail" in request.tools else call("send", to="a")

    with ModelServer(script) as server:
        run = send_team(desk, server, permissions=["read"])
    assert (run.status, run.effects, (tmp_path / "sent").exists()) == ("done", [], False)


class Trip(TypedDict):
    city: str
    output: str


def test_a_graph_is_an_agent_and_each_of_its_pauses_is_asked_once(desk):
    steps = []
    graph = StateGraph(Trip)
    graph.add_sequence(
        [
            ("look", lambda state: steps.append("look") or {}),
            ("when", lambda state: {"output": f"{state['city']} {interrupt('When?')}"}),
            ("how", lambda state: {"output": f"{state['output']} {interrupt('How?')}"}),
        ]
    )
    graph.add_edge(START, "look")
    team = Team(agents={"g": Agent(graph=graph.compile())}, tasks={"t": Step(agent="g", inputs={"city": "Oslo"})})
    assert desk.then(desk.client.create("team", {"team": team})).pending[0].summary == "When?"
    assert desk.decide("answered", "in May").pending[0].summary == "How?"
    assert desk.decide("answered", "by train").result["outputs"] == {"t": "Oslo in May by train"}
    assert steps == ["look"]


def test_a_python_type_is_a_schema_and_only_a_clear_yes_passes_a_check(desk):
    def asserts(output):
        assert len(output) > 5, "too few"

    checks = {"none": lambda _: None, "true": bool, "zero": lambda output: output.count(9), "asserts": asserts}
    tasks = {name: Step(value=[1], output=list[int], check=check) for name, check in checks.items()}
    team = Team(tasks=tasks | {"typed": Step(value=[1], output=list[str])})
    run = desk.then(desk.client.create("team", {"team": team}))
    assert set(run.result["outputs"]) == {"none", "true"} and "too few" in run.tasks[3].error


def test_a_function_of_another_process_waits_until_the_team_is_defined_again(desk, monkeypatch):
    def define():
        agents = {f"f{n}": Agent(function=lambda task, n=n: n) for n in (1, 2)}
        return Team(agents=agents, tasks={"a": Step(agent="f1"), "b": Step(agent="f2", needs=["a"], approve=True)})

    desk.then(desk.client.create("team", {"team": define()}))
    monkeypatch.setattr(live, "_objects", {})
    with pytest.raises(Elsewhere, match="Define the team there again"):
        desk.decide("approved")
    define()
    asyncio.run(desk.client.drive("last"))
    assert desk.client.get("last").result["outputs"] == {"a": 1, "b": 2}

import asyncio
import re
import sys
from pathlib import Path

import pytest

import signoff
from signoff import Agent, Step, Team
from signoff.api.client import Client
from signoff.evals import ledgers
from tests.support.cli import Receiver
from tests.support.evals import PIPELINE, numbered, role, write
from tests.support.langsmith_server import LangSmithServer
from tests.support.model_server import ModelServer, answer, call, error, overflow, say

EXAMPLE = Path(__file__).parents[2] / "examples" / "eval"


def evaluate(file, server, **options):
    return signoff.evaluate(file, **{"model": server.model, "base_url": server.url} | options)


def arms(result):
    return {trial.arm: trial for trial in result.trials if not trial.control}


@pytest.mark.parametrize(
    ("replies", "verdict", "failures"),
    [
        ({"solo": "wrong", "drafter": "wrong", "editor": "right"}, "helped", {("solo", "verification"): 6}),
        ({"solo": "right", "drafter": "right", "editor": "wrong"}, "hurt", {("team", "misalignment"): 6}),
    ],
)
def test_a_planted_difference_is_found(tmp_path, replies, verdict, failures):
    with ModelServer(lambda request: say(replies[role(request)], usage=(90, 10))) as server:
        result = evaluate(write(tmp_path, PIPELINE, numbered(6)), server, model="openai:scripted@1000/1000")
    assert result.verdict == verdict
    assert {(arm, k): n for arm, counts in result.failures.items() for k, n in counts.items() if n} == failures
    tokens, cost, share = (result.metrics[name] for name in ("tokens", "cost", "coordination"))
    assert (tokens.solo, tokens.team, tokens.better) == (100, 200, "solo")
    assert (cost.solo, cost.team) == pytest.approx((0.1, 0.2))
    assert share.solo == 0 < share.team < 0.25
    assert result.mechanism_only
    assert "A test of the mechanism" in repr(result)


def test_a_planted_tie_is_found():
    def work(task):
        return "right" if task.inputs["n"] % 4 else "wrong"

    tasks = {"a": Step(agent="w", inputs={"n": 0}), "b": Step(value="{{ needs.a }}", needs=["a"])}
    team = Team(agents={"w": Agent(function=work)}, tasks=tasks)
    suite = {"team": team, "solo": "w", "cases": numbered(16), "repeats": 1, "control": False, "margin": 0.2}
    result = signoff.evaluate(suite)
    assert (result.verdict, result.metrics["success"].solo, result.metrics["success"].team) == ("tie", 0.75, 0.75)
    assert len(result.to_frame()) == 32


def test_the_model_example_with_its_control(tmp_path):
    def script(request):
        if "You are exact" in request.system:
            value = int(re.search(r'"(?:start|value)": (\d+)', request.prompt)[1])
            for a, b in re.findall(r"\[\s+(\d+),\s+(\d+)\s+\]", request.prompt):
                value = (value * int(a) + int(b)) % 101
            return {"value": value}
        if "read_file" not in request.tools:
            return answer(**dict.fromkeys(request.tools["submit_answer"]["properties"], 55))
        if not request.results:
            return call("read_file", path="records/amendments.txt")
        quoted = [{"source": "records/amendments.txt", "quote": "2024-09-02 Alder: seats 55"}]
        if "## merger" in request.system:
            return {"output": 55, "claims": []}
        return {"output": "55", "claims": [{"text": "55", "evidence": quoted}]}

    case = {"inputs": {"account": "Alder", "term": "seats"}, "equals": 55, "evidence": ["2024-09-02", "2024-01-15"]}
    with ModelServer(script) as server:
        result = evaluate({"team": EXAMPLE / "model-team.yaml", "repeats": 1, "cases": {"<b>": case}}, server)
    solo, team = arms(result)["solo"], arms(result)["team"]
    assert all(trial.success for trial in result.trials)
    assert (solo.evidence, team.evidence, solo.duplicates, team.duplicates) == (0, 0.5, 0, 2)
    assert (result.control["calls"].solo, result.control["calls"].team) == (1, 3)
    assert (result.limits, result.verdict, result.metrics["cost"].team) == ({"calls": 20}, "unclear", None)
    assert "data:image/png" in result._repr_html_()


def test_both_sides_have_one_budget(tmp_path):
    team = PIPELINE | {"agents": {n: a | {"tools": ["list_files"]} for n, a in PIPELINE["agents"].items()}}
    with ModelServer(lambda _: call("list_files")) as server:
        result = evaluate(write(tmp_path, team | {"limits": {"calls": 9}}, numbered(1), limits={"calls": 3}), server)
    assert [(trial.calls, trial.failure) for trial in result.trials] == [(3, "specification")] * 2


def test_directing_others_is_coordination(tmp_path):
    team = {
        "agents": {"lead": {"instructions": "Lead.", "subagents": ["aide"]}, "aide": {"instructions": "Aid."}},
        "tasks": {"t": {"agent": "lead", "goal": "Go."}},
    }

    def script(request):
        delegates = "aide" in request.tools and not request.results
        return call("aide", goal="Help.").but(usage=(900, 100)) if delegates else say("right", usage=(9, 1))

    with ModelServer(script) as server:
        found = arms(evaluate(write(tmp_path, team, {"a": {"equals": "right"}}), server))
    assert (found["solo"].coordination, found["team"].tokens) == (0, 1020)
    assert 1000 <= found["team"].coordination <= 1001


def test_planning_is_coordination(tmp_path):
    team = {
        "agents": {"lead": {"instructions": "Lead."}, "aide": {"instructions": "Aid."}},
        "tasks": {"t": {"agent": "lead", "goal": "Go.", "plan": True}},
    }
    plan = answer(tasks=[{"id": "part", "agent": "aide", "goal": "Help."}]).but(usage=(900, 100))
    with ModelServer(lambda request: plan if request.tools else say("right", usage=(9, 1))) as server:
        found = arms(evaluate(write(tmp_path, team, {"a": {"equals": "right"}}), server))
    assert (found["solo"].tokens, found["team"].tokens, found["team"].success) == (10, 1020, True)
    assert 1000 < found["team"].coordination < 1010


def test_nothing_is_published_done_announced_listed_or_traced(tmp_path, monkeypatch):
    touch = [sys.executable, "-c", "open('touched', 'w')"]

    def script(request):
        return "right" if request.results else call("post") + call("write_file", path="written", content="x")

    with Receiver() as receiver, LangSmithServer() as langsmith, ModelServer(script) as server:
        settings = {"SIGNOFF_NOTIFY": receiver.url, "LANGSMITH_ENDPOINT": langsmith.url, "LANGSMITH_API_KEY": "k"}
        for name, value in (settings | {"LANGSMITH_TRACING": "true"}).items():
            monkeypatch.setenv(name, value)
        team = {
            "tools": {"post": {"command": touch, "effect": True}},
            "agents": {"m": {"instructions": "Go.", "tools": ["post", "write_file"]}, "ship": {"command": touch}},
            "tasks": {
                "work": {"agent": "m", "writes": ["*"], "approve": True},
                "ship": {"agent": "ship", "needs": "work"},
            },
            "publish": {"file": "published", "webhook": receiver.url},
        }
        result = evaluate(write(tmp_path, team, {"a": {"equals": "right"}}, answer="work", approve="work"), server)
    found = {arm: (trial.success, trial.interventions) for arm, trial in arms(result).items()}
    assert found == {"solo": (True, 2), "team": (True, 3)}
    assert {path.name for path in tmp_path.iterdir()} == {"cases.yaml", "team.yaml", "home"}
    assert (receiver.received, langsmith.requests, Client().runs()) == ([], [], [])
    with pytest.raises(signoff.BadInput, match="approves no effect"):
        signoff.evaluate(tmp_path / "cases.yaml", yes=True)


def says(report):
    return {"command": [sys.executable, "-S", "-c", f"import json; print(json.dumps({report!r}))"]}


def passing_to(other):
    return says({"status": "completed", "handoff": {"to": other, "goal": "Yours."}}) | {"handoffs": [other]}


@pytest.mark.parametrize(
    ("agents", "step", "failure", "words"),
    [
        ({"a": says("x")}, {"output": {"type": "integer"}}, "specification", "schema"),
        ({"a": says("x")}, {"repeat": {"max": 2, "until": "false"}}, "specification", "loop stopped"),
        ({"a": passing_to("b"), "b": passing_to("a")}, {}, "misalignment", "nothing new"),
        ({"a": says("x")}, {"check": [sys.executable, "-S", "-c", ""]}, "verification", "own check let it pass"),
        ({"a": {"command": [sys.executable, "-S", "-c", "1/0"]}}, {}, "other", "ZeroDivisionError"),
    ],
)
def test_failures_are_sorted(tmp_path, agents, step, failure, words):
    team = {"agents": agents | {"good": says("x")}, "tasks": {"t": {"agent": "a"} | step}}
    result = signoff.evaluate(write(tmp_path, team, {"a": {"equals": "right"}}, solo="good"))
    trial = arms(result)["team"]
    assert ("runs crashed (1 as the team)" in result.summary) == (failure == "other")
    assert trial.failure == failure
    assert words in trial.why


def test_questions_are_answered_from_the_case_and_counted():
    def ask(task):
        return task.answers[0]["answer"] if task.answers else {"status": "blocked", "questions": ["Which region?"]}

    cases = {"told": {"equals": "EU", "answers": {"region": "EU"}}, "untold": {"equals": "EU"}}
    team = Team(agents={"w": Agent(function=ask)}, tasks={"t": Step(agent="w")})
    result = signoff.evaluate({"team": team, "solo": "w", "cases": cases, "repeats": 1, "control": False})
    assert {(t.case, t.failure, t.interventions) for t in result.trials} == {
        ("told", None, 1),
        ("untold", "specification", 1),
    }


def test_an_outage_stops_the_eval_and_counts_against_nobody(tmp_path):
    file = write(tmp_path, PIPELINE, numbered(1))
    with ModelServer(lambda _: error(401, "Bad key.")) as server:
        for _ in range(2):
            with pytest.raises(signoff.SignoffError, match="not counted"):
                evaluate(file, server)
        server.script = lambda request: overflow() if role(request) == "solo" else "right"
        found = arms(evaluate(file, server))
    assert (found["team"].success, found["team"].calls, found["solo"].failure) == (True, 2, "specification")


def test_only_what_changed_is_paid_for_again(tmp_path):
    judge = tmp_path / "judge.py"
    judge.write_text("raise RuntimeError")
    check = [sys.executable, "-S", "judge.py"]
    with ModelServer(lambda _: "right") as server:
        with pytest.raises(signoff.SignoffError, match="check of 'c0' broke"):
            evaluate(write(tmp_path, PIPELINE, numbered(1), check=check), server)
        judge.write_text("import json, sys; open('judged', 'a').write(json.load(sys.stdin)['output'][0]); sys.exit(1)")
        for _ in range(2):
            assert not any(trial.success for trial in evaluate(tmp_path / "cases.yaml", server).trials)
        assert (len(server.requests), (tmp_path / "judged").read_text()) == (3, "rr")
        assert all(trial.success for trial in evaluate(write(tmp_path, PIPELINE, numbered(2)), server).trials)
        assert len(server.requests) == 6
        evaluate(write(tmp_path, PIPELINE, numbered(1)), server, fresh=True)
        assert len(server.requests) == 9


def test_a_change_to_an_agents_code_makes_its_runs_anew_and_prune_frees_them(tmp_path):
    team = {"agents": {"w": {"command": [sys.executable, "-S", "-X", "utf8", "w.py"]}}, "tasks": {"t": {"agent": "w"}}}
    file = write(tmp_path, team, {"a": {"equals": "new"}}, solo="w")
    for word in ("old", "new"):
        (tmp_path / "w.py").write_text(f"print('{word}')")
        result = signoff.evaluate(file)
        assert [trial.output for trial in result.trials] == [word] * 2
    with ledgers.locked(Path(result.folder)):
        assert asyncio.run(ledgers.prune(0, dry_run=False)) == []
    for days, dry_run, pruned, stays in [(1, False, 0, True), (0, True, 4, True), (0, False, 4, False)]:
        assert len(asyncio.run(ledgers.prune(days, dry_run=dry_run))) == pruned
        assert Path(result.folder).exists() == stays

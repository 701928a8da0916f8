"""Every team file in examples/teams runs, and works together in the way that it says."""

import shutil
from pathlib import Path

import pytest

from tests.support.model_server import ModelServer, call
from tests.support.teams import statuses

EXAMPLES = Path(__file__).parents[3] / "examples" / "teams"
CHECKOUT = "Checkout times out after 30 seconds since the last release."


@pytest.fixture
def example(desk, tmp_path):
    folder = shutil.copytree(EXAMPLES, tmp_path / "teams")
    return lambda name, **options: desk.start(folder / f"{name}.yaml", **options)


def outputs(run):
    assert run.status == "done", run.plain()
    return run.result["outputs"]


def test_each_example_has_a_test():
    assert {f"test_{path.stem}" for path in EXAMPLES.glob("*.yaml")} <= set(globals())


def test_orchestrator(example, desk, tmp_path):
    assert outputs(example("orchestrator"))["write"].splitlines()[0] == f"- **bug**: {CHECKOUT}"
    (tmp_path / "teams/tickets/export.txt").write_text("The export crashes.")
    run = desk.then(desk.client.revise("last", {}))
    assert {task.id: task.attempts for task in run.tasks if "[" in task.id} == {
        "read[checkout]": 1,
        "read[export]": 2,
        "read[invoice]": 1,
    }


def test_planner(example):
    def script(request):
        if "Plan how" in request.prompt:
            agent = "reader" if request.step else "raeder"
            read = {"id": "read", "agent": agent, "goal": "Read {{ them }}"}
            return {"tasks": [read, {"id": "rank", "agent": "analyst", "goal": "Rank", "needs": ["read"]}]}
        if "Read {{ them }}" in request.prompt:
            return request.results[0] if request.results else call("read_file", path="tickets/checkout.txt")
        return "Checkout first." if CHECKOUT in request.prompt else "I was told nothing."

    with ModelServer(script) as server:
        run = example("planner", model=server.model, base_url=server.url)
    assert outputs(run)["triage"] == "Checkout first."
    assert list(statuses(run)) == ["triage", "triage/plan#1", "triage/read", "triage/rank", "triage/merge"]
    assert "deciding priorities" in server.requests[0].prompt
    assert "Did you mean 'reader'?" in server.requests[1].text


def test_pipeline(example):
    assert outputs(example("pipeline"))["reply"].endswith("We are looking into it.")


def test_hierarchy(example):
    run = example("hierarchy")
    assert [reply["read"]["topic"] for reply in outputs(run)["replies"]] == ["bug", "billing"]
    assert (run.budget["tasks"].used, run.budget["tasks"].limit) == (6, 10)
    assert example("hierarchy", max_tasks=4).status == "partial"


def test_route(example):
    run = example("route")
    assert "Billing will" in outputs(run)["answer"]
    assert statuses(run)["bug"] == "not_needed"


def test_subagents(example):
    def script(request):
        if "reader" in request.tools:
            return f"Reader says: {request.results[0]}" if request.results else call("reader", goal="Find it")
        return "the export" if request.results else call("search", pattern="release")

    with ModelServer(script) as server:
        run = example("subagents", model=server.model, base_url=server.url, concurrency=1)
    assert outputs(run)["answer"] == "Reader says: the export"
    assert len(server.requests) == run.budget["calls"].used == 4
    assert "What broke" not in server.requests[1].text


def test_handoff(example):
    assert (
        outputs(example("handoff"))["settle"] == "Settle this billing ticket: The invoice for March was charged twice."
    )


def test_optimizer(example):
    run = example("optimizer")
    assert outputs(run)["headline"] == CHECKOUT
    assert "polish#3" in statuses(run) and "polish#4" not in statuses(run)


def test_debate(example):
    run = example("debate")
    verdict = outputs(run)["verdict"]
    assert (verdict["winner"], [ballot["task"] for ballot in verdict["dissent"]]) == ("release", ["debate#2/database"])
    assert "debate#3" not in statuses(run)


def test_voting(example):
    verdict = outputs(example("voting"))["verdict"]
    assert (verdict["winner"], verdict["decided_by"]) == ("release", "evidence")
    assert [ballot["weight"] for ballot in verdict["dissent"]] == [3, 1]


def test_blackboard(example, desk):
    assert outputs(example("blackboard"))["report"] == {"bug": 2, "billing": 1}
    assert "outraced" in {event.kind for event in desk.client.trace("last").events}


def test_peers(example):
    run = example("peers")
    assert len(outputs(run)["read"]) == 3
    assert {task.agent for task in run.tasks if task.parent} == {"first", "second"}


def test_gates(example, desk, tmp_path):
    assert example("gates").pending[0].choices == ["all", "first"]
    assert desk.decide("answered", "FIRST").pending[0].kind == "approval"
    assert desk.decide("approved").status == "done"
    assert (tmp_path / "teams/digest.md").read_text() == f"- **bug**: {CHECKOUT}\n"

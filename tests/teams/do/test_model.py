"""The supervisor with a scripted model. These test the mechanism, and say nothing of any model's judgement."""

import json
import sys

import pytest

import signoff
from signoff.api.client import Client
from signoff.runtime.permissions import Permissions
from tests.support.chats import make_project
from tests.support.model_server import ModelServer, call, error
from tests.support.repos import make_repo, write

ECHO = [sys.executable, "-S", "-c", "import json, sys; print(json.load(sys.stdin)['goal'])"]
GREETER = {"name": "greeter", "description": "Says hello", "inputs": {"who": {"default": "you"}}}
GREETER |= {"agents": {"a": {"command": ECHO}}, "tasks": {"greet": {"agent": "a", "goal": "Hello {{ inputs.who }}"}}}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    folder = make_project(tmp_path / "project", monkeypatch)
    write(folder, {"greeter.json": json.dumps(GREETER), ".env": "DOOR=1234", "../private.md": "DOOR=5678"})
    return folder


def step(to, **more):
    return {"to": to, "why": f"It needs {to}.", **more}


def do(server, goal="Greet", **keywords):
    return signoff.do(goal, teams="greeter.json", model=server.model, base_url=server.url, **keywords)


def test_it_reads_files_and_earlier_runs_and_answers_alone(project):
    earlier = signoff.run("greeter.json")
    (project / "link.md").symlink_to(".env")
    looks = call("search", pattern="notice|DOOR") + call("list_runs") + call("read_run", run=earlier.id)
    hidden = call("read_file", path=".env") + call("read_file", path="../private.md") + call("list_files")
    with ModelServer([looks, hidden, step("sign_off", text="Thirty days.")]) as server:
        run = do(server)
    assert (run.status, run.stages, run.result["answer"]) == ("done", [], "Thirty days.")
    found, listed, read, *_ = results = server.requests[-1].results
    assert "vendors/acme.md:3" in found and earlier.id in listed and "Hello you" in read
    assert "DOOR=" not in "".join(results) and "greeter: Says hello" in server.requests[0].system


def test_a_note_must_cite_the_stages_that_ran_and_is_written_anew_when_sent_back(project):
    notes = [
        "Done.",
        "Done [greeter] [debug].",
        "Greeted [greeter].",
        "Short [greeter] [k3x9a2:1f0c9b].",
        "Short [greeter].",
    ]
    script = [step("greeter"), step("greeter"), *(step("sign_off", text=text) for text in notes)]
    with ModelServer(script) as server:
        run = do(server, out="note.md")
        assert "very input" in server.requests[2].prompt
        assert "must cite [greeter]" in server.requests[3].last and "no such stage" in server.requests[4].last
        assert "wording was not checked" in run.pending[0].notes[0]
        run.reject("Make it shorter.", redo=True)
        assert "Make it shorter." in server.requests[-1].prompt and "k3x9a2" in server.requests[-1].last
    assert run.approve().status == "done"
    assert (project / "note.md").read_text().startswith("Short [greeter].\n\n- [greeter] Says hello (done)")


def test_a_command_that_the_model_chose_waits_for_a_yes_even_with_yes(project, tmp_path):
    make_repo(project, {"a.py": ""})
    touch = f"{sys.executable} -c \"open('{tmp_path / 'touched'}', 'w')\""
    script = [
        step("debug", input={"goal": "It fails", "test": touch}),
        step("research", input={"goal": "What?", "sources": ["../private.md"]}),
        step("greeter", input={"inputs": ["who=Ada"]}),
        step("sign_off", text="Only greeted [greeter].", unfinished=["The debugging"]),
    ]
    with ModelServer(script) as server:
        run = do(server, yes=True)
        assert "touched" in run.pending[0].summary
        assert "private.md" in run.answer("no").pending[0].summary
        assert "Ada" in run.answer("no").pending[0].summary
        run.answer("yes")
    assert (run.status, run.gaps) == ("partial", ["Not done: The debugging"])
    assert [stage.result for stage in run.stages] == [{"outputs": {"greet": "Hello Ada"}}]
    assert not (tmp_path / "touched").exists()


def test_a_job_whose_model_never_signs_off_is_not_called_done():
    with ModelServer(lambda _: step("greeter")) as server:
        run = do(server)
    assert (run.status, len(run.stages), len(server.requests)) == ("partial", 1, 4)
    assert "stopped before it called the job done" in run.gaps[0]


def test_a_small_share_of_the_budget_is_at_least_one_call(project):
    write(project, {"greeter.json": json.dumps(GREETER | {"agents": {"a": {"instructions": "Greet."}}})})
    with ModelServer([step("greeter", share=0.05), "Hello.", step("sign_off", text="[greeter]")]) as server:
        assert do(server, max_calls=10).status == "done"


def test_when_the_model_fails_finished_stages_are_kept_and_revise_goes_on():
    with ModelServer([error(401), step("greeter"), error(401), step("sign_off", text="[greeter]")]) as server:
        run = do(server)
        assert run.status == "failed" and "HTTP 401" in run.error
        assert run.resume().status == "partial" and "signoff revise" in run.gaps[0]
        assert run.revise().status == "done"
    assert [task.attempts for task in run.tasks if task.id == "greeter/greet"] == [1]


def test_a_remote_callers_supervisor_is_offered_and_shown_only_what_the_caller_may_have(project):
    earlier = signoff.run("greeter.json")
    make_repo(project, {"a.py": ""})
    script = [
        call("read_run", run=earlier.id),
        step("change", input={"goal": "Edit"}),
        step("debug", input={"goal": "It fails", "test": "true"}),
        step("sign_off", text="I may not."),
    ]
    with ModelServer(script) as server:
        granted = Permissions(roots=(project,)).stored()
        run = signoff.run("do", {"goal": "Edit"}, model=server.model, base_url=server.url, granted=granted)
    assert (run.status, run.stages) == ("partial", [])
    assert "list_runs" not in server.requests[0].tools and "Hello" not in server.requests[1].last
    assert "- change:" not in server.requests[0].system and "'change' is not one of" in server.requests[2].last
    assert "--allow execute" in next(
        each.data["refused"] for each in Client().trace("last").events if each.kind == "routed"
    )

"""A chat with a scripted model. These test the mechanism, and say nothing of any model's judgement."""

import asyncio
import json
import re
import sys

import pytest

from signoff.api.client import Client
from signoff.chat import memory
from signoff.teams.do import results
from tests.support.chats import NOTICE, make_project, pipe, runs
from tests.support.model_server import ModelServer, call, error, overflow
from tests.support.repos import make_repo, write

KEYLESS = f"/research --subject acme=vendors/acme.md --subject bolt=vendors/bolt.md --ask '{NOTICE}'"
DEBUG = {"to": "debug", "why": "It is broken.", "input": {"goal": "It is broken"}}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    return make_project(tmp_path / "project", monkeypatch)


def talk(server, *lines, **flags):
    return pipe(*lines, model=server.model, base_url=server.url, **flags)


def test_the_supervisor_answers_by_itself_and_remembers():
    with ModelServer(["Hello, \x1b[2JAda.", "Ada."]) as server:
        assert "\\x1b[2JAda" in talk(server, "I am Ada").text
        pipe("Who am I?")  # the chat keeps its model
    assert "I am Ada" in server.requests[1].prompt and "Hello" in server.requests[1].prompt
    assert not runs()


def test_a_follow_up_is_a_tool_call_whose_evidence_can_be_looked_up():
    pipe(KEYLESS)
    [before] = runs()

    def script(request):
        if not request.results:
            return call("revise", run=before.run, subjects=["dune=vendors/dune.md"])
        return f"Dune needs 45 days [{results.evidence_ids(request.results)[-1]}]."

    with ModelServer(script) as server:
        said = talk(server, "add dune")
    [run] = runs()
    assert (run.revision, run.status, len(server.requests)) == (2, "waiting", 2)
    assert [task.attempts for task in run.tasks if task.agent == "reader"] == [1, 1, 1]
    cited = re.search(r"45 days \[(\S+)\]", said.text)[1]
    assert "notice period of 45 days" in pipe(f"/evidence {cited}").text


def test_a_model_has_no_way_to_approve(project):
    pipe(f"{KEYLESS} --out terms.md")
    id = runs()[0].run
    attempts = [call("approve", run=id), call("revise", run=id, yes=True), "/approve"]
    with ModelServer(attempts) as server:
        talk(server, "do whatever it takes")
    assert all(result.startswith("Error") for result in server.requests[-1].results)
    assert not {"yes", "model", "base_url", "max_calls"} & set(server.requests[0].tools["do"]["properties"])
    assert runs()[0].status == "waiting" and not (project / "terms.md").exists()


def test_the_model_cannot_widen_the_sandbox():
    pipe(KEYLESS)
    revise = {"run": runs()[0].run, "goal": "--no-sandbox"}
    with ModelServer([call("revise", **revise, no_sandbox=True), call("revise", **revise), "Done."]) as server:
        talk(server, "go")
    record = Client().ledger.runs.find("last")
    assert record.title == "--no-sandbox" and not record.options.sandbox_notes()


def test_a_value_is_never_read_as_a_flag():
    pipe(KEYLESS)
    with ModelServer([call("revise", run=runs()[0].run, goal="--yes"), "Done."]) as server:
        talk(server, "go")
    record = Client().ledger.runs.find("last")
    assert record.title == "--yes" and not record.options.yes


@pytest.mark.parametrize(
    "arguments",
    [
        {"sources": ["../outside.md"]},
        {"sources": ["link.md"]},
        {"subjects": ["a=.env"]},
        {"sources": ["http://127.0.0.1:9/page"]},
        {"sources": ["vendors"], "out": "report.md"},
        {"goal": "Quote ../outside.md"},
        {"goal": "It fails in `make test`"},
    ],
)
def test_a_job_that_does_more_than_read_the_project_waits_for_the_person(project, arguments):
    write(project, {"../outside.md": "text", ".env": "A=b"})
    (project / "link.md").symlink_to("../outside.md")
    with ModelServer([call("do", **{"goal": NOTICE} | arguments)]) as server:
        said = talk(server, "look into it", "n")
    assert "Proposed: /do" in said.text and "Not run" in said.text and not runs()


def test_a_command_that_the_model_chose_runs_only_as_confirmed_even_with_yes(project, tmp_path):
    make_repo(project, {"a.py": ""})

    def touching(name):
        return f"{sys.executable} -c \"open('{tmp_path / name}', 'w')\""

    def script(request):
        if "You are the supervisor" in request.system:
            return {"to": "sign_off", "why": "Done.", "text": "[debug]"} if '"stage"' in request.prompt else DEBUG
        if request.results or "do" not in request.tools:
            return "Done."
        return call("do", goal="It is broken", test=touching("second" if "not that" in request.prompt else "first"))

    with ModelServer(script) as server:
        assert talk(server, "it is broken", "not that one", yes=True).code == 3
        assert not runs()
        pipe("y")
    assert (tmp_path / "second").exists() and not (tmp_path / "first").exists()


def test_a_refused_call_goes_back_to_the_model():
    with ModelServer([call("do", goal=NOTICE, sources=["vendor"]), "Which folder?"]) as server:
        said = talk(server, "research the vendors")
    assert "Did you mean vendors?" in server.requests[1].results[0]
    assert said.code == 0 and not runs()


def test_two_calls_at_once_are_each_made_once():
    pipe(KEYLESS, KEYLESS)
    both = [call("revise", run=run.run, asks=["What is the price?"]) for run in runs()]
    with ModelServer([both[0] + both[1], "Both done."]) as server:
        talk(server, "and the price, for both")
    assert [run.revision for run in runs()] == [2, 2]


def test_a_job_goes_to_the_one_supervisor_and_the_prompt_only_grows_at_its_end():
    closing = {"to": "sign_off", "why": "It needs no team.", "text": "There are four."}
    with ModelServer([call("do", goal="Count the vendors"), closing, "Four.", "Yes."]) as server:
        talk(server, "how many vendors?", "sure?")
    [run] = runs()
    assert (run.team, run.status, run.result["answer"]) == ("do", "done", "There are four.")
    first, _, _, last = server.requests
    assert not {"research", "debug", "change"} & first.tools.keys()
    assert (last.system, last.tools) == (first.system, first.tools) and last.prompt.startswith(first.prompt)
    assert last.prompt.rpartition("## ")[2].startswith("This chat's runs")


def test_the_limit_holds_for_the_chat_and_its_runs_together_wherever_they_are_driven():
    with ModelServer(lambda request: "Fine.") as server:
        said = talk(server, "hello", KEYLESS, KEYLESS, KEYLESS, "hello again", max_calls=5)
        client, id = Client(), runs()[0].run
        asyncio.run(client.revise(id, {"asks": ["What is the price?"]}))
        asyncio.run(client.drive(id))
        assert len(server.requests) == 5
        assert "/budget --max-calls" in said.text and "5 calls of 5" in pipe("/budget").text
        assert "Fine." in pipe("/budget --max-calls 6", "hello").text


def test_the_deadline_is_shared_too():
    said = pipe(KEYLESS, KEYLESS, deadline=0.001)
    assert len(runs()) == 1 and "/budget --deadline" in said.text


def test_a_summary_that_drops_evidence_ids_gets_them_back(monkeypatch):
    pipe(KEYLESS)
    ids = results.evidence_ids([results.describe(runs()[0])])
    monkeypatch.setattr(memory, "WINDOW", 2000)
    with ModelServer(lambda request: "Noted." if request.tools else "They compared vendors.") as server:
        talk(server, *(f"Remark {n}. " + "More of it. " * 60 for n in range(7)))
    last = next(request.prompt for request in reversed(server.requests) if request.tools)
    assert sum(not request.tools for request in server.requests) > 1
    assert "They compared vendors." in last and "Remark 0" not in last and "30 days" not in last
    assert len(ids) == 2 and all(id in last for id in ids)
    assert "Remark 0" in pipe("/history").text


def test_a_small_context_gets_an_outline_of_the_past():
    with ModelServer(["A long reply.", overflow(), "Short."]) as server:
        assert "Short." in talk(server, "first", "second").text
    assert "A long reply." not in server.requests[2].prompt and json.dumps("second") in server.requests[2].prompt


def test_a_failed_model_is_a_sentence_and_the_chat_goes_on():
    with ModelServer([error(401, "Bad key"), "Back again."]) as server:
        said = talk(server, "hello", "hello?")
    assert "HTTP 401" in said.text and "Back again." in said.text

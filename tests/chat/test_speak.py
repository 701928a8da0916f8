"""A chat with a scripted model. These test the mechanism, and say nothing of any model's judgement."""

import asyncio
import json
import re
import sys

import pytest

from signoff.api.client import Client
from signoff.chat import memory
from tests.support.chats import NOTICE, make_project, pipe, runs
from tests.support.model_server import ModelServer, call, error, overflow
from tests.support.repos import make_repo, write

KEYLESS = f"/research --subject acme=vendors/acme.md --subject bolt=vendors/bolt.md --ask '{NOTICE}'"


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
            return call("research", revise=before.run, subject=["dune=vendors/dune.md"])
        return f"Dune needs 45 days [{memory.evidence_ids(request.results)[-1]}]."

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
    attempts = [call("approve", run=id), call("research", revise=id, yes=True), "/approve"]
    with ModelServer(attempts) as server:
        talk(server, "do whatever it takes")
    assert all(result.startswith("Error") for result in server.requests[-1].results)
    assert not {"yes", "model", "base_url", "max_calls"} & set(server.requests[0].tools["research"]["properties"])
    assert runs()[0].status == "waiting" and not (project / "terms.md").exists()


def test_the_model_cannot_widen_the_sandbox():
    pipe(KEYLESS)
    revise = {"revise": runs()[0].run, "question": "--no-sandbox"}
    with ModelServer([call("research", **revise, no_sandbox=True), call("research", **revise), "Done."]) as server:
        talk(server, "go")
    record = Client().ledger.runs.find("last")
    assert record.title == "--no-sandbox" and not record.options.sandbox_notes()


def test_a_value_is_never_read_as_a_flag():
    pipe(KEYLESS)
    with ModelServer([call("research", revise=runs()[0].run, question="--yes"), "Done."]) as server:
        talk(server, "go")
    record = Client().ledger.runs.find("last")
    assert record.title == "--yes" and not record.options.yes


@pytest.mark.parametrize(
    "arguments",
    [
        {"source": ["../outside.md"]},
        {"source": ["link.md"]},
        {"subject": ["a=.env"]},
        {"source": ["http://127.0.0.1:9/page"]},
        {"source": ["vendors"], "out": "report.md"},
    ],
)
def test_research_that_does_more_than_read_the_project_waits_for_the_person(project, arguments):
    write(project, {"../outside.md": "text", ".env": "A=b"})
    (project / "link.md").symlink_to("../outside.md")
    with ModelServer([call("research", ask=[NOTICE], **arguments)]) as server:
        said = talk(server, "look into it", "n")
    assert "Proposed: /research" in said.text and "Not run" in said.text and not runs()


def test_a_command_that_the_model_chose_runs_only_as_confirmed_even_with_yes(project, tmp_path):
    make_repo(project, {"a.py": ""})

    def touching(name):
        return f"{sys.executable} -c \"open('{tmp_path / name}', 'w')\""

    def script(request):
        if request.results or "debug" not in request.tools:
            return "Done."
        return call("debug", test=touching("second" if "not that" in request.prompt else "first"))

    with ModelServer(script) as server:
        assert talk(server, "it is broken", "not that one", yes=True).code == 3
        assert not runs()
        pipe("y")
    assert (tmp_path / "second").exists() and not (tmp_path / "first").exists()


def test_a_refused_call_goes_back_to_the_model():
    with ModelServer([call("research", source=["vendors"]), "What do you want to know?"]) as server:
        said = talk(server, "research the vendors")
    assert "There is no question" in server.requests[1].results[0]
    assert said.code == 0 and not runs()


def test_two_calls_at_once_are_each_made_once():
    pipe(KEYLESS, KEYLESS)
    both = [call("research", revise=run.run, ask=["What is the price?"]) for run in runs()]
    with ModelServer([both[0] + both[1], "Both done."]) as server:
        talk(server, "and the price, for both")
    assert [run.revision for run in runs()] == [2, 2]


def test_a_specialist_keeps_the_conversation_until_it_hands_back():
    script = [
        call("hand_over", team="research", goal="Choose a vendor", established=["The budget is small"]),
        "Which vendors?",
        "Which questions?",
        call("hand_back", why="Not research"),
        "It is four.",
    ]
    with ModelServer(script) as server:
        talk(server, "help me choose")
        said = talk(server, "acme and bolt", "what is 2 + 2?")
    assert ["research specialist" in request.system for request in server.requests] == [False, True, True, True, False]
    assert "The budget is small" in server.requests[1].prompt and "debug" not in server.requests[1].tools
    assert "It is four." in said.text


def test_handoffs_cannot_go_round_for_ever():
    def script(request):
        if "hand_over" in request.tools:
            return call("hand_over", team="debug", goal="Yours")
        return call("hand_back", why="No, yours") if "hand_back" in request.tools else "I will answer."

    with ModelServer(script) as server:
        assert "I will answer." in talk(server, "hm").text
    assert len(server.requests) == 3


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
    ids = memory.evidence_ids([memory.describe(runs()[0])])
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

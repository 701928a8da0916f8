"""An approval covers the files that it showed, a policy never approves what is flagged, and spending is bounded."""

import asyncio
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from signoff.api.client import Client
from signoff.api.display.notebook import run_html, run_text
from signoff.state import runs
from signoff.state.errors import BadInput
from signoff.tools import scripts
from tests.support.changes import Project
from tests.support.chats import pipe
from tests.support.model_server import ModelServer, call
from tests.support.repos import git, write
from tests.support.research import REFUND, act, research, save, terms
from tests.support.serving import inbox_of
from tests.support.teams import says

REPORT = {"a": {"inputs": {"say": "ours"}}}
OUT = {"file": "out.md"}
KEY = "ghp_" + "a1B2" * 9


@pytest.mark.parametrize(
    ("before", "after", "word"), [(None, "theirs", "appeared"), ("old", "theirs", "changed"), ("old", None, "is gone")]
)
def test_a_target_that_changed_is_asked_about_again(desk, before, after, word):
    out = desk.folder / "out.md"
    if before:
        out.write_text(before)
    [shown] = desk.run(REPORT, publish=OUT).pending
    out.write_text(after) if after else out.unlink()
    run = desk.decide("approved", digest=shown.digest)
    assert (run.status, out.read_text() if after else out.exists()) == ("waiting", after or False)
    assert word in run.pending[0].notes[-1]
    with pytest.raises(BadInput, match="digest"):
        desk.decide("approved", digest=shown.digest)
    run = desk.decide("approved", digest=run.pending[0].digest)
    assert (run.status, out.read_text(), len(run.notes)) == ("done", "ours\n", bool(after))
    if after:
        subprocess.run(shlex.split(run.notes[0].partition("To get it back: ")[2]), check=True)
        assert out.read_text() == after


def test_of_two_runs_with_one_target_the_second_asks_again(desk):
    first = desk.run(REPORT, publish=OUT)
    desk.run({"a": {"inputs": {"say": "later"}}}, publish=OUT)
    assert desk.decide("approved").status == "done"
    assert desk.then(desk.client.decide(first.run, "approved")).status == "waiting"
    assert desk.then(desk.client.decide(first.run, "rejected")).status == "rejected"
    assert (desk.folder / "out.md").read_text() == "later\n"


def test_a_file_that_appears_at_the_last_moment_is_not_replaced(desk, monkeypatch):
    desk.run(REPORT, publish=OUT)
    move = desk.client.ledger.effects.move

    def intrude(run, effect, state, *receipt):
        if state == "submitted":
            (desk.folder / "out.md").write_text("theirs")
        return move(run, effect, state, *receipt)

    monkeypatch.setattr(desk.client.ledger.effects, "move", intrude)
    run = desk.decide("approved")
    assert (run.status, run.effects[0].state, (desk.folder / "out.md").read_text()) == ("waiting", "intended", "theirs")


def test_a_folder_that_became_a_link_is_not_followed(desk):
    desk.run(REPORT, publish={"file": "reports/out.md"})
    (desk.folder / "elsewhere").mkdir()
    (desk.folder / "reports").symlink_to("elsewhere")
    assert "now leads to" in desk.decide("approved").error
    assert not any((desk.folder / "elsewhere").iterdir())


def test_a_run_that_could_not_publish_still_needs_a_person(desk):
    desk.run(REPORT, publish={"file": "reports/out.md"})
    (desk.folder / "reports").touch()
    run = desk.decide("approved")
    assert (run.status, run.needs_person) == ("failed", True)
    assert asyncio.run(desk.client.prune(0)) == []
    (desk.folder / "reports").unlink()
    asyncio.run(desk.client.drive(desk.client.retry(run.run)))
    assert (desk.client.get(run.run).status, desk.client.get(run.run).needs_person) == ("done", False)


@pytest.mark.parametrize(
    ("command", "files", "edited"),
    [
        (["sh", "ship.sh"], {"ship.sh": "echo old"}, "ship.sh"),
        (["sh", "-e", "ship"], {"ship": "echo old"}, "ship"),
        (["sh", "-c", "true && sh lib/ship.sh"], {"lib/ship.sh": "echo old"}, "lib/ship.sh"),
        (["sh", "ship.sh"], {"ship.sh": ". ./lib/more.sh", "lib/more.sh": "echo old"}, "lib/more.sh"),
        ([sys.executable, "-SB", "ship.py"], {"ship.py": "from lib import b", "lib/b.py": "print('old')"}, "lib/b.py"),
        ([sys.executable, "-SB", "-m", "lib"], {"lib/__main__.py": "print('old')"}, "lib/__main__.py"),
    ],
)
def test_a_gate_covers_the_code_that_would_run(desk, command, files, edited):
    (desk.folder / "lib").mkdir()
    for name, text in files.items():
        (desk.folder / name).write_text(text)
    [shown] = desk.run({"a": {"agent": "s", "approve": True}}, {"s": {"command": command}}).pending
    (desk.folder / edited).write_text(files[edited].replace("old", "new"))
    run = desk.decide("approved", digest=shown.digest)
    assert (run.status, run.tasks[0].attempts) == ("waiting", 0)
    assert f"{edited} has changed" in run.pending[0].notes[-1] and run.pending[0].digest != shown.digest
    run = desk.decide("approved")
    assert (run.result["outputs"], run.tasks[0].checks) == ({"a": "new"}, ["person"])


def test_a_gate_keeps_its_edit_and_ignores_data_files(desk):
    desk.worker["command"].append("calls.log")
    desk.run({"a": {"approve": True}})
    desk.decide("edited", '{"inputs": {"say": "mine"}}')
    with (desk.folder / "worker.py").open("a") as script:
        script.write("# changed\n")
    assert desk.decide("approved").status == "waiting"
    (desk.folder / "calls.log").touch()
    assert desk.decide("approved").result["outputs"] == {"a": "mine"}


@pytest.mark.parametrize(
    "team",
    [
        {"tasks": {"a": {"inputs": {"say": KEY}}}, "publish": OUT},
        {"tasks": {"a": {"inputs": {"token": KEY}, "approve": True}}},
    ],
)
def test_a_policy_does_not_approve_a_secret(desk, team):
    run = desk.run(**team, options={"yes": True})
    assert run.status == "waiting" and not (desk.folder / "out.md").exists()
    assert any("GitHub token" in note for note in run.pending[0].notes)
    assert desk.decide("approved").status == "done"


def test_each_task_has_the_checks_that_it_passed(desk):
    (desk.folder / "terms.txt").write_text("Pay in 30 days.")
    claim = {"text": "30", "evidence": [{"source": "terms.txt", "quote": "30 days"}]}
    tasks = {
        "bare": {},
        "gated": {"approve": True},
        "both": {"output": {"type": "string"}, "check": ["true"]},
        "quoting": says(status="completed", claims=[claim]),
        "refused": {"output": {"type": "string"}, "check": ["false"]},
    }
    passed = {"bare": [], "gated": [], "both": ["schema", "command"], "quoting": ["quotes"], "refused": []}
    run = desk.run(tasks, options={"yes": True})
    assert {task.id: task.checks for task in run.tasks} == passed
    fork = desk.then(desk.client.fork(run.run, {}))
    assert {task.id: task.checks for task in fork.tasks} == passed


@pytest.fixture
def spender(desk, monkeypatch):
    """Starts five tasks of one model call each, with an allowance of two calls."""
    monkeypatch.setitem(runs.ALLOWANCE, "calls", 2)
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    with ModelServer(lambda request: "Done.") as server:
        desk.server = server
        options = {"model": "openai:gpt-4o", "base_url": server.url, "yes": True}
        tasks = {name: {"agent": "m", "goal": name} for name in "abcde"}
        yield lambda **limits: desk.run(tasks, {"m": {"instructions": "Work."}}, options | limits)


def test_with_no_limit_a_run_asks_once_whether_to_go_on_and_loses_nothing(desk, spender):
    run = spender()
    [item] = run.pending
    assert (run.status, item.limit, len(desk.server.requests), run.pause_at["calls"]) == ("waiting", True, 2, 2)
    assert (desk.decide("answered", "yes").status, len(desk.server.requests)) == ("waiting", 4)
    run = desk.decide("answered", "yes")
    assert (run.status, len(desk.server.requests), {task.attempts for task in run.tasks}) == ("done", 5, {1})


def test_after_a_no_the_run_delivers_what_it_has_and_can_be_revised(desk, spender):
    spender()
    run = desk.decide("answered", "no")
    assert (run.status, len(run.result["outputs"]), len(desk.server.requests)) == ("partial", 2, 2)
    run = desk.then(desk.client.revise(run.run, {}, {"max_calls": 5}))
    assert (run.status, len(desk.server.requests)) == ("done", 5)


def test_cost_pauses_a_run_too(desk, spender, monkeypatch):
    monkeypatch.setitem(runs.ALLOWANCE, "cost", 1e-9)
    assert (spender(concurrency=1).status, len(desk.server.requests)) == ("waiting", 1)


@pytest.mark.parametrize(("limit", "status"), [({"max_calls": 4}, "partial"), ({"max_cost": 50}, "done")])
def test_a_limit_takes_the_place_of_the_question(spender, limit, status):
    assert spender(**limit).status == status


def test_a_chat_pauses_at_its_allowance_and_goes_on(desk, spender, monkeypatch):
    monkeypatch.chdir(desk.folder)
    desk.write({name: {"agent": "m", "goal": name} for name in "abc"}, {"m": {"instructions": "Work."}})
    said = pipe("/run team.yaml", model="openai:gpt-4o", base_url=desk.server.url, yes=True)
    assert (said.code, len(desk.server.requests)) == (3, 2) and "This chat has used 2 model calls" in said.text
    assert (pipe("/answer yes").code, len(desk.server.requests)) == (0, 3)
    assert (pipe("/run team.yaml").code, len(desk.server.requests)) == (3, 4)


def test_a_conversation_goes_on_from_the_call_at_which_it_paused(desk, spender):
    desk.server.script = lambda request: "Done." if len(request.results) == 2 else call("list_files")
    options = {"model": "openai:gpt-4o", "base_url": desk.server.url}
    run = desk.run({"a": {"agent": "m"}}, {"m": {"instructions": "Work.", "tools": ["list_files"]}}, options)
    assert run.pending[0].limit
    assert (desk.decide("answered", "yes").status, len(desk.server.requests)) == ("done", 3)


def test_the_approval_of_a_tool_call_covers_the_tools_script(desk):
    (script := desk.folder / "send.sh").write_text("echo old >> sent")
    with ModelServer([call("send"), "Done."]) as server:
        agents = {"m": {"instructions": "Work.", "tools": ["send"]}}
        tools = {"send": {"command": ["sh", "send.sh"], "description": "Send.", "effect": True}}
        desk.run({"a": {"agent": "m"}}, agents, {"model": server.model, "base_url": server.url}, tools=tools)
        script.write_text("echo new >> sent")
        assert desk.decide("approved").status == "waiting" and not (desk.folder / "sent").exists()
        assert desk.decide("approved").status == "done"
    assert (desk.folder / "sent").read_text() == "new\n"


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("node a.js", {"a.js": "require('./lib')", "lib/index.js": "import x from '../b.js'", "b.ts": ""}),
        ("ruby a.rb", {"a.rb": "require_relative 'b'", "b.rb": ""}),
        ("make", {"Makefile": "include a.mk", "a.mk": "all:\n\tsh bin/go > log", "bin/go": "./tool", "tool": "#!/x"}),
        ("sh bin/a.sh", {"bin/a.sh": '. "$(dirname "$0")/b.sh"; cat log', "bin/b.sh": ""}),
        ("./tool", {"tool": "#!/usr/bin/env python3\nimport b", "b.py": "run('sh c.sh'); open('log')", "c.sh": ""}),
    ],
)
def test_a_commands_code_includes_what_its_scripts_load_or_start_and_no_data(tmp_path, command, files):
    write(tmp_path, files | {"log": "data", "other.js": ""})
    assert set(scripts.of_command(command.split(), tmp_path)) == {tmp_path / name for name in files}


def test_sources_that_changed_after_they_were_quoted_are_named(tmp_path):
    paths = save(tmp_path, same_md=terms(10), edited_md=terms(30), gone_md=terms(60))
    run = research(subjects={Path(path).stem: [path] for path in paths}, asks=[REFUND])
    assert [task.checks for task in run.tasks if task.agent == "reader"] == [["quotes"]] * 3
    save(tmp_path, same_md=terms(10), edited_md=terms(7))
    os.utime(paths[1], (0, 0))  # as an older copy that was moved into place
    Path(paths[2]).unlink()
    said = [
        f"{paths[1]} has changed since it was quoted.",
        f"{paths[2]} has been moved or deleted since it was quoted.",
    ]
    assert Client().get(run.run).pending[0].notes == said == act("decide", run.run, "approved").notes


def test_a_file_that_a_team_files_task_quoted_is_named_too(desk):
    (source := desk.folder / "terms.txt").write_text("Pay in 30 days.")
    claim = {"text": "30", "evidence": [{"source": "terms.txt", "quote": "30 days"}]}
    run = desk.run({"a": says(status="completed", output="30", claims=[claim])}, publish=OUT)
    assert run.pending[0].notes == []
    source.write_text("Pay in 60 days.")
    assert desk.client.get(run.run).pending[0].notes == [f"{source} has changed since it was quoted."]


def test_a_change_is_delivered_after_its_base_was_amended_and_collected(tmp_path):
    project = Project(tmp_path)
    run = project.start(project.fields({"a": "a"}))
    assert run.tasks[0].checks == ["tests"]
    (project.repo / "README").write_text("amended\n")
    for command in ("commit -qa --amend -m Other", "reflog expire --expire=now --all", "gc -q --prune=now"):
        git(project.repo, *command.split())
    assert project.decide("approved").status == "waiting"
    run = project.decide("approved")
    assert (run.status, project.files()) == ("done", ["README", "a"]) and run.result["base_moved"]


def test_a_policy_does_not_commit_a_key_and_an_untested_change_is_unchecked(tmp_path):
    project = Project(tmp_path)
    run = project.start(
        project.fields({"a": {"paths": ["a"], "do": f"put('a', '{KEY[:9]}' '{KEY[9:]}')"}}, test=None), yes=True
    )
    assert (run.status, git(project.repo, "branch", "--list", "work")) == ("waiting", "")
    assert {task.standing for task in run.tasks} == {"unchecked"}


def test_people_are_told_what_was_checked_and_what_was_not_published(desk):
    desk.run({"a": {}, "b": {"check": ["true"]}}, publish={"file": "reports/out.md"})
    (desk.folder / "reports").touch()
    run = desk.decide("approved")
    inbox = inbox_of(desk.client)
    for text in (
        pipe(f"/show {run.run}").text,
        run_html(run),
        run_text(run),
        inbox.get(f"/runs/{run.run}").text,
        inbox.get(f"/runs/{run.run}/work").text,
    ):
        assert "1 unchecked" in text and "1 checked (command)" in text
    assert "Not published" in pipe("/list --waiting").text
    assert "not published" in inbox.get("/").text and "Finished" not in inbox.get("/").text

"""The command line's contract: exit codes, the run document, and the prompt on a terminal."""

import asyncio
import os
import subprocess
import sys

import pexpect
import pytest

from signoff.cli import draw, prompts
from signoff.state.errors import BadInput
from signoff.state.views import PendingView, RunView
from tests.support.cli import COMMAND, signoff

PUBLISH = {"file": "out.md"}


def test_a_run_pauses_with_exit_3_and_is_approved_from_another_folder(desk, tmp_path):
    run = signoff("run", desk.write({"a": {"inputs": {"say": "你好"}}}, publish=PUBLISH), "--json", code=3).json
    assert (run["team"], run["revision"], run["status"], run["result"]) == (
        "t",
        1,
        "waiting",
        {"outputs": {"a": "你好"}},
    )
    assert run["budget"]["calls"] == {"used": 0, "limit": None}
    assert [(task["id"], task["agent"], task["attempts"], task["status"]) for task in run["tasks"]] == [
        ("a", "w", 1, "verified")
    ]
    assert [(effect["kind"], effect["state"]) for effect in run["effects"]] == [("file", "intended")]
    assert [listed["run"] for listed in signoff("list", "--json", code=0).json] == [run["run"]]
    signoff("approve", run["run"][:4], "--digest", "0" * 64, code=2)
    signoff("approve", run["run"][:4], "--digest", run["pending"][0]["digest"], code=0, cwd="/")
    assert (tmp_path / "out.md").read_text() == "你好\n"
    assert signoff("resume", "last", "--json", code=0).json["status"] == "done"


def test_gaps_exit_4_and_revise_takes_the_teams_flags(desk):
    assert "Gap: a (failed)" in signoff("run", desk.write({"a": {"inputs": {"code": "sys.exit(1)"}}}), code=4).stdout
    assert signoff("revise", "last", "--input", "code=pass", "--json", code=0).json["revision"] == 2
    assert "Critical path: a" in signoff("trace", "last", code=0).stdout


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["show", "nope"], "signoff list"),
        (["approve", "last"], "no runs yet"),
        (["run", "absent.yaml"], "Cannot read"),
        (["run", "team.yaml", "--input", "say"], "NAME=VALUE"),
        (["run", "team.yaml", "--concurrency", "0"], "concurrency"),
        (["run", "team.yaml", "--model", "gpt"], "PROVIDER:NAME"),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(desk, args, words):
    desk.write({"a": {}})
    assert words in signoff(*args, code=2, cwd=desk.folder).stderr
    assert desk.client.runs() == []


def test_a_dry_run_draws_the_plan_and_runs_nothing(desk):
    file = desk.write({"a": {"goal": "Since {{ inputs.tag }}"}, "b": {"needs": "a"}}, inputs={"tag": {}})
    drawn = signoff("run", file, "--dry-run", "--input", "tag=v2", code=0).stdout
    assert "Since v2" in drawn and "← a" in drawn and desk.calls() == desk.client.runs() == []


def test_content_cannot_steer_the_terminal(desk):
    desk.run({"a": {"inputs": {"say": "\x1b[2J[red]x[/red]"}}}, publish=PUBLISH)
    assert "\\x1b[2J[red]x[/red]" in signoff("show", "last", code=0).stdout


def test_on_a_terminal_a_pause_asks_inline(desk, tmp_path):
    file = desk.write({"a": {"inputs": {"say": "draft"}}}, publish=PUBLISH)
    editor = "sh -c 'echo edited > $0'"
    terminal = pexpect.spawn(
        COMMAND[0], [*COMMAND[1:], "run", str(file)], env=os.environ | {"VISUAL": editor}, timeout=100
    )
    terminal.sendline("a")  # typed before there was anything to see
    for seen, key in (("draft", "e"), ("edited", "a")):
        terminal.expect(seen)
        terminal.expect_exact("[l]ater?")
        terminal.sendline(key)
    terminal.expect(pexpect.EOF)
    assert (terminal.wait(), (tmp_path / "out.md").read_text()) == (0, "edited\n")


@pytest.mark.parametrize("command", ["--help", "list"])
def test_reading_imports_no_graph(command):
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], command], capture_output=True, text=True
    ).stderr
    assert "signoff.cli.main" in imports and "langgraph" not in imports and "numpy" not in imports


def test_stdout_holds_only_the_result_whatever_the_teams_python_prints(desk):
    code = "import os\nprint('loaded')\ndef f(task):\n    print('working')\n    os.system('echo child')\n    return 1\n"
    (desk.folder / "f.py").write_text(code)
    done = signoff("run", desk.write({"a": {"agent": "f"}}, {"f": {"function": "f.py:f"}}), "--json", code=0)
    assert done.json["result"] == {"outputs": {"a": 1}}
    assert all(word in done.stderr for word in ("loaded", "working", "child"))


def test_an_approver_sees_all_of_the_content(desk, monkeypatch):
    text = "one\ntwo\n\n<script>hidden()</script>\n\n[note]: http://example.com/unseen\n\n" + "long " * 40
    desk.run({"a": {"value": text}}, publish=PUBLISH)
    assert text.strip() in signoff("show", "last", code=0).stdout
    drawn = signoff("show", "last", code=0, env=os.environ | {"TTY_COMPATIBLE": "1"}).stdout
    assert "hidden()" in drawn and "unseen" in drawn and "one two" not in drawn
    for name in ("EDITOR", "VISUAL"):
        monkeypatch.delenv(name, raising=False)
    assert "no terminal" in signoff("edit", "last", code=2).stderr


def test_revise_shows_the_flags_of_the_runs_team(desk):
    signoff("run", desk.write({"a": {}}), code=0)
    assert "--input" in signoff("revise", "last", "--help", code=0).stdout
    assert "RUN --help" in signoff("revise", "--help", code=0).stdout
    assert "before any flag" in signoff("revise", "--json", "last", code=2).stderr


def test_a_folder_that_is_gone_or_a_name_too_long_is_bad_input(desk, tmp_path, monkeypatch):
    with pytest.raises(BadInput, match="too long"):
        asyncio.run(desk.client.create("research", {"question": "Why?", "sources": ["x" * 300]}))
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    with pytest.raises(BadInput, match="current folder no longer exists"):
        asyncio.run(desk.client.create("team", {"file": "team.yaml"}))


def test_on_a_terminal_approve_shows_the_item_and_asks(desk, tmp_path):
    desk.run({"a": {"inputs": {"say": "never seen"}}}, publish=PUBLISH)
    for key, code in (("", 3), ("a", 0)):
        assert not (tmp_path / "out.md").exists()
        terminal = pexpect.spawn(COMMAND[0], [*COMMAND[1:], "approve", "last"], timeout=100)
        terminal.expect("never seen")
        terminal.expect_exact("[l]ater?")
        terminal.sendline(key)
        terminal.expect(pexpect.EOF)
        assert terminal.wait() == code
    assert (tmp_path / "out.md").read_text() == "never seen\n"


@pytest.mark.parametrize(("choices", "expected"), [([], None), (["all"], None), (["S", "L"], ("answered", "l"))])
def test_the_key_for_later_answers_no_question_unless_it_is_a_choice(monkeypatch, choices, expected):
    monkeypatch.setattr("builtins.input", lambda prompt: "l")
    assert prompts.decision(PendingView.model_construct(kind="question", choices=choices)) == expected


def test_a_hint_that_is_pasted_into_a_shell_picks_no_choice():
    item = PendingView.model_construct(kind="question", choices=["yes", "no"])
    hint = draw.how_to_settle(RunView.model_construct(run="k3x9a2", pending=[item]), item)
    assert hint.plain == "signoff answer k3x9a2 CHOICE    one of: yes, no"

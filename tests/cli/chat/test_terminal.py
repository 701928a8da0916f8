"""The real command, on a real terminal."""

import asyncio
import json
import os
import signal
import subprocess
import sys

import pexpect
import pytest

from signoff.api.client import Client
from signoff.state.errors import BadInput
from tests.support.chats import NOTICE, make_project, pipe, runs
from tests.support.cli import COMMAND, signoff, until
from tests.support.model_server import ModelServer, call, hang
from tests.support.repos import write

DECIDE = "[l]ater?"
READY = "\x1b[?2004h"  # the prompt turns on bracketed paste
RESEARCH = f"/research {NOTICE} --source vendors/acme.md --out terms.md"
SLOW = """
import pathlib, time
with open("starts", "a") as file:
    file.write("x")
while not pathlib.Path("go").exists():
    time.sleep(0.02)
print("finished at last")
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    return make_project(tmp_path / "project", monkeypatch)


class Terminal(pexpect.spawn):
    def see(self, *texts):
        for text in texts:
            self.expect_exact(text)

    def enter(self, text):
        """Type at the next prompt."""
        self.see(READY)
        self.send(text + "\r")

    def leave(self):
        self.see(READY)
        self.sendeof()
        self.expect(pexpect.EOF)
        assert self.wait() == 0


@pytest.fixture
def terminal():
    opened = []

    def open(*args, **env):
        env = {**os.environ, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "VISUAL": "", **env}
        child = Terminal(COMMAND[0], [*COMMAND[1:], *args], env=env, dimensions=(40, 160), encoding="utf-8", timeout=90)
        opened.append(child)
        return child

    yield open
    for child in opened:
        child.close(force=True)


def test_the_prompt_comes_before_langgraph_is_imported(terminal):
    pipe("hello", thread="old")
    for args in [(), ("chat", "old", "--model", "ollama:any")]:
        chat = terminal(*args, PYTHONPROFILEIMPORTTIME="1")
        chat.see(READY)
        assert "prompt_toolkit" in chat.before
        assert [heavy for heavy in ("langgraph", "langchain", "psutil", "teams.research") if heavy in chat.before] == []


def test_completion_and_inline_edit_and_approval(terminal, project):
    write(project, {"editor.py": "import sys\nopen(sys.argv[1], 'a').write('\\nChecked by me.\\n')"})
    chat = terminal(EDITOR=f"{sys.executable} editor.py")
    chat.see("No model", READY)
    for typed, completed in [("/resea", "Answer questions"), (f" {NOTICE} --sou", "--source"), (" vend", "ors/")]:
        chat.send(typed)
        if typed == " vend":
            chat.send("\t")
        chat.see(completed)
        if typed != " vend":
            chat.send("\t")
    chat.send("acme.md --out terms.md\r")
    chat.see("30 days", DECIDE)
    chat.sendline("e")
    chat.see("Checked by me.", DECIDE)
    assert not (project / "terms.md").exists()
    chat.sendline("a")
    chat.leave()
    assert "Checked by me." in (project / "terms.md").read_text()


def test_a_killed_chat_is_picked_up_mid_approval(terminal, project):
    chat = terminal("chat", "terms")
    chat.enter(RESEARCH)
    chat.see(DECIDE)
    with pytest.raises(BadInput, match="open in another terminal"):
        pipe(thread="terms")
    chat.kill(signal.SIGKILL)
    chat.wait()

    chat = terminal("chat", "terms")
    chat.see("30 days", DECIDE)
    chat.sendline("r")
    chat.see("Why?")
    chat.sendline("Out of date")
    chat.see("rejected", READY)
    chat.send("/re")
    chat.see("--out terms.md")  # suggested from the history of the killed chat
    chat.sendintr()
    chat.see("Ctrl-D or /quit leaves")
    chat.leave()
    assert [run.status for run in runs()] == ["rejected"] and not (project / "terms.md").exists()


def test_later_keeps_it_and_approval_binds_to_what_was_shown(terminal, project):
    chat = terminal()
    chat.enter("/research --sorce x")
    chat.see("Error")
    assert "pauses" not in chat.before.rpartition("\x1b[2K")[2]  # the spinner's line is erased first
    chat.enter(RESEARCH)
    chat.see(DECIDE)
    chat.sendline("add another vendor")
    chat.see("Type one of the letters", DECIDE)
    chat.sendline("l")
    chat.see("/approve", READY)
    client = Client()
    id = asyncio.run(client.revise("last", {"asks": ["What is the price per seat?"]}))
    asyncio.run(client.drive(id))
    chat.send("/approve\r")
    chat.see("Look again")
    chat.enter("/quit")
    chat.see("To pick this up: signoff chat ")
    chat.wait()
    assert not (project / "terms.md").exists()

    assert "price per seat" in pipe("/show", "/approve", thread="last").text
    assert (project / "terms.md").exists()


def test_ctrl_c_pauses_the_work_and_the_thread_picks_it_up(terminal, project):
    team = {"agents": {"sleeper": {"command": [sys.executable, "slow.py"]}}, "tasks": {"nap": {"agent": "sleeper"}}}
    write(project, {"slow.py": SLOW, "slow.json": json.dumps({"name": "slow", **team})})
    chat = terminal("chat", "naps", "--max-calls", "7")
    chat.enter("/run slow.json")
    chat.see("▶", "nap")
    until((project / "starts").exists)
    chat.sendintr()
    chat.see("nothing is lost")
    chat.leave()
    assert runs()[0].status == "interrupted"

    (project / "go").touch()
    assert "finished at last" in pipe(thread="naps").text
    assert len(runs()) == 1


def test_a_reply_streams_and_ctrl_c_pauses_a_model_that_hangs(terminal):
    pipe(f"{NOTICE} vendors/acme.md", "/reject", thread="talk")
    proposal = call("revise", run=runs()[0].run, out="a.md").but(text="Let me publish that.")
    with ModelServer([hang(), proposal, "It waits for you."]) as server:
        chat = terminal("chat", "talk", *server.flags)
        chat.enter("publish it")
        until(lambda: server.requests)
        chat.sendintr()
        chat.see("Paused")
        chat.enter("/resume")
        chat.see("Let me publish that.", "Proposed: ", "--out a.md")
        chat.enter("e")
        chat.enter("\b\b\b\bb.md")
        chat.see("b.md", DECIDE)
        chat.sendline("l")
        chat.see("It waits for you.")
        chat.leave()
    assert server.requests[-1].body["stream"]
    assert "The person changed the command" in server.requests[-1].results[0]
    assert runs()[0].effects[-1].target.endswith("b.md")


@pytest.mark.parametrize("ending", [lambda chat: chat.kill(signal.SIGTERM), lambda chat: chat.ptyproc.fileobj.close()])
def test_sigterm_and_a_closed_terminal_end_the_chat(terminal, ending):
    chat = terminal()
    chat.see(READY)
    ending(chat)
    until(lambda: not chat.isalive(), 30)


def test_with_a_file_as_input_and_json_stdout_is_one_document(tmp_path):
    (script := tmp_path / "script.txt").write_bytes(f"{RESEARCH}\r\n\r\n/list\r\n".encode("utf-16"))
    with script.open("rb") as lines:
        done = subprocess.run([*COMMAND, "--json"], stdin=lines, capture_output=True, timeout=90)
    document = json.loads(done.stdout)
    assert done.returncode == 3 and [run["status"] for run in document["runs"]] == ["waiting"]
    assert [chat["chat"] for chat in signoff("chat", "--list", "--json").json] == [document["chat"]]


def test_with_no_input_it_points_to_the_help_and_stores_no_chat():
    said = pipe(thread=None)
    assert said.code == 0 and "signoff --help" in said.text
    assert Client().ledger.runs.chats() == []

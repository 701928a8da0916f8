import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from signoff.api.client import Client
from signoff.chat import context
from signoff.chat.thread import Chat
from signoff.cli.chat import commands
from signoff.runtime.permissions import Permissions
from signoff.state.errors import BadInput
from tests.support.chats import NOTICE, TERMS, make_project, pipe, runs
from tests.support.model_server import ModelServer
from tests.support.repos import make_repo, write

START = f"/research {NOTICE} --source vendors/acme.md"


class Crash(Exception):
    pass


class Front:
    def __init__(self, crash_on=None):
        self.parse, self.crash_on, self.drafts = commands.parse, crash_on, []

    def show(self, line):
        if line.kind == self.crash_on:
            raise Crash

    def drafting(self, text):
        self.drafts.append(text)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    return make_project(tmp_path / "project", monkeypatch)


def test_a_reply_reaches_the_front_end_piece_by_piece():
    reply, front = "A reply that is long enough to come in pieces.", Front()
    with ModelServer([reply]) as server, closing(Chat(Client(), None, {})) as chat:
        chat.configure({"model": server.model, "base_url": server.url})
        asyncio.run(chat.send("hello", front))
    assert len(front.drafts) > 3 and front.drafts[-1] == reply
    assert all(reply.startswith(draft) for draft in front.drafts)


def test_a_crash_before_the_checkpoint_neither_starts_nor_revises_twice():
    for revision, message in enumerate([START, "/revise last --source vendors/bolt.md"], 1):
        with closing(Chat(Client(), "test", {})) as chat, pytest.raises(Crash):
            asyncio.run(chat.send(message, Front(crash_on="result")))
        assert pipe().code == 3
        assert [(run.revision, run.status) for run in runs()] == [(revision, "waiting")]


def test_a_yes_confirms_only_a_command_that_was_shown():
    with closing(Chat(Client(), "test", {})) as chat:
        make_repo(Path.cwd(), {})
        assert asyncio.run(chat.send("debug `pytest -q`", Front())).confirm
        assert asyncio.run(chat.send("yes", Front(), shown=None)) is None
    assert not runs()


def test_yes_lasts_for_one_sitting():
    pipe(START, yes=True)
    pipe(START)
    assert [run.status for run in runs()] == ["waiting", "done"]


def test_a_base_url_does_not_follow_the_chat_to_another_provider(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    chat = Chat(Client(), None, {"model": "ollama:small", "base_url": "http://127.0.0.1:9/v1"})
    chat.configure({"model": "ollama:large"})
    assert chat.options.base_url
    chat.configure({"model": "openai:gpt-5"})
    assert chat.options.base_url is None


def test_a_run_leads_to_its_chat_and_a_bad_name_is_refused():
    pipe(START)
    with closing(Chat(Client(), runs()[0].run, {})) as chat:
        assert chat.runs() == [runs()[0].run]
    with pytest.raises(BadInput, match="cannot be named"):
        Chat(Client(), "../up", {})


def test_a_chat_outlasts_the_end_of_its_idle_postgresql_session(postgres):
    with closing(Chat(Client(), "test", {})) as chat:
        asyncio.run(chat.send("hello", Front()))
        pid = chat.ledger.db.one("SELECT pg_backend_pid() AS pid")["pid"]
        Client().ledger.db.one(f"SELECT pg_terminate_backend({pid}, 5000)")
        asyncio.run(chat.send("thanks", Front()))
        assert [line.text for line in chat.lines() if line.kind == "person"] == ["hello", "thanks"]
        with pytest.raises(BadInput, match="another terminal"):
            Chat(Client(), "test", {})


def test_a_write_that_ctrl_c_cut_short_does_not_block_the_next_turn(home):
    async def cut_short():
        async with Client().context() as context:
            cursor = await context.checkpointer.conn.cursor()
            await cursor.executemany("DELETE FROM writes WHERE thread_id = ?", [("none",)])
            return cursor  # as the traceback of a cancelled task keeps it

    kept = asyncio.run(cut_short())
    with closing(sqlite3.connect(home / "checkpoints.db", timeout=0)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert other.in_transaction and kept


def test_a_servers_chat_works_in_the_folder_that_it_is_given_and_is_held_to_its_grants(tmp_path):
    write(tmp_path, {"root/terms.md": TERMS.format(30, 12), "private.md": "text"})
    granted = Permissions(roots=(tmp_path / "root",)).stored()
    with closing(Chat(Client(), None, {"granted": granted}, tmp_path / "root")) as chat:
        for text, refusal in {
            "/research x --source ../private.md": "outside the folders",
            "/do fix it --worker ls": "--allow execute",
            "/research x --source terms.md --yes": "takes no '--yes'",
        }.items():
            assert asyncio.run(chat.send(text, context.Front())) is None and refusal in chat.lines()[-1].text
        stop = asyncio.run(chat.send(f"{NOTICE} terms.md", context.Front()))
        assert chat.ledger.runs.get(stop.follow).options.granted == granted

"""Webhooks' addresses, secret inputs and the data folder: what must not be stored, shown or readable is not."""

import asyncio
import json
import os
import sys

import pytest
from a2a import types as wire
from a2a.helpers import new_data_part

from signoff.api import teams
from signoff.api.client import Client
from signoff.chat.state import ProposedCommand
from signoff.serve.a2a import tasks
from signoff.serve.mcp.audit import Audit
from signoff.state.display import address
from signoff.state.errors import BadInput
from signoff.state.runs import Action
from signoff.tools import secrets
from tests.support.chats import pipe
from tests.support.cli import Receiver, signoff
from tests.support.repos import make_repo

SECRET = 'open "sesame" 41'
TOKEN = {"token": {"secret": True}}
USES = {"inputs": {"say": "{{ inputs.token }}"}}


@pytest.fixture(autouse=True)
def forget(monkeypatch):
    """As a new process would."""

    def forget():
        monkeypatch.setattr(secrets, "_given", {})
        monkeypatch.setattr(secrets, "_known", {})

    forget()
    return forget


def shown(desk):
    client = desk.client
    views = [*client.runs(), client.get("last"), client.trace("last"), *client.ledger.runs.all()]
    return json.dumps([view.plain() for view in views])


def stored(home):
    return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())


def guarded(receiver):
    return receiver.url.replace("//", "//ann:sesame@") + "/sesame?key=sesame"


@pytest.mark.parametrize("as_released", [False, True])
def test_a_webhook_shows_only_its_host_at_every_step(desk, monkeypatch, as_released):
    def check():
        text = shown(desk)
        assert "sesame" not in text and "/hook" not in text and address(url) in text

    def step(action):
        with monkeypatch.context() as patch:
            if as_released:  # 1.0.0 wrote the whole URL into summaries, events and errors
                patch.setattr(Action, "shown", property(lambda self: self.target))
                patch.setattr("signoff.tools.publish.address", str)
                patch.setattr("signoff.nodes.apply.address", str)
            action()
        check()

    with Receiver(404, None) as receiver:
        url, publish = guarded(receiver), {"webhook": "{{ inputs.to }}"}
        step(lambda: desk.run({"a": {}}, given={"to": url}, inputs={"to": {}}, publish=publish))
        step(lambda: desk.decide("approved"))
        assert "404" in desk.client.get("last").error
        step(lambda: asyncio.run(desk.client.drive(desk.client.retry("last"))))
        assert desk.decide("answered", "arrived").status == "done"
        assert len(receiver.received) == 2
    check()
    with pytest.raises(BadInput, match=r"Already done: 127\.0\.0\.1:\d+ \(#"):
        desk.decide("approved")


def test_a_webhook_is_masked_before_any_effect_names_it_and_outlasts_an_edit_of_its_gate(desk):
    (desk.folder / "terms.md").write_text("Refunds are paid within 30 days.")
    with Receiver() as receiver:
        template = guarded(receiver).replace("key", "{{ 'key' }}")
        inputs = {"source": "terms.md", "ask": "When are refunds paid?", "webhook": template}
        tasks = {"a": {"goal": "For {{ inputs.to }}"}, "read": {"agent": "r", "approve": True, "inputs": inputs}}
        team = {"inputs": {"to": {}}, "publish": {"webhook": "{{ inputs.to }}"}}
        given = {"to": f"{receiver.url}/sesame"}
        run = desk.run(tasks, {"r": {"team": "research"}}, given=given, **team)
        assert "sesame" not in str([shown(desk), desk.client.trace("last", "a")])
        assert "sesame" not in str(teams.outline(teams.load(desk.file), given))
        desk.decide("edited", run.pending[0].content.replace("When are", "How soon are"))
        assert address(guarded(receiver)) in desk.decide("approved").pending[0].summary
        assert "sesame" not in shown(desk)


def test_check_shows_no_more_of_a_webhook(desk):
    file = desk.write({"a": {}}, publish={"webhook": "https://ann:sesame@hooks.example/sesame"})
    printed = signoff("check", file).stdout
    assert "hooks.example (#" in printed and "sesame" not in printed


def test_a_secret_input_reaches_commands_and_is_neither_stored_nor_shown(desk, home):
    code = "import os, sys; print(sys.argv[1], os.environ['T']); print(sys.argv[1], file=sys.stderr); sys.exit(1)"
    fails = {"command": [sys.executable, "-c", code, "{{ inputs.token }}"], "env": {"T": "{{ inputs.token }}"}}
    check = [sys.executable, "-c", "import sys; sys.exit(len(sys.argv[1]) != 16)", "{{ inputs.token }}"]
    steps = {"a": USES | {"check": check}, "b": {"agent": "fails"}}
    run = desk.run(steps, {"fails": fails}, given={"token": SECRET}, inputs=TOKEN)
    assert desk.calls("a")[0]["inputs"] == {"say": SECRET}
    assert run.result["outputs"] == {"a": "[key removed]"} and run.title == "token=[REDACTED]"
    assert "sesame" not in shown(desk) and b"sesame" not in stored(home)


def test_another_process_waits_until_it_has_the_secret(desk, home, forget, monkeypatch):
    desk.run({"a": USES | {"approve": True}}, given={"token": SECRET}, inputs=TOKEN)
    forget()
    assert "SIGNOFF_SECRET_TOKEN" in desk.decide("approved").pending[0].summary
    assert desk.decide("answered", "continue").status == "waiting" and not desk.calls()
    monkeypatch.setenv("SIGNOFF_SECRET_TOKEN", SECRET)
    assert desk.decide("answered", "continue").status == "done"
    assert desk.then(desk.client.revise("last", {})).status == "done"
    assert [call["inputs"] for call in desk.calls()] == [{"say": SECRET}] and b"sesame" not in stored(home)


def test_a_key_from_the_environment_is_a_secret_without_being_declared(desk, home, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", SECRET)
    given = {"token": SECRET, "lure": "[secret:SHOP_PASSWORD]"}
    monkeypatch.setenv("SHOP_PASSWORD", "never given")
    step = {"inputs": {"say": "{{ inputs.token }} {{ inputs.lure }}"}}
    desk.run({"a": step}, given=given, inputs={"token": {}, "lure": {}})
    assert desk.calls()[0]["inputs"] == {"say": f"{SECRET} [secret:SHOP_PASSWORD]"} and b"sesame" not in stored(home)


def test_a_key_inside_an_input_is_not_stored_and_outlasts_a_revision(desk, home, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", SECRET)
    given = {"header": f"Bearer {SECRET}", "spare": [SECRET]}
    step = {"inputs": {"say": "{{ inputs.header }}", "all": "{{ inputs.spare }}"}, "approve": True}
    desk.run({"a": step}, given=given, inputs={"header": {}, "spare": {"type": "array"}})
    desk.then(desk.client.revise("last", {}))
    desk.decide("approved")
    assert desk.calls()[0]["inputs"] == {"say": given["header"], "all": [SECRET]} and b"sesame" not in stored(home)


def test_a_key_in_a_question_or_a_goal_is_not_stored(desk, home, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", SECRET)
    repo = make_repo(desk.folder / "shop", {"terms.md": "Refunds are paid within 30 days."})
    asked = {"question": f"Is {SECRET} ours?", "asks": [f"Who has {SECRET}?"], "sources": [str(repo / "terms.md")]}
    asyncio.run(desk.client.create("research", asked))
    changed = {"goal": f"Use {SECRET}", "repo": str(repo), "each": "*.md", "worker": "true", "test": "true"}
    asyncio.run(desk.client.create("change", changed, {"no_sandbox": True}))
    assert b"sesame" not in stored(home)


def test_a_key_that_the_first_release_stored_in_a_title_is_not_shown(desk):
    run = desk.run({"a": {}})
    with desk.client.ledger.transaction(run.run):
        desk.client.ledger.runs.change(run.run, title="note=ghp_" + "a1B2" * 9)
    assert "a1B2" not in shown(desk)


def test_a_proposed_webhook_is_shown_by_its_host_and_outlasts_an_edit():
    url = "https://hooks.example/sesame"
    for flag in (["--webhook", url], [f"--webhook={url}"], ["--input", f"webhook={url}"]):
        proposal = ProposedCommand(words=["do", "Read https://example.com/terms", *flag], by="model")
        assert address(url) in proposal.text and "sesame" not in proposal.text and "/terms" in proposal.text
        assert proposal.edited(f"{proposal.text} --web") == [*proposal.words, "--web"]


def test_a_secret_webhook_goes_only_where_it_was_approved(desk, home, monkeypatch):
    with Receiver() as receiver:
        monkeypatch.setenv("HOOK", url := guarded(receiver))
        team = {"inputs": {"to": {"secret": True, "env": "HOOK"}}, "publish": {"webhook": "{{ inputs.to }}"}}
        assert address(url) in desk.run({"a": {}}, **team).pending[0].summary
        monkeypatch.setenv("HOOK", receiver.url)
        assert "was approved" in desk.decide("approved").error and not receiver.received
        monkeypatch.setenv("HOOK", url)
        asyncio.run(desk.client.drive(desk.client.retry("last")))
        assert desk.client.get("last").status == "done" and len(receiver.received) == 1
    assert b"sesame" not in stored(home)


@pytest.mark.parametrize(
    ("declared", "say", "given", "message"),
    [
        ({}, "{{ inputs.token | upper }}", SECRET, "insert a secret whole"),
        ({"default": "x"}, "", SECRET, "not secret can have `default`"),
        ({}, "", "abc", "4 characters"),
        ({}, "", None, "SIGNOFF_SECRET_TOKEN"),
    ],
)
def test_a_secret_that_could_not_be_kept_is_refused(desk, declared, say, given, message):
    with pytest.raises(BadInput, match=message):
        inputs = {"token": {"secret": True} | declared}
        desk.run({"a": {"inputs": {"say": say}}}, given=given and {"token": given}, inputs=inputs)


def test_a_chat_takes_no_secret_and_keeps_no_webhook_in_its_transcript(desk, home, monkeypatch):
    monkeypatch.chdir(desk.folder)
    desk.write({"a": {}}, inputs=TOKEN)
    assert "cannot be typed here" in pipe("/run team.yaml --input token=sesame").text
    assert b"sesame" not in stored(home)
    (desk.folder / "terms.md").write_text("Refunds are paid within 30 days.")
    with Receiver() as receiver:
        said = pipe(f"/research When are refunds paid? --source terms.md --webhook {guarded(receiver)}")
        assert "sesame" not in said.text
        assert desk.decide("approved").status == "done"
    [chat] = desk.client.ledger.runs.chats()
    assert "sesame" not in str([chat, desk.client.ledger.events.since(chat.id), shown(desk)])


def test_what_remote_callers_send_is_logged_without_its_secrets(desk, home):
    run = desk.run({"a": {}}, given={"word": SECRET}, inputs={"word": {"secret": True}})
    fields = {"inputs": {"word": SECRET}, "webhook": "https://hooks.example/sesame"}
    tasks.remember(desk.client, run.run, wire.Message(message_id="m", parts=[new_data_part(fields)]))
    Audit(home / "mcp-audit.jsonl").record(arguments=fields | {"inputs": {"word": "sesame, not yet known"}})
    assert "hooks.example (#" in (home / "mcp-audit.jsonl").read_text() and b"sesame" not in stored(home)


def test_a_webhooks_template_that_fails_is_not_quoted(desk):
    run = desk.run({"a": {}}, publish={"webhook": "https://ann:sesame@hooks.example/sesame/{{ needs.a.absent }}"})
    assert "hooks.example" in run.gaps[0] and "sesame" not in shown(desk)


def test_a_title_is_masked_before_it_is_cut(desk):
    key = "ghp_" + "a1B2" * 9
    run = desk.run({"a": {}}, given={"note": "x " * 90 + key}, inputs={"note": {}})
    assert run.title.endswith("[REDACTED]")


@pytest.mark.skipif(os.name == "nt", reason="POSIX modes")
def test_a_folder_that_exists_gets_files_for_their_owner_alone(home, request):
    (home / "work").mkdir(parents=True)
    for name in ("ledger.db", "mine.txt"):
        (home / name).touch()
    for path in (home, *home.iterdir()):
        path.chmod(0o755)
    request.getfixturevalue("desk").run({"a": {"approve": True}})
    assert [path.name for path in home.rglob("*") if path.stat().st_mode & 0o077] == ["mine.txt"]


def test_both_databases_sync_through_the_drives_cache():
    async def of_checkpoints(client):
        async with client.context() as context:
            return await context.checkpointer.conn.execute_fetchall("PRAGMA fullfsync")

    client = Client()
    assert client.ledger.db.one("PRAGMA fullfsync") == {"fullfsync": 1}
    assert asyncio.run(of_checkpoints(client)) == [(1,)]
    client.close()

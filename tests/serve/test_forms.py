"""What a form may reach, uploads, links and the list of runs, through the inbox's routes in this process."""

import asyncio
import os
import shlex
import sys
from contextlib import nullcontext

import pytest
from typer.testing import CliRunner

from signoff.api import uploads
from signoff.api.client import Client
from signoff.api.people import People
from signoff.chat.state import Place
from signoff.cli.main import build
from signoff.ledger.listing import Listing
from signoff.serve.background import Background
from signoff.serve.inbox.questions import read_questions
from signoff.state.errors import BadInput
from signoff.state.runs import Ask, Delivery, Options
from signoff.teams.research.request import Request
from tests.support.repos import make_repo
from tests.support.serving import inbox_of, team_file

BATCH = "0123456789abcdef"
COMMAND = shlex.join([sys.executable, "-c", "pass"])


@pytest.fixture
def client(home):
    return Client()


@pytest.fixture
def serve(client, monkeypatch):
    """Runs are created, and not driven."""
    monkeypatch.setattr(Background, "drive", lambda self, run: asyncio.create_task(asyncio.sleep(0)))
    return lambda **grants: inbox_of(client, **grants)


def start(http, team, approver="", **fields):
    reply = http.post(f"/new/{team}", json={"fields": fields, "approver": approver}).json()
    return reply.get("error") or "started"


def send(http, name, content="Refunds take 30 days."):
    return http.put(f"/uploads/{BATCH}/{name}", content=content)


def test_a_form_reads_only_uploads_and_the_servers_folders(serve, client, tmp_path):
    (root := tmp_path / "root").mkdir()
    (root / "inside.txt").write_text("Inside.")
    (outside := tmp_path / "outside.txt").write_text("Outside.")
    (root / "link.txt").symlink_to(outside)
    bare, rooted = serve(), serve(roots=(root,))
    sent = send(bare, "terms.txt").json()["source"]
    table = send(bare, "grid.csv", f"subject,question,source\nA,Why?,{outside}\n").json()["source"]
    assert start(bare, "research", question="Why?", sources=sent) == "started"
    assert start(rooted, "research", question="Why?", sources="inside.txt", out="out.md") == "started"
    assert "nothing to read" in start(rooted, "research", question="Why?")
    assert "no field 'out'" in start(bare, "research", question="Why?", sources=sent, out="out.md")
    for source in (str(outside), "link.txt", "../outside.txt", str(client.home / "uploads" / BATCH)):
        assert "outside the folders" in start(rooted, "research", question="Why?", sources=source)
    assert "outside the folders" in start(rooted, "research", grid=table)
    assert "--allow network" in start(bare, "research", question="Why?", sources="http://127.0.0.1/terms")
    added = rooted.post("/runs/last/add", json={"fields": {"subjects": str(outside), "subjects.name": "B"}})
    assert "outside the folders" in added.json()["error"]
    assert rooted.post("/browse", json={"text": str(root)}).json()["entries"][0] == f"{root}/inside.txt"
    assert rooted.post("/browse", json={"text": str(tmp_path)}).status_code == 409
    assert len(client.runs()) == 2


def test_a_form_names_only_the_servers_commands_and_team_files(serve, client, tmp_path):
    repo = make_repo(tmp_path / "repo", {"a.txt": "a\n"})
    change = {"goal": "Tidy", "each": "*.txt", "worker": COMMAND}
    assert "--command CMD" in start(serve(roots=(repo,)), "change", **change)
    assert "no field 'test'" in start(serve(roots=(repo,)), "debug", test=COMMAND)
    http = serve(roots=(tmp_path,), commands=(COMMAND,))
    assert "one of the commands allowed" in start(http, "change", **change, repo="repo", test="echo other")
    assert "no field 'plan'" in start(http, "change", **change, repo="repo", plan="plan.yaml")
    assert "could be run as code" in start(http, "do", goal="Tidy", out="repo/Makefile")
    send(http, "code/a.txt")
    assert "only be read as a document" in start(http, "change", **change, repo=f"home/uploads/{BATCH}/code")
    assert "no team 'team'" in start(http, "team", file=team_file(tmp_path, {"a": {"agent": "echoes"}}))
    assert not client.runs()
    assert start(http, "change", **change, repo="repo") == "started"


def test_an_upload_stays_in_its_batch_and_within_the_limits(serve, client, monkeypatch):
    http = serve()
    for name in ("%2e%2e/%2e%2e/x", ".git/config", "a%5Cb", "a//b", "x" * 300):
        assert send(http, name).status_code == 409
    assert http.put("/uploads/tokens/x", content="x").status_code == 409
    assert send(http, "big.txt", b"x" * 11_000_000).status_code == 200
    assert "sent already" in send(http, "big.txt").json()["error"]
    monkeypatch.setattr(uploads, "FILE_BYTES", 10)
    for content in (b"x" * 11, iter([b"x" * 6] * 2)):
        assert send(http, "more.txt", content).status_code == 413
    assert [path.name for path in (client.home / "uploads").rglob("*") if path.is_file()] == ["big.txt"]


def test_uploads_are_pruned_only_when_no_run_has_them(serve, client):
    http = serve()
    start(http, "research", question="Why?", sources=send(http, "terms.txt").json()["source"])
    for batch in ("a" * 16, "b" * 16):
        http.put(f"/uploads/{batch}/x.txt", content="x")
    for batch in (BATCH, "a" * 16):
        os.utime(client.home / "uploads" / batch, (0, 0))
    asyncio.run(client.prune(30))
    assert sorted(path.name for path in (client.home / "uploads").iterdir()) == [BATCH, "b" * 16]


def test_a_person_acts_under_their_name_and_cannot_widen_the_servers_rule(serve, client):
    http = serve(options={"approver": ["Legal", "Finance"]})
    http.headers["Authorization"] = f"Bearer {People(client.home).add('Sales')}"
    fields = {"question": "Why?", "sources": send(http, "terms.txt").json()["source"]}
    assert "Sales cannot approve" in start(http, "research", "Sales", **fields)
    twice = [http.post("/new/research", json={"fields": fields, "key": "k"}).json()["run"] for _ in range(2)]
    assert twice[0] == twice[1]
    asyncio.run(client.drive("last"))
    run = client.get("last")
    decision = {"verdict": "approved", "id": run.pending[0].id, "digest": run.pending[0].digest}
    refusal = http.post("/runs/last/decide", json=decision).json()["error"]
    assert (run.started_by, refusal) == ("Sales", "Only Legal or Finance can approve this. You are Sales.")
    assert http.post("/people", json={"name": "Legal"}).status_code == http.get("/people").status_code == 403


def test_a_page_that_is_drawn_again_names_a_source_that_has_changed(serve, client, tmp_path):
    (terms := tmp_path / "terms.txt").write_text("Refunds take 30 days.")
    asyncio.run(client.drive(asyncio.run(client.create("research", {"question": "Refunds?", "sources": [str(terms)]}))))
    http = serve()
    assert "has changed since" not in http.get("/runs/last").text
    terms.write_text("Refunds take 31 days.")
    assert "has changed since" in http.get("/runs/last").text


def test_the_demo_offers_no_edit_that_must_fail_and_each_result_can_be_taken_away(serve, client, tmp_path):
    assert CliRunner().invoke(build(["demo"]), ["demo", "--out", str(tmp_path / "report.html")]).exit_code == 3
    http, run = serve(), client.get("last")
    assert run.content.startswith("# Stage `research`\n") and "Conflict" in run.content
    assert ">Approve<" in (page := http.get("/runs/last").text) and ">Edit</button>" not in page
    assert http.get("/runs/last/files/memo.md").text.startswith("## Ask before you buy")
    assert "<b>completed</b>" in (log := http.get("/runs/last/work").text) and "<b>verified</b>" not in log


@pytest.mark.parametrize("out", [None, "note.md"])
def test_a_closing_note_is_offered_for_editing_only_if_it_is_published(client, tmp_path, out):
    team = team_file(tmp_path, {"a": {"agent": "echoes"}}, publish={"file": "a.txt"})
    fields = {"goal": "Run crew, and write a note", "teams": [team], "out": out and str(tmp_path / out)}
    asyncio.run(client.drive(asyncio.run(client.create("do", fields))))
    run = client.get("last")
    assert run.offers_edit(run.pending[0]) == bool(out)
    with nullcontext() if out else pytest.raises(BadInput, match="An edit can change only"):
        asyncio.run(client.decide(run.run, "edited", f"{run.content}\nMore."))


def test_a_form_names_its_units_and_its_own_labels(serve, tmp_path):
    page = serve(roots=(tmp_path,), commands=(COMMAND,)).get("/new/debug").text
    assert "Timeout, in seconds" in page and "Without “Last good commit”" in page


def test_a_chat_is_its_persons_alone(serve, client):
    terminals = client.ledger.runs.create("chat", "", "Mine", Place(folder="/"), Options(no_sandbox=True)).id
    sales = {"Authorization": f"Bearer {People(client.home).add('Sales')}"}
    with serve() as http:
        theirs = http.post("/chats", json={"fields": {"text": ["/back"]}}, headers=sales).json()["goto"]
        pages = [http.get(path, headers=who) for path in (f"/chats/{terminals}", theirs) for who in ({}, sales)]
        assert [page.status_code for page in pages] == [200, 404, 404, 200]
        assert http.post(f"/chats/{terminals}", json={"fields": {"text": ["Hi"]}}, headers=sales).status_code == 409


def test_a_ticket_opens_one_file_for_as_long_as_its_link_lasts(serve, client):
    run = client.ledger.runs.create("team", "t", "Q3 / «plan»", Request(), Options())
    client.ledger.runs.deliver(run.id, Delivery(result={"outputs": {}}, content="Words"))
    http, people = serve(), People(client.home)
    del http.headers["Authorization"]
    bearer = {"Authorization": f"Bearer {people.add('Sales')}"}
    url = http.post(f"/runs/{run.id}/files/result.md/ticket", headers=bearer).json()["url"]
    assert http.get(url).text == "Words"
    assert http.get(url).headers["content-disposition"].endswith("q3-plan-draft.md")
    assert http.get(url.replace("/files/result.md", "")).status_code == 401
    people.revoke("Sales")
    assert http.get(url).status_code == 401


@pytest.mark.parametrize(
    ("pasted", "questions"),
    [
        ("Who?\r\n\r\nWhy?\r\nWho?", ["Who?", "Why?"]),
        ("Who?\tWhy?\r\n", ["Who?", "Why?"]),
        ('Q1\t"Who ""signs""\nit?"\nQ2\tWhy?', ['Who "signs" it?', "Why?"]),
        ("Question\tRemark\nWho?\tA much longer remark", ["Who?"]),
        ('"Force majeure" defined?\n谁？', ['"Force majeure" defined?', "谁？"]),
    ],
)
def test_questions_are_read_from_what_is_pasted(pasted, questions):
    assert read_questions(pasted) == questions


def test_the_list_is_grouped_by_need_paged_and_searched(client):
    runs, ids = client.ledger.runs, []
    for number in range(6):
        ids.append((run := runs.create("research", "research", f"Étude {number}", Request(), Options())).id)
        runs.claim(run.id)
        if number < 4:
            client.ledger.pauses.ask(run, Ask(kind="question", slot="q", summary="Which?"))
        if number < 3:
            runs.park(run.id)
    runs.end(ids[5], "done")
    listing = Listing(client.ledger)

    def page(*query):
        entries, total = listing.page(*query)
        return [ids.index(entry.run.id) for entry in entries], total

    assert [page(group, 2) for group in ("waiting", "running", "ended")] == [([3, 2], 4), ([4], 1), ([5], 1)]
    assert page("waiting", 2, f"éTUDE {ids[0]}") == ([0], 1)
    assert [listing.next_waiting(runs.get(ids[at])) for at in (2, 0, 5)] == [(ids[1], 3), (ids[3], 3), (ids[3], 4)]

"""Deciding, revising, forking and pruning, and what each leaves alone."""

import asyncio
import json

import pytest

from signoff.state.errors import BadInput
from tests.support.cli import Receiver
from tests.support.model_server import ModelServer
from tests.support.teams import says, statuses

CHAIN = {"a": {"inputs": {"say": "one"}}, "b": {"needs": ["a"]}, "c": {}}
ECHO_FEEDBACK = {"inputs": {"code": "inputs['say'] = ' '.join(['draft', *task['feedback']])"}}


def test_a_failure_skips_its_dependents_and_the_rest_goes_on(desk):
    run = desk.run({"a": {"inputs": {"code": "sys.exit(3)"}, "retries": 2}, "b": {"needs": "a"}, "c": {}})
    assert (run.status, statuses(run)) == ("partial", {"a": "failed", "b": "skipped", "c": "verified"})
    assert (run.tasks[0].attempts, run.result["outputs"]) == (3, {"c": "c"})
    assert "exited with 3" in run.gaps[0]


def test_a_task_starts_as_soon_as_its_own_needs_are_verified(desk):
    run = desk.run(
        {"slow": {"inputs": {"wait": "go"}}, "a": {}, "b": {"needs": "a", "inputs": {"code": "Path('go').touch()"}}}
    )
    assert run.status == "done"


def test_a_blocked_task_asks_while_its_sibling_goes_on(desk):
    code = "task['answers'] or (print(json.dumps(dict(status='blocked', questions=['Which?']))), sys.exit())"
    run = desk.run({"a": {"inputs": {"code": code}}, "b": {}})
    assert (statuses(run), run.pending[0].kind) == ({"a": "waiting", "b": "verified"}, "question")
    with pytest.raises(BadInput, match="signoff answer"):
        desk.decide("approved")
    assert desk.decide("answered", "This").status == "done"
    assert desk.calls("a")[1]["answers"] == [{"question": "Which?", "answer": "This"}]


def test_partial_work_is_kept_but_not_built_on(desk):
    run = desk.run(
        {"a": says(status="partial", output="half"), "b": {"needs": "a"}, "c": {"needs": "a", "tolerant": True}}
    )
    assert statuses(run) == {"a": "partial", "b": "skipped", "c": "verified"}


def test_gates_are_settled_one_by_one(desk):
    run = desk.run({"a": {"approve": True}, "b": {"approve": True}, "c": {"needs": "b"}})
    assert desk.calls() == [] and len(run.pending) == 2
    with pytest.raises(BadInput, match="--id"):
        desk.decide("approved")
    desk.decide("edited", '{"inputs": {"say": "mine"}}', id="a")
    with pytest.raises(BadInput, match="digest"):
        desk.decide("approved", id="a", digest=run.pending[0].digest)
    desk.decide("approved", id="a")
    run = desk.decide("rejected", "no")
    assert (run.status, run.result["outputs"], statuses(run)["c"]) == ("partial", {"a": "mine"}, "skipped")


def test_redo_at_a_gate_goes_back_to_the_task_before_it(desk):
    desk.run({"draft": ECHO_FEEDBACK, "send": {"needs": "draft", "approve": True}})
    assert "draft shorter" in desk.decide("redo", "shorter").pending[0].content
    desk.decide("approved")
    assert desk.calls("send")[0]["needs"] == {"draft": "draft shorter"}


@pytest.mark.parametrize("step", [ECHO_FEEDBACK, ECHO_FEEDBACK | {"repeat": {"max": 1}}])
def test_redo_of_the_result_reopens_only_its_author(desk, tmp_path, step):
    desk.run({"facts": {}, "draft": step | {"needs": "facts"}}, publish={"file": "out.md"})
    desk.decide("redo", "shorter")
    desk.decide("approved")
    assert ((tmp_path / "out.md").read_text(), len(desk.calls("facts"))) == ("draft shorter\n", 1)


def test_an_edit_voids_the_digest_and_is_what_is_published(desk, tmp_path):
    with Receiver() as receiver:
        seen = desk.run({"a": {}}, publish={"file": "out.json", "webhook": receiver.url}).pending[0].digest
        with pytest.raises(BadInput, match="not valid JSON"):
            desk.decide("edited", '{"outputs": ')
        assert desk.decide("edited", '{"outputs": {"a": "mine"}}').status == "waiting"
        with pytest.raises(BadInput, match="digest"):
            desk.decide("approved", digest=seen)
        desk.decide("approved")
        with pytest.raises(BadInput, match="Nothing is pending"):
            desk.decide("edited", "too late")
    written = json.loads((tmp_path / "out.json").read_text())
    assert [written] == [message["body"]["result"] for message in receiver.received] == [{"outputs": {"a": "mine"}}]


def test_reject_publishes_nothing(desk, tmp_path):
    desk.run({"a": {}}, publish={"file": "out.md"})
    run = desk.decide("rejected")
    assert (run.status, run.effects[0].state, (tmp_path / "out.md").exists()) == ("rejected", "dropped", False)


def test_gaps_and_secrets_stand_beside_the_content(desk):
    tasks = {"a": {"inputs": {"say": "ghp_" + "a1B2c3D4e5" * 4}}, "b": {"inputs": {"code": "sys.exit(1)"}}}
    notes = desk.run(tasks, publish={"file": "out.md"}).pending[0].notes
    assert [note.split(":")[0] for note in notes] == ["Gap", "Looks like a secret"]


def test_a_key_that_a_worker_prints_never_reaches_the_data_folder(desk, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "plain-words-as-a-key-12345")
    code = "inputs['say'] = os.environ['OPENAI_API_KEY']; print(inputs['say'], file=sys.stderr)"
    assert desk.run({"a": {"inputs": {"code": code}}, "b": {"needs": "a"}}).status == "done"
    assert not any(key.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_yes_is_recorded_as_policy(desk):
    assert desk.run({"a": {"approve": True}}, options={"yes": True}, publish={"file": "out.md"}).status == "done"
    assert [e.data["by"] for e in desk.client.trace("last").events if e.kind == "decided"] == ["policy (--yes)"] * 2


def test_revise_reopens_only_what_reads_the_new_input_and_voids_the_approval(desk):
    stale = desk.run(CHAIN, publish={"file": "out.json"}).pending[0]
    run = desk.then(desk.client.revise("last", {"inputs": {"say": "two"}}))
    assert (run.revision, desk.called()) == (2, ["a", "a", "b", "b", "c"])
    assert desk.calls("b")[1]["input_revision"] == 2
    with pytest.raises(BadInput):
        desk.decide("approved", digest=stale.digest)


def test_a_team_file_edited_while_paused_counts_only_after_revise(desk):
    desk.run({"a": {"approve": True, "inputs": {"say": "old"}}}, publish={"file": "out.md"})
    desk.write({"a": {"inputs": {"say": "new"}}}, publish={"file": "out.md"})
    assert desk.decide("approved").result["outputs"] == {"a": "old"}
    assert desk.then(desk.client.revise("last", {})).result["outputs"] == {"a": "new"}


def test_revise_raises_a_spent_budget_and_goes_on(desk):
    with ModelServer(lambda request: "ok") as server:
        tasks, options = {name: {"agent": "m"} for name in "abc"}, {"model": server.model, "base_url": server.url}
        run = desk.run(tasks, {"m": {"instructions": "Work."}}, options | {"max_calls": 2})
        assert (run.status, len(server.requests)) == ("partial", 2)
        run = desk.then(desk.client.revise("last", {}, {"max_calls": 3}))
    assert (run.status, len(server.requests), run.budget["calls"].used) == ("done", 3, 3)


def test_the_deadline_stops_work_and_names_the_way_on(desk):
    run = desk.run({"a": {"inputs": {"wait": "never"}}, "b": {}}, options={"deadline": 1.5, "concurrency": 1})
    assert statuses(run) == {"a": "failed", "b": "failed"}
    assert "--deadline" in run.gaps[1] and desk.calls("b") == []


def test_fork_reuses_work_and_never_an_approval(desk):
    first = desk.run(CHAIN, options={"yes": True}, publish={"file": "out.json"})
    fork = desk.then(desk.client.fork("last", {}))
    assert (first.status, fork.status, fork.forked_from) == ("done", "waiting", first.run)
    assert (fork.result, desk.called()) == (first.result, ["a", "b", "c"])


def test_prune_keeps_what_waits_and_what_a_fork_shares(desk):
    first = desk.run(CHAIN, options={"yes": True}, publish={"file": "out.json"})
    desk.then(desk.client.fork("last", {}))
    assert asyncio.run(desk.client.prune(1)) == []
    assert asyncio.run(desk.client.prune(0)) == [first.run]
    assert desk.decide("approved").result == first.result
    asyncio.run(desk.client.prune(0))
    assert desk.client.ledger.db.all("SELECT hash FROM artifacts") == []


def test_the_trace_names_the_critical_path(desk):
    desk.run(
        {
            "a": {},
            "b": {"needs": "a", "inputs": {"wait": "go"}},
            "c": {"inputs": {"code": "Path('go').touch()"}},
            "d": {"needs": "b"},
        }
    )
    assert desk.client.trace("last").critical_path == ["a", "b", "d"]
    assert [e.data["needs"] for e in desk.client.trace("last", "d").events if e.kind == "context"] == [{"b": "b"}]


@pytest.mark.parametrize(
    ("answer", "sent", "state", "status"),
    [("arrived", 1, "confirmed", "done"), ("resend", 2, "confirmed", "done"), ("drop", 1, "dropped", "partial")],
)
def test_a_lost_reply_is_reconciled_by_a_person(desk, answer, sent, state, status):
    with Receiver(None) as receiver:
        run = desk.run({"a": {}}, options={"yes": True}, publish={"webhook": receiver.url})
        assert (run.pending[0].kind, run.effects[0].state) == ("reconcile", "submitted")
        with pytest.raises(BadInput, match="choices"):
            desk.decide("answered", "maybe")
        run = desk.decide("answered", answer)
    assert (len(receiver.received), run.effects[0].state, run.status) == (sent, state, status)


def test_a_lost_reply_is_resent_under_the_same_key_where_that_is_honoured(desk):
    with Receiver(None, 503) as receiver:
        run = desk.run({"a": {}}, options={"yes": True}, publish={"webhook": receiver.url, "idempotent": True})
    assert (run.status, [message["key"] for message in receiver.received]) == ("done", [run.effects[0].key] * 3)


def test_a_refused_webhook_fails_the_run_and_resume_tries_again_without_asking(desk):
    with Receiver(403) as receiver:
        desk.run({"a": {}}, publish={"webhook": receiver.url})
        run = desk.decide("approved")
        assert (run.status, run.effects[0].state) == ("failed", "approved") and "403" in run.error
        asyncio.run(desk.client.drive(desk.client.retry("last")))
    assert (desk.client.get("last").status, len(receiver.received), desk.called()) == ("done", 2, ["a"])


def test_a_gated_task_that_is_sent_back_asks_again_before_it_acts_again(desk):
    desk.run({"deploy": {"approve": True}}, publish={"file": "out.md"})
    desk.decide("approved")
    assert desk.decide("redo", "once more").pending[0].task == "deploy"
    assert desk.called() == ["deploy"]


def test_a_cancelled_run_can_be_forked_but_not_revised(desk):
    desk.run({"a": {}}, publish={"file": "out.md"})
    asyncio.run(desk.client.cancel("last"))
    with pytest.raises(BadInput, match="signoff fork"):
        desk.then(desk.client.revise("last", {}))
    assert (desk.then(desk.client.fork("last", {})).status, desk.called()) == ("waiting", ["a"])


def test_a_view_of_a_run_that_ends_meanwhile_has_its_error(desk):
    ledger = desk.client.ledger
    id = asyncio.run(desk.client.create("team", {"file": str(desk.write({"a": {}}))}))
    stale = ledger.runs.claim(id)
    ledger.runs.end(id, "failed", "The disk broke.")
    view = ledger.views.run(stale)
    assert (view.status, view.error) == ("failed", "The disk broke.")

"""`signoff serve` in one process, and the A2A SDK's own client in this one."""

import asyncio
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from a2a import types as wire
from a2a.client import A2AClientError, ClientConfig, create_client
from a2a.helpers import get_data_parts, get_message_text, new_data_part
from a2a.utils import errors

from signoff.api.client import Client
from tests.support.cli import until
from tests.support.serving import Server, team_file

State = wire.TaskState


class Caller:
    """The SDK's client, one request at a time."""

    def __init__(self, server, home, binding="JSONRPC"):
        self.url, self.binding, self.token = server.url, binding, (home / "tokens" / "a2a").read_text()

    def call(self, method, request, each=lambda event: None, **config):
        async def main():
            async with httpx.AsyncClient(headers={"Authorization": f"Bearer {self.token}"}, timeout=120) as http:
                settings = ClientConfig(httpx_client=http, supported_protocol_bindings=[self.binding], **config)
                reply = getattr(await create_client(self.url, settings), method)(request)
                return await reply if asyncio.iscoroutine(reply) else [each(event) or event async for event in reply]

        return asyncio.run(main())

    def send(self, *parts, wait=True, **fields):
        return self.call("send_message", message(*parts, **fields), streaming=False, polling=not wait)[0].task

    def get(self, id):
        return self.call("get_task", wire.GetTaskRequest(id=id))


def message(*parts, message_id=None, **fields):
    parts = [wire.Part(text=part) if isinstance(part, str) else new_data_part(part) for part in parts]
    id = message_id or str(uuid.uuid4())
    return wire.SendMessageRequest(message=wire.Message(message_id=id, role="ROLE_USER", parts=parts, **fields))


def result(task):
    return get_data_parts(task.artifacts[0].parts)[0]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root, home = tmp_path_factory.mktemp("root"), tmp_path_factory.mktemp("home")
    (root / "terms.md").write_text("# Terms\n\nRefunds are paid within 30 days.\n")
    teams = [team_file(root, {"a": {"agent": agent}}, name=agent) for agent in ("asks", "waits", "echoes")]
    with pytest.MonkeyPatch.context() as patch:
        for name in ("SIGNOFF_DB", "SIGNOFF_MODEL", "SIGNOFF_NOTIFY", "SIGNOFF_A2A_TOKEN"):
            patch.delenv(name, raising=False)
        patch.setenv("SIGNOFF_HOME", str(home))
        patch.setenv("SIGNOFF_ENCODER", "off")
        with Server(
            "--root", root, "--caller", "billing", *(word for team in teams for word in ("--team", team))
        ) as server:
            server.root, server.home, server.client = root, home, Client(home)
            yield server


@pytest.fixture
def caller(site):
    return Caller(site, site.home)


def test_the_card_is_public_and_the_rest_needs_the_callers_token(site, caller):
    card = httpx.get(f"{site.url}/.well-known/agent-card.json").json()
    assert [skill["id"] for skill in card["skills"]] == ["asks", "waits", "echoes", "research", "debug", "change", "do"]
    assert str(site.root) not in str(card) and "\n- sources: " in card["skills"][3]["description"]
    caller.token = site.token
    with pytest.raises(A2AClientError, match="401"):
        caller.send("hello")


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
def test_research_streams_to_an_approval_that_only_the_operator_can_give(site, binding):
    caller = Caller(site, site.home, binding)
    first, *updates = caller.call("send_message", message("When are refunds paid?", metadata={"skill": "research"}))
    assert first.task.status.state == State.TASK_STATE_WORKING
    [artifact] = [update.artifact_update.artifact for update in updates if update.HasField("artifact_update")]
    assert "30 days" in get_data_parts(artifact.parts)[0]["cells"][0]["evidence"][0]["quote"]
    status, id = updates[-1].status_update.status, first.task.id
    assert status.state == State.TASK_STATE_INPUT_REQUIRED
    [item] = get_data_parts(status.message.parts)[0]["pending"]
    for reply in ("approve", {"verdict": "approved", "digest": item["digest"]}, {"verdict": "edited", "text": "x"}):
        with pytest.raises(errors.InvalidParamsError, match="--allow approve"):
            caller.send(reply, task_id=id)

    def approve(event):
        if event.HasField("task"):
            site.request(
                "POST", f"/runs/{id}/decide", json={"verdict": "approved", "id": item["id"], "digest": item["digest"]}
            )

    events = caller.call("subscribe", wire.SubscribeToTaskRequest(id=id), approve)
    assert events[-1].status_update.status.state == State.TASK_STATE_COMPLETED
    assert events[-1].status_update.metadata["status"] == "done"
    with pytest.raises(errors.UnsupportedOperationError):
        caller.call("subscribe", wire.SubscribeToTaskRequest(id=id))


def test_a_question_is_answered_and_repeated_messages_count_once(caller):
    task = caller.send("Paint it", message_id="first", context_id="ours")
    assert (task.status.state, task.context_id) == (State.TASK_STATE_INPUT_REQUIRED, "ours")
    assert get_message_text(task.status.message) == "Which colour?"
    assert caller.send("Paint it", message_id="first").id == task.id
    with pytest.raises(errors.InvalidParamsError, match="context"):
        caller.send("Red", task_id=task.id, context_id="theirs")
    for _ in range(2):
        task = caller.send("Teal", message_id="second", task_id=task.id)
        assert (task.status.state, result(task)["outputs"]) == (State.TASK_STATE_COMPLETED, {"a": "Teal"})
    assert [sent.message_id for sent in task.history] == ["first", "second"]
    with pytest.raises(errors.UnsupportedOperationError):
        caller.send("Red", task_id=task.id)


def test_a_named_caller_has_its_own_token_and_sees_only_its_own_tasks(site, caller):
    billing = Caller(site, site.home)
    billing.token = (site.home / "tokens" / "a2a_billing").read_text()
    theirs, ours = (each.send("Paint it", message_id="the same") for each in (billing, caller))
    assert theirs.id != ours.id and site.client.get(theirs.id).started_by == "a2a:billing"
    assert [task.id for task in billing.call("list_tasks", wire.ListTasksRequest()).tasks] == [theirs.id]
    for stranger, id in ((caller, theirs.id), (billing, ours.id)):
        for method, request in {
            "get_task": wire.GetTaskRequest(id=id),
            "cancel_task": wire.CancelTaskRequest(id=id),
            "send_message": message("Red", task_id=id),
        }.items():
            with pytest.raises(errors.TaskNotFoundError):
                stranger.call(method, request, streaming=False)
    assert result(billing.send("Teal", task_id=theirs.id))["outputs"] == {"a": "Teal"}


def test_cancel_stops_the_run(site, caller):
    id = caller.send({"skill": "waits"}, wait=False).id
    until(lambda: [task for task in site.client.get(id).tasks if task.status == "running"])
    assert caller.call("cancel_task", wire.CancelTaskRequest(id=id)).status.state == State.TASK_STATE_CANCELED
    assert site.client.get(id).status == "cancelled"
    with pytest.raises(errors.TaskNotCancelableError):
        caller.call("cancel_task", wire.CancelTaskRequest(id=id))


def test_tasks_are_listed_in_pages_and_the_operators_own_runs_are_not(site, caller):
    ids = [caller.send({"skill": "echoes"}, context_id="paged").id for _ in range(3)]
    first = caller.call("list_tasks", wire.ListTasksRequest(context_id="paged", page_size=2))
    rest = caller.call("list_tasks", wire.ListTasksRequest(context_id="paged", page_token=first.next_page_token))
    assert [task.id for task in [*first.tasks, *rest.tasks]] == ids[::-1]
    assert (first.total_size, rest.next_page_token, list(first.tasks[0].artifacts)) == (3, "", [])
    private = asyncio.run(site.client.create("team", {"file": str(site.root / "asks.yaml")}))
    assert private not in [task.id for task in caller.call("list_tasks", wire.ListTasksRequest()).tasks]
    for id in (private, "last", ids[0][:5]):
        with pytest.raises(errors.TaskNotFoundError):
            caller.get(id)


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ({"skill": "reserch"}, "Did you mean 'research'"),
        ({"skill": "research", "sources": ["../x.md"]}, "--root"),
        ({"skill": "research", "options": {"yes": True}}, "--allow approve"),
        ({"skill": "research", "options": 3}, "is an object"),
        ({"skill": "change"}, "--allow execute"),
        ([1], "JSON object"),
    ],
)
def test_a_bad_request_is_explained(caller, data, complaint):
    with pytest.raises(errors.InvalidParamsError, match=complaint):
        caller.send("When?", data)


@pytest.mark.parametrize("streaming", [True, False])
def test_ctrl_c_stops_the_server_cleanly_under_a_waiting_caller(tmp_path, home, streaming):
    with ThreadPoolExecutor() as pool, Server("--team", team_file(tmp_path, {"a": {"agent": "waits"}})) as server:
        pool.submit(Caller(server, home).call, "send_message", message("Go"), streaming=streaming)
        until(lambda: [task for run in Client().runs() for task in run.tasks if task.status == "running"])
    assert (server.process.returncode, Client().get("last").status) == (0, "interrupted")


def test_a_caller_is_told_when_its_task_cannot_go_on_and_may_try_again(tmp_path, home):
    with Server("--team", team_file(tmp_path, {"a": {"agent": "echoes"}})) as server:
        caller = Caller(server, home)
        (home / "checkpoints.db").unlink()
        (home / "checkpoints.db").mkdir()
        with pytest.raises(errors.InternalError, match="Cannot save a checkpoint"):
            caller.send("Go", message_id="m")
        page = httpx.get(f"{server.url}/runs/last?token={(home / 'tokens/inbox').read_text()}", follow_redirects=True)
        assert "Cannot save a checkpoint" in page.text
        (home / "checkpoints.db").rmdir()
        assert caller.send("Go", message_id="m").status.state == State.TASK_STATE_COMPLETED


def test_a_task_is_taken_up_when_the_server_before_lets_go_of_it(tmp_path, home):
    team = team_file(tmp_path, {"a": {"agent": "waits"}})
    with Server("--team", team) as old:
        id = Caller(old, home).send("Go", wait=False).id
        until(lambda: [task for task in Client().get(id).tasks if task.status == "running"])
        with Server("--team", team) as new:
            assert Caller(new, home).get(id).status.state == State.TASK_STATE_WORKING
            time.sleep(0.5)  # for it to find the run taken
            old.process.kill()
            (tmp_path / "go").touch()
            until(lambda: Client().get(id).status == "done", 30)


def test_a_task_outlives_a_killed_server_and_a_granted_caller_approves_it(tmp_path, home):
    team = team_file(tmp_path, {"a": {"agent": "waits"}}, publish={"file": "out.txt"})
    with Server("--team", team) as server:
        id = Caller(server, home).send("Go", message_id="m", wait=False).id
        until(lambda: [task for task in Client().get(id).tasks if task.status == "running"])
        server.process.kill()
    (tmp_path / "go").touch()
    with Server("--team", team, "--allow", "approve") as server:
        caller, client = Caller(server, home), Client()
        until(lambda: client.get(id).status not in ("running", "interrupted"))  # with no request to prod it
        assert client.get(id).status == "waiting", client.get(id).error
        [item] = client.get(id).pending
        assert caller.send("Go", message_id="m").id == id
        for reply in ({"verdict": "approved"}, {"verdict": "approved", "digest": "0" * 64}):
            with pytest.raises(errors.InvalidParamsError, match="digest"):
                caller.send(reply, task_id=id)
        task = caller.send({"verdict": "approved", "digest": item.digest}, task_id=id)
    assert task.status.state == State.TASK_STATE_COMPLETED
    assert "went" in (tmp_path / "out.txt").read_text()
    assert "A2A caller" in Client().ledger.pauses.all(id)[0].decider

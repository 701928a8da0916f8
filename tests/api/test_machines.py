"""Real workers and drivers on a real PostgreSQL, killed and frozen for real."""

import asyncio
import json
import math
import signal
import threading
from contextlib import closing, suppress
from typing import TypedDict

import psutil
import pytest
from langgraph.graph import START, StateGraph
from procrastinate.schema import SchemaManager

from signoff.agents.context import Ticket
from signoff.api.client import Client
from signoff.runtime.machines.queue import Offer, Queue
from signoff.state.errors import Elsewhere
from tests.support.cli import Receiver, signoff, until
from tests.support.forks import Fork
from tests.support.ledgers import race, winners
from tests.support.model_server import ModelServer, call

AGENT = 'echo "$$ $PPID" >> "$1.started"; while [ ! -e "$1.go" ]; do sleep 0.05; done; echo "$PPID"'
"""Notes its own and its worker's process id, waits to be let go, and gives the worker's id as its output."""


class Cluster:
    def __init__(self, folder):
        self.folder, self.client, self.processes, self.drivers = folder, Client(), [], []
        self.ledger, self.queue = self.client.ledger, Queue(self.client.ledger.db)
        self.queue.install()

    def team(self, *ids, held=True, **team):
        agents = {id: {"command": ["sh", "-c", AGENT, "sh", id]} for id in ids}
        team = {"name": "test", "agents": agents, "tasks": {id: {"agent": id} for id in ids}} | team
        (self.folder / "team.yaml").write_text(json.dumps(team))
        if not held:
            self.let_go(*ids)
        return self.folder / "team.yaml"

    def create(self, team, **options):
        return asyncio.run(self.client.create("team", {"file": str(team)}, options))

    def drive(self, run):
        """In the background. The function that it returns waits for the run to pause or end."""

        def drive():
            with closing(Client()) as client:
                asyncio.run(client.drive(run))

        def result():
            driver.join(120)
            return self.client.get(run)

        (driver := threading.Thread(target=drive, daemon=True)).start()
        self.drivers.append(driver)
        return result

    def spawn(self, *args, cwd=None):
        self.processes.append(Fork(*args, cwd=cwd or self.folder))
        return self.processes[-1]

    def worker(self, *args, **options):
        worker = self.spawn("worker", *args, **options)
        until(lambda: any(offer.name.endswith(f":{worker.pid}") for offer in self.queue.offers()))
        return worker

    def started(self, id, times=1):
        """Each start of the task's command: its process id, and its worker's."""
        file = self.folder / f"{id}.started"
        until(lambda: file.exists() and file.read_text().count("\n") >= times)
        return [tuple(map(int, line.split())) for line in file.read_text().splitlines()]

    def let_go(self, *ids):
        for id in ids:
            (self.folder / f"{id}.go").touch()

    def outcomes(self, task):
        return [attempt.outcome for attempt in self.client.trace("last", task).tasks[0].history]

    def events(self, kind):
        return [event for event in self.client.trace("last").events if event.kind == kind]

    def becomes(self, status):
        until(lambda: self.client.get("last").status == status)


@pytest.fixture
def cluster(postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("SIGNOFF_STALL_SECONDS", "4")
    (folder := tmp_path.resolve() / "teams").mkdir()
    yield (cluster := Cluster(folder))
    for process in cluster.processes:
        process.kill()
    for run in cluster.client.summaries():
        if run.status in ("running", "interrupted"):
            asyncio.run(cluster.client.cancel(run.run))
    for driver in cluster.drivers:
        driver.join(120)
    cluster.client.close()
    assert not any("Traceback" in (said := process.communicate()[1]) for process in cluster.processes), said


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def test_a_worker_needs_a_database():
    assert "SIGNOFF_DB" in signoff("worker", code=2).stderr


def test_several_processes_may_be_the_first_to_use_a_database(postgres):
    async def first_use():
        with closing(Client()) as client:
            async with client.context() as context:
                return [saved async for saved in context.checkpointer.alist(None)]

    assert winners(race(range(6), lambda _: asyncio.run(first_use()))) == [[]] * 6


def test_a_checkpoint_holds_what_jsonb_cannot(postgres):
    class State(TypedDict):
        text: str
        half: str
        score: float
        steps: int

    graph = StateGraph(State).add_node("count", lambda state: {"steps": 1}).add_edge(START, "count")
    config = {"configurable": {"thread_id": "thread"}}

    async def saved():
        with closing(Client()) as client:
            async with client.context() as context:
                compiled = graph.compile(context.checkpointer)
                await compiled.ainvoke({"text": "a\0b", "half": "a\udc80", "score": math.inf}, config)
                return (await compiled.aget_state(config)).values

    values = asyncio.run(saved())
    assert values.pop("half").startswith("a") and values == {"text": "a\0b", "score": math.inf, "steps": 1}


def test_tasks_wait_for_a_worker_that_fits(cluster, tmp_path, home):
    (elsewhere := tmp_path / "teams-too").mkdir()
    cluster.worker(cwd=elsewhere)
    picky = cluster.worker("--agent", "a", "--folder", tmp_path, cwd=elsewhere)
    result = cluster.drive(cluster.create(cluster.team("a", "b", held=False)))
    [note] = until(lambda: cluster.events("note"))
    assert f"'b', so they wait. Start one: `signoff worker` in {cluster.folder}" in note.data["text"]
    assert [offer["agents"] for offer in json.loads(Fork("worker", "--list", "--json").communicate()[0])] == [[], ["a"]]
    fitting = cluster.worker("--agent", "b")
    assert {id: int(pid) for id, pid in result().result["outputs"].items()} == {"a": picky.pid, "b": fitting.pid}
    assert not list(home.glob("*.db"))


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_lost_workers_task_moves_on_without_its_orphan(cluster, blow):
    first = cluster.worker()
    result = cluster.drive(cluster.create(cluster.team("a")))
    cluster.started("a")
    second = cluster.worker()
    first.send_signal(blow)
    (orphan, _), (successor, _) = cluster.started("a", 2)
    assert not is_alive(orphan)
    if blow == signal.SIGSTOP:
        first.send_signal(signal.SIGCONT)
        until(lambda: cluster.events("dropped"))
    assert is_alive(successor)
    cluster.let_go("a")
    assert int(result().result["outputs"]["a"]) == second.pid
    assert cluster.outcomes("a") == ["lost", "verified"]


def test_a_dead_drivers_run_is_taken_over_and_nothing_runs_twice(cluster):
    cluster.worker()
    with Receiver() as receiver:
        driver = cluster.spawn("run", cluster.team("a", "b", publish={"webhook": receiver.url}), "--yes")
        [(command, _)] = cluster.started("a")
        driver.kill()
        cluster.becomes("interrupted")
        left = cluster.client.get("last").updated
        until(lambda: cluster.client.get("last").updated > left)  # the worker has claimed it
        assert is_alive(command)
        cluster.let_go("a", "b")
        cluster.becomes("done")
    assert (cluster.outcomes("a"), cluster.outcomes("b"), len(receiver.received)) == (["verified"], ["verified"], 1)


def test_a_run_that_a_person_stopped_stays_stopped(cluster):
    worker = cluster.worker()
    driver = cluster.spawn("run", cluster.team("a", "b"))
    cluster.started("a")
    driver.send_signal(signal.SIGINT)
    assert driver.wait() == 130
    stopped = cluster.client.get("last").run
    cluster.let_go("a", "b")
    cluster.create(cluster.team("c", held=False))
    cluster.becomes("done")  # a later run with no driver has been taken over
    run = cluster.client.get(stopped)
    assert (run.status, [task.status for task in run.tasks]) == ("interrupted", ["verified", "pending"])
    assert int(cluster.drive(stopped)().result["outputs"]["b"]) == worker.pid


def test_drivers_and_workers_carry_on_through_a_restart(cluster, postgres):
    worker = cluster.worker()
    result = cluster.drive(cluster.create(cluster.team("a", "b")))
    cluster.started("a")
    postgres.stop()
    cluster.let_go("a", "b")
    postgres.start()
    assert result().status == "done"
    assert (cluster.outcomes("a"), cluster.outcomes("b"), worker.returncode) == (["verified"], ["verified"], None)


def test_a_worker_stops_a_cancelled_attempt_and_prune_leaves_nothing(cluster):
    cluster.worker()
    driver = cluster.spawn("run", cluster.team("a"))
    [(command, _)] = cluster.started("a")
    driver.kill()
    run = cluster.client.get("last").run
    cluster.ledger.runs.end(run, "cancelled")  # as from another machine: no process is killed
    until(lambda: not is_alive(command) and not cluster.queue.entries())
    assert asyncio.run(cluster.client.prune(0))
    for table in ("checkpoints", "checkpoint_writes", "artifacts", "tasks"):
        assert not cluster.ledger.db.all(f"SELECT 1 FROM {table}")


def test_one_signal_lets_a_worker_finish_and_a_second_gives_its_task_back(cluster):
    patient, hurried = cluster.worker("--agent", "a"), cluster.worker("--agent", "b")
    cluster.drive(cluster.create(cluster.team("a", "b")))
    for worker, id in ((patient, "a"), (hurried, "b")):
        cluster.started(id)
        worker.terminate()
        assert any("Finishing" in line for line in worker.stderr)
    hurried.terminate()
    cluster.let_go("a")
    assert (patient.wait(), hurried.wait(), cluster.queue.offers()) == (0, 0, [])
    until(lambda: cluster.outcomes("b") == ["lost"])
    assert cluster.outcomes("a") == ["verified"]


def test_budgets_and_approvals_hold_across_machines(cluster, tmp_path):
    tools = {"send": {"command": ["sh", "-c", "echo sent >> sent"], "effect": True, "description": "Send it."}}
    agents = {id: {"instructions": "Send it.", "tools": ["send"], "retries": 0} for id in ("first", "second")}
    with ModelServer(lambda request: "Sent." if request.step else call("send")) as server:
        for id in agents:
            cluster.worker("--agent", id)
        team = cluster.team("first", "second", agents=agents, tools=tools)
        run = cluster.create(team, model=server.model, base_url=server.url, max_calls=3)
        pending = cluster.drive(run)().pending
        assert (len(pending), (cluster.folder / "sent").exists()) == (2, False)
        with closing(Client(tmp_path / "another-home")) as other:
            for item in pending:
                asyncio.run(other.decide(run, "approved", id=item.id))
        cluster.becomes("partial")
    assert (len(server.requests), (cluster.folder / "sent").read_text()) == (3, "sent\nsent\n")
    assert sorted(task.status for task in cluster.client.get(run).tasks) == ["failed", "verified"]


def test_a_run_stays_with_the_machine_that_has_its_files(cluster, monkeypatch):
    (cluster.folder / "terms.txt").write_text("The notice period is 30 days.")
    fields = {"question": "What is the notice period?", "sources": [str(cluster.folder / "terms.txt")]}
    with monkeypatch.context() as patch:
        patch.setattr("socket.gethostname", lambda: "another-machine")
        run = asyncio.run(cluster.client.create("research", fields | {"out": str(cluster.folder / "report.md")}))
        assert cluster.drive(run)().status == "waiting"
    asyncio.run(cluster.client.decide(run, "approved"))
    with closing(Client(cluster.folder / "its-own-home")) as other, pytest.raises(Elsewhere, match="another-machine"):
        asyncio.run(other.drive(run))
    cluster.worker()
    cluster.create(cluster.team("a", held=False))
    cluster.becomes("done")
    assert not (cluster.folder / "report.md").exists()
    monkeypatch.setattr("socket.gethostname", lambda: "another-machine")
    assert cluster.drive(run)().status == "done"
    assert "30 days" in (cluster.folder / "report.md").read_text()


def test_a_queue_that_the_first_release_installed_keeps_its_jobs(postgres):
    client = Client()
    queue = Queue(client.ledger.db)
    offers = "CREATE TABLE offers (worker BIGINT PRIMARY KEY REFERENCES procrastinate_workers, offer JSONB)"
    queue.db.execute(f"{SchemaManager.get_schema()}; {offers}")
    entry = queue.put(Ticket(run="r", task="a", revision=1, agent="w", queued=0, fence=0), "/team")
    queue.install()
    worker = queue.enrol(Offer(name="w", folders=["/team"]))
    assert asyncio.run(queue.take(worker, list(queue.waiting()))) == entry
    assert queue.states([entry.id]) == {entry.id: "doing"}
    queue.leave(worker)
    assert queue.states([entry.id]) == {entry.id: "stalled"}
    for _ in range(2):
        queue.remove(entry.id)
    assert not queue.entries()
    client.close()

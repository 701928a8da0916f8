"""Starts each task the moment that its needs have ended. It keeps no state that the ledger does not have."""

import asyncio
import time
from collections import Counter, defaultdict, deque
from contextlib import suppress

from signoff.agents.context import Ticket
from signoff.runtime.admission import admit
from signoff.runtime.context import TeamContext
from signoff.runtime.failures import out_of_time
from signoff.runtime.team import team_of
from signoff.state.errors import Fenced
from signoff.state.tasks import GAPS, UNFINISHED, TaskRecord
from signoff.tools.concurrency import wind_up

POLL = 0.1
"""How soon a decision made in another process is noticed."""

Lane = tuple[str | None, str, tuple[str, ...]]
"""A parent, a stage and the agents that may take a task. A lane has one set of limits, so only its head is tried."""


class Scheduler:
    def __init__(self, ctx: TeamContext) -> None:
        self.ctx, self.ledger, self.run = ctx, ctx.ledger, ctx.run.id
        self.flying: dict[str, tuple[asyncio.Task[None], str]] = {}  # attempts under way, each with its agent
        self.busy_agents: Counter[tuple[str, str]] = Counter()  # by stage and name
        self.busy_parents: Counter[str | None] = Counter()
        self.landed: asyncio.Queue[str] = asyncio.Queue()  # attempts that have ended
        self.signals = -1  # changes from outside that `records` reflects
        self.polled = 0.0
        self.records: dict[str, TaskRecord] = {}
        self.blockers: dict[str, set[str]] = {}  # by task: the unfinished ones that it waits for
        self.watchers: dict[str, list[str]] = defaultdict(list)  # the same, the other way round
        self.fresh: deque[str] = deque()  # unblocked, and not yet admitted
        self.lanes: dict[Lane, deque[tuple[str, float]]] = {}  # admitted, with the time of it
        self.asking: set[str] = set()  # waiting for a person
        self.backing_off: set[str] = set()

    async def drain(self) -> None:
        """Return when every task of the stage has ended or waits for a person."""
        try:
            while True:
                self._poll(force=not self.flying)
                self._advance()
                if not (self.flying or self.backing_off):
                    return
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL):
                        self._land(await self.landed.get())
        finally:
            await wind_up(*(flight for flight, _ in self.flying.values()))

    def _poll(self, force: bool) -> None:
        now = time.time()
        if now - self.polled < POLL and not force:
            return
        self.polled = now
        run = self.ledger.runs.get(self.run)
        if run.revision != self.ctx.run.revision or run.status == "cancelled":
            raise Fenced(f"Run {run.id} was revised or cancelled.")
        if run.signals != self.signals:
            self.signals = run.signals
            self._load()
        for id in self.flying:  # a worker times itself out, but a task that no worker has taken does not
            if (cutoff := run.cutoff(self.records[id].task)) and now > cutoff + 1:
                self._expire(id)
                self.flying[id][0].cancel()
        due = {id for id in self.backing_off if self.records[id].not_before <= now}
        self.backing_off -= due
        self.fresh.extend(due)

    def _load(self) -> None:
        old, self.records = (
            self.records,
            {record.id: record for record in self.ledger.tasks.all(self.run, self.ctx.stage.prefix)},
        )
        self.asking = self.ledger.pauses.asking(self.run)
        for collection in (self.blockers, self.watchers, self.fresh, self.lanes, self.backing_off):
            collection.clear()
        for id, (flight, _) in self.flying.items():
            now = self.records.setdefault(id, old[id])
            if now is old[id] or now.status == "cancelled" or (now.status == "pending" and now.epoch > old[id].epoch):
                flight.cancel()
        children = defaultdict(list)
        for record in self.records.values():
            children[record.parent].append(record.id)
        for record in self.records.values():
            if record.id not in self.flying:
                self._watch(record, children[record.id])
        failures = {record.parent: record for record in self.records.values() if record.status in GAPS}
        for record in failures.values():  # a person's rejection ends a task without its landing here
            self._fail_fast(record)

    def _watch(self, record: TaskRecord, children: list[str]) -> None:
        if record.status not in UNFINISHED:
            return
        awaited = [*record.task.needs, *(children if record.status == "waiting" else [])]
        blockers = {
            id for id in awaited if id in self.flying or (id in self.records and self.records[id].status in UNFINISHED)
        }
        self.blockers[record.id] = blockers
        for id in blockers:
            self.watchers[id].append(record.id)
        if not blockers:
            self.fresh.append(record.id)

    def _advance(self) -> None:
        started = True
        while self.fresh or started:
            while self.fresh:
                self._queue(self.records[self.fresh.popleft()])
            started = self._start_next()

    def _queue(self, record: TaskRecord) -> None:
        if record.status not in UNFINISHED or (record.id in self.asking and record.status == "waiting"):
            return
        if record.not_before > time.time():
            self.backing_off.add(record.id)
        elif admit(self.ctx, record):
            agents = (record.task.agent, *record.task.peers)
            lane = (
                record.parent,
                record.stage,
                tuple(agent for agent in agents if agent not in record.avoid) or agents,
            )
            self.lanes.setdefault(lane, deque()).append((record.id, time.time()))
        else:
            self._refresh(record.id)

    def _start_next(self) -> bool:
        """Start the task that has waited longest among those that the limits allow."""
        if len(self.flying) >= self.ctx.options.concurrency:
            return False
        free = [(queue[0][1], lane, agent) for lane, queue in self.lanes.items() if (agent := self._free_agent(lane))]
        if not free:
            return False
        _, lane, agent = min(free, key=lambda choice: choice[0])
        id, queued = self.lanes[lane].popleft()
        if not self.lanes[lane]:
            del self.lanes[lane]
        if (cutoff := self.ctx.run.cutoff(self.records[id].task)) and time.time() >= cutoff:
            self._expire(id)
            self._refresh(id)
            return True
        context, ticket = self.ctx.context, Ticket(self.run, self.ctx.run.revision, id, agent, queued)
        flight = asyncio.ensure_future(context.execute(context, ticket))
        flight.add_done_callback(lambda _: self.landed.put_nowait(id))
        self.flying[id] = flight, agent
        self.busy_agents[lane[1], agent] += 1
        self.busy_parents[lane[0]] += 1
        return True

    def _free_agent(self, lane: Lane) -> str | None:
        parent, stage, agents = lane
        if parent and (width := self.records[parent].task.width) and self.busy_parents[parent] >= width:
            return None
        ctx = self.ctx.of_task(self.records[self.lanes[lane][0][0]])
        room = ((agent, team_of(ctx).capacity(ctx, agent)) for agent in agents)
        return next((agent for agent, limit in room if limit is None or self.busy_agents[stage, agent] < limit), None)

    def _land(self, id: str) -> None:
        flight, agent = self.flying.pop(id)
        self.busy_agents[self.records[id].stage, agent] -= 1
        self.busy_parents[self.records[id].parent] -= 1
        if not flight.cancelled():
            flight.result()
        self._refresh(id)

    def _refresh(self, id: str) -> None:
        record = self.records[id] = self.ledger.tasks.get(self.run, id)
        if record.status in UNFINISHED:
            children = self.ledger.tasks.children(self.run, id) if record.status == "waiting" else []
            unseen = [c for c in children if c.id not in self.flying and self._is_news(c)]
            self.records.update({child.id: child for child in unseen})
            self.asking = self.ledger.pauses.asking(self.run) if record.status == "waiting" else self.asking
            for child in unseen:
                self._watch(child, [])
            return self._watch(record, [child.id for child in children])
        self.blockers.pop(id, None)
        for watcher in self.watchers.pop(id, ()):
            self.blockers[watcher].discard(id)
            if not self.blockers[watcher]:
                self.fresh.append(watcher)
        return self._fail_fast(record)

    def _is_news(self, child: TaskRecord) -> bool:
        return child.id not in self.records or self.records[child.id].epoch != child.epoch

    def _fail_fast(self, failed: TaskRecord) -> None:
        parent = self.records.get(failed.parent or "") if failed.status in GAPS else None
        if not (parent and parent.task.fail_fast and parent.status in UNFINISHED):
            return
        siblings = [r.id for r in self.records.values() if r.parent == failed.parent and r.status in UNFINISHED]
        if siblings:
            with self.ctx.current():
                self.ledger.tasks.close(
                    self.run, siblings, "cancelled", f"'{failed.id}' failed, and its group stops at a failure."
                )
            self._load()

    def _expire(self, id: str) -> None:
        with self.ctx.current():
            self.ledger.tasks.close(self.run, [id], "failed", out_of_time(self.run))

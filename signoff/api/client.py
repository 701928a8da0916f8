"""Every operation on runs. A change is a ledger write that returns at once; `drive` then does the work.

Graphs are imported late, so that reading costs no more than the ledger.
"""

import asyncio
import copy
import getpass
import json
import shutil
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from signoff.agents.model.spec import NO_MODEL, base_url_for, check_model, settled
from signoff.api import cells, decisions, reviewing
from signoff.api.settings import with_defaults
from signoff.api.uploads import Uploads
from signoff.graphs import registry
from signoff.ledger.database import Disconnected, StorageError
from signoff.ledger.home import home as default_home
from signoff.ledger.store import Ledger
from signoff.state.errors import BadInput, explain, explain_path, nearest
from signoff.state.runs import LIVE, Event, Options, RunRecord, Verdict
from signoff.state.stages import RESULT
from signoff.state.tasks import Limits
from signoff.state.views import PendingView, RunSummary, RunView, Trace
from signoff.tools.documents.staleness import stale_sources
from signoff.tools.secrets import redact

if TYPE_CHECKING:
    from signoff.agents.context import Context
    from signoff.runtime.machines.queue import Offer
    from signoff.runtime.machines.worker import Worker

Fields = Mapping[str, Any]
_redact_title = lru_cache(256)(redact)
"""Every transaction reads its run."""


class Client:
    """`run` is an id, a unique prefix or `last`. `options` are flat, named as the flags are: see `options_from`."""

    def __init__(self, home: Path | str | None = None, ledger: Ledger | None = None) -> None:
        self.home = Path(home).expanduser().absolute() if home else default_home()
        self.ledger = ledger or Ledger.open(self.home)
        self.ledger.runs.redact = _redact_title
        self.user = _user()
        """The person whose name is on the runs and decisions that this client makes."""

    def acting_as(self, person: str) -> "Client":
        """This client, for a person whom a server has identified."""
        client = copy.copy(self)
        client.user = person
        return client

    def close(self) -> None:
        self.ledger.db.close()

    def context(self) -> "AbstractAsyncContextManager[Context]":
        """Opens the checkpoint store, and gives what graphs run in."""
        from signoff.runtime.checkpoints import open_context

        return open_context(self.ledger, self.home, registry)

    def worker(self, offer: "Offer", say: Callable[[str], None]) -> "Worker":
        """One of the workers of a ledger on PostgreSQL."""
        from signoff.runtime.checkpoints import STRICT
        from signoff.runtime.machines.executor import shared_context
        from signoff.runtime.machines.worker import Worker

        async def drive(run: str) -> bool:
            with closing(Client(self.home)) as client:
                return await client.drive(run)

        return Worker(shared_context(self.ledger, self.home, registry, STRICT), offer, drive, say)

    def get(self, run: str) -> RunView:
        """An item that waits for approval also names the quoted files that have changed by now."""
        view = self.ledger.views.run(record := self.ledger.runs.find(run))
        if approvals := [item for item in view.pending if item.kind == "approval"]:
            quoted = self.ledger.events.of_kind(view.run, "quoted")
            results = [view.result, *(stage.result for stage in view.stages if stage.result != view.result)]
            stale = dict.fromkeys(note for each in results for note in stale_sources(each, view.created, quoted))
            delivery = self.ledger.runs.delivery(record)
            moved = reviewing.moved_bases(delivery.commits if delivery else ())
            for item in approvals:
                item.notes += [*stale, *([] if item.task else moved)]
        return view

    def runs(self) -> list[RunView]:
        """Newest first, without their results."""
        return [self.ledger.views.run(run, result=False) for run in self.ledger.runs.all()]

    def summaries(self) -> list[RunSummary]:
        return [self.ledger.views.summary(run) for run in self.ledger.runs.all()]

    def trace(self, run: str, task: str | None = None) -> Trace:
        id = self.ledger.runs.find(run).id
        trace = self.ledger.views.trace(id, task)
        if task and not trace.tasks:
            raise BadInput(f"Run {id} has no task '{task}'. {nearest(task, (t.id for t in self.get(id).tasks))}")
        return trace

    def pending(self, run: str, verdict: Verdict, id: str | None, digest: str | None) -> tuple[str, PendingView]:
        """The run's id, and the item that `decide` would settle."""
        record = self.ledger.runs.find(run)
        return record.id, self.ledger.views.pending(
            record.id, decisions.choose(self.ledger, record, verdict, id, digest)
        )

    async def watch(self, run: str, after: int = 0) -> AsyncIterator[Event]:
        """The run's events, from any process, until it pauses, ends or loses its driver."""
        id = self.ledger.runs.find(run).id
        while True:
            status = self.ledger.runs.status(self.ledger.runs.get(id))
            for event in self.ledger.events.since(id, after):
                after = event.seq
                yield event
            if status != "running":
                return
            await asyncio.sleep(0.1)

    async def create(self, kind: str, fields: Fields, options: Fields | None = None, key: str | None = None) -> str:
        """A new run's id. A second call with the same `key` gets the same run."""
        if key and (known := self.ledger.runs.by_key(key)):
            return known.id
        settings = options_from(Options(), with_defaults(options or {}))
        request, settings = await _resolve(kind, None, self._on_a_run(kind, fields), settings, options or {})
        team, title = registry.team(kind), _title(kind, request)
        settings = decisions.started_by(settings, self.user)
        return self.ledger.runs.create(kind, team.name(request) or kind, title, request, settings, key).id

    async def drive(self, run: str) -> bool:
        """Work until the run pauses or ends. False if another process drives it, and so will act on what changed."""
        id = self.ledger.runs.find(run).id
        while self.ledger.runs.get(id).status == "running":  # asked again after unlocking, for a decision just made
            if not (release := await asyncio.to_thread(self.ledger.runs.lock, id)):
                return False
            try:
                from signoff.graphs import supervisor
                from signoff.runtime.driver import drive

                await asyncio.create_task(drive(self.ledger, self.home, id, registry, supervisor.build))
            except Disconnected:
                continue  # the lock went with the session: take it again, and go on from the last checkpoint
            except asyncio.CancelledError:
                with suppress(StorageError):
                    self.ledger.runs.change(id, stopped=1)
                raise
            finally:
                release()
        return True

    def retry(self, run: str) -> str:
        """Make a failed run drivable again. Any other is left as it is."""
        id = self.ledger.runs.find(run).id
        self.ledger.runs.retry(id)
        return id

    async def decide(
        self,
        run: str,
        verdict: Verdict,
        text: str = "",
        *,
        id: str | None = None,
        digest: str | None = None,
        by: str | None = None,
        stage: str | None = None,
    ) -> str:
        """Settle one pending item. `text` is the answer, the reason, or the edited content.

        `stage` is the one that a `redo` goes back to, in place of the last, or whose cells are corrected.
        `by` names a program that decides.
        """
        record = self.ledger.runs.find(run)
        pause, edited = decisions.choose(self.ledger, record, verdict, id, digest), None
        decisions.check_approver(record, pause, verdict, None if by else self.user)
        if verdict == "edited" and not pause.ask.task and (delivery := self.ledger.runs.delivery(record)):
            from signoff.nodes.merge import edit
            from signoff.runtime.context import TeamContext

            if not text.strip():
                raise BadInput("The edit is empty, so nothing changed. To turn the result down, reject it.")
            async with self.context() as context:
                edited = await edit(TeamContext(context, record, user=by or self.user), delivery, text, stage)
        decisions.record(self.ledger, record, pause, verdict, text, by or self.user, edited, stage)
        return record.id

    async def drop(self, run: str, tasks: Sequence[str], *, digest: str | None = None, stage: str | None = None) -> str:
        """Leave tasks out of the change that waits for approval. The rest is tested again, and waits in its turn."""
        view = self.get(run)
        stage = reviewing.stage_of(view, stage)
        text = reviewing.drops(view, tasks, stage)
        return await self.decide(view.run, "redo" if stage else "edited", text, digest=digest, stage=stage)

    async def comment(
        self, run: str, comments: Sequence[reviewing.Comment], *, digest: str | None = None, stage: str | None = None
    ) -> str:
        """Send each `(file, line, text)` back to the task that wrote that line of the change that waits."""
        view = self.get(run)
        stage = reviewing.stage_of(view, stage)
        return await self.decide(
            view.run, "redo", reviewing.comments(view, comments, stage), digest=digest, stage=stage
        )

    async def correct(
        self, run: str, corrections: cells.Cells, *, digest: str | None = None, stage: str | None = None
    ) -> str:
        """Accept or correct cells of the research that waits for approval. The new result then waits in its turn.

        Each correction has the fields of `teams.research.state.Correction`. All of them are made, or none.
        """
        record = self.ledger.runs.find(run)
        found = cells.research_stage(self.ledger, record, stage)
        offered = self.ledger.pauses.latest(record.id, f"{RESULT}{record.revision}")
        if not (offered and record.delivery) and record.status in LIVE:
            raise BadInput(f"Run {record.id} has not offered its result yet. Cells can be corrected once it has.")
        text = json.dumps({"corrections": [*map(dict, corrections)]}, ensure_ascii=False)
        id = offered.id if offered else None
        return await self.decide(record.id, "edited", text, id=id, digest=digest, stage=found.id or None)

    async def cells(self, run: str, stage: str | None = None) -> list[dict[str, Any]]:
        """A research's cells, also while it works. One that is not read yet has `pending` and no status."""
        record = self.ledger.runs.find(run)
        found = cells.research_stage(self.ledger, record, stage)
        if result := cells.result(self.ledger, record, found):
            return list(result["cells"])
        from signoff.runtime.context import TeamContext

        async with self.context() as context:
            return cells.so_far(TeamContext(context, record, found.id))

    def export(self, run: str, suffix: str, stage: str | None = None) -> bytes:
        """A research's result as a file: `.md`, `.html`, `.docx`, `.csv`, `.xlsx` or `.json`."""
        record = self.ledger.runs.find(run)
        if not (result := cells.result(self.ledger, record, cells.research_stage(self.ledger, record, stage))):
            raise BadInput(f"Run {record.id} has no result yet.")
        return cells.export(result, suffix)

    async def revise(self, run: str, fields: Fields, options: Fields | None = None, stage: str | None = None) -> str:
        """With `stage`, the fields are those of that stage's team."""
        record = self.ledger.runs.find(run)
        if record.status == "cancelled":
            raise BadInput(f"Run {record.id} was cancelled. To build on its work: signoff fork {record.id}")
        changed = await self._changed(record, record.options, {} if stage else fields, options)
        changes = await self._stage_changes(record, stage, fields, changed[2]) if stage else []
        with self.ledger.transaction(record.id):
            self.ledger.runs.revise(record.id, *changed)
            if stage:
                self.ledger.stages.change(record.id, stage, changes=changes)
        return record.id

    async def fork(self, run: str, fields: Fields, options: Fields | None = None, stage: str | None = None) -> str:
        record = self.ledger.runs.find(run)
        inherited = record.options.model_copy(update={"yes": False, "started_by": self.user})
        changed = await self._changed(record, inherited, {} if stage else fields, options)
        changes = await self._stage_changes(record, stage, fields, changed[2]) if stage else []
        with self.ledger.transaction(record.id):
            id = self.ledger.runs.fork(record, *changed).id
            if stage:
                self.ledger.stages.change(id, stage, changes=changes)
        if (folder := self.home / "work" / record.id).exists():
            shutil.copytree(folder, folder.with_name(id), symlinks=True)
        return id

    async def _stage_changes(self, run: RunRecord, id: str, fields: Fields, options: Options) -> list[dict[str, Any]]:
        """All that is laid over the stage's input from now on. Its team is asked first whether it would take it."""
        from signoff.runtime.stages import located

        stage = self.ledger.stages.find(run, id)
        model = registry.request(stage.kind)
        change = located(model, fields, Path.cwd())
        if stage.request:
            await _resolve(stage.kind, self.ledger.artifacts.load(stage.request, model), change, options, {})
        return [*stage.changes, change]

    def kind(self, run: str, stage: str | None = None) -> str:
        """The team whose flags `revise` and `fork` take."""
        record = self.ledger.runs.find(run)
        return self.ledger.stages.find(record, stage).kind if stage else record.kind

    async def _changed(
        self, record: RunRecord, old: Options, fields: Fields, options: Fields | None
    ) -> tuple[str, BaseModel, Options]:
        settings = options_from(old, options or {})
        before = self.ledger.artifacts.load(record.request, registry.request(record.kind))
        request, settings = await _resolve(
            record.kind, before, self._on_a_run(record.kind, fields), settings, options or {}
        )
        return _title(record.kind, request), request, decisions.started_by(settings, old.started_by or self.user)

    def _on_a_run(self, kind: str, fields: Fields) -> Fields:
        """The fields, with a run that `base` names replaced by its work."""
        try:
            record = self.ledger.runs.find(base) if isinstance(base := fields.get("base"), str) and base else None
        except BadInput:
            return fields
        if not record or base not in (record.id, "last"):
            return fields
        delivery, takes_commits = self.ledger.runs.delivery(record), "start" in registry.request(kind).model_fields
        return {
            **fields,
            **reviewing.base_run(self.get(record.id), delivery.commits if delivery and takes_commits else ()),
        }

    def cancel_stage(self, run: str, stage: str) -> str:
        """Take one stage out of a live run, which then goes on without it."""
        id = self.ledger.runs.find(run).id
        with self.ledger.transaction(id):
            record = self.ledger.runs.get(id)
            found = self.ledger.stages.find(record, stage)
            offered = self.ledger.pauses.latest(id, f"{RESULT}{record.revision}")
            if record.status not in LIVE or (record.delivery and offered and offered.state == "approved"):
                raise BadInput(f"Run {id} has ended or is being published, so stage '{stage}' cannot be cancelled.")
            self.ledger.stages.cancel(record, found)
            if record.delivery:
                self.ledger.pauses.void(id)
                self.ledger.effects.drop_unsent(id)
            is_at_work = found.is_task and found.status == "running"  # so only its tasks need to be stopped
            self.ledger.runs.signal(id, delivery=None, generation=record.generation + (not is_at_work))
        return id

    async def cancel(self, run: str) -> str:
        from signoff.agents import remote_links
        from signoff.tools import process

        id = self.ledger.runs.find(run).id
        with self.ledger.transaction(id):
            record = self.ledger.runs.get(id)
            if record.status not in (*LIVE, "failed", "cancelled"):
                raise BadInput(f"Run {id} has ended as {record.status}, so there is nothing to cancel.")
            if record.status != "cancelled":
                self.ledger.runs.end(id, "cancelled")
        process.reap(id)
        await remote_links.release(self.ledger, id)
        if (self.home / "work" / id).exists() and (release := self.ledger.runs.lock(id)):
            try:  # no driver is left to tidy up
                await self._tidy(record)
            finally:
                release()
        return id

    async def _tidy(self, record: RunRecord) -> None:
        from signoff.runtime.context import TeamContext
        from signoff.runtime.stages import tidy

        async with self.context() as context:
            tidy(TeamContext(context, record))

    async def prune(self, days: float, *, dry_run: bool = False) -> list[str]:
        """Delete the runs that ended more than `days` ago. One that still needs a person is never deleted."""
        before, unpublished = time.time() - days * 86400, self.ledger.effects.unpublished()
        old = [run.id for run in self.ledger.runs.all() if run.status not in LIVE and run.updated <= before]
        old = [id for id in old if id not in unpublished]
        old += [chat.id for chat in self.ledger.runs.chats() if chat.updated <= before and self._spent(chat.id, old)]
        if dry_run:
            return old
        if old:
            await self.delete(old, compact=True)
        for kind in registry.TEAMS:
            registry.team(kind).sweep(self.ledger, self.home)
        Uploads(self.home).sweep(self.ledger)
        return old

    async def delete(self, ids: list[str], *, compact: bool = False) -> None:
        """These runs have ended. `compact` gives their space back, which rewrites the databases."""
        from signoff.runtime.checkpoints import forget_runs

        await forget_runs(self.ledger, self.home, registry, ids, compact)
        for id in ids:
            shutil.rmtree(self.home / "work" / id, ignore_errors=True)
            self.ledger.runs.delete(id)
        self.ledger.artifacts.sweep()
        if compact:
            self.ledger.db.compact()

    def _spent(self, chat: str, pruned: list[str]) -> bool:
        """Whether the chat is closed, and none of its runs is kept."""
        if release := self.ledger.runs.lock(chat):
            release()
        return bool(release) and all(run.id in pruned for run in self.ledger.runs.of_chat(chat))


def options_from(old: Options, flags: Fields) -> Options:
    """`old` with the flags that are not None: `model`, `base_url`, `max_calls`, `max_tokens`, `max_cost`,
    `max_tools`, `max_tasks`, `deadline`, `concurrency`, `mcp`, `yes`, `approver`, `other_approver`, and those
    of `SandboxOptions`."""
    limits = {f"max_{name}": name for name in Limits.model_fields}
    valid = [*limits, *(name for name in Options.model_fields if name not in ("limits", "started_by"))]
    given = {name: value for name, value in flags.items() if value is not None}
    if unknown := next((name for name in given if name not in valid), None):
        raise BadInput(f"There is no option '{unknown}'. {nearest(unknown, valid)}")
    if given.get("model") == NO_MODEL:
        given["model"] = None
    if "mcp" in given:
        from signoff.tools import mcp_config

        given["mcp"] = str(Path(given["mcp"]).expanduser().absolute())
        mcp_config.read(given["mcp"])
    given |= _widened(old, given) | decisions.with_approvers(old, given)
    new_limits = old.limits.plain() | {limits[name]: given.pop(name) for name in limits if name in given}
    try:
        options = Options.model_validate(old.plain() | given | {"limits": new_limits})
    except ValidationError as error:
        raise BadInput(explain(error, {f"limits.{name}": f"max-{name}" for name in limits.values()})) from None
    options = Options.model_validate(options.plain() | settled(old, given))
    if options.model:
        check_model(options.model, base_url_for(options.model, options), priced=options.limits.cost is not None)
    return options


def _widened(old: Options, given: Fields) -> dict[str, list[str]]:
    """The sandbox's folders and variables: those given are added to those that the run has."""
    lists = {}
    for name in {"allow_write", "pass_env"} & given.keys():
        values = [*map(str, given[name] if isinstance(given[name], list | tuple) else [given[name]])]
        if name == "allow_write":
            if missing := [each for each in values if not each or not Path(each).expanduser().exists()]:
                raise BadInput(f"--allow-write '{missing[0]}' does not exist. Check the path, or make the folder.")
            values = [str(Path(each).expanduser().resolve()) for each in values]
            if "/" in values:
                raise BadInput("--allow-write / would leave nothing of the sandbox. If you mean that: --no-sandbox")
        elif not all(each.isidentifier() for each in values):
            raise BadInput("--pass-env takes a variable's name alone. Set its value in your environment.")
        lists[name] = list(dict.fromkeys([*getattr(old, name), *values]))
    return lists


async def _resolve(
    kind: str, old: BaseModel | None, fields: Fields, options: Options, flags: Fields
) -> tuple[BaseModel, Options]:
    team = registry.team(kind)
    try:
        request = team.revised(old, dict(fields)) if old else registry.request(kind).model_validate(fields)
    except ValidationError as error:
        raise BadInput(explain(error)) from None
    try:
        resolved: BaseModel = await team.resolve(request, options)
    except OSError as error:
        raise BadInput(explain_path(error)) from None
    team.check_servers(resolved, options)
    team.check_stages(resolved, registry)
    if not old:
        await team.try_stages(resolved, options, registry)
    stood = team.flags(old) if old else {}
    own = {name: value for name, value in team.flags(resolved).items() if value != stood.get(name)}
    return resolved, options_from(options, {name: own[name] for name in own if flags.get(name) is None})


def _title(kind: str, request: BaseModel) -> str:
    return redact(registry.team(kind).title(request))


def _user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # a container's user may have no name
        return "a person"

"""Entering and leaving a stage: its request is checked, built on the handoffs before it, and pinned once."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import ceil
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from signoff.agents.job import Job
from signoff.agents.threads import Thread
from signoff.ledger.database import StorageError
from signoff.runtime.context import TeamContext
from signoff.runtime.permissions import Permissions
from signoff.runtime.team import Registry, team_of
from signoff.state.contract import digest
from signoff.state.errors import (
    BadInput,
    Elsewhere,
    Fenced,
    NothingToDo,
    Rejected,
    SignoffError,
    explain,
    explain_path,
    nearest,
)
from signoff.state.graph import Handoff
from signoff.state.request import TeamRequest
from signoff.state.runs import Delivery, Options
from signoff.state.stages import Route, Stage
from signoff.state.tasks import Limits, Report
from signoff.tools.secrets import redact
from signoff.tools.urls import is_url


def located(model: type[TeamRequest], fields: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The fields, with each path that they name made absolute from `folder`."""

    def absolute(value: Any) -> Any:
        if isinstance(value, list):
            return [absolute(item) for item in value]
        if isinstance(value, dict):
            return {key: absolute(item) for key, item in value.items()}
        is_path = isinstance(value, str) and value and not is_url(value) and not value.startswith("~")
        return str(folder.absolute() / value) if is_path else value

    flags = model.flags()
    if unknown := next((name for name in fields if name not in flags), None):
        raise BadInput(f"The team takes no '{unknown}'. {nearest(unknown, flags)}")
    return {name: absolute(value) if flags[name].names else value for name, value in fields.items()}


async def requested(teams: Registry, options: Options, route: Route, vouched: Collection[str] | None = None) -> Any:
    """The request that the route makes, if it is valid and the run's caller could have made it directly.

    `vouched` are the fields that a server's operator wrote, in a team file that also names the team.
    """
    model = teams.request(route.to)
    repos = {name: model.model_fields[name].default for name, flag in model.flags().items() if flag.names == "repo"}
    fields = located(model, repos | route.fields, Path(route.folder))
    try:
        request = model.model_validate(fields)
    except ValidationError as error:
        raise BadInput(explain(error)) from None
    if options.granted is not None:
        theirs = {name for name in fields if name not in (vouched or ())}
        given = request.model_dump(mode="json", include=theirs)
        await Permissions.of(options.granted).check(model, given, named=vouched is not None)
    return request


async def enter(
    outer: TeamContext,
    id: str,
    route: Route,
    received: Sequence[str],
    *,
    is_task: bool = False,
    vouched: Collection[str] | None = None,
) -> Stage:
    """The stage as it stands, or begun anew if its input has changed. A request that is refused fails the stage."""
    stages, run = outer.ledger.stages, outer.run
    old = stages.get(run.id, id)
    changes = [  # a later change to the field itself counts for more
        {name: value for name, value in change.items() if old.fields.get(name) == route.fields.get(name)}
        for old in filter(None, [old])
        for change in old.changes
    ]
    basis = digest([route.to, route.fields, route.folder, changes, list(received), run.revision])
    if old and (old.basis == basis or (old.status, old.revision) == ("cancelled", run.revision)):
        return old
    stage = Stage(
        **{"id": id, "kind": route.to, "team": route.to, "title": id, "request": "", "why": route.why},
        **{"within": outer.stage.id, "is_task": is_task, "received": list(received), "revision": run.revision},
        **{"fields": route.fields, "changes": changes, "basis": basis, "budget": _share(outer, id, route.share)},
        **(old.model_dump(include={"generation", "redone"}) if old else {}),
    )
    ctx, refusal = outer.within(stage), ""
    try:
        request = await _resolved(ctx, route, vouched)
        team = team_of(ctx)
        outer.ledger.events.hide(run.id, request.webhooks())
        stage.request, stage.title = ctx.put(request), redact(team.title(request))
        stage.team = team.name(request) or stage.kind
    except (BadInput, OSError) as error:
        refusal = redact(explain_path(error) if isinstance(error, OSError) else str(error))
    with outer.current():
        stages.save(run.id, stage)
        stage = stages.restart(run.id, stage, replan=True)
        outer.ledger.events.add(run.id, "stage", id=id, team=stage.team, status="running", why=route.why)
        if refusal:
            stages.end(run.id, stage, "failed", refusal, basis=basis)
    return stages.get(run.id, id) or stage


async def _resolved(ctx: TeamContext, route: Route, vouched: Collection[str] | None) -> Any:
    team, request = team_of(ctx), await requested(ctx.context.teams, ctx.options, route, vouched)
    for change in ctx.stage.changes:
        request = team.revised(request, change)
    request = await team.build_on(ctx, team.from_folder(request, Path(route.folder).absolute()))
    request = await team.resolve(request, ctx.options)
    team.check_servers(request, ctx.options)
    team.check_stages(request, ctx.context.teams)
    return request


def _share(ctx: TeamContext, id: str, share: float) -> Limits:
    """On top of what the stage has spent under an earlier input."""
    if share == 1:
        return Limits()
    used = ctx.ledger.budget.used(ctx.run.id, f"{id}/")
    limits = {name: used.get(name, 0) + left * share for name, left in ctx.remaining().items()}
    return Limits.model_validate({name: limit if name == "cost" else ceil(limit) for name, limit in limits.items()})


@contextmanager
def contained(ctx: TeamContext) -> Iterator[None]:
    """A team that gives up ends its stage. Only the run's own stage takes the run with it."""
    try:
        yield
    except (Fenced, StorageError, Elsewhere):
        raise
    except SignoffError as error:
        if not (ctx.stage.id or isinstance(error, Rejected)):
            raise
        why = redact(str(error))
        with ctx.current():
            if not ctx.stage.id:
                ctx.ledger.runs.end(ctx.run.id, "rejected")
            elif isinstance(error, NothingToDo):
                for record in ctx.tasks().values():
                    if record.status == "failed":
                        ctx.ledger.tasks.change(ctx.run.id, ctx.stage.prefix + record.id, status="not_needed")
                ctx.deliver(Delivery(result=team_of(ctx).empty_result(), content=why, format="text"), established=[why])
            else:
                ctx.ledger.stages.end(
                    ctx.run.id, ctx.stage, "rejected" if isinstance(error, Rejected) else "failed", why
                )
        if not ctx.stage.id:
            raise Fenced(why) from None


async def work_as_task(
    job: Job, route: Route, received: Sequence[str], feedback: Sequence[str], vouched: Collection[str] | None
) -> Report:
    """Run the team's graph on a child thread. Whenever it has planned tasks it pauses, and so does this task: they
    are its children, which the run's scheduler starts, and their end wakes it."""
    outer, stages, id = TeamContext(job.context, job.run, job.record.stage), job.ledger.stages, job.lease.task
    with job.ledger.attempts.holding(job.lease):
        if (stage := stages.get(job.run.id, id)) and feedback[stage.redone :]:
            stages.redo(job.run, stage, "\n".join(feedback[stage.redone :]))
            stages.change(job.run.id, id, redone=len(feedback))
        elif stage and stage.status != "running":  # its task is being done again
            stages.restart(job.run.id, stage)
    stage = await enter(outer, id, route, received, is_task=True, vouched=vouched)
    if stage.status == "running":
        ctx, graphs = outer.within(stage), job.context.graphs
        if not (graph := graphs.get(stage.kind)):
            graph = graphs[stage.kind] = job.context.teams.graph(stage.kind).compile(name=stage.kind)
        with contained(ctx):
            await Thread(job, graph, f"stage{stage.generation}").finish(ctx.state, context=job.context, own_waits=True)
        stage = stages.get(job.run.id, id) or stage
    delivery = stages.delivery(stage)
    return Report(output=delivery.result) if delivery else Report.failure(stage.error, "permanent")


def handoff_of(ctx: TeamContext, stage: Stage) -> Handoff | None:
    return ctx.shared(stage.handoff, Handoff) if stage.handoff else None


def tidy(ctx: TeamContext) -> None:
    """Have every team of the run clear up."""
    stages = [stage for stage in ctx.ledger.stages.all(ctx.run.id) if stage.request]
    for each in (ctx, *map(ctx.within, stages)):
        team_of(each).tidy(each)

"""A built-in team as an agent. Its task is a stage: the task's inputs are the team's flags, its output the result."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_origin

from pydantic import ValidationError

from signoff.agents.context import RunAccess
from signoff.agents.job import Job
from signoff.runtime import stages
from signoff.runtime.team import Registry
from signoff.state import plans
from signoff.state.contract import pretty
from signoff.state.display import listed
from signoff.state.errors import BadInput, Denied, explain, nearest
from signoff.state.graph import Handoff
from signoff.state.request import TeamRequest
from signoff.state.runs import Options
from signoff.state.stages import ROUTED, Route, Stage
from signoff.state.tasks import Report, Task, TaskRecord
from signoff.state.teamfile import Step, Team
from signoff.teamfiles.validation import Mistake, at
from signoff.teams.custom.prepare import PASSED_ON
from signoff.teams.custom.request import Request
from signoff.teams.custom.scope import StepContext
from signoff.tools import templates
from signoff.tools.yamlfile import YamlFile


async def work(job: Job, step_ctx: StepContext) -> Report:
    step, kind = step_ctx.step, step_ctx.team.built_in(step_ctx.step)
    assert kind
    model = job.context.teams.request(kind)
    inputs = {
        name: value
        for name, value in job.task.inputs.items()
        if name in step.inputs or name not in (*PASSED_ON, "handoff")
    }
    fields = fields_of(model, job.task.goal, inputs)
    _check_permissions(job, kind, model, fields)
    why = job.task.goal.partition("\n")[0] or f"The team file gives '{job.task.id}' to this team."
    route = Route(to=kind, why=why, fields=fields, folder=str(step_ctx.folder))
    received = [*job.stage.received, *(stage.handoff for stage in upstream(job, job.record.task) if stage.handoff)]
    feedback = [*step_ctx.scope.feedback, *job.feedback]
    return await stages.work_as_task(job, route, received, feedback, _vouched(job, step_ctx, model, fields))


def fields_of(model: type[TeamRequest], goal: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """A request's fields, from its flags by their long names. `goal` stands for its argument."""
    flags = model.flags()
    names = {"goal" if flag.positional else flag.name or name: name for name, flag in flags.items()}
    fields = {}
    for key, value in ({"goal": goal} | dict(inputs)).items():
        if not (name := (dict(zip(flags, flags, strict=True)) | names).get(key.replace("-", "_"))):
            is_option = key.replace("-", "_").startswith("max_") or key.replace("-", "_") in Options.model_fields
            hint = "That is the whole run's. A task's share goes in its `limits`." if is_option else nearest(key, names)
            raise Mistake(f"The team has no flag '{key}'. {hint}", key)
        annotation, parse = model.model_fields[name].annotation, flags[name].parse
        if value is None or value == "":
            continue
        if get_origin(annotation) is dict and isinstance(value, dict):
            value = [f"{subject}={each}" for subject, own in value.items() for each in _listed(own)]
        if get_origin(annotation) in (list, dict):
            value = [pretty(each) for each in _listed(value)]
        elif annotation in (str, str | None) and not isinstance(value, list | dict):
            value = pretty(value)
        fields[name] = parse(_listed(value)) if parse else value
    return fields


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def upstream(access: RunAccess, task: Task) -> list[Stage]:
    """The finished stages that the task needs: directly, through other tasks, or through the tasks above it."""
    if not (finished := [stage for stage in access.stages() if stage.delivery]):
        return []
    records = access.tasks()

    def lineage(id: str | None) -> list[str]:
        return [id, *lineage(records[id].parent)] if id else []

    before = set()
    for id in lineage(task.id):
        before |= set(plans.ancestors(id, lambda each: records[each].task.needs))
        if (parent := records[id].parent) and StepContext(access, records[parent].task).role == "repeat":
            rounds = [each.id for each in records.values() if each.parent == parent]
            before |= set(rounds[: rounds.index(id)])
    return [stage for stage in finished if before.intersection(lineage(stage.id.removeprefix(access.stage.prefix)))]


def checked_quotes(access: RunAccess, task: Task) -> dict[str, list[str]]:
    """The quotes that research has checked before this task: by their source, and by the name of the stage."""
    earlier = [access.shared(stage.handoff, Handoff) for stage in upstream(access, task) if stage.handoff]
    quotes: dict[str, list[str]] = {}
    for handoff in (*access.handoffs, *earlier):
        for artifact in handoff.artifacts.quotes if handoff.artifacts else ():
            of_stage = quotes.setdefault(handoff.sender.rpartition("/")[2], [])
            for each in access.ledger.artifacts.json(artifact):
                of_stage.append(each["quote"])
                quotes.setdefault(each["source"], []).append(each["quote"])
    return quotes


def unchecked_writers(access: RunAccess, records: dict[str, TaskRecord]) -> list[str]:
    """A note for each agent that was given a research's cells, and made no claims that could be held to them."""
    if not (access.handoffs or any(stage.kind == "research" for stage in access.stages())):
        return []
    ids = [
        id
        for id, record in records.items()
        if record.status == "verified" and StepContext(access, record.task).role == "agent"
        if not access.report(record).claims and checked_quotes(access, record.task)
    ]
    return [f"The output of {listed(ids)} has no `claims`, so it was not checked against the research."] if ids else []


def _check_permissions(job: Job, kind: str, model: type[TeamRequest], fields: dict[str, Any]) -> None:
    """A team has no more than the agents above it."""
    if (granted := job.permissions()) is not None:
        for right in filter(None, [model.needs, *(model.flags()[name].needs for name in fields if fields[name])]):
            if right not in granted:
                raise Denied(f"The {kind} team needs '{right}' for this. Add that to the `permissions` above it.")


def _vouched(job: Job, step_ctx: StepContext, model: type[TeamRequest], fields: dict[str, Any]) -> list[str] | None:
    """In a team file that a server's operator offers, the fields that are as the operator wrote them."""
    if not _is_offered(job.options, job.request(Request).file):
        return None
    step = step_ctx.step
    literal = {} if step_ctx.task.config.get("literal") else fields_of(model, "", _literal(step))
    return [name for name in model.flags() if fields.get(name) == literal.get(name)]


def _literal(step: Step) -> dict[str, Any]:
    return {name: value for name, value in step.inputs.items() if not _has_template(value)}


def check(team: Team, file: str | None, teams: Registry) -> None:
    """Refuse a team that is not built in, and flags that it does not take."""
    try:
        for each in team.teams():
            _check_team(each, teams)
    except Mistake as mistake:
        if file and each is team:
            raise BadInput(YamlFile(Path(file)).explain(str(mistake), mistake.place)) from None
        raise BadInput(f"Team '{each.name}', {'.'.join(map(str, mistake.place))}: {mistake}") from None


async def try_out(request: Request, options: Options, teams: Registry) -> None:
    """Refuse a wrong repository, branch or source now, and not after the stages before it have been paid for.

    That is possible for a stage whose inputs are fixed, and before which no agent of the user's could make a file.
    """
    team = request.team
    assert team
    for name, step in team.tasks.items():
        before = [team.tasks[id] for id in plans.ancestors(name, lambda id: team.tasks[id].needs)]
        is_fixed = not (_has_template([step.goal, step.inputs]) or step.inputs.keys() & request.inputs.keys())
        is_certain = step.when is True and step.for_each is None and not step.approve
        if (kind := team.built_in(step)) and is_fixed and is_certain and all(map(team.built_in, before)):
            fields = fields_of(teams.request(kind), step.goal, step.inputs)
            if before and "test" not in fields:  # it may be handed one
                continue
            if before:
                fields.pop("each", None)  # an earlier stage may make the files that it matches
            route, worker = Route(to=kind, why="", fields=fields, folder=str(team.path())), teams.team(kind)
            try:
                asked = await stages.requested(
                    teams, options, route, teams.request(kind).flags() if _is_offered(options, request.file) else None
                )
                await worker.resolve(worker.from_folder(asked, team.path()), options)
            except BadInput as error:
                raise BadInput(f"Task '{name}': {error}") from None


def _is_offered(options: Options, file: str | None) -> bool:
    return file in (options.granted or {}).get("teams", ())


def _check_team(team: Team, teams: Registry) -> None:
    kinds = [kind for kind in teams.TEAMS if kind not in ("team", ROUTED)]
    for name, agent in team.agents.items():
        if isinstance(agent.team, str) and agent.team not in kinds:
            hint = nearest(agent.team, kinds)
            raise Mistake(f"'{agent.team}' is neither a built-in team nor a file. {hint}", "agents", name, "team")
    for place, step in team.steps():
        if kind := team.built_in(step):
            with at(*place, "inputs"):
                fields_of(teams.request(kind), "", dict.fromkeys(step.inputs))
                try:
                    teams.request(kind).model_validate(fields_of(teams.request(kind), step.goal, _literal(step)))
                except ValidationError as error:
                    raise BadInput(explain(error)) from None


def _has_template(value: Any) -> bool:
    return any(map(templates.is_template, templates.strings(value)))

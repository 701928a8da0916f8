"""A team's outputs and gaps, and what is to be published."""

from collections.abc import Iterable
from typing import Any

from signoff.nodes import publishing
from signoff.runtime.context import TeamContext
from signoff.state.contract import pretty
from signoff.state.errors import BadInput, SignoffError
from signoff.state.runs import Delivery, Format
from signoff.state.tasks import GAPS, TaskRecord
from signoff.state.teamfile import Publish, Team
from signoff.teamfiles import inputs
from signoff.teams.custom import stages
from signoff.teams.custom.request import Request
from signoff.teams.custom.scope import StepContext, team_at
from signoff.tools import publish, secrets, templates
from signoff.tools.jinja import structured


def compose(ctx: TeamContext) -> Delivery:
    team, records = team_at(ctx), ctx.tasks()
    outputs = {id: ctx.output(record) for id, record in records.items() if record.status == "verified"}
    named = {name: outputs[name] for name in team.tasks if name in outputs}
    last = _last(team, named)
    shown = {name: output for name, output in last.items() if not _is_stage(ctx, records[name]) or team.publish}
    only = next(iter(shown.values())) if len(shown) == 1 else "" if last and not shown else None
    quoted = templates.fields_read("needs", team.publish and team.publish.content)
    delivery = Delivery(
        result={"outputs": outputs},
        content=only if isinstance(only, str) else pretty(shown),
        format="markdown" if isinstance(only, str) else "json",
        notes=stages.unchecked_writers(ctx, records),
        gaps=[f"{r.id} ({r.status}): {r.error}" for r in records.values() if _is_gap(ctx, r, records)],
        authors=authors(ctx, [name for name in named if name in quoted] or last),
    )
    if team.publish and not team.publish.content and _is_called_off(team, records):
        ctx.note("Nothing is published, since no last task was needed.")
    elif team.publish and named:
        try:
            return _offer(ctx, team.publish, delivery, named)
        except BadInput as error:
            delivery.gaps.append(f"Nothing was published. {error}")
    return delivery


def _last(team: Team, outputs: dict[str, Any]) -> dict[str, Any]:
    """The outputs that no other one was made from."""
    used = {need for name in outputs for need in team.tasks[name].needs}
    return {name: output for name, output in outputs.items() if name not in used}


def _is_stage(ctx: TeamContext, record: TaskRecord) -> bool:
    """Its team's own report is shown, in place of its output."""
    return record.task.control and StepContext(ctx, record.task).role == "stage"


def _is_called_off(team: Team, records: dict[str, TaskRecord]) -> bool:
    """Whether every route ended before its last task, as after a "no" at a gate."""
    needed = {need for step in team.tasks.values() for need in step.needs}
    return all(records[name].status == "not_needed" for name in team.tasks if name not in needed)


def _is_gap(ctx: TeamContext, record: TaskRecord, records: dict[str, TaskRecord]) -> bool:
    """A failure is no gap when its orchestrator made up for it by planning again."""
    if record.status not in GAPS:
        return False
    parent = records.get(record.parent or "")
    if not parent or parent.status != "verified":
        return True
    return StepContext(ctx, parent.task).role != "plan" or f"{parent.id}/alone" in records


def authors(ctx: TeamContext, ids: Iterable[str]) -> list[str]:
    """The tasks that did this work. A vote or a value only passes on that of others."""
    found, queue = [], list(ids)
    for id in queue:
        task = ctx.task_record(id).task
        if task.needs and task.config["step"].keys() & {"vote", "value"}:
            queue += [need for need in task.needs if need not in queue]
        else:
            found.append(id)
    return found


def _offer(ctx: TeamContext, spec: Publish, delivery: Delivery, outputs: dict[str, Any]) -> Delivery:
    request = ctx.request(Request)
    variables = {"inputs": inputs.as_typed(team_at(ctx), request.inputs, request.values), "needs": outputs}
    file, url = templates.texts([spec.file or "", spec.webhook or ""], variables)
    file = file and str(publish.check_file(team_at(ctx).path(file)))
    if url:
        publish.check_url(_revealed(ctx, url))
    if spec.content:
        content = templates.text(spec.content, variables)
    elif delivery.format == "json" or not file or file.lower().endswith(".json"):
        content = pretty(delivery.result)
    else:
        content = delivery.content
    return _with_content(ctx, delivery, content, file, url)


def _revealed(ctx: TeamContext, url: str) -> str:
    """A missing secret fails the run, which can then be resumed. It is no gap in the work."""
    try:
        return str(secrets.reveal(url, ctx.request(Request).secrets))
    except BadInput as error:
        raise SignoffError(f"{error} Then run: signoff resume {ctx.run.id}") from None


def edit(ctx: TeamContext, delivery: Delivery, content: str) -> Delivery:
    targets = {action.kind: action.target for action in delivery.actions}
    edited = _with_content(ctx, delivery, content, targets.get("file"), targets.get("webhook"))
    if delivery.format == "json" and edited.format != "json" and content.lstrip().startswith("{"):
        raise BadInput("The edit is not valid JSON. Check its quotes, commas and brackets. Nothing changed.")
    return edited


def _with_content(ctx: TeamContext, delivery: Delivery, content: str, file: str | None, url: str | None) -> Delivery:
    """What is shown is exactly what is written or sent."""
    spec, data = team_at(ctx).publish, structured(content)
    actions = []
    if file:
        lines = content.removesuffix("\n") + "\n"
        actions.append(publishing.file(ctx, file, lines.encode(errors="replace")))
    if url and spec:
        body = data if isinstance(data, dict) else {"content": content}
        actions.append(publishing.webhook(ctx, url, body, spec.idempotent, ctx.request(Request).secrets))
    return delivery.model_copy(update={"content": content, "format": _format(data, file), "actions": actions})


def _format(data: Any, file: str | None) -> Format:
    if isinstance(data, dict):
        return "json"
    return "markdown" if not file or file.lower().endswith((".md", ".markdown")) else "text"

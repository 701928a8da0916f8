"""Routing by a model. Each decision is a task, so it is charged to the budget, traced, and kept across a crash."""

import json
import re
from functools import partial
from typing import Any

from signoff.agents.job import Job
from signoff.nodes.dispatch import run_tasks
from signoff.nodes.route import MOST_STAGES
from signoff.runtime.context import TeamContext
from signoff.state.coding import sections
from signoff.state.contract import pretty
from signoff.state.errors import BadInput, SignoffError
from signoff.state.request import TeamRequest
from signoff.state.stages import ASK, ROUTED, SIGN_OFF, Outcome, Route
from signoff.state.tasks import Report, Task
from signoff.teams.do import caution, prompts, results
from signoff.teams.do.message import Message
from signoff.teams.do.project import Project
from signoff.teams.do.request import Request, TeamFile
from signoff.teams.do.tools import Reading, fields_of, flag_schemas
from signoff.tools.templates import strings

AGENT = "supervisor"
STEPS = 16
MOST_FACTS, LONGEST_FACT = 20, 600
KEPT = ("repo", "base", "dirty", "test", "branch", "pr")
"""The person's flags that the model cannot replace."""


async def route(ctx: TeamContext, request: Request, history: list[Outcome]) -> Route:
    inputs = {
        "request": ctx.run.request,
        "model": ctx.options.model,
        "history": [_told(ctx, each) for each in history],
        "sent_back": [pause.text for pause in ctx.sent_back if pause.state == "redo"],
    }
    task = Task(id=f"route[{len(history) + 1}]", agent=AGENT, goal="Choose the next step", inputs=inputs, final=True)
    ctx.plan([task])
    await run_tasks(ctx)
    record = ctx.task_record(task.id)
    if record.status != "verified":
        why = f"The supervisor could not choose the next step. {record.error}"
        if not any(each.stage and each.stage.delivery for each in history):
            raise SignoffError(why)
        return Route(to=SIGN_OFF, why=why, gaps=[f"{why} To go on: signoff revise {ctx.run.id}"])
    proposed = Route.model_validate(ctx.output(record))
    return _with_confirmation(ctx, request, history, proposed) if proposed.to not in (ASK, SIGN_OFF) else proposed


def _told(ctx: TeamContext, outcome: Outcome) -> dict[str, Any]:
    route, stage, handoff = outcome.decision.route, outcome.stage, outcome.handoff
    delivery = stage and ctx.ledger.stages.delivery(stage)
    told = {
        "to": route.to,
        "input": route.fields,
        "question": route.text or route.confirm,
        "refused": outcome.decision.refused,
        "the person's answer": outcome.answer,
        "stage": stage and stage.id,
        "status": stage and stage.status,
        "error": stage and stage.error,
        "tested": delivery and delivery.result.get("tested"),
        "result": stage and stage.delivery and stage.delivery[:8],  # so that a changed result is a new decision
        "established": handoff and _facts(handoff.established),
        "ruled out": handoff and _facts(handoff.ruled_out),
        "gaps": delivery and _facts(delivery.gaps),
    }
    return {key: value for key, value in told.items() if value or value is False}


def _facts(facts: list[str]) -> list[str]:
    return [fact[:LONGEST_FACT] for fact in facts[:MOST_FACTS]]


def _with_confirmation(ctx: TeamContext, request: Request, history: list[Outcome], route: Route) -> Route:
    project, team = Project.of(request.folder, ctx.options), ctx.context.teams.request(route.to)
    goals, answers = [request.goal, *request.then], [each.answer.strip(" `") for each in history if each.answer]
    places = caution.places_in([*goals, *answers], project)
    places |= {*strings(request.given()), *(file.path for file in request.offered)}
    commands = [*answers, *(command for goal in goals for command in Message.read(goal, project).test_command)]
    commands += strings([request.inputs, *(_guarded(ctx, each.decision.route) for each in history if each.stage)])
    chosen = {name: value for name, value in route.fields.items() if value != request.given().get(name)}
    if not (names := caution.to_confirm(team, chosen, project, places, commands)):
        return route
    shown = json.dumps({name: chosen[name] for name in names}, ensure_ascii=False)
    return route.model_copy(update={"confirm": f"The supervisor's model chose this for {route.to}. Allow it? {shown}"})


def _guarded(ctx: TeamContext, route: Route) -> list[Any]:
    """The commands of a stage that has run, which the person therefore wrote or allowed."""
    flags = ctx.context.teams.request(route.to).flags()
    return [value for name, value in route.fields.items() if flags[name].needs]


async def decide(job: Job) -> Report:
    from signoff.agents.model.conversation import converse  # a run with no model does not pay for its imports

    request: Request = job.request(job.context.teams.request(ROUTED))
    reading = Reading(job.ledger, Project.of(request.folder, job.options), [job.run.id])
    teams = _teams(request, reading.project)
    answer = await converse(
        job,
        name=AGENT,
        instructions=prompts.SUPERVISOR + "\n".join(_about(job, name, team) for name, team in teams.items()),
        prompt=_briefing(job, request),
        tools=reading.tools(),
        answer=_schema(request, teams),
        check=partial(_complaint, job, request, teams, reading),
        max_steps=STEPS,
    )
    return Report(output=_as_route(request, teams, answer).plain())


Teams = dict[str, type[TeamRequest] | TeamFile]


def _teams(request: Request, project: Project) -> Teams:
    """By the name that the model uses. A team that the caller may not start is not offered."""
    granted = project.permissions
    built_in = {kind: each for kind, each in request.takes.items() if not granted or granted.may_start(each)}
    return built_in | {file.stage: file for file in request.offered}


def _about(job: Job, name: str, team: type[TeamRequest] | TeamFile) -> str:
    if isinstance(team, TeamFile):
        takes = json.dumps(team.inputs, ensure_ascii=False, default=str)
        return f"- {name}: {team.about or 'A team of the person.'} It sees the earlier results. `inputs`: {takes}"
    flags = flag_schemas(team)
    goal = flags.pop("goal", {}).get("description", "")
    return f"- {name}: {job.context.teams.TEAMS[name]}. `goal` is its {goal} Also: {', '.join(flags)}."


def _briefing(job: Job, request: Request) -> str:
    inputs, left = job.task.inputs, job.remaining()
    left["stages"] = MOST_STAGES - sum("stage" in each for each in inputs["history"])
    return sections(
        {
            "The goal": "\n\nThen: ".join([request.goal, *request.then]),
            "The person's flags": pretty(request.given() | {"inputs": request.inputs}),
            "The steps so far": "\n".join(json.dumps(each, ensure_ascii=False) for each in inputs["history"]),
            "Why the person sent the result back, oldest first": "\n\n".join(inputs["sent_back"]),
            "This run": f"{job.run.id}. read_run has its stages' whole results. Left to spend: {json.dumps(left)}",
        }
    )


def _schema(request: Request, teams: Teams) -> dict[str, Any]:
    def texts(description: str) -> dict[str, Any]:
        return {"type": "array", "items": {"type": "string"}, "description": description}

    flags = {name: shape for name, shape in flag_schemas(type(request)).items() if name not in ("then", "teams")}
    flags["goal"] = {"type": "string", "description": "This team's part of the job."}
    properties = {
        "why": {"type": "string", "description": "The reason for this step, in one sentence. The person reads it."},
        "to": {"type": "string", "enum": [*teams, ASK, SIGN_OFF]},
        "input": {"type": "object", "properties": flags, "description": "For a team. Only what that team takes."},
        "without": texts("For a team: flags of the person's that this stage should not get."),
        "share": {"type": "number", "exclusiveMinimum": 0, "maximum": 1, "description": "Of the budget that is left."},
        "text": {"type": "string", "description": f"For {ASK}, the question. For {SIGN_OFF}, the closing note."},
        "choices": texts(f"For {ASK}: the only answers that are possible, if there are few."),
        "unfinished": texts(f"For {SIGN_OFF}: each part of the goal that was not done."),
    }
    return {"type": "object", "properties": properties, "required": ["why", "to"]}


def _as_route(request: Request, teams: Teams, answer: dict[str, Any]) -> Route:
    to, why = answer["to"], answer["why"]
    if to not in teams:
        text, gaps = answer.get("text", ""), [f"Not done: {part}" for part in answer.get("unfinished", [])]
        return Route(to=to, why=why, text=text, choices=answer.get("choices", []), gaps=gaps)
    written = answer.get("input", {})
    if isinstance(team := teams[to], TeamFile):
        given = {name: value for name, value in request.inputs.items() if name in team.inputs}
        chosen = fields_of(type(request), {"inputs": written.get("inputs")}).get("inputs", {})
        to, fields = "team", {"file": team.path, "inputs": chosen | given}
    else:
        given = request.given(to)
        fields = {name: value for name, value in given.items() if name not in answer.get("without", [])}
        fields |= fields_of(team, written) | {name: given[name] for name in KEPT if name in given}
    return Route(to=to, why=why, fields=fields, folder=request.folder, share=answer.get("share", 1))


async def _complaint(job: Job, request: Request, teams: Teams, reading: Reading, answer: dict[str, Any]) -> str | None:
    """What is wrong with the answer's form. The supervisor's own bounds come after, and its refusals are recorded."""
    try:
        route = _as_route(request, teams, answer)
        for id in results.evidence_ids([route.text]):
            await reading.read_evidence(id)
    except BadInput as error:
        return str(error)
    if route.to != SIGN_OFF:
        return None
    if not route.text.strip():
        return "`text` is empty. Write the closing note, or the answer."
    stages = {stage.id: stage for stage in job.stages()}
    cited = set(re.findall(r"\[([\w#-]+)\](?!\()", route.text))
    if unknown := sorted(id for id in cited if id not in stages and id.partition("#")[0] in teams):
        return f"The note cites [{unknown[0]}], but no such stage has run. Say only what the stages established."
    uncited = [f"[{id}]" for id, stage in stages.items() if stage.delivery and id not in cited]
    return f"The note must cite {', '.join(uncited)}, after what each established." if uncited else None

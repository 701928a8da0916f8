"""A team's model agent: what it is told, and the shape of its answer."""

from collections.abc import Iterable
from typing import Any

from signoff.agents import python
from signoff.agents.assignment import Assignment, report_of
from signoff.agents.job import Job
from signoff.agents.model.conversation import client_for, converse
from signoff.agents.model.errors import BadAnswer
from signoff.state import live
from signoff.state.tasks import Report
from signoff.state.teamfile import Agent
from signoff.teamfiles.middleware import middleware_of
from signoff.teams.custom import checks, stages, toolkit
from signoff.teams.custom.lead import profile
from signoff.teams.custom.scope import StepContext

EVIDENCE = (
    "Back your output with `claims`. Each quotes, word for word, a file that you read or a result that you were given. "
    "The runtime checks every quote, so leave out a claim that you cannot back."
)
AFTER_RESEARCH = (
    "You are given the result of a research. Use only its cells whose status is `found` or `conflict` as facts, "
    "and quote their `evidence`. A cell that is `unsure`, `not_found` or `missing` is no fact, and is not a no."
)
HANDOFF = "If another agent should take this task from here, fill in `handoff` and leave `output` out. You may choose:"
_TEXTS = {"type": "array", "items": {"type": "string"}}


async def think(job: Job, step_ctx: StepContext, agent: Agent, instructions: str, assignment: Assignment) -> Report:
    handoffs = [] if step_ctx.task.config.get("proposes") else agent.handoffs  # a plan is not handed on
    if not step_ctx.task.config.get("proposes") and stages.checked_quotes(job, step_ctx.task):
        step_ctx.step = step_ctx.step.model_copy(update={"evidence": True})
        instructions += f"\n\n{AFTER_RESEARCH}"
    wrapped = step_ctx.step.evidence or bool(handoffs)

    def report(answer: Any) -> Report:
        return report_of({"status": "completed"} | (answer if wrapped else {"output": answer}))

    async def check(answer: Any) -> str | None:
        return await checks.of_content(job, step_ctx, report(answer))

    model = python.load(agent.model, step_ctx.folder) if live.is_live(agent.model) else agent.model
    stack = middleware_of(step_ctx.team, agent, lambda name: client_for(job, name or model).model)
    brought = [tool.name for each in stack for tool in getattr(each, "tools", ())]
    try:
        answer = await converse(
            job,
            name="agent",
            instructions=_system_prompt(step_ctx, agent, instructions, handoffs),
            prompt=assignment.prompt(),
            tools=toolkit.tools_for(job, step_ctx, agent, brought),
            mcp=agent.mcp,
            servers=step_ctx.team.mcpServers,
            answer=_envelope(step_ctx, handoffs) if wrapped else step_ctx.step.output,
            check=check,
            model=model,
            middleware=stack,
            max_steps=agent.max_steps,
        )
    except BadAnswer as error:
        return Report.failure(error, "bad_plan" if step_ctx.task.config.get("proposes") else "invalid")
    return report(answer)


def _system_prompt(step_ctx: StepContext, agent: Agent, instructions: str, handoffs: list[str]) -> str:
    parts = [instructions]
    if agent.not_for:
        parts.append(f"Not your job: {agent.not_for}")
    if step_ctx.step.evidence:
        parts.append(EVIDENCE)
    if handoffs:
        parts.append(_roster(step_ctx, HANDOFF, handoffs))
    if step_ctx.task.config.get("proposes"):
        parts.append(_roster(step_ctx, "What each agent is for:", step_ctx.step.inputs["agents"]))
    return "\n\n".join(parts).strip()


def _roster(step_ctx: StepContext, heading: str, names: Iterable[str]) -> str:
    return "\n".join([heading, *(f"- {name}: {profile(step_ctx.team, step_ctx.team.agents[name])}" for name in names)])


def _object(required: list[str], **properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _envelope(step_ctx: StepContext, handoffs: list[str]) -> dict[str, Any]:
    """The schema of a report, around that of the output."""
    output = dict(step_ctx.step.output or {"type": "string"})
    definitions = {"$defs": output.pop("$defs")} if "$defs" in output else {}
    fields: dict[str, Any] = {"output": output, "assumptions": _TEXTS, "uncertainties": _TEXTS}
    if step_ctx.step.evidence:
        source = {"type": "string", "description": "A file's path, or the name of a task whose result you were given."}
        evidence = {"type": "array", "items": _object(["source", "quote"], source=source, quote={"type": "string"})}
        fields["claims"] = {
            "type": "array",
            "items": _object(["text", "evidence"], text={"type": "string"}, evidence=evidence),
        }
    if handoffs:
        goal = {"type": "string", "description": "What is left to do. The receiver does not see this conversation."}
        fields["handoff"] = _object(
            ["to", "goal"], to={"enum": handoffs}, goal=goal, established=_TEXTS, ruled_out=_TEXTS
        )
    return _object([] if handoffs else ["output"], **fields) | definitions

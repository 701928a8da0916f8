"""A model proposes a plan, which a person approves before any work starts."""

from functools import partial
from itertools import count

from pydantic import ValidationError

from signoff.agents.coding_env import CodingEnv
from signoff.agents.job import Job
from signoff.nodes.repository import work_base
from signoff.runtime.context import TeamContext
from signoff.state.coding import CodingPlan, sections
from signoff.state.contract import pretty
from signoff.state.errors import Rejected, SignoffError, explain
from signoff.state.plans import budget_errors
from signoff.state.runs import Ask
from signoff.state.stages import ROUTED
from signoff.state.tasks import Report, Task
from signoff.teams.change import plans
from signoff.teams.change.request import Request
from signoff.teams.change.state import PlanStep

TASK = "@plan"


def task(ctx: TeamContext) -> Task:
    request = ctx.request(Request)
    config = {"role": "plan", "base": work_base(ctx, request), "model": ctx.options.model}
    return Task(id=TASK, agent="planner", goal=request.goal, config=config)


async def make_plan(job: Job, coding: CodingEnv) -> Report:
    from signoff.agents.planner import propose  # a run with no model does not pay for its imports

    proposal = await propose(job, coding.scratch, job.task.config["base"], _brief(job), partial(_complaint, job))
    is_routed = job.run.kind == ROUTED  # such a run asks once, about the result
    return Report(output=(proposal if is_routed else _as_approved(job, proposal)).plain())


def approved_steps(ctx: TeamContext) -> list[PlanStep]:
    """Rejecting the plan ends the stage."""
    record = ctx.task_record(TASK)
    if record.status == "verified":
        return _steps(CodingPlan.model_validate(ctx.output(record)), ctx.request(Request))
    pauses = [each for each in ctx.ledger.pauses.all(ctx.run.id) if each.ask.task == ctx.stage.prefix + TASK]
    if pauses and (pauses[-1].state, pauses[-1].revision) == ("rejected", ctx.run.revision):
        raise Rejected("A person rejected its plan.")
    raise SignoffError(f"No plan was made. {record.error}")


def _steps(proposal: CodingPlan, request: Request) -> list[PlanStep]:
    return [plans.step(request, each.id, each.paths, goal=each.goal, needs=each.needs) for each in proposal.tasks]


def _brief(job: Job) -> str:
    request = job.request(Request)
    sent_back = [
        each for each in job.ledger.pauses.all(job.run.id) if each.ask.task == job.lease.task and each.state == "redo"
    ]
    built_in = "Models that can read, edit, move and delete files and run the tests. They can run nothing else."
    return sections(
        {
            "Goal": request.goal,
            "From earlier stages": job.handed_over(),
            "The workers": f"The command `{request.worker}`, run once for each task." if request.worker else built_in,
            "The tests": f"`{request.test}`, in {request.folder or 'the root'}" if request.test else "None are run.",
            "Your last plan, which the person sent back": sent_back[-1].ask.content if sent_back else "",
            "What they ask for, oldest first": "\n\n".join(job.feedback),
        }
    )


async def _complaint(job: Job, proposal: CodingPlan) -> str | None:
    request = job.request(Request)
    problems = plans.problems(_steps(proposal, request))
    problems += budget_errors(0 if request.worker else len(proposal.tasks), job.remaining())
    return "\n".join(problems) or None


def _as_approved(job: Job, proposal: CodingPlan) -> CodingPlan:
    """The person may edit the plan, and is asked again for as long as it cannot run."""
    content, problems = pretty(proposal.plain()), list[str]()
    for version in count():
        ask = Ask(
            kind="approval",
            slot=f"plan:{job.record.epoch}:{version}",
            summary="Start the workers on this plan",
            content=content,
            format="json",
            notes=[f"The edited plan cannot run. {problem}" for problem in problems],
            authors=[job.task.id],
        )
        content = job.pause(ask).ask.content
        try:
            proposal = CodingPlan.model_validate_json(content)
            problems = plans.problems(_steps(proposal, job.request(Request)))
        except ValidationError as error:
            problems = [explain(error)]
        if not problems:
            break
    return proposal

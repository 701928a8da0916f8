"""A model proposes a plan, which a person approves before any work starts."""

from functools import partial
from itertools import count

from pydantic import ValidationError

from signoff.agents.job import Job
from signoff.agents.workshop import Workshop
from signoff.nodes.change import plans
from signoff.nodes.change.request import Request
from signoff.nodes.scene import Scene
from signoff.state.change import Step
from signoff.state.coding import Proposal, sections
from signoff.state.contract import pretty
from signoff.state.errors import Fenced, SignoffError, explain
from signoff.state.runs import Ask
from signoff.state.tasks import Report, Task

TASK = "@plan"


def task(scene: Scene) -> Task:
    request = scene.request(Request)
    config = {"role": "plan", "base": request.base, "model": scene.options.model}
    return Task(id=TASK, agent="planner", goal=request.goal, config=config)


async def make_plan(job: Job, shop: Workshop) -> Report:
    from signoff.agents.planner import propose  # a run with no model does not pay for its imports

    proposal = await propose(job, shop.scratch, job.request(Request).base, _brief(job), partial(_complaint, job))
    return Report(output=_as_approved(job, proposal).plain())


def approved_steps(scene: Scene) -> list[Step]:
    """Rejecting the plan ends the run."""
    record = scene.ledger.tasks.get(scene.run.id, TASK)
    if record.status == "verified":
        return _steps(Proposal.model_validate(scene.output(record)), scene.request(Request))
    with scene.current() as run:
        pauses = [each for each in scene.ledger.pauses.all(run.id) if each.revision == run.revision]
        if not (pauses and pauses[-1].state == "rejected"):
            raise SignoffError(f"No plan was made. {record.error}")
        scene.ledger.runs.end(run.id, "rejected")
    raise Fenced("The plan was rejected.")


def _steps(proposal: Proposal, request: Request) -> list[Step]:
    return [plans.step(request, each.id, each.paths, goal=each.goal, needs=each.needs) for each in proposal.tasks]


def _brief(job: Job) -> str:
    request = job.request(Request)
    sent_back = [each for each in job.ledger.pauses.all(job.run.id) if each.ask.task == TASK and each.state == "redo"]
    built_in = "Models that can read, edit, move and delete files and run the tests. They can run nothing else."
    return sections(
        {
            "Goal": request.goal,
            "The workers": f"The command `{request.worker}`, run once for each task." if request.worker else built_in,
            "The tests": f"`{request.test}`, in {request.folder or 'the root'}" if request.test else "None are run.",
            "Your last plan, which the person sent back": sent_back[-1].ask.content if sent_back else "",
            "What they ask for, oldest first": "\n\n".join(job.feedback),
        }
    )


async def _complaint(job: Job, proposal: Proposal) -> str | None:
    request = job.request(Request)
    problems = plans.problems(_steps(proposal, request))
    calls = job.remaining().get("calls")
    if calls is not None and not request.worker and len(proposal.tasks) > calls:
        problems.append(f"The budget has {calls:g} model calls left, fewer than one for each task. Plan fewer.")
    return "\n".join(problems) or None


def _as_approved(job: Job, proposal: Proposal) -> Proposal:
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
            proposal = Proposal.model_validate_json(content)
            problems = plans.problems(_steps(proposal, job.request(Request)))
        except ValidationError as error:
            problems = [explain(error)]
        if not problems:
            break
    return proposal

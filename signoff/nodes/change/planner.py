"""A model explores the repository and proposes a plan, which a person approves before any work starts."""

from itertools import count

from pydantic import Field, ValidationError

from signoff.agents.job import Job
from signoff.agents.workshop import Workshop
from signoff.nodes.change import plans
from signoff.nodes.change.request import Request
from signoff.state.change import Step
from signoff.state.contract import Contract, pretty
from signoff.state.errors import explain
from signoff.state.runs import Ask
from signoff.state.tasks import Report
from signoff.tools.workspace import Workspace

INSTRUCTIONS = """\
You plan a change to a repository. Each task of your plan goes to a worker who has a private checkout and sees only \
the overall goal, that task, and the results of the tasks that it needs. Their changes are then tested together.

Explore first: find the code that must change, and every caller, test and document that depends on it. Then:
- Use as few tasks as the work allows. If one worker can do it comfortably, plan one task.
- Give each task all the paths that it must write, new and deleted files included. Any other write is refused.
- Tasks run side by side unless one needs another or their paths might overlap, so keep paths narrow.
- Where tasks share an interface, settle it in one early task that the others need, and spell out its names.
- Write each goal so that it stands alone: what to change, where, what must keep working, and how to tell it is done.
- Plan no task just to run tests, review or merge. That happens anyway."""


class Proposed(Contract):
    id: str = Field(description="A short name, such as split-module.")
    goal: str = Field(description="A first line fit for a commit's subject, then the details.")
    paths: list[str] = Field(description="Files, folders or globs that it may write, relative to the root.")
    needs: list[str] = Field([], description="Ids of the tasks whose result it starts from.")


class Proposal(Contract):
    tasks: list[Proposed]

    def steps(self, request: Request) -> list[Step]:
        return [plans.step(request, task.id, task.paths, goal=task.goal, needs=task.needs) for task in self.tasks]


async def make_plan(job: Job, shop: Workshop) -> Report:
    request = job.request(Request)
    content, problems = pretty((await _propose(job, shop, request)).plain()), list[str]()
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
            if not (problems := plans.problems(proposal.steps(request))):
                break
        except ValidationError as error:
            problems = [explain(error)]
    return Report(output=proposal.plain())


async def _propose(job: Job, shop: Workshop, request: Request) -> Proposal:
    from signoff.agents.coder_model import guidance, readers
    from signoff.agents.model.conversation import converse
    from signoff.agents.toolbox import clip

    async def check(proposal: Proposal) -> str | None:
        found = plans.problems(proposal.steps(request))
        calls = job.remaining().get("calls")
        if calls is not None and not request.worker and len(proposal.tasks) > calls:
            found.append(f"The budget has {calls:g} model calls left, fewer than one for each task. Plan fewer.")
        return "\n".join(found) or None

    async with shop.scratch.worktree(request.base, "plan") as worktree:
        files = Workspace(worktree.path)
        sections = [f"# Goal\n{request.goal}", f"# Files\n{clip(files.list_files(), 8000)}"]
        sections += [f"# The person sent your last plan back\n{reason}" for reason in job.feedback]
        return await converse(
            job,
            name="planner",
            instructions=f"{INSTRUCTIONS}\n\n{await guidance(worktree)}",
            prompt="\n\n".join(sections),
            tools=readers(files),
            answer=Proposal,
            check=check,
            max_steps=40,
        )

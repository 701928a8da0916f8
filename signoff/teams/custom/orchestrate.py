"""An agent proposes the plan, and the runtime checks and runs it.

When tasks fail, it goes down the ladder: plan again around what is done, let the lead try the rest alone, and at last
deliver what there is with its gaps named.
"""

from dataclasses import dataclass, field
from typing import Any

from pydantic import Field, ValidationError

from signoff.agents.job import Job
from signoff.state import plans
from signoff.state.contract import Contract
from signoff.state.errors import OverBudget, explain
from signoff.state.tasks import Report, Task, TaskRecord
from signoff.state.teamfile import Planning, Step
from signoff.teamfiles.validation import TASK_NAME
from signoff.teams.custom.flow import filled_step, inner_scope
from signoff.teams.custom.scope import StepContext
from signoff.teams.custom.tasks import tasks_of

PLAN = """\
Plan how to reach this goal with the agents in `agents`:

{goal}

Give each task one agent, and a goal that stands alone: an agent sees only its goal and the results of the tasks that \
it `needs`. Tasks with no need between them run at the same time. Use as few tasks as the goal calls for, at most \
{most}. You will merge the results yourself, so plan no task for that. If you can do it well alone, plan no tasks."""
REPLAN = "\n\nThe tasks in `failed` did not succeed. Plan only what is still missing, in another way; `done` is kept."
MERGE = "{goal}\n\nWrite the final result from the results that you are given. Say plainly what is missing or in doubt."
ALONE = "{goal}\n\nThe tasks in `failed` did not succeed. Do their part yourself, and give the final result."


class Proposed(Contract):
    # Its schema is a part of the planning task, so any change makes a paused run plan again.
    id: str = Field(description="A short name, unique in the plan.")
    agent: str
    goal: str
    criteria: str = Field("", description="What a good result looks like.")
    needs: list[str] = Field([], description="Ids of the tasks in this plan whose results it must see.")


class TeamPlan(Contract):
    tasks: list[Proposed]


async def orchestrate(job: Job, step_ctx: StepContext) -> Report:
    assert step_ctx.step.plan
    lead = _Lead(job, step_ctx, step_ctx.step.plan)
    for round in range(1, step_ctx.step.plan.rounds + 1):
        if not lead.try_a_plan(round):
            break
    return lead.conclude()


@dataclass
class _Lead:
    job: Job
    step_ctx: StepContext
    planning: Planning
    done: dict[str, Any] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    """Why each task of the last plan did not succeed."""

    def try_a_plan(self, round: int) -> bool:
        """Whether another plan is needed, and worth making."""
        planned = self._propose(round)
        if planned.status != "verified":
            self.failed = self.failed or {"plan": planned.error}
            return False
        proposal = TeamPlan.model_validate(self.job.output(planned))
        steps = {task.id: Step(**task.model_dump(exclude={"id"})) for task in proposal.tasks}
        if not steps:
            return False
        try:
            records = self._delegate(steps, "" if round == 1 else f"{round}/")
        except OverBudget as error:
            self.failed = self.failed or {"plan": str(error)}
            return False
        gained = {name: self.job.output(record) for name, record in records.items() if record.status == "verified"}
        self.done |= gained
        self.failed = {name: record.error for name, record in records.items() if name not in gained}
        return bool(self.failed) and (round == 1 or bool(gained))

    def conclude(self) -> Report:
        goal = self.job.task.goal
        if self.failed:
            name, step = "alone", self._own_step(ALONE.format(goal=goal), {"failed": self.failed}, final=True)
        else:
            name, step = "merge", self._own_step(MERGE.format(goal=goal) if self.done else goal, {}, final=True)
        last = self._delegate({name: step})[name]
        if last.status == "verified":
            doubts = [f"{id}: {why}" for id, why in self.failed.items()]
            return Report(output=self.job.output(last), uncertainties=doubts)
        why = f"Not done: {', '.join([*self.failed, last.id])}. {last.error}"
        return Report(status="partial", output=self.done, error=why) if self.done else Report.failure(why, "permanent")

    def _propose(self, round: int) -> TaskRecord:
        goal = PLAN.format(goal=self.job.task.goal, most=self.planning.max_tasks)
        inputs: dict[str, Any] = {"agents": self._registry()}
        if self.failed:
            goal += REPLAN
            inputs |= {"done": list(self.done), "failed": self.failed}
        step = self._own_step(
            goal, inputs, output=TeamPlan.model_json_schema(), check=None, evidence=False, criteria=""
        )
        name = f"plan#{round}"
        return self._delegate({name: step}, proposes=self.planning.max_tasks, relayed=True)[name]

    def _registry(self) -> dict[str, dict[str, Any]]:
        agents = self.step_ctx.team.agents
        names = self.planning.agents or [name for name in agents if name != self.step_ctx.step.agent]
        fields = {"description", "capabilities", "not_for"}
        return {name: agents[name].model_dump(include=fields, exclude_defaults=True) for name in names}

    def _own_step(self, goal: str, inputs: dict[str, Any], **changes: Any) -> Step:
        changes |= {"plan": None, "goal": goal, "inputs": self.job.task.inputs | inputs}
        return filled_step(self.job, self.step_ctx).model_copy(update=changes)

    def _delegate(self, steps: dict[str, Step], prefix: str = "", **config: Any) -> dict[str, TaskRecord]:
        scope = inner_scope(self.job, self.step_ctx, needs=self.job.needs | self.done)
        tasks = tasks_of(self.job, steps, scope, f"{self.job.task.id}/{prefix}", literal=True, **config)
        return dict(zip(steps, self.job.delegate(tasks), strict=True))


def refuse_plan(job: Job, step_ctx: StepContext, output: Any) -> str | None:
    try:
        proposed = TeamPlan.model_validate(output).tasks
    except ValidationError as error:
        return explain(error)
    most, agents = step_ctx.task.config["proposes"], job.task.inputs["agents"]
    found = plans.plan_errors(
        [Task(id=task.id, agent=task.agent, needs=task.needs) for task in proposed], agents=agents
    )
    found += [
        f"'{task.id}' cannot be an id. Use another short, plain name."
        for task in proposed
        if not TASK_NAME.fullmatch(task.id) or task.id in ("merge", "alone") or task.id.isdigit()
    ]
    if len(proposed) > most:
        found.append(f"The plan has {len(proposed)} tasks, and the limit is {most}. Join some.")
    left = job.ledger.budget.remaining(job.run.id, job.ledger.tasks.get(job.run.id, job.lease.task).parent)
    thinkers = sum(
        task.agent in agents and step_ctx.team.agents[task.agent].instructions is not None for task in proposed
    )
    return " ".join(found + plans.budget_errors(thinkers, left)) or None

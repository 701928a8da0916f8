"""Tasks that do work themselves: a question for a person, a value, and an agent of each kind."""

import shlex
import traceback
from itertools import count
from typing import Any

from signoff.agents import python
from signoff.agents.assignment import Assignment, report_of
from signoff.agents.command import run_command
from signoff.agents.job import Job
from signoff.state.contract import pretty
from signoff.state.errors import BadInput, needs_extra
from signoff.state.tasks import Report
from signoff.teams.custom.request import Request
from signoff.teams.custom.scope import StepContext
from signoff.tools import secrets


async def ask(job: Job, step_ctx: StepContext) -> Report:
    question = job.task.config["ask"]
    if job.feedback:
        question += f" (Asked again: {job.feedback[-1]})"
    shown = "\n\n".join(f"**{name}**\n\n{_markdown(output)}" for name, output in job.needs.items())
    return Report(output=job.ask(question, job.task.config["choices"], shown, key=str(len(job.feedback))))


def _markdown(value: Any) -> str:
    return value if isinstance(value, str) else f"```json\n{pretty(value)}\n```"


async def value(job: Job, step_ctx: StepContext) -> Report:
    return Report(output=job.task.config["value"])


def wait_for_secrets(job: Job) -> None:
    """Pause while this process lacks a secret input that the task names. The others are read, to be masked."""
    for token, variable in job.request(Request).secrets.items():
        for tries in count():
            try:
                secrets.reveal(token, {token: variable})
                break
            except BadInput as error:
                if token not in job.task.model_dump_json():
                    break
                job.ask(f"{error} Then answer from that shell.", ["continue"], key=str(tries))


async def agent(job: Job, step_ctx: StepContext) -> Report:
    agent, filled = step_ctx.agent(job.task.agent), job.task.config["agents"][job.task.agent]
    assignment = Assignment.of(job, memory=agent.memory)
    if agent.instructions is not None:
        from signoff.teams.custom.model_agent import think  # slow to import

        return await think(job, step_ctx, agent, filled["instructions"], assignment)
    if agent.a2a:
        with needs_extra("a2a"):
            from signoff.agents import remote

        return await remote.work(job, agent.a2a, agent.token_env, agent.a2a_skill)
    given = {"command": shlex.join(filled["command"])} | assignment.model_dump(exclude={"task_id"})
    job.log("context", **{name: value for name, value in given.items() if value})
    if not agent.graph:  # whose state is stored
        filled, assignment.inputs = step_ctx.revealed(filled), step_ctx.revealed(assignment.inputs)
    if agent.command:
        return await run_command(job, filled["command"], step_ctx.folder, assignment, filled["env"])
    if agent.graph:
        from signoff.agents.graph import run_graph  # slow to import

        package = agent.graph.partition(":")[0].partition(".")[0]
        return await run_graph(job, python.load(agent.graph, step_ctx.folder), assignment, package)
    try:
        return report_of(await python.call(python.load(agent.function, step_ctx.folder), assignment))
    except Exception:
        job.log("tool", name="function", traceback=traceback.format_exc(limit=-5))
        raise

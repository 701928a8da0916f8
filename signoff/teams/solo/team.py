"""One task, whose output is the result. Nothing plans it, tests it, reviews it or sends it back."""

from pathlib import Path

from signoff.agents.coder import write_code
from signoff.agents.coding_env import CodingEnv
from signoff.agents.job import Job
from signoff.runtime.context import TeamContext
from signoff.runtime.team import BaseTeam
from signoff.state.coding import Coder, CodingTask
from signoff.state.runs import Options
from signoff.state.tasks import Report, Task
from signoff.teams.solo.request import Request
from signoff.tools import process
from signoff.tools.git import Scratch

STEPS = 150
"""It does every role's work, so the shared budget should be what stops it."""


class SoloTeam(BaseTeam[Request]):
    async def resolve(self, request: Request, options: Options) -> Request:
        return request

    def title(self, request: Request) -> str:
        return request.goal.partition("\n")[0][:120]

    async def plan(self, ctx: TeamContext) -> list[Task]:
        return [Task(id="alone", agent="one agent", goal=ctx.request(Request).goal)]

    async def work(self, job: Job) -> Report:
        request = job.request(Request)
        if not request.repo:
            from signoff.teams.solo.reader import answer

            return Report(output=(await answer(job, request, STEPS)).plain())
        scratch = await Scratch.create(Path(request.repo), job.run_folder / "scratch", sealed_at=request.commit)
        await scratch.start_from(request.commit)
        settings = request.test, request.timeout, request.folder, request.commit, job.options, job.context.home
        coder = Coder(command=process.split(request.worker) if request.worker else [], max_steps=STEPS)
        inputs = {"test": request.test, "test_folder": request.folder or "."} if request.test else {}
        task = CodingTask(id=job.task.id, goal=request.goal, inputs=inputs)
        work = await write_code(job, CodingEnv(scratch, Path(request.repo), *settings), coder, task, request.commit)
        diff = await scratch.exact_diff(request.commit, work.commit)
        return Report(status=work.notes.status, error=work.notes.summary, output={"diff": diff}, cause="invalid")


TEAM = SoloTeam()

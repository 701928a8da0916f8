"""What a team adds to the shared runtime."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from pydantic import BaseModel

from signoff.agents.approvals import Watched
from signoff.agents.job import Job
from signoff.ledger.store import Ledger
from signoff.runtime.context import TeamContext
from signoff.state.errors import BadInput
from signoff.state.request import TeamRequest
from signoff.state.runs import Delivery, Options
from signoff.state.stages import Outcome, Route
from signoff.state.tasks import Check, Report, Task, TaskRecord

R = TypeVar("R", bound=BaseModel)


class BaseTeam(ABC, Generic[R]):
    @abstractmethod
    async def resolve(self, request: R, options: Options) -> R:
        """Refuse bad input before a run exists, and pin what depends on here and now: paths, commits, file hashes."""

    def check_servers(self, request: R, options: Options) -> None:
        """Raise BadInput if an MCP server that the run would use cannot be started."""
        if options.mcp:
            from signoff.tools import mcp_config

            if not options.model:
                raise BadInput("Only a model can use the tools of --mcp. Add --model PROVIDER:NAME.")
            servers = mcp_config.of_run(options)
            mcp_config.check(servers, servers)

    def check_stages(self, request: R, teams: "Registry") -> None:
        """Raise BadInput if the request gives work to other teams that they would refuse."""
        return

    async def try_stages(self, request: R, options: Options, teams: "Registry") -> None:
        """Before a new run exists, resolve the requests of its stages where they are known already."""
        return

    def from_folder(self, request: R, folder: Path) -> R:
        """A stage's request, as if it were typed in `folder`. The paths that a `Flag` marks are absolute already."""
        return request

    async def build_on(self, ctx: TeamContext, request: R) -> R:
        """A stage's request, with what it takes from `ctx.handoffs`. It is then resolved."""
        return request

    def revised(self, old: R, changes: dict[str, Any]) -> R:
        """The request with the fields that `revise` or `fork` was given. It is then resolved again."""
        return old.model_validate(old.model_dump() | changes)

    @abstractmethod
    def title(self, request: R) -> str:
        """A line for lists."""

    def name(self, request: R) -> str | None:
        """The run's `team`, where that is not the name in the registry."""
        return None

    def empty_result(self) -> dict[str, Any]:
        """The result of a stage that raised `NothingToDo`, with the keys that scripts and later tasks read."""
        return {}

    def flags(self, request: R) -> dict[str, Any]:
        """Limits that the request itself sets. The user's flags take their place."""
        return {}

    @abstractmethod
    async def plan(self, ctx: TeamContext) -> list[Task]:
        """The first tasks. Later nodes may add more."""

    def prepare(self, ctx: TeamContext, task: Task, needs: dict[str, Any]) -> Task | None:
        """The task as its worker will see it, now that its needs have ended, or None if it is not needed."""
        return task

    def shown(self, ctx: TeamContext, task: Task, needs: dict[str, Any]) -> dict[str, Any]:
        """The outputs that the task's worker sees."""
        return needs

    def authors(self, ctx: TeamContext, record: TaskRecord) -> list[str]:
        """The tasks that `reject --redo` at this task's gate sends back."""
        return record.task.needs

    def code(self, ctx: TeamContext, record: TaskRecord, task: Task) -> Watched:
        """The files whose code the prepared task would run. Approving its start, or a tool call, covers them."""
        return {}

    def timeout(self, ctx: TeamContext, task: Task, agent: str) -> float | None:
        """The seconds that this agent gets for an attempt at the task."""
        return task.timeout

    def capacity(self, ctx: TeamContext, agent: str) -> int | None:
        """How many tasks the agent takes at once."""
        return None

    @abstractmethod
    async def work(self, job: Job) -> Report:
        """One attempt at a task."""

    async def check(self, job: Job, report: Report) -> str | None:
        """What is wrong with a completed report. With nothing wrong, the task is verified."""
        return None

    def passed(self, job: Job, report: Report) -> list[Check]:
        """The checks that a verified report was really held to."""
        return []

    async def edit(self, ctx: TeamContext, delivery: Delivery, text: str) -> Delivery | None:
        """The delivery as a person edited it, or None to go through the team again with it in `ctx.sent_back`."""
        raise BadInput("This result cannot be edited. Send it back with `signoff reject --redo --why TEXT`.")

    def sweep(self, ledger: Ledger, home: Path) -> None:
        """Delete what the team keeps in the data folder and no run needs any more. Called by `prune`."""
        return

    def tidy(self, ctx: TeamContext) -> None:
        """Clear away what workers left behind. Called whenever no task of the run is running."""
        return


class Router(BaseTeam[R]):
    """A team that chooses the run's stages and does none of their work. Its kind is `state.stages.ROUTED`."""

    @abstractmethod
    async def route(self, ctx: TeamContext, history: list[Outcome]) -> Route:
        """Propose what comes after `history`. The supervisor checks the route, records it, and never asks again.

        To ask a model, plan a task and await `nodes.dispatch.run_tasks`: the call is then charged and survives a crash.
        """

    def closing(self, ctx: TeamContext, text: str) -> Delivery:
        """What stands below the stages' results. `text` is that of the route to the sign-off."""
        return Delivery(result={"answer": text or None}, content=text)

    async def plan(self, ctx: TeamContext) -> list[Task]:
        return []


class Registry(Protocol):
    """The teams, by kind. They live above the runtime, so the API passes this down in `Context.teams`."""

    TEAMS: dict[str, str]

    def team(self, kind: str) -> BaseTeam[Any]: ...

    def request(self, kind: str) -> type[TeamRequest]: ...

    def graph(self, kind: str) -> Any: ...


def team_of(ctx: TeamContext) -> BaseTeam[Any]:
    registry: Registry = ctx.context.teams
    return registry.team(ctx.stage.kind)

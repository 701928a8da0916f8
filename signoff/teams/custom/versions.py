"""Digests of what shapes a task's result. When one of them has changed, `revise` and `fork` do the task again."""

import hashlib
import os
from glob import iglob
from pathlib import Path

from signoff.state import live
from signoff.state.contract import digest
from signoff.state.errors import BadInput
from signoff.state.spec import Spec
from signoff.state.tasks import Task
from signoff.state.teamfile import Agent, Step, Team, ToolSpec
from signoff.teams.custom.request import Request
from signoff.teams.custom.scope import StepContext
from signoff.tools import scripts

LIMITS = {"limits", "timeout", "retries", "concurrency", "max_steps"}
"""Raising one of these keeps the work that was done under the old one."""


def of_step(step_ctx: StepContext) -> str:
    """The keys that hold no template. The others are part of the task, filled in."""
    keys = {"check", "output", "evidence", "vote"}
    return digest(
        [
            live.stable(step_ctx.step.model_dump_json(include=keys, exclude_defaults=True)),
            _code(step_ctx, step_ctx.step),
        ]
    )


def of_agent(step_ctx: StepContext, agent: Agent) -> str:
    return digest(
        [
            [live.stable(part.model_dump_json(exclude=LIMITS, exclude_defaults=True)), _code(step_ctx, part)]
            for part in _within_reach(step_ctx.team, agent)
        ]
    )


def _code(step_ctx: StepContext, part: Spec) -> list[str | None]:
    """As it was when the run began or was revised. An edit while it runs or waits disturbs nothing."""
    pinned = step_ctx.access.request(Request).scripts
    return [pinned.get(str(step_ctx.team.path(name))) for name in _scripts(part)]


def code_of(step_ctx: StepContext, task: Task) -> dict[str, str | None]:
    """The files whose code the prepared task may run, each with its digest when the run began, if that was taken."""
    team, agents = step_ctx.team, task.config.get("agents", {})
    if task.control:  # any of the team's agents may work below it
        parts = _parts(team)
    else:
        reached = (part for name in agents for part in _within_reach(team, step_ctx.agent(name)))
        parts = [(team, part) for part in (step_ctx.step, *reached)]
    filled = [*(agent["command"] for agent in agents.values()), task.config.get("check", [])]
    files = [file for command in filled for file in scripts.of_command(command, team.path())]
    for owner, part in parts:
        command = part.check if isinstance(part, Step) else getattr(part, "command", None)
        named = _modules(command) if isinstance(command, str) else []
        files += scripts.with_imports(map(owner.path, [*_scripts(part), *named]), owner.path())
        files += scripts.of_command(command, owner.path()) if isinstance(command, list) else []
    pinned = step_ctx.access.request(Request).scripts
    return {str(file): pinned.get(str(file)) for file in files}


def _parts(team: Team) -> list[tuple[Team, Spec]]:
    return [
        (each, part)
        for each in team.teams()
        for part in (*each.agents.values(), *each.tools.values(), *(step for _, step in each.steps()))
    ]


def of_scripts(team: Team) -> dict[str, str]:
    paths = {owner.path(name) for owner, part in _parts(team) for name in _scripts(part)}
    return {str(path): _of_file(path) for path in sorted(paths) if os.path.isfile(path)}  # noqa: PTH113 (never raises)


def _scripts(part: Spec) -> list[str]:
    """The files that may hold its code."""
    match part:
        case Agent():
            skills = [f"{folder}/SKILL.md" for folder in part.skills]
            return [*script_in(part.command), *_modules(part.function, part.graph, *part.tools), *skills]
        case ToolSpec():
            return [*script_in(part.command), *_modules(part.function)]
        case Step(check=list() as command):
            return script_in(command)
    return []


def script_in(command: list[str] | None) -> list[str]:
    """The first script, or else a program given by a relative path. Other words may name files that it writes."""
    if not command:
        return []
    if script := next((word for word in command if word.lower().endswith(scripts.SUFFIXES)), None):
        return [script]
    program = Path(command[0])
    return [command[0]] if command[0] != program.name and not program.is_absolute() else []


def _modules(*references: str | None) -> list[str]:
    files = [reference.rpartition(":")[0] for reference in references if reference and not live.is_live(reference)]
    return [file for file in files if file.lower().endswith(".py")]


def _within_reach(team: Team, agent: Agent) -> list[Spec]:
    """The agent, and the subagents, tools and servers that it can call."""
    agents = [agent]
    for each in agents:
        agents += [team.agents[name] for name in each.subagents if team.agents[name] not in agents]
    tools = [team.tools[name] for each in agents for name in each.tools if name in team.tools]
    used = [f"{entry}/" for each in agents for entry in each.mcp]
    servers = [server for name, server in team.mcpServers.items() if any(e.startswith(f"{name}/") for e in used)]
    return [*agents, *tools, *servers]


def of_files(folder: Path, glob: str) -> str:
    """The files that match. A folder stands for all that it holds."""
    path = Path(os.path.expanduser(glob))  # noqa: PTH111 (pathlib's raises on `~word`)
    names = [
        name
        for pattern in (path, path / "**")
        for name in iglob(str(pattern), root_dir=folder, recursive=True)  # noqa: PTH207 (Path.glob takes no absolute one)
    ]
    if (folder / path).is_file():  # a name such as `[id].tsx` is no pattern
        names.append(str(path))
    return digest({name: _of_file(folder / name) for name in names if (folder / name).is_file()})


def _of_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise BadInput(f"Cannot read {path}, which the team names: {error.strerror}.") from None

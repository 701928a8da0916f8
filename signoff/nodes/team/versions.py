"""Digests of what shapes a task's result. When one of them has changed, `revise` and `fork` do the task again."""

import hashlib
from glob import iglob
from pathlib import Path

from signoff.nodes.team.scope import Site
from signoff.state import live
from signoff.state.contract import digest
from signoff.state.errors import BadInput
from signoff.state.spec import Spec
from signoff.state.teamfile import Agent, Team

LIMITS = {"limits", "timeout", "retries", "concurrency", "max_steps"}
"""Raising one of these keeps the work that was done under the old one."""


def of_step(site: Site) -> str:
    """The keys that hold no template. The others are part of the task, filled in."""
    keys = {"check", "output", "evidence", "vote"}
    return digest(live.stable(site.step.model_dump_json(include=keys, exclude_defaults=True)))


def of_agent(site: Site, agent: Agent) -> str:
    parts = _within_reach(site.team, agent)
    return digest([live.stable(part.model_dump_json(exclude=LIMITS, exclude_defaults=True)) for part in parts])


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
    path = Path(glob).expanduser()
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

"""Refuse a team that cannot run, and pin it as it is now."""

from pathlib import Path
from typing import Any

from signoff.state.errors import BadInput, NotSent, SignoffError, needs_extra
from signoff.state.runs import Options
from signoff.state.teamfile import Agent, Team
from signoff.teamfiles import inputs, loading, validation
from signoff.teams.custom import versions
from signoff.teams.custom.request import Request


async def resolve(request: Request, options: Options) -> Request:
    source = _source(request)
    team = loading.load(source)
    given, secrets = inputs.without_secrets(team, request.inputs, request.secrets)
    values = inputs.values(team, given)
    loading.check_models(team, options)
    for each in team.teams():
        await _read_cards(each)
    file = str(source) if isinstance(source, Path) else None
    return Request(
        file=file, team=team, inputs=given, values=values, secrets=secrets, scripts=versions.of_scripts(team)
    )


def revised(old: Request, changes: dict[str, Any]) -> Request:
    """Inputs are kept, unless the team no longer has them."""
    kept = {"file": None if "team" in changes else old.file, "team": old.team, "secrets": old.secrets}
    new = Request.model_validate(kept | changes)
    if old.inputs:
        accepted = inputs.accepted(loading.load(_source(new)))
        new.inputs = {name: value for name, value in old.inputs.items() if name in accepted} | new.inputs
    return new


def _source(request: Request) -> Path | Team:
    if request.file:
        return Path(request.file).expanduser().resolve()
    if request.team:
        return request.team
    raise BadInput("Name a team file: signoff run TEAM.yaml")


async def _read_cards(team: Team) -> None:
    """The skills of remote agents become capabilities. The run stores the team so, and reads no card for that again."""
    for name, agent in team.agents.items():
        if agent.a2a:
            team.agents[name] = await _with_card(name, agent, agent.a2a)
    for _, step in team.steps():
        if step.capability:
            validation.check_capability(team, step.capability)


async def _with_card(name: str, agent: Agent, url: str) -> Agent:
    with needs_extra("a2a"):
        from signoff.agents.remote import read_card

    try:
        description, capabilities = await read_card(url, agent.token_env, agent.a2a_skill)
    except SignoffError as error:
        if isinstance(error, NotSent) and agent.capabilities:  # it may be back in time, or a peer takes over
            return agent
        raise BadInput(f"Agent '{name}': {error}") from None
    merged = list(dict.fromkeys([*agent.capabilities, *capabilities]))
    return agent.model_copy(update={"description": agent.description or description[:1000], "capabilities": merged})

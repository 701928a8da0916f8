"""From a team file or a Python team to one that is known to be sound, with its inner teams read in."""

from pathlib import Path

from signoff.agents.model.spec import base_url_for, check_model, check_owner
from signoff.state import live
from signoff.state.errors import BadInput
from signoff.state.runs import Options
from signoff.state.teamfile import Team
from signoff.teamfiles import validation
from signoff.teamfiles.validation import Mistake, at
from signoff.tools import mcp_config
from signoff.tools.yamlfile import YamlFile

MAX_NESTING = 5


def load(source: Team | Path, above: tuple[Path, ...] = ()) -> Team:
    """`above` holds the files of the teams around this one."""
    if isinstance(source, Team):
        return check(source, None, above)
    if source in above or len(above) == MAX_NESTING:
        raise BadInput(f"{source} holds itself as a team, or teams are nested more than {MAX_NESTING} deep.")
    file = YamlFile(source)
    team = file.load(Team)
    if "name" not in team.model_fields_set:
        team.name = source.stem
    return check(team, file, (*above, source))


def check(team: Team, file: YamlFile | None, above: tuple[Path, ...] = ()) -> Team:
    """A copy of the team, with its folder, servers and inner teams filled in. An error names its line in `file`."""
    try:
        team = _completed(team, file.path if file else None, above)
        validation.check(team)
        if file:
            validation.check_keywords(team)
    except Mistake as mistake:
        message, place = str(mistake), mistake.place
        raise BadInput(file.explain(message, place) if file else f"{'.'.join(map(str, place))}: {message}") from None
    return team


def _completed(team: Team, file: Path | None, above: tuple[Path, ...]) -> Team:
    home = file.parent if file else Path.cwd()
    folder = (home / team.path()).resolve()
    if not folder.is_dir():
        raise Mistake(f"{folder} is not a folder.", "folder")
    with at("mcpServers"):
        servers = mcp_config.storable(team.mcpServers, home if file else folder, file)
    team = team.model_copy(update={"folder": str(folder), "mcpServers": servers, "agents": dict(team.agents)})
    for name, agent in team.agents.items():
        with at("agents", name, "team"):
            if agent.team is not None and not _is_built_in(agent.team, team):
                team.agents[name] = agent.model_copy(update={"team": load(_placed(agent.team, team), above)})
    return team


def _is_built_in(inner: Team | str, outer: Team) -> bool:
    """A bare word that is no file. Whoever has the registry checks that there is such a team."""
    return isinstance(inner, str) and inner.isidentifier() and not outer.path(inner).is_file()


def _placed(inner: Team | str, outer: Team) -> Team | Path:
    """An inner team's file or folder is relative to the team around it."""
    if isinstance(inner, Team):
        return inner.model_copy(update={"folder": str(outer.path(inner.folder or ""))})
    return outer.path(inner).resolve()


def check_servers(team: Team, options: Options) -> None:
    for each in team.teams():
        servers = each.mcpServers or mcp_config.of_run(options)
        used = [name for agent in each.agents.values() for name in agent.mcp]
        mcp_config.check(servers, mcp_config.pick(servers, used))


def models(team: Team) -> list[str]:
    """Those that its agents name."""
    named = [agent.model for each in team.teams() for agent in each.agents.values()]
    return [model for model in named if model and not live.is_live(model)]


def check_models(team: Team, options: Options) -> None:
    check_owner(models(team), options)
    for each in team.teams():
        for name, agent in each.agents.items():
            if agent.model and not live.is_live(agent.model):
                check_model(agent.model, base_url_for(agent.model, options), priced=options.limits.cost is not None)
            elif agent.instructions is not None and not (agent.model or options.model):
                raise BadInput(f"Agent '{name}' is a model agent. Add --model PROVIDER:NAME, or give it a `model`.")

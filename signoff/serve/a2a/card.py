"""The Agent Card. Each team is a skill."""

from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from a2a import types as wire

from signoff.graphs import registry
from signoff.nodes.team import loading
from signoff.serve.grants import Grants
from signoff.state.errors import BadInput
from signoff.state.request import Flag
from signoff.state.teamfile import Input


@dataclass(frozen=True)
class Skill:
    kind: str
    description: str
    defaults: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, Input] = field(default_factory=dict)

    def request(self, text: str, data: dict[str, Any]) -> dict[str, Any]:
        """The team's request, from a message's text and its data."""
        if self.kind == "team":
            name = self._text_input(data) if text else None
            return self.defaults | {"inputs": ({name: text} if name else {}) | data}
        flags = registry.request(self.kind).flags()
        defaults = {} if any(_finds_sources(flags[name]) for name in data if name in flags) else self.defaults
        name = _text_field(self.kind)
        return defaults | ({name: text} if name else {}) | data

    def _text_input(self, data: dict[str, Any]) -> str | None:
        """The first input that has no value. Or else, if the message is only text, the first that takes text."""
        unset = [name for name, spec in self.inputs.items() if spec.is_required and name not in data]
        texts = [name for name, spec in self.inputs.items() if isinstance(spec.default, str) and not data]
        return next(iter(unset + texts), None)


def _finds_sources(flag: Flag) -> bool:
    """It names them, or it is a switch to search the web."""
    return flag.names in ("sources", "grid") or (flag.needs == "network" and not flag.metavar)


def _text_field(kind: str) -> str | None:
    """Where a message's text goes: to the team's positional argument, if it has one."""
    return next((name for name, flag in registry.request(kind).flags().items() if flag.positional), None)


def skills(grants: Grants) -> dict[str, Skill]:
    """By id. The first is for messages that name none."""
    found: dict[str, Skill] = {}
    built_in = [kind for kind in registry.TEAMS if kind != "team"]
    for file in dict.fromkeys(grants.teams):
        team = loading.load(file)
        if team.name in (*found, *built_in):
            raise BadInput(f"Two teams are named '{team.name}'. Change the `name` in {file}.")
        usage = f" A data part may set: {', '.join(team.inputs)}." if team.inputs else ""
        description = (team.description or f"Run the team {team.name}").rstrip(".") + "." + usage
        found[team.name] = Skill("team", description, {"file": str(file)}, team.inputs)
    for kind in built_in:
        fields = grants.fields(kind)
        text = f"The text is the {name}. " if (name := _text_field(kind)) else ""
        usage = f"{text}A data part may set: {', '.join(fields)}." if fields else "The operator has not granted it."
        defaults = {"sources": list(map(str, grants.roots))} if "sources" in fields else {}
        found[kind] = Skill(kind, f"{registry.TEAMS[kind]}. {usage}", defaults)
    return found


def card(url: str, skills: dict[str, Skill]) -> wire.AgentCard:
    bearer = wire.HTTPAuthSecurityScheme(scheme="Bearer", description="Ask the server's operator for the token.")
    return wire.AgentCard(
        name="signoff",
        description="Teams of agents whose results are verified, and approved by a person before anything is changed. "
        'Pick a team with {"skill": ID} in the metadata or the data part of a message.',
        version=version("signoff"),
        supported_interfaces=[
            wire.AgentInterface(url=f"{url}/a2a", protocol_binding="JSONRPC", protocol_version="1.0"),
            wire.AgentInterface(url=f"{url}/a2a/rest", protocol_binding="HTTP+JSON", protocol_version="1.0"),
        ],
        capabilities=wire.AgentCapabilities(streaming=True, push_notifications=False),
        security_schemes={"token": wire.SecurityScheme(http_auth_security_scheme=bearer)},
        security_requirements=[wire.SecurityRequirement(schemes={"token": wire.StringList()})],
        default_input_modes=["text/plain", "application/json"],
        default_output_modes=["text/plain", "text/markdown", "text/x-diff", "application/json"],
        skills=[wire.AgentSkill(id=id, name=id, description=s.description, tags=[s.kind]) for id, s in skills.items()],
    )

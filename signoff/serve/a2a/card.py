"""The Agent Card. Each team is a skill."""

from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from a2a import types as wire

from signoff.graphs import registry
from signoff.serve.grants import Grants, described
from signoff.state.errors import BadInput
from signoff.state.teamfile import Input
from signoff.teamfiles import loading


@dataclass(frozen=True)
class Skill:
    kind: str
    description: str
    file: Path | None = None
    inputs: dict[str, Input] = field(default_factory=dict)
    """Those of the team `file`."""

    def request(self, text: str, data: dict[str, Any]) -> dict[str, Any]:
        """The team's request, from a message's text and its data."""
        name = self._text_input(data) if self.file else _text_field(self.kind)
        given = ({name: text} if name and text else {}) | data
        return {"file": str(self.file), "inputs": given} if self.file else given

    def _text_input(self, data: dict[str, Any]) -> str | None:
        """The first input that has no value. Or else, if the message is only text, the first that takes text."""
        unset = [name for name, spec in self.inputs.items() if spec.is_required and name not in data]
        texts = [name for name, spec in self.inputs.items() if isinstance(spec.default, str) and not data]
        return next(iter(unset + texts), None)


def _text_field(kind: str) -> str | None:
    """Where a message's text goes: to the team's positional argument, if it has one."""
    return next((name for name, flag in registry.request(kind).flags().items() if flag.positional), None)


def skills(grants: Grants) -> dict[str, Skill]:
    """By id. The first is for messages that name none."""
    found: dict[str, Skill] = {}
    for file in dict.fromkeys(grants.teams):
        team = loading.load(file)
        if team.name in (*found, *registry.BUILT_IN, registry.ROUTED):
            raise BadInput(f"Two teams are named '{team.name}'. Change the `name` in {file}.")
        inputs = {name: described(spec) for name, spec in team.inputs.items()}
        description = _description(team.description or f"Run the team {team.name}", inputs)
        found[team.name] = Skill("team", description, file, team.inputs)
    for kind in (*registry.BUILT_IN, registry.ROUTED):
        fields, text = grants.help(kind), _text_field(kind)
        usage = f"The text is the {text}" if text else ""
        note = usage if fields else "The operator has not granted it"
        found[kind] = Skill(kind, _description(f"{registry.TEAMS[kind]}. {note}", fields))
    return found


def _description(summary: str, fields: dict[str, str]) -> str:
    sentence = f"{summary.rstrip('. ')}."
    lines = [f"- {name}: {meaning}" for name, meaning in fields.items()]
    return "\n".join([sentence, "A data part may set:", *lines]) if fields else sentence


def card(url: str, skills: dict[str, Skill]) -> wire.AgentCard:
    bearer = wire.HTTPAuthSecurityScheme(scheme="Bearer", description="Ask the server's operator for the token.")
    return wire.AgentCard(
        name="signoff",
        description="Teams of agents whose results name their checks, and are approved before anything is changed. "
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

"""What is valid in a team, and yet is probably not what its author meant."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from signoff.state.teamfile import Team
from signoff.tools import templates

SHELLS = ("sh", "bash", "zsh")
SHELL_SIGNS = ("|", "||", "&&", "<", ">", ">>", "2>&1")


def warnings(team: Team) -> Iterator[str]:
    """Likely slips. They are no errors, since an earlier task may build a program, or a worker elsewhere have it."""
    for each in team.teams():
        for owner, words in _commands(each):
            yield from _slips(each, owner, words)
        if each.publish and each is not team:
            yield f"Team '{each.name}' publishes nothing here: its outputs go to the team around it."


def _commands(team: Team) -> Iterator[tuple[str, list[str]]]:
    yield from ((f"Agent '{name}'", agent.command) for name, agent in team.agents.items() if agent.command)
    yield from ((f"Tool '{name}'", tool.command) for name, tool in team.tools.items() if tool.command)
    for place, step in team.steps():
        if isinstance(step.check, list):
            yield f"The check of '{place[-1]}'", step.check


def _slips(team: Team, owner: str, words: list[str]) -> Iterator[str]:
    program = words[0]
    is_path = program != Path(program).name
    if not (templates.is_template(program) or shutil.which(team.path(program) if is_path else program)):
        yield f"{owner} runs '{program}', which is not a program here."
    if sign := next((word for word in words if word in SHELL_SIGNS), None):
        yield f"{owner} has no shell, so '{sign}' is only an argument. For a shell, write [sh, -c, '…']."
    if Path(program).stem in SHELLS and len(words) > 2 and words[1].endswith("c") and templates.is_template(words[2]):
        yield f"{owner} fills a template into a shell script, which would run its value. Pass it as an argument."

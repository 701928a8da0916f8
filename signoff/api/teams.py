"""Looking at a team without running it."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from signoff.nodes.team import loading
from signoff.nodes.team.inputs import values
from signoff.state.errors import BadInput
from signoff.state.teamfile import Step, Team
from signoff.tools import templates

SHELL_SIGNS = ("|", "||", "&&", "<", ">", ">>", "2>&1")


def load(file: Team | Path | str) -> Team:
    """The team in the file, or BadInput with the line of what is wrong."""
    return loading.load(file if isinstance(file, Team) else Path(file).expanduser().resolve())


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Team.model_json_schema()}


def outline(team: Team, inputs: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
    """The plan as nested rows, in an order that it could run in. With inputs, goals are filled in where they can be."""
    return _rows(team, team.tasks, {} if inputs is None else {"inputs": values(team, dict(inputs))})


def warnings(team: Team) -> Iterator[str]:
    """Likely slips. They are no errors, since an earlier task may build a program, or a worker elsewhere have it."""
    commands = [(f"Agent '{name}'", agent.command) for name, agent in team.agents.items()]
    commands += [(f"The check of '{place[-1]}'", step.check) for place, step in team.steps()]
    for owner, words in commands:
        if not isinstance(words, list):
            continue
        program = str(Path(team.folder or "", words[0])) if "/" in words[0] else words[0]
        if not (templates.is_template(program) or shutil.which(program)):
            yield f"{owner} runs '{words[0]}', which is not a program here."
        if sign := next((word for word in words if word in SHELL_SIGNS), None):
            yield f"{owner} has no shell, so '{sign}' is only an argument. For a shell, write [sh, -c, '…']."


def _rows(team: Team, steps: dict[str, Step], variables: dict[str, Any]) -> list[dict[str, Any]]:
    stages: dict[str, int] = {}
    for name in TopologicalSorter({name: step.needs for name, step in steps.items()}).static_order():
        stages[name] = 1 + max((stages[need] for need in steps[name].needs), default=0)
    rows = []
    for name in sorted(steps, key=stages.__getitem__):
        step = steps[name]
        goal, inner = step.ask or step.goal, team.agents[step.agent].team if step.agent else None
        with suppress(BadInput):  # it reads a result that only the run will have
            goal = templates.text(goal, variables)
        tasks = _rows(inner, inner.tasks, {}) if isinstance(inner, Team) else _rows(team, step.tasks or {}, variables)
        row = {"id": name, "stage": stages[name], "agents": team.able(step), "needs": step.needs, "goal": goal}
        rows.append(row | {"notes": _notes(step), "tasks": tasks})
    return rows


def _notes(step: Step) -> list[str]:
    notes = [
        step.when is not True and f"when {step.when}",
        step.for_each is not None and f"for each of {step.for_each}",
        step.repeat
        and f"up to {step.repeat.max} rounds" + (f", until {step.repeat.until}" if step.repeat.until else ""),
        step.plan and "plans its own tasks",
        step.vote and "vote",
        step.ask and "asks you",
        step.approve and "needs your approval",
        (step.check or step.output) and "checked",
    ]
    return [note for note in notes if isinstance(note, str)]

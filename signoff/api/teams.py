"""Looking at a team without running it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from signoff.graphs import registry
from signoff.ledger.events import masked
from signoff.state.errors import BadInput
from signoff.state.teamfile import Step, Team
from signoff.teamfiles import loading
from signoff.teamfiles.inputs import as_typed, previewed
from signoff.teams.custom.request import Request
from signoff.tools import templates


def load(file: Team | Path | str) -> Team:
    """The team in the file, or BadInput with the line of what is wrong."""
    source = file if isinstance(file, Team) else Path(file).expanduser().resolve()
    team = loading.load(source)
    if any(isinstance(agent.team, str) for each in team.teams() for agent in each.agents.values()):
        from signoff.teams.custom import stages  # slow to import

        stages.check(team, None if isinstance(source, Team) else str(source), registry)
    return team


def json_schema() -> dict[str, Any]:
    schema = Team.model_json_schema()
    schema["$defs"]["Team"]["properties"]["$schema"] = {"type": "string"}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def outline(team: Team, inputs: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
    """The plan as nested rows, in an order that it could run in. With inputs, goals are filled in where they can be."""
    if inputs is None:
        return _rows(team, team.tasks, {})
    values = previewed(team, dict(inputs))
    rows = _rows(team, team.tasks, {"inputs": as_typed(team, dict(inputs), values)})
    return list(masked(rows, Request(team=team, values=values).webhooks()))


def _rows(team: Team, steps: dict[str, Step], variables: dict[str, Any]) -> list[dict[str, Any]]:
    waves: dict[str, int] = {}
    for name in TopologicalSorter({name: step.needs for name, step in steps.items()}).static_order():
        waves[name] = 1 + max((waves[need] for need in steps[name].needs), default=0)
    ordered = sorted(steps, key=waves.__getitem__)
    return [{"id": name, "stage": waves[name]} | _row(team, steps[name], variables) for name in ordered]


def _row(team: Team, step: Step, variables: dict[str, Any]) -> dict[str, Any]:
    goal, inner = step.ask or step.goal, team.inner(step)
    with suppress(BadInput):  # it reads a result that only the run will have
        goal = templates.text(goal, variables)
    tasks = _rows(inner, inner.tasks, {}) if inner else _rows(team, step.tasks or {}, variables)
    return {"agents": team.able(step), "needs": step.needs, "goal": goal, "notes": list(_notes(step)), "tasks": tasks}


def _notes(step: Step) -> Iterator[str]:
    if step.when is not True:
        yield f"when {step.when}"
    if step.for_each is not None:
        yield f"for each of {step.for_each}"
    if step.repeat:
        yield f"up to {step.repeat.max} rounds" + (f", until {step.repeat.until}" if step.repeat.until else "")
    marks = {
        "plans its own tasks": step.plan,
        "vote": step.vote,
        "asks you": step.ask,
        "needs your approval": step.approve,
        "checked": step.check or step.output,
    }
    yield from (mark for mark, applies in marks.items() if applies)

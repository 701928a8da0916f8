"""The one agent that stands in for a team: told all that its agents are told, and given all of their tools."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from signoff.state import live, plans
from signoff.state.contract import pretty
from signoff.state.errors import BadInput
from signoff.state.teamfile import Agent, Input, Step, Team
from signoff.tools import templates

ALONE = (
    "You do by yourself a job that is otherwise shared among the roles below, and you have all of their tools. Take on "
    "each role as the work calls for it, check your own work, and give only the final result, in the form that the "
    "last step asks for."
)
STEPS = 100
"""The one agent's turns. It does every role's work, so the shared budget should be what stops it."""
NAME_ONE = "Write the one agent as a team file, and name it under `solo`."
_TEMPLATE = re.compile(r"\{[{%]-?\s*(.*?)\s*-?[%}]\}", re.DOTALL)


def leading_to(group: dict[str, Step], last: str) -> dict[str, Step]:
    """The step and all that it depends on, in an order that they could run in."""
    earlier = plans.ancestors(last, lambda name: group[name].needs)
    return {name: group[name] for name in (*earlier, last)}


class Visit(NamedTuple):
    owner: Team
    name: str
    step: Step
    depth: int


def walk(team: Team, group: dict[str, Step], depth: int = 0) -> Iterator[Visit]:
    """These steps, with those of their groups and inner teams."""
    for name, step in group.items():
        yield Visit(team, name, step, depth)
        yield from walk(team, step.tasks or {}, depth + 1)
        for agent in reached(team, step).values():
            if isinstance(agent.team, Team):
                yield from walk(agent.team, agent.team.tasks, depth + 1)


def reached(team: Team, step: Step) -> dict[str, Agent]:
    """Every agent that may come to work on the step."""
    names = list(team.able(step))
    if step.plan:
        names += step.plan.agents or team.agents
    for name in names:  # the list grows as it is read
        names += [n for n in (*team.agents[name].subagents, *team.agents[name].handoffs) if n not in names]
    return {name: team.agents[name] for name in names}


class Role(NamedTuple):
    owner: Team
    name: str
    agent: Agent


def roles(team: Team, group: dict[str, Step]) -> list[Role]:
    """Each agent that may work on these steps, once."""
    found = {
        (id(visit.owner), name): Role(visit.owner, name, agent)
        for visit in walk(team, group)
        for name, agent in reached(visit.owner, visit.step).items()
        if not agent.team
    }
    return list(found.values())


def derive(team: Team, answer: str, goal: str, given: set[str], named: str | None = None) -> Team:
    """Scripts that only prepare the models' work stay, and one task takes the place of all the rest.

    `given` are the inputs that the cases set, and `named` is the agent that should work alone, if the user chose one.
    """
    team = _with_inputs(team, given)
    steps, chosen = leading_to(team.tasks, answer), team.agents[named] if named else None
    if chosen and chosen.instructions is None:
        kept, taken = {}, steps
        one = chosen.model_copy(update={"subagents": [], "handoffs": []})
    else:
        kept = _preparing(team, steps, answer)
        taken = {name: step for name, step in steps.items() if name not in kept}
        one = _merged(team, taken, chosen)
    preparing = [visit.step for visit in walk(team, kept) if visit.owner is team]
    agents = {name: agent for step in preparing for name, agent in reached(team, step).items()}
    task = _task(team, taken, named or "one agent", goal or _brief(team, taken), list(kept))
    owners = [*(role.owner for role in roles(team, taken)), team]
    return team.model_copy(
        update={
            "name": f"{team.name} (one agent)",
            "agents": agents | {task.agent: one},
            "tasks": kept | {answer: task},
            "tools": {name: tool for owner in owners for name, tool in owner.tools.items()},
            "mcpServers": {name: server for owner in owners for name, server in owner.mcpServers.items()},
            "publish": None,
        }
    )


def _with_inputs(team: Team, given: set[str]) -> Team:
    """The same team, in which a case's input that replaces the tasks' own is an input like any other."""
    new = {
        name: Input(default=value, required=False)
        for _, step in team.steps()
        for name, value in step.inputs.items()
        if name in given - team.inputs.keys()
    }

    def reading_them(step: Step) -> Step:
        inputs = step.inputs | _templates_for(step.inputs.keys() & new)
        inner = step.tasks and {name: reading_them(each) for name, each in step.tasks.items()}
        return step.model_copy(update={"inputs": inputs, "tasks": inner})

    tasks = {name: reading_them(step) for name, step in team.tasks.items()}
    return team.model_copy(update={"inputs": team.inputs | new, "tasks": tasks})


def _templates_for(names: Iterable[str]) -> dict[str, str]:
    """For each input, the template that reads it, as in `{{ inputs["topic"] }}`."""
    return {name: f"{{{{ inputs[{json.dumps(name)}] }}}}" for name in sorted(names)}


def _task(team: Team, steps: dict[str, Step], agent: str, goal: str, needs: list[str]) -> Step:
    """It is held to the last step's schema and check, and gets the inputs on which the steps agree."""
    *_, last = steps.values()
    inner, known = [visit.step for visit in walk(team, steps)], set(team.inputs)
    inputs = {
        name: value
        for step in steps.values()
        for name, value in step.inputs.items()
        if _only_inputs(value, known) and all(other.inputs.get(name, value) == value for other in steps.values())
    }
    return Step(
        agent=agent,
        goal=goal,
        inputs=inputs | _templates_for(known),
        needs=needs,
        output=_shape(team, last),
        check=last.check if last.for_each is None and _only_inputs(last.check, known) else None,
        retries=last.retries,
        evidence=any(step.evidence for step in inner),
        writes=sorted({glob for step in inner for glob in step.writes}),
    )


def _preparing(team: Team, steps: dict[str, Step], answer: str) -> dict[str, Step]:
    """The steps that use no model, and come before all that do."""
    kept: dict[str, Step] = {}
    for name, step in steps.items():
        thinks = any(role.agent.instructions is not None for role in roles(team, {name: step}))
        if not thinks and name != answer and all(need in kept for need in step.needs):
            kept[name] = step
    return kept


def _require_models(team: Team, replaced: list[Role]) -> None:
    """One agent can stand in only for model agents, and only if their tools work in the team's folder."""
    if not replaced:
        raise BadInput(f"No agent works on the answer, so there is none to derive one from. {NAME_ONE}")
    for owner, name, agent in replaced:
        if agent.instructions is None:
            raise BadInput(
                f"One agent cannot be derived from this team, because '{name}' is not a model agent and does more "
                f"than prepare the models' work. {NAME_ONE} Or name one of the team's agents there."
            )
        if owner.folder != team.folder and (agent.tools or agent.skills):
            raise BadInput(f"The tools of '{name}' belong to another folder, so one agent cannot have them. {NAME_ONE}")


def _merged(team: Team, steps: dict[str, Step], chosen: Agent | None) -> Agent:
    """It has the model of the agent that the user chose, or else of the one that gives the answer."""
    replaced = roles(team, steps)
    _require_models(team, replaced)
    agents = [role.agent for role in replaced]
    told = [f"## {name}\n\n{_reworded(agent.instructions or '', team, owner)}" for owner, name, agent in replaced]
    *_, last = steps.values()
    lead = chosen or next((agent for agent in reached(team, last).values() if not agent.team), agents[-1])
    asks = ["ask_person"] if any(visit.step.ask for visit in walk(team, steps)) else []
    return Agent(
        instructions=_reworded(chosen.instructions or "", team, team) if chosen else "\n\n".join([ALONE, *told]),
        model=lead.model,
        tools=_distinct([*asks, *(tool for agent in (*agents, lead) for tool in agent.tools)]),
        mcp=list(dict.fromkeys(name for agent in (*agents, lead) for name in agent.mcp)),
        skills=list(dict.fromkeys(name for agent in (*agents, lead) for name in agent.skills)),
        retries=max(1, *(agent.retries or 0 for agent in agents)),
        max_steps=max(STEPS, sum(agent.max_steps for agent in agents)),
    )


def _distinct(tools: list[str]) -> list[str]:
    """In Python, each agent has a reference of its own to a tool that they share."""
    by_object = {id(found) if (found := live.find(tool)) else tool: tool for tool in tools}
    return list(by_object.values())


def _brief(team: Team, steps: dict[str, Step]) -> str:
    """The steps in words, as the one agent's goal."""
    lines = [_reworded(team.description, team, team), "Work through these steps:"]
    for owner, name, step, depth in walk(team, steps):
        each = step.for_each if isinstance(step.for_each, str) else json.dumps(step.for_each, ensure_ascii=False)
        parts = [
            step.agent and f"As {step.agent}.",
            step.when is not True and f"Only if {step.when}.",
            step.for_each is not None and f"For each <item> of {each}.",
            step.repeat and f"In up to {step.repeat.max} rounds.",
            step.goal,
            step.ask and f"Ask the person: {step.ask}",
            step.vote and "Settle on the best supported choice, as `winner`.",
            step.value is not None and f"Put together: {pretty(step.value)}",
            step.inputs and "Inputs: " + "; ".join(f"{key} = {pretty(value)}" for key, value in step.inputs.items()),
            step.criteria and f"A good result: {step.criteria}",
        ]
        said = " ".join(_reworded(part, team, owner) for part in parts if part and isinstance(part, str))
        lines.append(f"{'  ' * depth}- {name}: {said}")
    return "\n".join(filter(None, lines))


def _reworded(text: str, team: Team, owner: Team) -> str:
    """The one agent has the team's inputs, but no `item` or `needs`, so `{{ item }}` becomes `<item>`."""
    known = set(team.inputs) if owner is team else set()

    def one(found: re.Match[str]) -> str:
        return found[0] if found[0].startswith("{{") and _only_inputs(found[0], known) else f"<{found[1]}>"

    return text if _only_inputs(text, known) else _TEMPLATE.sub(one, text)


def _only_inputs(value: Any, known: set[str]) -> bool:
    try:
        return all(name == "inputs" and field in {None, *known} for name, field in templates.references(value))
    except BadInput:  # a piece of a template
        return False


def _shape(team: Team, step: Step) -> dict[str, Any] | None:
    """The schema of what the step gives, so that both sides answer in one form."""
    inner = team.inner(step)
    owner, group = (inner, inner.tasks) if inner else (team, step.tasks or {})
    fields = {name: _shape(owner, each) or {} for name, each in group.items()}
    if step.vote:
        fields["winner"] = {}
    elif isinstance(step.value, dict):
        fields |= {name: {} for name in step.value}
    shape = step.output
    if fields and not shape:
        shape = {"type": "object", "properties": fields, "required": list(fields)}
    if step.for_each is None:
        return shape
    items = dict(shape or {"type": "string"})
    definitions = {"$defs": items.pop("$defs")} if "$defs" in items else {}  # references start from the top
    return {"type": "array", "items": items} | definitions

"""The built-in control: a sum in which each step needs the one before, so that sharing it out can gain nothing."""

from signoff.agents.assignment import Assignment
from signoff.evals.state import Case
from signoff.state.teamfile import Agent, Step, Team

NAME = "(serial control)"
START, MODULUS = 17, 101
LINKS = [[7, 12], [5, 31], [9, 4]]
"""What each step multiplies by and adds."""
RULE = (
    "Start from the `value` in the result that you were given, or else from `start`. For each pair [a, b] of `links` "
    f"in turn, replace the value by (value * a + b) mod {MODULUS}. Give the last value."
)
VALUE = {"type": "object", "properties": {"value": {"type": "integer"}}, "required": ["value"]}


def case() -> Case:
    return Case(equals={"value": _follow(START, LINKS)}, serial=True)


def chain(model: Agent | None, *, shared: bool) -> Team:
    """One task, or a task for each link. Where the user's team has no model agent, a function does the sums."""
    agent = Agent(instructions="You are exact.", model=model.model) if model else Agent(function=f"{__name__}:work")
    shares = [[link] for link in LINKS] if shared else [LINKS]
    tasks = {}
    for n, links in enumerate(shares):
        inputs = {"links": links} if n else {"start": START, "links": links}
        needs = [f"step{n - 1}"] if n else []
        tasks[f"step{n}"] = Step(agent="adder", goal=RULE, inputs=inputs, needs=needs, output=VALUE)
    return Team(name="serial control", agents={"adder": agent}, tasks=tasks)


def work(task: Assignment) -> dict[str, int]:
    start = next((need["value"] for need in task.needs.values()), START)
    return {"value": _follow(start, task.inputs["links"])}


def _follow(value: int, links: list[list[int]]) -> int:
    for times, plus in links:
        value = (value * times + plus) % MODULUS
    return value

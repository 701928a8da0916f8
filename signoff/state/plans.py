"""What makes a plan unfit to run."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import combinations
from typing import NamedTuple

from signoff.state.errors import nearest
from signoff.state.globs import overlap
from signoff.state.tasks import Task


class Fault(NamedTuple):
    task: str
    message: str


def budget_errors(model_tasks: int, remaining: Mapping[str, float]) -> list[str]:
    """A model's plan must leave at least one call for each task that a model will do."""
    if model_tasks <= (calls := remaining.get("calls", model_tasks)):
        return []
    return [f"The budget has {calls:g} model calls left, fewer than one for each task. Plan fewer tasks."]


def plan_errors(tasks: Sequence[Task], known: Collection[str] = (), agents: Collection[str] | None = None) -> list[str]:
    """A sentence for each fault, fit to send back to the model that made the plan. `known` tasks may be needed."""
    return [fault.message for fault in find_faults(tasks, known, agents)]


def find_faults(
    tasks: Sequence[Task], known: Collection[str] = (), agents: Collection[str] | None = None
) -> Iterator[Fault]:
    yield from _bad_names(tasks, known, agents)
    needs_of = {task.id: task.needs for task in tasks}
    try:
        order = list(TopologicalSorter(needs_of).static_order())
    except CycleError as error:
        cycle = error.args[1]
        yield Fault(cycle[0], f"These tasks need each other in a cycle: {' -> '.join(cycle)}. Remove one need.")
    else:
        yield from _clashes([task for task in tasks if task.writes], needs_of, order)


def ancestors(id: str, needs_of: Callable[[str], Sequence[str]]) -> list[str]:
    """The tasks that must end before this one starts, the earliest first."""
    graph: dict[str, Sequence[str]] = {}
    waiting = [id]
    while waiting:
        if (task := waiting.pop()) not in graph:
            graph[task] = needs_of(task)
            waiting += graph[task]
    return [task for task in TopologicalSorter(graph).static_order() if task != id]


def _bad_names(tasks: Sequence[Task], known: Collection[str], agents: Collection[str] | None) -> Iterator[Fault]:
    ids = Counter(task.id for task in tasks)
    for id, count in ids.items():
        if count > 1:
            yield Fault(id, f"Two tasks have the id '{id}'. Rename one.")
    for task in tasks:
        for need in task.needs:
            if need not in ids and need not in known:
                hint = nearest(need, [*ids, *known])
                yield Fault(task.id, f"Task '{task.id}' needs '{need}', which is not a task. {hint}")
        if agents is not None and task.agent not in agents:
            hint = nearest(task.agent, agents)
            yield Fault(task.id, f"Task '{task.id}' names '{task.agent}', which is not an agent. {hint}")


def _clashes(writers: Sequence[Task], needs_of: Mapping[str, Sequence[str]], order: Sequence[str]) -> Iterator[Fault]:
    if len(writers) < 2:
        return
    before: dict[str, set[str]] = {}
    for id in order:
        needs = needs_of.get(id, ())
        before[id] = set(needs).union(*(before[need] for need in needs))
    for a, b in combinations(writers, 2):
        ordered = a.id in before[b.id] or b.id in before[a.id]
        if not ordered and any(overlap(x, y) for x in a.writes for y in b.writes):
            yield Fault(a.id, f"Tasks '{a.id}' and '{b.id}' may write the same files at once. Make one need the other.")

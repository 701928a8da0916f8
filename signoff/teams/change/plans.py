"""A plan's steps: those of a glob, what can be wrong with them, and the order that keeps them apart."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from signoff.state import globs
from signoff.state.coding import Coder
from signoff.state.errors import BadInput
from signoff.state.plans import plan_errors
from signoff.state.tasks import Task
from signoff.teams.change.request import Request
from signoff.teams.change.state import MAX_TASKS, PlanStep
from signoff.tools import process

MAX_ID = 200
_RESERVED = re.compile(r"^@|#\d+$")
"""The team's own tasks are named like `@plan`, and a redo like `docs#2`."""


def step(request: Request, id: str, paths: list[str], goal: str = "", **fields: Any) -> PlanStep:
    """A step for the request's worker, within the request's bounds."""
    return PlanStep(
        id=id,
        paths=paths,
        goal=goal or request.goal,
        agent="worker" if request.worker else "coder",
        coder=Coder(command=process.split(request.worker) if request.worker else []),
        retries=request.retries,
        timeout=request.timeout,
        **fields,
    )


def matching(glob: str, files: Sequence[str]) -> set[str]:
    """The files and folders that match. What lies inside a match belongs to it."""
    found = set()
    for file in files:
        matches = (path for path in _candidates(glob, file) if globs.matches(glob, path, inside=False))
        if outermost := next(matches, None):
            found.add(outermost)
    return found


def _candidates(glob: str, file: str) -> list[str]:
    """`*/` picks folders and `**` files. Any other pattern may pick the file or a folder above it."""
    *folders, _ = accumulate(file.split("/"), "{}/{}".format)
    if glob.endswith("/"):
        return folders
    return [file] if glob.endswith("**") else [*folders, file]


def for_each(request: Request, glob: str, files: Sequence[str]) -> list[PlanStep]:
    """A step for each committed file or folder that matches."""
    if not (found := matching(glob, files)):
        raise BadInput(
            f"No committed file or folder matches {glob!r}. Write it in quotes and relative to {request.repo}, "
            "such as 'src/**/*.py'."
        )
    if odd := next((path for path in found if re.search("[\udc80-\udcff]", path)), None):
        raise BadInput(f"The name {odd!a} is not UTF-8. Rename it, or match its folder instead.")
    if len(found) > MAX_TASKS:
        raise BadInput(f"{glob!r} matches {len(found)} paths, and the limit is {MAX_TASKS}. Match folders instead.")
    return [step(request, path, [globs.escape(path)], inputs={"path": path}) for path in sorted(found)]


def problems(steps: Sequence[PlanStep]) -> list[str]:
    """What is wrong with a plan that a person or a model wrote."""
    if not 0 < len(steps) <= MAX_TASKS:
        return [f"A plan needs 1 to {MAX_TASKS} tasks."]
    tasks = [Task(id=each.id, agent=each.agent, needs=each.needs) for each in steps]
    return [*(problem for each in steps for problem in _problems(each)), *plan_errors(tasks)]


def _problems(step: PlanStep) -> Iterator[str]:
    if not (step.id.strip() and step.id.isprintable() and len(step.id) <= MAX_ID) or _RESERVED.search(step.id):
        yield f"{step.id!r} cannot be a task's id. Use up to {MAX_ID} letters, digits, '_', '.' and '-'."
    if not step.paths:
        yield f"Task '{step.id}' has no paths. List what it may write, such as [src/billing/**]."
    for path in step.paths:
        try:
            globs.check(path)
        except BadInput as error:
            yield f"Task '{step.id}': {error}"


def in_order(steps: Sequence[PlanStep]) -> list[PlanStep]:
    """As written, except that each comes after what it needs."""
    placed: dict[str, PlanStep] = {}
    while len(placed) < len(steps):
        ready = next(each for each in steps if each.id not in placed and placed.keys() >= set(each.needs))
        placed[ready.id] = ready
    return list(placed.values())


def in_the_way(step: PlanStep, earlier: Sequence[PlanStep]) -> list[str]:
    """The earlier steps that might write the same files, and so must end first."""
    return [other.id for other in earlier if any(globs.overlap(a, b) for a in step.paths for b in other.paths)]

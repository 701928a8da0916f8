"""A reviewer's decisions on parts of a change, as the text that its team reads."""

from collections.abc import Sequence
from typing import Any

from signoff.state.errors import BadInput, nearest
from signoff.state.graph import Commit
from signoff.state.views import RunView

Comment = tuple[str, int, str]
"""A file, a line of its new version, and what is wrong there."""


def drops(view: RunView, tasks: Sequence[str], stage: str | None) -> str:
    offered = [each["task"] for each in _changes(view, stage) if each["status"] == "verified" and each["files"]]
    if not offered:
        raise BadInput(f"Run {view.run} offers no changes to drop. `signoff show {view.run}` shows what it waits for.")
    for task in tasks if stage else ():  # the edit of a run's own result is checked by its team
        if task not in offered:
            raise BadInput(f"'{task}' is not a task of this result. {nearest(task, offered)}")
    return "".join(f"drop {' '.join(task.split())}\n" for task in tasks)


def comments(view: RunView, given: Sequence[Comment], stage: str | None) -> str:
    if not given or not all(text.strip() for _, _, text in given):
        raise BadInput("A comment is empty, so nothing was sent back. Say what should change.")
    files = [file for each in _changes(view, stage) for file in each["files"]]
    for file, line, _ in given:
        if files and file not in files:
            raise BadInput(f"No task changed '{file}'. {nearest(file, files)}")
        if line < 1:
            raise BadInput(f"{file} has no line {line}. Lines count from 1.")
    return "\n".join(f"{file}:{line}: " + text.strip().replace("\n", "\n  ") for file, line, text in given)


def _changes(view: RunView, stage: str | None) -> list[dict[str, Any]]:
    result = next((each.result for each in view.stages if each.id == stage), None) if stage else view.result
    return list((result or {}).get("changes", ()))


def stage_of(view: RunView, stage: str | None) -> str | None:
    """None for a run's own result. A run with one stage that made changes needs no name for it."""
    if "changes" in (view.result or {}) or [each.id for each in view.stages] == [view.team]:
        return None
    changing = [each.id for each in view.stages if "changes" in (each.result or {})]
    return stage or (changing[0] if len(changing) == 1 else None)


def base_run(view: RunView, commits: Sequence[Commit]) -> dict[str, Any]:
    """The fields that start a request from another run's work: its branch or, before approval, its commit."""
    if made := [effect.target for effect in view.effects if (effect.kind, effect.state) == ("branch", "confirmed")]:
        return {"base": made[-1]}
    if not commits:
        raise BadInput(f"Run {view.run} has no branch yet. Approve it first, or give --base a branch or a commit.")
    return {"base": None, "start": commits[-1].model_copy(update={"named": False, "pr": False}).plain()}


def moved_bases(commits: Sequence[Commit]) -> list[str]:
    if not commits:
        return []
    from signoff.tools import git  # most runs do not need it

    return [
        f"The base has moved since this was tested: {tip.base_name} is now at {now[:10]}. "
        "Approving rebases the work, tests it again and asks once more."
        for tip in commits
        if (now := git.moved_to(tip))
    ]

"""The diff by task that the person reads, and what their edits and reasons ask for."""

import re
from collections.abc import Mapping
from contextlib import suppress

from signoff.runtime.context import TeamContext
from signoff.state.display import mentions
from signoff.state.errors import BadInput, nearest
from signoff.state.runs import Pause
from signoff.teams.change.state import Queue
from signoff.tools import git

HINT = "# To leave a task out, edit its `keep` to `drop`. The rest is then tested again."
STAGE_HINT = "# To leave a task out: signoff drop RUN TASK. The rest is then tested again."
_HEADING = re.compile(r"^(keep|drop) +(.+?)[ \t\r]*$", re.MULTILINE)


def write(queue: Queue, diffs: Mapping[str, str], *, is_stage: bool) -> str:
    """For each task: a heading, its worker's report as comments, and its diff."""
    parts = [STAGE_HINT if is_stage else HINT]
    for id, diff in diffs.items():
        comments = "".join(f"# {line}\n" for line in queue.changes[id].work.notes.prose().splitlines())
        parts.append(f"keep {_label(id)}\n{comments}{diff}".rstrip("\n"))
    return "\n\n".join(parts) + "\n"


def dropped(original: str, edited: str) -> list[str]:
    """The tasks whose heading says `drop` or whose section is gone. Lines of just `drop TASK` will do too."""
    before, after = _sections(original), _sections(edited)
    for id, (verb, body) in after.items():
        if id not in before:
            raise BadInput(f"'{id}' is not a task of this result. {nearest(id, before)}")
        if verb == "keep" and body and body != before[id][1]:
            raise BadInput(
                f"The diff of '{id}' was changed, but an edit can only drop whole tasks. "
                "To have it changed: signoff reject RUN --redo --why TEXT"
            )
    if not after:
        raise BadInput(f"The edit names no task. Write a line `drop TASK` for each. {nearest('', before)}")
    kept = [id for id, (verb, _) in after.items() if verb == "keep"]
    gone = [id for id in before if id not in kept] if kept else list(after)
    if not gone:
        raise BadInput("The edit drops no task, so the result waits as it was.")
    return gone


def wishes(ctx: TeamContext) -> list[Pause]:
    """The person's drops and send-backs, oldest first. They outlive a revision, so that no dropped task comes back."""
    return ctx.ever_sent_back


async def apply_feedback(queue: Queue, pause: Pause, scratch: git.Scratch) -> None:
    """Act on one edit or send-back. A reason goes to the tasks that it names, by id or file, or else to all."""
    queue.heard += 1
    if pause.state == "edited" or re.fullmatch(
        r"(drop .+\n)+", pause.text
    ):  # a stage's result is sent back, never edited
        gone = dropped(pause.ask.content, pause.text)
        queue.drop([id for id in queue.changes if _label(id) in gone])
        return
    if comments := await _comments(queue, pause.text, scratch):
        for id, texts in comments.items():
            queue.changes[id].chances = queue.changes[id].step.retries + 1
            queue.send_back(id, "The person commented on your change:\n" + "\n".join(texts))
        return
    named = [id for id, change in queue.changes.items() if mentions(pause.text, [id, *change.files])]
    not_dropped = [id for id, change in queue.changes.items() if change.status != "cancelled"]
    for id in named or not_dropped:
        queue.changes[id].chances = queue.changes[id].step.retries + 1
        queue.send_back(id, f"The person sent it back: {pause.text or 'no reason was given'}")


async def _comments(queue: Queue, reason: str, scratch: git.Scratch) -> dict[str, list[str]]:
    """By the task that wrote each line, the comments of a reason that is all `FILE:LINE: TEXT`. Empty for any other."""
    found: dict[str, list[str]] = {}
    commits = queue.integration.commits
    for comment in re.split(r"\n(?=\S)", reason.strip()):
        place = re.match(r"(.+?):(\d{1,9}): ", comment)
        writers = [id for id in commits if place and place[1] in queue.changes[id].files]
        if not (place and writers):
            return {}
        writer = writers[-1]
        with suppress(git.GitError):  # the file has no such line
            line, tip = f"-L{place[2]},{place[2]}", commits[writers[-1]]
            blame = (await scratch.git("blame", "--porcelain", line, tip, "--", place[1])).decode(errors="replace")
            writer = next((id for id in writers if blame.startswith(commits[id])), writer)
            comment += "\n  That line is: " + blame.partition("\n\t")[2].strip()[:300]
        found.setdefault(writer, []).append(comment)
    return found


def _label(id: str) -> str:
    """An id on one line. It may be a file's name."""
    return " ".join(id.split())


def _sections(text: str) -> dict[str, tuple[str, list[str]]]:
    """By task, the verb and the words of its diff, whatever an editor did to line ends and blanks."""
    parts = _HEADING.split(text)[1:]
    bodies = (re.sub(r"(?m)^#.*", "", body).split() for body in parts[2::3])
    return {id: (verb, body) for verb, id, body in zip(parts[::3], parts[1::3], bodies, strict=True)}

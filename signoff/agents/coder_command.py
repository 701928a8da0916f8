"""The user's own command as a coder: a codemod or a coding tool."""

import json
import os
import re
import shutil
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from signoff.agents.acp import launch
from signoff.agents.assignment import report_in
from signoff.agents.coding_env import CodingEnv, private_environment
from signoff.agents.command import ending, log_stderr, printed
from signoff.agents.job import Job
from signoff.state.coding import Coder, CodingTask, Notes
from signoff.state.contract import pretty
from signoff.state.errors import BadInput
from signoff.tools import process
from signoff.tools.git import Worktree
from signoff.tools.git.command import UNSET
from signoff.tools.sandbox import Sandbox
from signoff.tools.scripts import INTERPRETER
from signoff.tools.secrets import redact

MAX_WORD = 30_000
"""Systems limit an argument and a variable. Standard input has the whole text."""
SUMMARY_LINES = 12
"""Of a command that prints no report, this many last lines are its summary."""
_PLACEHOLDER = re.compile(r"\{(path|goal|prompt|task)\}")


async def edit(
    job: Job, coding: CodingEnv, worktree: Worktree, coder: Coder, assignment: CodingTask
) -> tuple[Notes, Any]:
    """Have the command change the worktree. Returns its report and its `output`."""
    done = await run_command(job, coding, worktree, coder, assignment)
    if not done.code:
        return read_reply(printed(done).replace(f"{worktree.path}{os.sep}", "").strip())
    hints = [
        f"{word} is not committed, so the worker has no copy. Commit it, or give its full path."
        for word in coder.command
        if os.path.lexists(coding.origin / word) and not os.path.lexists(worktree.path / word)
    ]
    if done.code == 1 and await worktree.git("status", "--porcelain"):
        hints.append("It did change files. If 1 only means that, use its --exit-zero flag, or sh -c 'CMD || true'.")
    failure = " ".join([f"The command {ending(done)}.", *hints, done.tail(900)])
    return Notes(status="failed", summary=failure.rstrip()), None


def find_command(command: str | Sequence[str], repo: Path, folder: Path) -> list[str]:
    """The command's words. It will run in a worktree, so a program or script in `folder` gets its full path."""
    words = process.split(command)
    if not launch.is_agent(words):
        return _found(command, repo, folder)
    launch.require(words[0] if words[0] in launch.NAMED else None)
    if words[0] in launch.NAMED:
        return words
    program, *rest = _found([*filter(None, [words[0].removeprefix(launch.PREFIX)]), *words[1:]], repo, folder)
    return [launch.PREFIX + program, *rest]


def _found(command: str | Sequence[str], repo: Path, folder: Path) -> list[str]:
    words = process.split(command)
    if isinstance(command, str) and (operators := sorted({"&&", "||", "|", ">", "2>&1"} & set(words))):
        raise BadInput(f"The command uses '{operators[0]}', but no shell runs it. Wrap it: sh -c '...'")
    if Path(words[0]).name != words[0]:
        words[0] = _located(words[0], repo, folder)
    if not shutil.which(words[0]):
        raise BadInput(f"Cannot run '{words[0]}'. Check that it is installed, executable and on PATH.")
    operands = [at for at, word in enumerate(words) if not word.startswith("-")]
    for program, script in pairwise(operands):
        if INTERPRETER.fullmatch(Path(words[program]).name):
            words[script] = _located(words[script], repo, folder)
    return words


def _located(word: str, *folders: Path) -> str:
    """The full path of the file that it names in one of the folders, or else the word itself."""
    paths = (str(folder.absolute() / word) for folder in folders)
    return next(filter(os.path.isfile, paths), word)


def _relocated(word: str, origin: Path, worktree: Path) -> str:
    """A path into the user's checkout leads to the worktree's copy, so that nothing edits the original."""
    if Path(word).is_relative_to(origin) and os.path.lexists(twin := worktree / Path(word).relative_to(origin)):
        return str(twin)
    return word


async def run_command(
    job: Job,
    coding: CodingEnv,
    worktree: Worktree,
    coder: Coder,
    assignment: CodingTask,
    stdin: object = None,
    sandbox: Sandbox | None = None,
) -> process.Finished:
    """Run it in the worktree with the task on standard input (or else `stdin`), in variables and in placeholders."""
    values = _placeholders(job, assignment)
    filled = (_PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in coder.command)
    words = [_relocated(word, coding.origin, worktree.path) for word in filled]
    data = json.dumps(_as_json(job, assignment) if stdin is None else stdin).encode()
    with private_environment(worktree) as env:
        env |= {f"SIGNOFF_{name.upper()}": value for name, value in values.items()} | {"PWD": str(worktree.path)}
        job.log("context", command=coder.command, prompt=values["prompt"], ports=env["SIGNOFF_PORTS"])
        done = await (sandbox.run if sandbox else process.run)(
            words, cwd=worktree.path, env={**UNSET, **env, **coder.env}, stdin=data
        )
    log_stderr(job, words, done)
    return done


def _placeholders(job: Job, assignment: CodingTask) -> dict[str, str]:
    path = str(assignment.inputs.get("path") or assignment.paths[0])
    values = {
        "task": assignment.id,
        "goal": assignment.goal,
        "path": f"./{path}" if path.startswith("-") else path,  # or it would pass for an option
        "prompt": assignment.prompt(job.answers),
    }
    return {name: value.replace("\0", "")[:MAX_WORD] for name, value in values.items()}


def _as_json(job: Job, assignment: CodingTask) -> dict[str, Any]:
    return assignment.model_dump(mode="json", exclude={"id"}) | {
        "task_id": assignment.id,
        "input_revision": job.run.revision,
        "deadline": job.deadline,
        "answers": job.answers,
        "prompt": assignment.prompt(job.answers),
    }


def read_reply(text: str) -> tuple[Notes, Any]:
    if not (reply := report_in(text)):
        return Notes(summary="\n".join(text.splitlines()[-SUMMARY_LINES:])), redact(text[-MAX_WORD:])
    output = reply.get("output")
    notes = Notes(
        status=reply["status"],
        summary=pretty(reply.get("summary") or reply.get("error") or (output if isinstance(output, str) else "")),
        findings=_lines(reply, "findings"),
        assumptions=_lines(reply, "assumptions"),
        open_issues=_lines(reply, "question", "questions", "open_issues", "uncertainties"),
    )
    return notes, output


def _lines(reply: dict[str, Any], *names: str) -> list[str]:
    """Notes may be a text, a list or a mapping: their shape is no reason to lose the work."""
    lines = []
    for value in filter(None, map(reply.get, names)):
        if isinstance(value, dict):
            lines += [f"{subject}: {pretty(item)}" for subject, item in value.items()]
        else:
            lines += map(pretty, value if isinstance(value, list) else [value])
    return lines

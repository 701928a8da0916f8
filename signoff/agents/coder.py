"""`write_code`: one change, made in a worktree of its own by the user's command or by the built-in model agent."""

import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from signoff.agents.assignment import report_in
from signoff.agents.job import Job
from signoff.agents.workshop import Workshop, private_environment
from signoff.state import globs
from signoff.state.coding import Assignment, Coder, Notes, Work, sections
from signoff.state.contract import digest, pretty
from signoff.state.errors import BadInput
from signoff.tools import process
from signoff.tools.git import Worktree
from signoff.tools.git.command import UNSET
from signoff.tools.secrets import redact

MAX_WORD = 30_000
"""Systems limit an argument and a variable. Standard input has the whole text."""
MAX_SUMMARY = 2_000
MAX_IGNORED = 50
EXIT_HINT = "It did change files. If 1 only means that, use its --exit-zero flag, or wrap it: sh -c 'CMD || true'"
_PLACEHOLDER = re.compile(r"\{(path|goal|prompt|task)\}")
_INTERPRETER = re.compile(r"(python|pypy|node|ruby|perl|php|bash|zsh|sh|pwsh)[\d.]*(\.exe)?")


async def write_code(
    job: Job, shop: Workshop, coder: Coder, assignment: Assignment, start: str, draft: str | None = None
) -> Work:
    """The change as one commit on `start`. A model goes on from `draft`, a commit on `start` with its earlier work."""
    async with shop.scratch.worktree(draft or start, assignment.id) as worktree:
        if coder.command:
            done = await run_command(job, shop, worktree, coder, assignment)
            notes, output = _read_reply(done)
        else:
            from signoff.agents.coder_model import edit  # a run with no model does not pay for its imports

            text = prompt(job, assignment, has_draft=draft not in (None, start))
            notes, output = await edit(job, shop, worktree, coder, assignment, text, draft or start), None
        commit = await shop.scratch.commit(await worktree.snapshot(), start, assignment.id)
        edits = await shop.scratch.edits(start, commit)
        ignored = await _ignored(worktree, [path for path in assignment.paths if path not in edits])
    if edits and coder.command and done.code == 1:
        notes.open_issues = [EXIT_HINT]
    return Work(
        commit=commit,
        files=list(edits),
        ignored=ignored,
        digest=digest(ascii(edits)),
        notes=_safe(notes),
        output=output,
    )


async def _ignored(worktree: Worktree, paths: Sequence[str]) -> list[str]:
    found = await worktree.ignored() if paths else []
    within = [name for name in found if any(globs.overlap(path, globs.escape(name)) for path in paths)]
    return within[:MAX_IGNORED]


def find_command(command: str | Sequence[str], repo: Path, folder: Path) -> list[str]:
    """The command's words. It will run in a worktree, so a program or script in `folder` gets its full path."""
    words = process.split(command)
    if isinstance(command, str) and (operators := sorted({"&&", "||", "|", ">", "2>&1"} & set(words))):
        raise BadInput(f"The command uses '{operators[0]}', but no shell runs it. Wrap it: sh -c '...'")
    if Path(words[0]).name != words[0]:
        words[0] = _located(words[0], repo, folder)
    if not shutil.which(words[0]):
        raise BadInput(f"Cannot run '{words[0]}'. Check that it is installed, executable and on PATH.")
    awaits_script = False
    for at, word in enumerate(words):
        if awaits_script and not word.startswith("-"):
            words[at], awaits_script = _located(word, repo, folder), False
        awaits_script |= bool(_INTERPRETER.fullmatch(Path(word).name))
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


def prompt(job: Job, assignment: Assignment, *, has_draft: bool = False) -> str:
    """The assignment in prose, for a model or a coding tool."""
    if has_draft:
        checkout = "Your checkout holds your last accepted edits, on top of the others' work. Go on from them."
    else:
        checkout = "None of your earlier edits are in this checkout. Do the whole task again."
    return sections(
        {
            "Your task": assignment.goal,
            "Inputs": pretty(assignment.inputs) if assignment.inputs else "",
            "Paths that you may write": "\n".join(f"- {path}" for path in assignment.paths),
            "Why your earlier work was sent back": "\n\n".join(
                assignment.feedback and [*assignment.feedback, checkout]
            ),
            "Answers from the person": "\n".join(f"{each['question']}\n{each['answer']}" for each in job.answers),
            "Context": assignment.context,
        }
    )


async def run_command(
    job: Job, shop: Workshop, worktree: Worktree, coder: Coder, assignment: Assignment, stdin: object = None
) -> process.Finished:
    """Run it in the worktree with the task on standard input (or else `stdin`), in variables and in placeholders."""
    values = _placeholders(job, assignment)
    filled = (_PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in coder.command)
    words = [_relocated(word, shop.origin, worktree.path) for word in filled]
    data = json.dumps(_as_json(job, assignment) if stdin is None else stdin).encode()
    with private_environment(worktree) as env:
        env |= {f"SIGNOFF_{name.upper()}": value for name, value in values.items()} | {"PWD": str(worktree.path)}
        job.log("context", command=coder.command, prompt=values["prompt"], ports=env["SIGNOFF_PORTS"])
        done = await process.run(words, cwd=worktree.path, env={**UNSET, **env, **coder.env}, stdin=data)
    if done.stderr.strip():
        job.log("tool", name=words[0], exit=done.code, stderr=redact(done.stderr[-8000:].decode(errors="replace")))
    return done


def _placeholders(job: Job, assignment: Assignment) -> dict[str, str]:
    path = str(assignment.inputs.get("path") or assignment.paths[0])
    values = {
        "task": assignment.id,
        "goal": assignment.goal,
        "path": f"./{path}" if path.startswith("-") else path,  # or it would pass for an option
        "prompt": prompt(job, assignment),
    }
    return {name: value.replace("\0", "")[:MAX_WORD] for name, value in values.items()}


def _as_json(job: Job, assignment: Assignment) -> dict[str, Any]:
    return assignment.model_dump(mode="json", exclude={"id"}) | {
        "task_id": assignment.id,
        "input_revision": job.run.revision,
        "deadline": job.deadline,
        "answers": job.answers,
        "prompt": prompt(job, assignment),
    }


def _read_reply(done: process.Finished) -> tuple[Notes, Any]:
    if done.code:
        return Notes(status="failed", summary=f"The command exited with {done.code}. {done.tail(900)}".rstrip()), None
    text = done.stdout.decode("utf-8-sig", errors="replace").strip()
    if not (reply := report_in(text)):
        return Notes(summary=text[-MAX_SUMMARY:]), redact(text[-MAX_WORD:])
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


def _safe(notes: Notes) -> Notes:
    """Without secrets, and of a bounded length."""

    def cleaned(text: str) -> str:
        return redact(text)[:MAX_SUMMARY]

    lists = {name: [*map(cleaned, texts)] for name, texts in notes if isinstance(texts, list)}
    return notes.model_copy(update={"summary": cleaned(notes.summary), **lists})

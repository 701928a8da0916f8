"""A built-in team's cases: the run that each side makes, and the tests that judge a patch from either."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from signoff.agents.coding_env import CodingEnv
from signoff.evals.state import CODING, Case
from signoff.graphs import registry
from signoff.runtime.stages import requested
from signoff.state.coding import sections
from signoff.state.errors import BadInput
from signoff.state.runs import Options
from signoff.state.stages import Route
from signoff.teams.custom.stages import fields_of
from signoff.teams.solo.request import Request as Alone
from signoff.tools import git, sandbox
from signoff.tools.testing import guard
from signoff.tools.testing.run import check_command

UNFAIR = ("dirty", "web", "cases", "branch", "pr", "out", "webhook")
"""Flags that deliver something, or that give the team what one agent does not get."""
FIX = "Fix the root cause of this failure, with the smallest change that is right for all inputs."


@dataclass(frozen=True)
class Prepared:
    """A case, pinned to its paths and commits."""

    kind: str
    fields: dict[str, Any]
    """The team's request."""
    alone: Alone
    test: str | None = None
    """The command that judges a patch."""
    tests_from: str | None = None
    """The commit whose test files it runs. None: the patch's own."""


async def prepare(kind: str, case: Case, folder: Path, options: Options) -> Prepared:
    """Refuses what the team itself would."""
    team, given = registry.team(kind), fields_of(registry.request(kind), "", case.inputs)
    if unfair := [name for name in UNFAIR if given.get(name)]:
        raise BadInput(f"An eval delivers nothing, and gives both sides the same input. Remove '{unfair[0]}'.")
    if not (options.model or given.get("worker")):
        raise BadInput(f"The {kind} team is compared with one agent, which needs a model. Add --model PROVIDER:NAME.")
    asked = team.from_folder(
        await requested(registry, options, Route(to=kind, why="", fields=given, folder=str(folder))), folder
    )
    if kind in CODING:
        asked.base = await git.resolve(await git.toplevel(Path(asked.repo)), asked.base or "HEAD")
        asked.sealed = True
    fields = asked.model_dump(mode="json", exclude_defaults=True)
    request = await team.resolve(asked, options)
    if kind not in CODING:
        return Prepared(kind, fields, _researching(request))
    alone = Alone(
        goal=_debugging(request) if kind == "debug" else request.goal,
        commit=fields["base"],
        **request.model_dump(include={"repo", "test", "folder", "timeout", "worker"}),
    )
    if test := case.test or request.test:
        check_command(test, Path(request.repo), request.folder)
        await sandbox.require(options)
    elif not case.is_judged:
        raise BadInput("Say how success is judged: give the case a `test` command.")
    frozen = alone.commit if kind == "debug" else None
    tests_from = await git.resolve(Path(request.repo), case.solution) if case.solution else frozen
    return Prepared(kind, fields, alone, test, tests_from)


def _debugging(request: Any) -> str:
    traces = "\n\n".join(each.detail[-3000:] or each.error for each in request.traces[:5])
    return "\n\n".join(filter(None, [FIX, sections({"Symptom": request.symptom, "From the log": traces})]))


def _researching(request: Any) -> Alone:
    subjects = [f"- {name}, in: {', '.join(own)}" for name, own in request.subjects.items()]
    cells = [f"- {row.subject}, in {', '.join(row.sources)}: {row.question}" for row in request.rows]
    texts = {"Question": request.question or "", "Subjects": "\n".join(subjects), "Cells to fill": "\n".join(cells)}
    texts["Ask of every subject"] = "\n".join(f"- {ask}" for ask in request.asks)
    sources = [*request.locations, *(source for row in request.rows for source in row.sources)]
    return Alone(goal=sections(texts), sources=list(dict.fromkeys(sources)))


def answer_in(kind: str, result: dict[str, Any] | None) -> Any:
    """The part of a result that both sides give: a diff, or the answers by subject. None if there is none."""
    result = result or {}
    if kind in CODING:
        return result.get("patch") or result.get("diff") or None
    answers: dict[str, list[str]] = {}
    for cell in result.get("cells", []):
        if cell["answer"] and cell.get("status", "found") == "found":
            answers.setdefault(cell["subject"], []).append(cell["answer"])
    return answers if result.get("cells") else None


async def by_tests(case: Prepared, diff: str, options: Options, home: Path) -> str | None:
    """Why the patch fails, if it does. Neither side's own word on its tests counts."""
    alone, repo = case.alone, Path(case.alone.repo or "")
    with TemporaryDirectory(prefix="signoff-eval-") as folder:
        scratch = await git.Scratch.create(repo, Path(folder))
        try:
            tree = await scratch.apply(diff.encode(), alone.commit)
        except git.Conflict as error:
            return f"Its patch does not apply. {error}"
        if case.tests_from and (tests := list(filter(guard.is_test, await scratch.changed(tree, case.tests_from)))):
            tree = await scratch.apply(
                await scratch.git("diff-tree", "-p", "--binary", tree, case.tests_from, "--", *tests), tree
            )
        commit = await scratch.commit(tree, alone.commit, "Judged")
        files = await scratch.changed(case.tests_from or alone.commit, commit)
        patched = set(await scratch.changed(alone.commit, commit)).intersection(files)
        texts = {
            file: (await _text(scratch, alone.commit, file), await _text(scratch, commit, file)) for file in patched
        }
        if reasons := guard.weakened(texts):
            return f"Its patch weakens the tests: {reasons[0]}."
        coding = CodingEnv(scratch, repo, case.test, alone.timeout, alone.folder, alone.commit, options, home)
        run = await coding.run_tests(commit)
    return None if run.passed else f"The tests fail with its patch: {run.summary()}."


async def _text(scratch: git.Scratch, commit: str, file: str) -> str | None:
    try:
        return (await scratch.git("cat-file", "blob", f"{commit}:{file}")).decode(errors="replace")
    except git.GitError:
        return None

"""For a report that no test shows, an agent first writes a test that fails for the reported reason."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from signoff.agents.coder import write_code
from signoff.agents.job import Job
from signoff.state.coding import Coder, CodingTask, Notes
from signoff.state.display import listed
from signoff.state.errors import BadInput
from signoff.state.testing import Failure, Triage
from signoff.teams.debug import fixing
from signoff.teams.debug.diagnosis import briefing
from signoff.teams.debug.fixing import Refused
from signoff.teams.debug.investigation import Investigation
from signoff.teams.debug.state import Reproduction
from signoff.teams.debug.triage import redacted
from signoff.tools import process, sandbox
from signoff.tools.testing import guard
from signoff.tools.testing.outcomes import SuiteRun
from signoff.tools.testing.run import check_command
from signoff.tools.testing.triage import triage

if TYPE_CHECKING:
    from signoff.teams.debug.author import DebugNotes

GOAL = (
    "No test shows the failure that is reported below. Write one that does, in the place and the style of the "
    "project's other tests. It must assert the right behaviour, so that it fails now for the reported reason and "
    "passes once the fault is fixed. Add tests only: do not fix the fault, and change no line of an existing test. "
    "If you cannot make the failure happen, report `failed` and say what you tried."
)
NAME_THE_COMMAND = (
    " No test command was given. Give the project's own as `test_command`. It starts in the root, with no shell, "
    "and must run your test. Narrow it if other tests fail already."
)
_BROKEN = re.compile(r"(Syntax|Indentation|Name|Reference|Import|ModuleNotFound)Error\b")


async def write_test(job: Job, investigation: Investigation) -> Reproduction:
    await sandbox.require(job.options)
    return await (_by_the_model if job.options.model else _by_the_worker)(job, investigation)


async def _by_the_worker(job: Job, investigation: Investigation) -> Reproduction:
    request = investigation.request
    assert request.worker and request.test
    inputs = {"step": "reproduce", "test": request.test, "test_folder": request.folder or "."}
    task = CodingTask(id=job.task.id, goal=GOAL, context=briefing(investigation), inputs=inputs)
    coder = Coder(command=process.split(request.worker))
    work = await write_code(job, investigation.coding, coder, task, investigation.base)
    return await _checked(job, investigation, work.commit, work.notes, request.test)


async def _by_the_model(job: Job, investigation: Investigation) -> Reproduction:
    from signoff.agents.model.errors import BadAnswer
    from signoff.teams.debug.author import author

    given, accepted = investigation.request.test, []

    async def judge(notes: "DebugNotes") -> Reproduction:
        return await _checked(job, investigation, model.draft.journal.commit, notes, given or notes.test_command)

    async def check(notes: "DebugNotes") -> str | None:
        try:
            if notes.status == "completed":
                accepted.append(await judge(notes))
        except Refused as refusal:
            return str(refusal)
        return None

    async with author(job, investigation, None) as model:
        try:
            goal = GOAL if given else GOAL + NAME_THE_COMMAND
            notes = await model.step({"Your task": goal} | await model.evidence(), check)
        except BadAnswer as error:
            raise Refused(str(error)) from None
        made = accepted[-1] if accepted else await judge(notes)  # it gave up, or was checked before a crash
    return made.model_copy(update={"conversation": model.conversation()})


async def _checked(job: Job, investigation: Investigation, content: str, notes: Notes, test: str) -> Reproduction:
    """Raises Refused unless the commit only adds tests, which fail steadily and as reported."""
    fixing.require_finished(notes)
    scratch, start = investigation.scratch, investigation.start
    commit = await scratch.commit(content, start, f"Add a failing test for: {investigation.subject}"[:72])
    files = await scratch.changed(start, commit)
    if others := [file for file in files if not guard.is_test(file)]:
        raise Refused(f"Only tests may change in this step, in files named as tests are, and not {listed(others)}.")
    await fixing.hold_to_the_guard(investigation, commit, files)
    coding = investigation.coding_for(test)

    async def run(only: Sequence[str]) -> SuiteRun:
        return await coding.run_tests(commit, only=only, thorough=True)

    before = investigation.first_run or await _try_command(investigation, test)
    if (first := await run([])).passed:
        raise Refused(f"The test command still passes ({first.summary()}), so no test that it runs shows the failure.")
    found = await triage(first, run, await scratch.files(commit))
    if problem := _problem(investigation, found, before, first):
        raise Refused(f"{problem}\n{redacted(first).explain(2500)}")
    found.failures += investigation.request.traces
    found.run = job.put(redacted(first))
    return Reproduction(commit=commit, files=files, test=test, triage=found)


async def _try_command(investigation: Investigation, test: str) -> SuiteRun:
    """Run the command that a model chose without the new test, and like all its runs, in the sandbox."""
    try:
        check_command(test, investigation.repo)
        before = await investigation.coding_for(test).unchanged(confined=True, thorough=True)
    except BadInput as error:
        raise Refused(f"`test_command` cannot be used. {error}") from None
    if failing := [each.id for each in before.failures if not (each.container or _BROKEN.match(each.error))]:
        raise Refused(f"Without your test, `test_command` fails already in {listed(failing)}. Narrow it.")
    return before


def _problem(investigation: Investigation, found: Triage, before: SuiteRun, run: SuiteRun) -> str | None:
    reported = {_kind(each) for each in investigation.request.traces}
    if not found.steady:
        return "The test does not fail every time." if found.verdict == "flaky" else "The test cannot run here."
    if before.passed and (lost := guard.lost(before, run)):
        return f"With it, {listed(lost, 3)}."
    printed = "\n".join([run.output, *(each.error for each in found.failures)])
    if reported and not any(kind in printed for kind in reported):
        return f"The test fails, but not with the reported {listed(sorted(reported), 3)}."
    unloaded = {each.id for each in run.failures if each.container}
    for failure in found.program_failures:
        is_reported = _kind(failure) in reported.union(re.findall(r"\w+Error", investigation.request.symptom))
        in_the_test = all(guard.is_test(frame.file) for frame in failure.frames)
        if (_BROKEN.match(_kind(failure)) or unloaded.intersection(failure.tests)) and in_the_test and not is_reported:
            return "The test itself is broken, or does not compile."
    return None


def _kind(failure: Failure) -> str:
    """`ValueError`, of `app.errors.ValueError: too big`."""
    return failure.error.partition(":")[0].rpartition(".")[2].strip()

"""A model explains the failure, and the runtime puts each explanation to the test."""

import re

from signoff.agents.job import Job
from signoff.state.errors import BadInput, SignoffError
from signoff.teams.debug.diagnosis import briefing
from signoff.teams.debug.investigation import Investigation
from signoff.teams.debug.state import Clue, Findings, Hypotheses, Hypothesis, Tried, Verdict
from signoff.tools.secrets import redact
from signoff.tools.source import Sources
from signoff.tools.testing.guard import is_test
from signoff.tools.testing.outcomes import SuiteRun
from signoff.tools.workspace import Workspace

INSTRUCTIONS = """\
You find the root cause of a failure in a repository. You are given the evidence that tools have gathered. The ranking \
of suspects is often right and sometimes wrong, and a past case is only a hint: read the failing test and the code \
before you trust either. Look for where a value first goes wrong, not for where that is noticed.

Give up to three different hypotheses. Each comes with its experiment: the smallest edit of the code, never of a test, \
that makes the failing tests pass if the hypothesis is true. Each edit is run alone, and the result decides. Do not \
special-case the tests' inputs: that would pass and prove nothing. Do not repeat what was ruled out."""


async def investigate(job: Job, investigation: Investigation) -> Findings:
    from signoff.agents.coder_model import readers
    from signoff.agents.model.conversation import converse

    async def check(answer: Hypotheses) -> str | None:
        edits = [tried.hypothesis.model_dump(exclude={"claim"}) for tried in investigation.findings.tried]
        for each in answer.hypotheses:
            if each.model_dump(exclude={"claim"}) in edits:
                return f"The edit for '{each.claim}' has been tried. Give another, or leave it out."
            try:
                await _edited(investigation, each)
            except SignoffError as error:
                return f"The edit for '{each.claim}' cannot be made. {error}"
        return None

    async with investigation.sources("investigate") as sources:
        answer = await converse(
            job,
            name="investigator",
            instructions=INSTRUCTIONS,
            prompt=briefing(investigation),
            tools=readers(Workspace(sources.root)),
            mcp=True,
            answer=Hypotheses,
            check=check,
            max_steps=30,
        )
        tried = [await _experiment(investigation, each, sources) for each in answer.hypotheses]
    clues = [
        Clue(**each.place.plain(), signal="hypothesis", strength=1, note=f"Confirmed: {each.hypothesis.claim}")
        for each in tried
        if each.verdict == "confirmed"
    ]
    return Findings(tried=tried, clues=clues)


async def _edited(investigation: Investigation, hypothesis: Hypothesis) -> tuple[str, str]:
    """A commit with the hypothesis's edit, and the file's name as git has it."""
    async with investigation.scratch.worktree(investigation.base, "hypothesis") as copy:
        Workspace(copy.path, ["**"]).edit_file(hypothesis.file, hypothesis.old, hypothesis.new)
        commit = await investigation.scratch.commit(await copy.snapshot(), investigation.base, "Experiment")
    files = await investigation.scratch.changed(investigation.base, commit)
    if not files or is_test(files[0]):
        raise BadInput("It must change the code, and not a test.")
    return commit, files[0]


async def _experiment(investigation: Investigation, hypothesis: Hypothesis, sources: Sources) -> Tried:
    commit, file = await _edited(investigation, hypothesis)
    before_it = "\n".join(sources.lines(file)).partition(hypothesis.old.strip())[0]
    place = sources.place(file, before_it.count("\n") + 1)
    if not (investigation.triage.steady and investigation.first_run):
        return Tried(hypothesis=hypothesis, place=place, verdict="open", result="no failing test could check it")
    run = await investigation.run_failing(commit)
    then, now = (
        _endings(investigation.first_run, investigation.triage.failing),
        _endings(run, investigation.triage.failing),
    )
    statuses = {status for status, _, _ in now.values()}
    verdict: Verdict
    if statuses == {"passed"} or (not now and run.passed):
        verdict, result = "confirmed", "with its edit the failing tests pass"
    elif now == then:
        verdict, result = "ruled out", "with its edit the tests fail as before"
    else:
        verdict, result = "open", f"with its edit the tests fail in another way: {run.summary()}"
    return Tried(hypothesis=hypothesis, place=place, verdict=verdict, result=result)


def _endings(run: SuiteRun, tests: list[str]) -> dict[str, tuple[str, str, str]]:
    outcomes = (run.outcomes[name] for name in tests if name in run.outcomes)
    return {each.id: (each.status, each.error, _gist(each.message)) for each in outcomes}


def _gist(message: str) -> str:
    """Without the addresses and temporary paths that differ from run to run."""
    return re.sub(r"0x[0-9a-f]+|\S*[/\\](worktrees|signoff-\w+)\S*", "", redact(message))

"""Putting a model's explanation to the test. The runtime runs the experiment, and the result decides."""

import re

from signoff.agents.draft import Draft
from signoff.state.errors import BadInput
from signoff.teams.debug import fixing
from signoff.teams.debug.investigation import Investigation
from signoff.teams.debug.state import Hypothesis, Tried, Verdict
from signoff.tools.secrets import redact
from signoff.tools.testing.guard import is_test
from signoff.tools.testing.outcomes import SuiteRun

PROBE_KEPT = 600


async def experiment(claim: str, probe: str = "", *, investigation: Investigation, draft: Draft) -> str:
    """Test a claim about the cause of the failure, stated in one or two sentences. First edit any files so that the
    failing tests will pass if the claim is true; this then runs them, and their result confirms it or rules it out.
    Do not special-case the tests' inputs: that would pass and prove nothing. Or give a `probe`, a shell command whose
    output bears on the claim, perhaps after you have added logging. The team keeps the result. Unless the claim is
    confirmed, the edits that you made in this step are then undone."""
    await draft.save()
    hypothesis = Hypothesis(claim=redact(claim)[:1000])
    if probe:
        if not await draft.has_shell():
            raise BadInput("There is no shell here, so a probe cannot run. Edit the code instead.")
        output = await draft.shell(probe)
        seen = f"the probe `{redact(probe)[:200]}` gave: {output[-PROBE_KEPT:]}"
        tried = Tried(hypothesis=hypothesis, verdict="open", result=seen)
    else:
        tried, output = await _by_patch(investigation, draft, hypothesis)
    draft.journal.extra.setdefault("tried", []).append(tried.plain())
    if tried.verdict == "confirmed":
        return f"{output}\nYour edits are kept."
    await draft.go_back(draft.opened)
    return f"{output}\nYour edits are undone."


async def _by_patch(investigation: Investigation, draft: Draft, hypothesis: Hypothesis) -> tuple[Tried, str]:
    """The record, and what to tell the model."""
    scratch, base = investigation.scratch, investigation.base
    files = await scratch.changed(base, draft.journal.commit)
    if all(map(is_test, files)):
        raise BadInput("Nothing was run. First edit the code, and not only its tests, or give a probe.")
    original = await fixing.with_the_old_tests(investigation, draft.journal.commit, files)
    commit = await scratch.commit(original, base, "Experiment")
    await fixing.hold_to_the_guard(investigation, commit, [file for file in files if not is_test(file)])
    hypothesis.diff = redact((await scratch.diff(base, commit, binary=False)).decode(errors="replace"))
    verdict, result, output = await _verdict(investigation, commit)
    places = await investigation.places(commit)
    tried = Tried(
        hypothesis=hypothesis, place=places[0], elsewhere=places[1:], verdict=verdict, result=result, commit=commit
    )
    return tried, f"{verdict.capitalize()}: {result}.\n{output}".rstrip()


async def _verdict(investigation: Investigation, commit: str) -> tuple[Verdict, str, str]:
    if not (investigation.triage.steady and investigation.first_run):
        return "open", "no failing test could check it", ""
    run, failing = await investigation.run_failing(commit), investigation.triage.failing
    then, now = _endings(investigation.first_run, failing), _endings(run, failing)
    if (now.keys() == then.keys() and {status for status, _, _ in now.values()} == {"passed"}) or (
        not now and run.passed
    ):
        return "confirmed", "with its edit the failing tests pass", ""
    output = redact(run.explain(3000))
    if now == then and (now or _gist(run.output) == _gist(investigation.first_run.output)):
        return "ruled out", "with its edit the tests fail as before", output
    return "open", f"with its edit the tests fail in another way: {run.summary()}", output


def _endings(run: SuiteRun, tests: list[str]) -> dict[str, tuple[str, str, str]]:
    outcomes = (run.outcomes[name] for name in tests if name in run.outcomes)
    return {each.id: (each.status, each.error, _gist(each.message or each.detail)) for each in outcomes}


def _gist(message: str) -> str:
    """Without the addresses, times, line numbers and temporary paths that differ from run to run."""
    varying = r"0x[0-9a-f]+|\S*[/\\](worktrees|signoff-\w+)\S*|\d[\d.]* ?m?s\b|duration_ms:? [\d.]+|(line |\w:)\d+"
    return re.sub(varying, "", redact(message))[-4000:]

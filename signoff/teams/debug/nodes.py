"""The nodes and edges between the team's phases. Each plans tasks from what the ledger holds."""

from typing import Any, NotRequired

from langgraph.runtime import Runtime

from signoff.agents.coding_env import may_choose_commands
from signoff.agents.context import Context
from signoff.nodes import repository
from signoff.runtime.context import TeamContext
from signoff.state.errors import NothingToDo, SignoffError
from signoff.state.graph import Handoff, RunState
from signoff.state.runs import Pause
from signoff.state.tasks import Task
from signoff.teams.debug.diagnosis import VERDICTS, fenced, in_words
from signoff.teams.debug.investigation import SPECIALISTS, Investigation
from signoff.teams.debug.report import compose
from signoff.teams.debug.request import Request
from signoff.teams.debug.state import Patch


class DebugState(RunState):
    hypothesis_round: NotRequired[int]
    round: NotRequired[int]


async def after_triage(state: DebugState, runtime: Runtime[Context]) -> str:
    investigation = Investigation(TeamContext.of(state, runtime))
    if "reproduce" in investigation.tasks:
        return "reproduce"
    if not investigation.verified("triage") or "cases" in investigation.tasks:  # the specialists have begun without it
        return "specialists"
    options, request = investigation.access.options, investigation.request
    writer = (options.model or request.worker) if request.test else options.model and may_choose_commands(options)
    return "reproduce" if writer and investigation.triage.verdict == "unreproduced" else "specialists"


async def ask_for_a_test(state: DebugState, runtime: Runtime[Context]) -> None:
    ctx = TeamContext.of(state, runtime)
    request, goal = ctx.request(Request), "Write a test that shows the failure"
    inputs = {"symptom": request.symptom, "model": ctx.options.model, "worker": request.worker}
    ctx.plan([Task(id="reproduce", agent="reproducer", goal=goal, needs=["triage"], inputs=inputs)])


async def call_specialists(state: DebugState, runtime: Runtime[Context]) -> None:
    """Call in the specialists that the triage has work for."""
    ctx = TeamContext.of(state, runtime)
    investigation = Investigation(ctx)
    if not investigation.verified("triage"):
        failed = investigation.tasks["triage"]
        raise NothingToDo(failed.error) if failed.cause == "nothing_to_do" else SignoffError(failed.error)
    request, verdict = investigation.request, investigation.triage.verdict
    if "cases" not in investigation.tasks:
        ctx.note(in_words(investigation.triage))
    names = ["cases"] if verdict == "environment" else ["tracebacks", "history", "search", "cases"]
    if verdict == "program" and investigation.first_run:
        experiments = investigation.first_run.pytest and not request.no_experiments
        names += ["coverage", "experiments"] if experiments else ["coverage"]
    # Those that run tests take turns: two runs of one suite may share a port or a database.
    after = {"history": ["coverage"], "experiments": ["coverage", "tracebacks", "history"]}
    if investigation.verified("history"):  # the need only orders them, so finished work stands
        after["history"] = [need for need in investigation.tasks["history"].task.needs if need == "coverage"]
    history = {"good": request.good} | request.model_dump(include={"step_back"}, exclude_defaults=True)
    inputs = {"history": history, "cases": {"folder": request.cases}}
    ctx.plan(
        [
            Task(
                id=name,
                agent=name,
                needs=["triage", *(need for need in after.get(name, []) if need in names)],
                inputs={"base": investigation.base, "symptom": request.symptom, **inputs.get(name, {})},
                tolerant=True,
            )
            for name in SPECIALISTS
            if name in names
        ]
    )


async def merge(state: DebugState, runtime: Runtime[Context]) -> None:
    """Pass on what is established and what is ruled out, so that nobody tries that again."""
    ctx = TeamContext.of(state, runtime)
    investigation = Investigation(ctx)
    for suspect in investigation.suspects[:1]:
        ctx.note(f"First suspect: {suspect.function} at {suspect.file}:{suspect.line}")
    known = Handoff(
        sender="specialists",
        to=await after_merge(state, runtime),
        goal=ctx.stage.title,
        established=_established(investigation),
        ruled_out=investigation.ruled_out,
        remaining=ctx.remaining(),
    )
    ctx.ledger.events.add(ctx.run.id, "handoff", **known.model_dump(exclude_none=True))


async def after_merge(state: DebugState, runtime: Runtime[Context]) -> str:
    investigation = Investigation(TeamContext.of(state, runtime))
    verdict, model = investigation.triage.verdict, investigation.access.options.model
    if verdict in ("environment", "flaky"):
        return "report"
    if model and not state.get("hypothesis_round"):
        return "investigate"
    if model or investigation.request.worker:
        return "fix"
    return "revert" if investigation.findings.culprit else "report"


async def hypothesise(state: DebugState, runtime: Runtime[Context]) -> dict[str, int]:
    ctx, number = TeamContext.of(state, runtime), state.get("hypothesis_round", 0) + 1
    needs = _evidence(Investigation(ctx), number - 1)
    inputs = {"model": ctx.run.options.model}
    ctx.plan([Task(id=f"investigate#{number}", agent="investigator", needs=needs, inputs=inputs, tolerant=True)])
    return {"hypothesis_round": number}


async def propose_fix(state: DebugState, runtime: Runtime[Context]) -> dict[str, int]:
    """One round: a patch, its tests, and with a model its review."""
    ctx, number = TeamContext.of(state, runtime), state.get("round", 0) + 1
    investigation, author, model = Investigation(ctx), f"fix#{number}", ctx.run.options.model
    feedback = [await _feedback(investigation, f"fix#{n}") for n in range(1, number)]
    feedback += [f"A person sent an earlier patch back: {p.text}" for p in ctx.sent_back if _about(p, number)]
    inputs = {"round": number, "feedback": feedback, "worker": investigation.request.worker, "model": model}
    needs = _evidence(investigation, state.get("hypothesis_round", 0))
    tasks = [Task(id=author, agent="fixer", needs=needs, inputs=inputs, tolerant=True), _test(author)]
    review = Task(id=f"review[{author}]", agent="reviewer", needs=[author, f"test[{author}]"], inputs={"model": model})
    ctx.plan([*tasks, review] if model else tasks)
    return {"round": number}


async def _feedback(investigation: Investigation, author: str) -> str:
    setback, diff = investigation.setback(author) or "", await investigation.diff(author)
    remembers = diff and Patch.model_validate(investigation.output(author)).conversation
    return f"{setback}\n{fenced(diff[:6000], 'diff')}" if diff and not remembers else setback


def _about(pause: Pause, number: int) -> bool:
    """Whether a person sent back the patch of a round before this one."""
    return pause.state == "redo" and any(f"fix#{n}" in pause.ask.authors for n in range(1, number))


async def judge(state: DebugState, runtime: Runtime[Context]) -> None:
    ctx = TeamContext.of(state, runtime)
    setback = Investigation(ctx).setback(f"fix#{state['round']}") or "It got through."
    ctx.note(f"Patch {state['round']}: {setback.splitlines()[0][:300]}")


async def after_fix(state: DebugState, runtime: Runtime[Context]) -> str:
    ctx, number = TeamContext.of(state, runtime), state["round"]
    investigation = Investigation(ctx)
    refused = investigation.refused(f"fix#{number}")
    if investigation.accepted == f"fix#{number}":
        return "report"
    repeats = number > 1 and await investigation.diff(f"fix#{number}") == await investigation.diff(f"fix#{number - 1}")
    if refused and not repeats and number < investigation.request.rounds + len(ctx.sent_back):
        return "fix"
    return "revert" if investigation.findings.culprit else "report"


async def propose_revert(state: DebugState, runtime: Runtime[Context]) -> None:
    ctx = TeamContext.of(state, runtime)
    ctx.plan([Task(id="revert", agent="reverter", needs=["history", "triage"]), _test("revert")])


async def report(state: DebugState, runtime: Runtime[Context]) -> dict[str, Any]:
    ctx = TeamContext.of(state, runtime)
    investigation = Investigation(ctx)
    delivery = await compose(ctx)
    established = [*_established(investigation), *filter(None, [delivery.result["summary"]])]
    artifacts = await repository.artifacts(ctx, ctx.request(Request), delivery)
    return ctx.deliver(delivery, established, investigation.ruled_out, artifacts)


def _test(author: str) -> Task:
    return Task(id=f"test[{author}]", agent="tester", needs=[author])


def _evidence(investigation: Investigation, investigations: int) -> list[str]:
    specialists = (name for name in SPECIALISTS if name in investigation.tasks)
    return ["triage", *specialists, *(f"investigate#{n + 1}" for n in range(investigations))]


def _established(investigation: Investigation) -> list[str]:
    which = "Some of the tests" if investigation.findings.broke_later else "The tests"
    culprit = investigation.findings.culprit and f"{which} fail since {investigation.findings.culprit}."
    return [str(fact) for fact in (VERDICTS[investigation.triage.verdict], culprit, investigation.confirmed) if fact]

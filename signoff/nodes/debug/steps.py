"""The nodes and edges between the team's phases. Each plans tasks from what the ledger holds."""

from typing import Any, NotRequired

from langgraph.runtime import Runtime

from signoff.agents.context import Context
from signoff.nodes.debug.bench import REFUSED, SPECIALISTS, Bench
from signoff.nodes.debug.diagnosis import VERDICTS, fenced, in_words
from signoff.nodes.debug.report import compose
from signoff.nodes.debug.triage import PASSES
from signoff.nodes.scene import Scene
from signoff.state.errors import NothingToDo, SignoffError
from signoff.state.graph import Handoff, RunState
from signoff.state.runs import Pause
from signoff.state.tasks import Task

INVESTIGATIONS = 2


class DebugState(RunState):
    investigation: NotRequired[int]
    round: NotRequired[int]


async def assign(state: DebugState, runtime: Runtime[Context]) -> None:
    """Call in the specialists that the triage has work for."""
    scene = Scene.of(state, runtime)
    bench = Bench(scene)
    if not bench.verified("triage"):
        error = bench.tasks["triage"].error
        raise NothingToDo(error) if error.startswith(PASSES) else SignoffError(error)
    request, verdict = bench.request, bench.triage.verdict
    scene.note(in_words(bench.triage))
    names = ["cases"] if verdict == "environment" else ["tracebacks", "history", "search", "cases"]
    if verdict == "program" and bench.first_run and bench.first_run.pytest:
        names += ["coverage"] if request.no_experiments else ["coverage", "experiments"]
    # Those that run tests take turns: two runs of one suite may share a port or a database.
    after = {"history": ["coverage"] if request.good else [], "experiments": ["coverage", "tracebacks", "history"]}
    inputs = {"history": {"good": request.good}, "cases": {"folder": request.cases}}
    scene.plan(
        [
            Task(
                id=name,
                agent=name,
                needs=["triage", *(need for need in after.get(name, []) if need in names)],
                inputs={"base": bench.base, "symptom": request.symptom, **inputs.get(name, {})},
                tolerant=True,
            )
            for name in SPECIALISTS
            if name in names
        ]
    )


async def merge(state: DebugState, runtime: Runtime[Context]) -> None:
    """Pass on what is established and what is ruled out, so that nobody tries that again."""
    scene = Scene.of(state, runtime)
    bench = Bench(scene)
    for suspect in bench.suspects[:1]:
        scene.note(f"First suspect: {suspect.function} at {suspect.file}:{suspect.line}")
    known = Handoff(
        sender="specialists",
        to=await after_merge(state, runtime),
        goal=scene.run.title,
        established=_established(bench),
        ruled_out=bench.ruled_out,
        remaining=scene.ledger.budget.remaining(scene.run.id),
    )
    scene.ledger.events.add(scene.run.id, "handoff", **known.plain())


async def after_merge(state: DebugState, runtime: Runtime[Context]) -> str:
    bench = Bench(Scene.of(state, runtime))
    verdict, model, asked = bench.triage.verdict, bench.access.run.options.model, state.get("investigation", 0)
    if verdict in ("environment", "flaky"):
        return "report"
    refuted = any(each.verdict != "confirmed" for each in bench.findings.tried) and verdict != "unreproduced"
    if model and (not asked or (asked < INVESTIGATIONS and refuted and not bench.confirmed)):
        return "hypothesise"
    if model or bench.request.worker:
        return "propose_fix"
    return "propose_revert" if bench.findings.culprit else "report"


async def hypothesise(state: DebugState, runtime: Runtime[Context]) -> dict[str, int]:
    scene, number = Scene.of(state, runtime), state.get("investigation", 0) + 1
    needs = _evidence(Bench(scene), number - 1)
    inputs = {"model": scene.run.options.model}
    scene.plan([Task(id=f"investigate#{number}", agent="investigator", needs=needs, inputs=inputs, tolerant=True)])
    return {"investigation": number}


async def propose_fix(state: DebugState, runtime: Runtime[Context]) -> dict[str, int]:
    """One round: a patch, its tests, and with a model its review."""
    scene, number = Scene.of(state, runtime), state.get("round", 0) + 1
    bench, author, model = Bench(scene), f"fix#{number}", scene.run.options.model
    feedback = [await _feedback(bench, f"fix#{n}") for n in range(1, number)]
    feedback += [f"A person sent an earlier patch back: {p.text}" for p in scene.sent_back if _about(p, number)]
    inputs = {"round": number, "feedback": feedback, "worker": bench.request.worker, "model": model}
    needs = _evidence(bench, state.get("investigation", 0))
    tasks = [Task(id=author, agent="fixer", needs=needs, inputs=inputs, tolerant=True), _test(author)]
    review = Task(id=f"review[{author}]", agent="reviewer", needs=[author, f"test[{author}]"], inputs={"model": model})
    scene.plan([*tasks, review] if model else tasks)
    return {"round": number}


async def _feedback(bench: Bench, author: str) -> str:
    setback, diff = bench.setback(author) or "", await bench.diff(author)
    return f"{setback}\n{fenced(diff[:6000], 'diff')}" if diff else setback


def _about(pause: Pause, number: int) -> bool:
    """Whether a person sent back the patch of a round before this one."""
    return pause.state == "redo" and any(f"fix#{n}" in pause.ask.authors for n in range(1, number))


async def judge(state: DebugState, runtime: Runtime[Context]) -> None:
    scene = Scene.of(state, runtime)
    setback = Bench(scene).setback(f"fix#{state['round']}") or "It got through."
    scene.note(f"Patch {state['round']}: {setback.splitlines()[0][:300]}")


async def after_fix(state: DebugState, runtime: Runtime[Context]) -> str:
    scene, number = Scene.of(state, runtime), state["round"]
    bench = Bench(scene)
    setback = bench.setback(f"fix#{number}") or ""
    if bench.accepted == f"fix#{number}":
        return "report"
    repeats = number > 1 and await bench.diff(f"fix#{number}") == await bench.diff(f"fix#{number - 1}")
    if setback.startswith(REFUSED) and not repeats and number < bench.request.rounds + len(scene.sent_back):
        return "propose_fix"
    return "propose_revert" if bench.findings.culprit else "report"


async def propose_revert(state: DebugState, runtime: Runtime[Context]) -> None:
    scene = Scene.of(state, runtime)
    scene.plan([Task(id="revert", agent="reverter", needs=["history", "triage"]), _test("revert")])


async def report(state: DebugState, runtime: Runtime[Context]) -> dict[str, Any]:
    scene = Scene.of(state, runtime)
    bench = Bench(scene)
    return scene.deliver(await compose(scene), _established(bench), bench.ruled_out)


def _test(author: str) -> Task:
    return Task(id=f"test[{author}]", agent="tester", needs=[author])


def _evidence(bench: Bench, investigations: int) -> list[str]:
    specialists = (name for name in SPECIALISTS if name in bench.tasks)
    return ["triage", *specialists, *(f"investigate#{n + 1}" for n in range(investigations))]


def _established(bench: Bench) -> list[str]:
    culprit = bench.findings.culprit and f"The tests fail since {bench.findings.culprit}."
    return [str(fact) for fact in (VERDICTS[bench.triage.verdict], culprit, bench.confirmed) if fact]

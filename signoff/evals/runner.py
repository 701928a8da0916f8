"""Making an eval's runs, in a ledger of their own. Each has a key, so that none is paid for twice."""

import os
from collections.abc import Awaitable, Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

from signoff.agents.model.spec import own_options, parse_model
from signoff.api.client import Client
from signoff.evals import built_in, judge
from signoff.evals.design import Design, Side, Slot
from signoff.evals.facts import RESUMED, Facts
from signoff.evals.state import Case, Trial
from signoff.graphs import registry
from signoff.ledger.home import home
from signoff.state import live
from signoff.state.contract import digest
from signoff.state.errors import SignoffError
from signoff.state.runs import LIVE, Options, Pause, Verdict
from signoff.teams.custom import versions

WITHHELD = "This is a rehearsal, so the call was noted and not made. Go on as if it had worked."
VOID, JUDGED = "eval void", "eval judged"
"""The kinds of event that mark a run as not counted, and that keep the verdict of a case's check."""


class Runner:
    def __init__(self, design: Design, client: Client, options: dict[str, Any]) -> None:
        self.design, self.client, self.ledger, self.options = design, client, client.ledger, options
        self.reused = 0
        """How many runs were made by an earlier eval."""
        self.model_works = False

    async def trials(self, slots: list[Slot], progress: Callable[[Trial, int, int], object] | None) -> list[Trial]:
        done = []
        for slot in slots:
            done.append(await self._trial(slot))
            if progress:
                progress(done[-1], len(done), len(slots))
        return done

    async def _trial(self, slot: Slot) -> Trial:
        facts = await self._finished(slot)
        output, failure, why = None, None, ""
        if (found := self._answer(slot.side, facts)) is None:
            failure, why = judge.why_no_answer(facts)
        else:
            task, output = found
            wrong = judge.complaint(slot.case, output) or await self._tested(slot.side, facts, output)
            if wrong := wrong or await self._checked(slot, facts, output):
                failure, because = judge.why_wrong(facts, slot.case, task, output)
                why = f"{wrong} {because}".strip()
        return Trial(
            case=slot.name,
            arm=slot.arm,
            repeat=slot.repeat,
            control=slot.case.serial,
            run=facts.run.id,
            started=facts.run.created,
            output=output,
            success=not failure,
            failure=failure,
            why=why,
            evidence=judge.coverage(slot.case, facts.quotes()),
            **facts.measures(),
        )

    def _answer(self, side: Side | built_in.Prepared, facts: Facts) -> tuple[str, Any] | None:
        """The task that gave it, and the answer."""
        if isinstance(side, built_in.Prepared):
            output = built_in.answer_in(side.kind, self.ledger.views.run(facts.run).result)
            return None if output is None else ("", output)
        task = facts.tasks.get(side.answer[0])
        verified = task and task.status == "verified"
        return (task.id, _field(facts.report(task).output, side.answer[1:])) if task and verified else None

    async def _finished(self, slot: Slot) -> Facts:
        """A provider's outage says nothing of either side. It stops the eval, and that run is made again.

        If it fails so a second time while the model answers other runs, the fault is the run's own.
        """
        key, is_second_try = self._key(slot)
        if known := self.ledger.runs.by_key(key):
            if known.status in LIVE:
                self.ledger.events.add(known.id, RESUMED)
            else:
                self.reused += 1
        id = await self.client.create(*self._request(slot, key), self.options, key)
        await self._drive(id, slot.case)
        facts = Facts(self.ledger, id)
        self.model_works |= bool(facts.replies)
        if (outage := facts.outage()) and not (is_second_try and self.model_works):
            self.ledger.events.add(id, VOID)
            raise SignoffError(f"{outage}\nThat run is not counted. Run the eval again, and it goes on from here.")
        return facts

    def _request(self, slot: Slot, key: str) -> tuple[str, dict[str, Any]]:
        side = slot.side
        if isinstance(side, Side):
            return "team", {"team": side.team, "inputs": slot.case.inputs}
        if slot.arm == "solo":
            return "solo", side.alone.plain()
        no_memory = {"cases": str(self.client.home / "cases" / digest(key)[:12])}  # or a repeat would recall the fix
        return side.kind, side.fields | (no_memory if side.kind == "debug" else {})

    def _key(self, slot: Slot) -> tuple[str, bool]:
        """The key of the slot's run, and whether an earlier one was void."""
        case, side = slot.case, slot.side
        folder, version = (
            (side.team.path(), side.version) if isinstance(side, Side) else (self.design.folder, side.fields)
        )
        files = _digests(folder, judge.leaves(case.inputs))
        settings = [self.options, own_options()]
        stem = digest([slot.name, slot.arm, slot.repeat, version, case.inputs, files, case.answers, settings])
        voided = 0
        while (known := self.ledger.runs.by_key(f"{stem}:{voided}")) and self.ledger.events.of_kind(known.id, VOID):
            voided += 1
        return f"{stem}:{voided}", voided > 0

    async def _drive(self, id: str, case: Case) -> None:
        while self.ledger.runs.get(id).status in LIVE:
            if pauses := self.ledger.pauses.open(id):
                await self.client.decide(id, *_decision(pauses[0], case), id=pauses[0].id, by="eval")
            elif not await self.client.drive(id):
                raise SignoffError(f"Another process drives run {id}. When it has stopped, run the eval again.")

    async def _checked(self, slot: Slot, facts: Facts, output: Any) -> str | None:
        """A command may itself ask a model, so its verdict is kept."""
        if not (check := slot.case.check):
            return None
        given = {"case": slot.name, "inputs": slot.case.inputs, "output": output}
        if callable(check):
            return await judge.by_check(check, self.design.folder, given)
        key = digest([check, _digests(self.design.folder, versions.script_in(check)), given])
        return await self._once(facts, key, lambda: judge.by_check(check, self.design.folder, given))

    async def _tested(self, side: Side | built_in.Prepared, facts: Facts, diff: str) -> str | None:
        if not (isinstance(side, built_in.Prepared) and side.test):
            return None
        key = digest([side.test, side.tests_from, diff])
        return await self._once(facts, key, lambda: built_in.by_tests(side, diff, facts.run.options, home()))

    async def _once(self, facts: Facts, key: str, verdict: Callable[[], Awaitable[str | None]]) -> str | None:
        kept = {event.data["key"]: event.data["complaint"] for event in facts.events if event.kind == JUDGED}
        if key not in kept:
            kept[key] = await verdict()
            self.ledger.events.add(facts.run.id, JUDGED, key=key, complaint=kept[key])
        return str(kept[key]) if kept[key] else None


def _digests(folder: Path, names: Iterable[str]) -> list[str]:
    """Of those that name a file. `os.path.isfile` takes any text, however long."""
    return [versions.of_files(folder, name) for name in names if os.path.isfile(folder / name)]  # noqa: PTH113


def _decision(pause: Pause, case: Case) -> tuple[Verdict, str]:
    """What stands in for the person. It passes a plan and the allowed gates, and lets no effect through."""
    ask = pause.ask
    if ask.kind != "question":
        return (
            ("approved", "") if ask.slot.startswith(("gate:", "plan:")) and not ask.flagged else ("rejected", WITHHELD)
        )
    choices = [choice.casefold() for choice in ask.choices]
    for words, answer in case.answers.items():
        if judge.says(ask.summary, words) and answer.strip() and (not choices or answer.casefold() in choices):
            return "answered", answer
    return ("rejected", "The case has no answer among the choices.") if choices else ("answered", judge.NOBODY)


def warm_up(design: Design, options: Options) -> None:
    """Imports take seconds, which would count against whichever side ran first."""
    import_module("signoff.runtime.driver")
    import_module("signoff.graphs.supervisor")
    import_module("signoff.teams.custom.graph")
    agents = [*design.agents("solo"), *design.agents("team")]
    models = {agent.model or options.model for agent in agents if agent.instructions is not None}
    if design.prepared:
        registry.graph(design.name)
        models.add(options.model)
    for model in models:
        import_module("signoff.teams.custom.model_agent")
        if model and not live.is_live(model):
            spec = parse_model(model)
            import_module(spec.package)
            spec.cost(1, 1)  # reads the table of prices


def _field(output: Any, path: list[str]) -> Any:
    for name in path:
        output = output.get(name) if isinstance(output, dict) else None
    return output

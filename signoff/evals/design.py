"""From a cases file to the runs that compare its two sides. All that can be refused is refused before the first."""

import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from signoff.api.settings import with_defaults
from signoff.evals import built_in, control, solo
from signoff.evals.state import ARMS, Arm, Case, Suite
from signoff.graphs import registry
from signoff.state import live
from signoff.state.contract import digest
from signoff.state.errors import BadInput, explain, nearest
from signoff.state.runs import Options
from signoff.state.spec import Place
from signoff.state.tasks import Limits
from signoff.state.teamfile import Agent, RunLimits, Team
from signoff.teamfiles import loading
from signoff.teamfiles.inputs import previewed
from signoff.teamfiles.loading import check_models, check_servers
from signoff.teams.custom import versions
from signoff.tools.yamlfile import YamlFile


@dataclass(frozen=True)
class Side:
    team: Team
    """Only the tasks that lead to the answer, with nothing to publish and no limits of its own."""
    answer: list[str]
    """The task whose output is judged, then the fields to follow in it."""
    version: str
    """Changes with the team, and with the code that it names."""


@dataclass(frozen=True)
class Slot:
    """A run to make."""

    name: str
    case: Case
    arm: Arm
    side: Side | built_in.Prepared
    repeat: int


class Design:
    def __init__(self, source: Path | Mapping[str, Any]) -> None:
        self.suite, self._explain = _read(source)
        self.folder = source.parent if isinstance(source, Path) else Path.cwd()
        self.sides: dict[Arm, Side] = {}
        """A team file's. A built-in team's cases are `prepared` instead."""
        self.prepared: dict[str, built_in.Prepared] = {}
        if self.suite.team in registry.BUILT_IN and not (self.folder / str(self.suite.team)).is_file():
            self.name, self.limits = str(self.suite.team), RunLimits()
            for key in sorted({"solo", "goal", "answer", "approve"} & self.suite.model_fields_set):
                raise BadInput(self._explain(f"`{key}` is for team files, not for a built-in team.", (key,)))
        else:
            self._of_team_file()

    def _of_team_file(self) -> None:
        with self._at("team"):
            self.team = self._load(self.suite.team)
        self.name, self.limits = self.team.name, self.team.limits
        with self._at("answer"):
            answer = _answer(self.team, self.suite.answer)
        with self._at("solo"):
            alone = self._solo(answer[0])
            own = answer[0] if answer[0] in alone.tasks else _answer(alone, None)[0]
        self.sides = {"solo": _side(alone, [own, *answer[1:]]), "team": _side(self.team, answer)}
        with self._at("approve"):
            self._check_gates()
        for name, case in self.suite.cases.items():
            with self._at("cases", name, "inputs"):
                for side in self.sides.values():
                    previewed(side.team, case.inputs)

    def flags(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The options of every run. The user's win over the cases file's limits, and those over the team's."""
        limits = self.limits.model_dump(exclude_none=True) | self.suite.limits.model_dump(exclude_none=True)
        flags = {f"max_{name}" if name in Limits.model_fields else name: value for name, value in limits.items()}
        return with_defaults(flags | {name: value for name, value in given.items() if value is not None})

    async def check(self, options: Options) -> None:
        for name, case in self.suite.cases.items() if not self.sides else ():
            with self._at("cases", name):
                self.prepared[name] = await built_in.prepare(self.name, self._judged(case), self.folder, options)
        for side in self.sides.values():
            check_models(side.team, options)
            check_servers(side.team, options)

    def agents(self, arm: Arm) -> list[Agent]:
        if not self.sides:
            return []
        team = self.sides[arm].team
        return [role.agent for role in solo.roles(team, team.tasks)]

    def slots(self, repeats: int, seed: int) -> list[Slot]:
        """Round by round, in shuffled order. A case's two runs are neighbours, and take turns to go first."""
        cases = list(enumerate(self._cases()))
        slots, shuffler = [], random.Random(seed)
        for repeat in range(1, repeats + 1):
            for place, (name, case, sides) in shuffler.sample(cases, len(cases)):
                order: tuple[Arm, Arm] = ("team", "solo") if (place + repeat) % 2 else ("solo", "team")
                slots += [Slot(name, case, arm, sides[arm], repeat) for arm in order]
        return slots

    def _cases(self) -> Iterator[tuple[str, Case, Mapping[Arm, Side | built_in.Prepared]]]:
        """The user's, then the built-in control if it is needed."""
        for name, case in self.suite.cases.items():
            yield name, self._judged(case), self.sides or dict.fromkeys(ARMS, self.prepared[name])
        if self.sides and self.suite.control and not any(case.serial for case in self.suite.cases.values()):
            model = next((agent for agent in self.agents("team") if agent.instructions is not None), None)
            chains = {arm: loading.load(control.chain(model, shared=arm == "team")) for arm in self.sides}
            yield control.NAME, control.case(), {arm: _side(team, _answer(team, None)) for arm, team in chains.items()}

    def _judged(self, case: Case) -> Case:
        return case.model_copy(update={"check": case.check or self.suite.check})

    def _load(self, team: str | Team) -> Team:
        if isinstance(team, Team):
            return loading.load(team)
        return loading.load((self.folder / Path(team).expanduser()).resolve())

    def _solo(self, answer: str) -> Team:
        named = self.suite.solo
        if isinstance(named, str) and named not in self.team.agents and not (self.folder / named).is_file():
            raise BadInput(f"'{named}' is neither a file nor an agent of the team. {nearest(named, self.team.agents)}")
        if isinstance(named, Team) or (named and named not in self.team.agents):
            return self._load(named)
        given = {name for case in self.suite.cases.values() for name in case.inputs}
        return loading.load(solo.derive(self.team, answer, self.suite.goal, given, named))

    def _check_gates(self) -> None:
        """A task is gated because it may change something, so it runs only if the user says that it does not."""
        for side in self.sides.values():
            for _, name, step, _ in solo.walk(side.team, side.team.tasks):
                if step.approve and name not in self.suite.approve:
                    raise BadInput(
                        f"The answer depends on '{name}', which needs approval, and an eval approves nothing unasked. "
                        f"If it changes nothing, add `approve: [{name}]`. Otherwise set `answer` to an earlier task."
                    )

    @contextmanager
    def _at(self, *place: str | int) -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            raise BadInput(self._explain(str(error), place)) from None


def _read(source: Path | Mapping[str, Any]) -> tuple[Suite, Callable[[str, Place], str]]:
    """The suite, and a function that says where in it a mistake stands."""
    if isinstance(source, Path):
        file = YamlFile(source)
        return file.load(Suite), file.explain
    paths = {key: str(value) for key, value in source.items() if isinstance(value, Path)}
    try:
        return Suite.model_validate({**source, **paths}), lambda text, place: f"{'.'.join(map(str, place))}: {text}"
    except ValidationError as error:
        raise BadInput(explain(error)) from None


def _answer(team: Team, named: str | None) -> list[str]:
    if named:
        path = [named] if named in team.tasks else named.split(".")
        if path[0] not in team.tasks:
            raise BadInput(f"Team '{team.name}' has no task '{path[0]}'. {nearest(path[0], team.tasks)}")
        return path
    last = [name for name in team.tasks if not any(name in step.needs for step in team.tasks.values())]
    if len(last) > 1:
        raise BadInput(f"Team '{team.name}' ends in several tasks. Set `answer` to one of: {', '.join(last)}.")
    return last


def _side(team: Team, answer: list[str]) -> Side:
    needed = solo.leading_to(team.tasks, answer[0])
    tasks = {name: step for name, step in team.tasks.items() if name in needed}
    team = team.model_copy(update={"tasks": tasks, "publish": None, "limits": RunLimits()})
    definition = live.stable(team.model_dump_json(exclude_defaults=True))
    return Side(team, answer, digest([definition, versions.of_scripts(team)]))

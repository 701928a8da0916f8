"""Starting and finding runs from Python. Each keyword means what the flag of that name does."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import date
from itertools import islice
from os import fspath
from typing import Any, Unpack, get_args

from signoff.api.client import Client
from signoff.api.display import notebook
from signoff.api.python.blocking import Verb
from signoff.api.python.handle import Run
from signoff.api.python.keywords import Location, Options, request_of, split
from signoff.state import runs as stored
from signoff.state.errors import BadInput, nearest
from signoff.state.teamfile import Team


@Verb
async def do(
    goal: str,
    *,
    teams: Location | Sequence[Location] | None = None,
    inputs: Mapping[str, Any] | None = None,
    wait: bool = True,
    **keywords: Any,
) -> Run:
    """Give a whole job to the supervisor. It takes the built-in teams' keywords, and the options."""
    fields, settings = split("do", {"goal": goal, "teams": teams, "inputs": inputs, **keywords})
    return await run.aio("do", fields, wait=wait, **settings)


@Verb
async def research(
    question: str | None = None,
    *,
    subjects: Mapping[str, Location | Sequence[Location]] | None = None,
    asks: str | Sequence[str] | None = None,
    sources: Location | Sequence[Location] | None = None,
    grid: Location | None = None,
    web: bool = False,
    since: date | str | None = None,
    until: date | str | None = None,
    min_sources: int | None = None,
    rounds: int | None = None,
    out: Location | None = None,
    webhook: str | None = None,
    wait: bool = True,
    **options: Unpack[Options],
) -> Run:
    """Answer questions about documents, with a quote behind every answer. Each of `asks` is put to each subject."""
    return await _start("research", **locals())


@Verb
async def debug(
    symptom: str | None = None,
    *,
    repo: Location | None = None,
    test: str | None = None,
    log: Location | None = None,
    good: str | None = None,
    step_back: float | None = None,
    cases: Location | None = None,
    branch: str | None = None,
    base: str | None = None,
    dirty: bool = False,
    pr: bool = False,
    worker: str | None = None,
    rounds: int | None = None,
    timeout: float | None = None,
    no_experiments: bool = False,
    wait: bool = True,
    **options: Unpack[Options],
) -> Run:
    """Go from a failing test or a log to ranked suspects and a tested fix."""
    return await _start("debug", **locals())


@Verb
async def change(
    goal: str,
    *,
    repo: Location | None = None,
    test: str | None = None,
    plan: Location | None = None,
    each: str | None = None,
    worker: str | None = None,
    branch: str | None = None,
    base: str | None = None,
    dirty: bool = False,
    pr: bool = False,
    retries: int | None = None,
    timeout: float | None = None,
    wait: bool = True,
    **options: Unpack[Options],
) -> Run:
    """Make code changes in parallel, test them together, and offer one branch."""
    return await _start("change", **locals())


@Verb
async def run(
    team: Team | Location, inputs: Mapping[str, Any] | None = None, *, wait: bool = True, **options: Unpack[Options]
) -> Run:
    """Run a `Team` or a team file. Given a built-in team's name, `inputs` are that team's keywords."""
    kind, fields = request_of(team, {} if inputs is None else inputs)
    with closing(Client()) as client:
        started = Run(client.home, client.get(await client.create(kind, fields, options)))
    return await started.resume.aio(wait=wait)


async def _start(team: str, wait: bool, options: Options, **keywords: Any) -> Run:
    """Takes all the arguments of a built-in team's function, which only gives them their types."""
    fields, settings = split(team, {**keywords, **options})
    return await run.aio(team, fields, wait=wait, **settings)


def check(team: Team | Location, inputs: Mapping[str, Any] | None = None) -> notebook.Outline:
    """Validate a team and return its plan, without running it."""
    from signoff.api import teams

    return notebook.Outline(teams.outline(teams.load(team if isinstance(team, Team) else fspath(team)), inputs))


def get(run: str = "last") -> Run:
    """A run by its id or a unique prefix, wherever it was started."""
    with closing(Client()) as client:
        return Run(client.home, client.get(run))


class Runs(list[Run]):
    """A list that prints a line for each run, and that a notebook shows as a table."""

    def __repr__(self) -> str:
        return "[" + ",\n ".join(notebook.run_line(run._view) for run in self) + "]"

    def _repr_html_(self) -> str:
        return notebook.html("runs", [run._view for run in self])


def runs(status: stored.RunStatus | None = None, *, limit: int | None = 50) -> Runs:
    """Newest first."""
    if status and status not in (valid := get_args(stored.RunStatus)):
        raise BadInput(f"There is no status '{status}'. {nearest(status, valid)}")
    with closing(Client()) as client:
        ledger = client.ledger
        found = (record for record in ledger.runs.all() if status in (None, ledger.runs.status(record)))
        return Runs(Run(client.home, ledger.views.run(record)) for record in islice(found, limit))

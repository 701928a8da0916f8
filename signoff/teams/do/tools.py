"""What the supervisor's model may look at, in a run and in a chat, and how it writes a team's flags."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, get_args, get_origin

from signoff.ledger.store import Ledger
from signoff.state.contract import pretty
from signoff.state.errors import BadInput, Denied
from signoff.state.request import TeamRequest
from signoff.state.views import RunView
from signoff.teams.do import results
from signoff.teams.do.project import Project
from signoff.tools.concurrency import in_thread
from signoff.tools.secrets import redact
from signoff.tools.workspace import Workspace

MOST_RUNS = 30
JSON_TYPES = {bool: "boolean", int: "integer", float: "number"}


@dataclass
class Reading:
    """Tools that only read. Each docstring is what the model is told."""

    ledger: Ledger
    project: Project
    own_runs: Collection[str]
    """The only runs that a remote caller's supervisor may read."""

    def tools(self) -> list[Callable[..., Any]]:
        files: list[Callable[..., Any]] = [self.list_files, self.read_file, self.search]
        runs: list[Callable[..., Any]] = [self.read_run, self.read_evidence]
        if granted := self.project.permissions:
            return [*files, *runs] if granted.roots else runs
        return [*files, *runs, self.list_runs]

    async def list_files(self, glob: str = "**") -> str:
        """The names of the project's files. `glob` is a folder, or a pattern such as `docs/**/*.pdf` or `*.md`."""
        return await in_thread(lambda: self._visible(Workspace(self.project.folder).list_files(glob)))

    async def read_file(self, path: str, start: int = 1, lines: int = 200) -> str:
        """A text file of the project, from line `start`. It is as the person has it, without any stage's commits."""
        if not self.project.in_plain_sight(path):
            raise Denied(f"{path} is hidden, or outside the project. Use list_files.")
        return redact(await in_thread(Workspace(self.project.folder).read_file, path, start, lines))

    async def search(self, pattern: str, glob: str = "**") -> str:
        """The lines of the project's text files that match a regular expression, as `path:line: text`."""
        return redact(await in_thread(lambda: self._visible(Workspace(self.project.folder).search(pattern, glob))))

    def _visible(self, rows: str) -> str:
        """Without the rows of hidden files, which is where a project keeps its keys."""
        return "\n".join(row for row in rows.split("\n") if self.project.in_plain_sight(re.split(r":\d+: ", row)[0]))

    async def list_runs(self, containing: str = "") -> str:
        """The person's runs, newest first. `containing` keeps those whose title or team holds that text."""
        runs = [run for run in self.ledger.runs.all() if containing.casefold() in f"{run.team} {run.title}".casefold()]
        return "\n".join(
            f"{run.id} | {run.team} | {self.ledger.runs.status(run)} | {run.title}" for run in runs[:MOST_RUNS]
        )

    async def read_run(self, run: str, start: int = 0) -> str:
        """A run as it stands now, and its stages' results with evidence ids, from the character `start` on."""
        return results.describe(self.view(run), start=max(start, 0))

    async def read_evidence(self, id: str) -> str:
        """The quote that an evidence id stands for, with its source and the text around it."""
        return pretty(results.evidence(self.view(id.partition(":")[0]), id))

    def view(self, run: str) -> RunView:
        if self.project.permissions and run not in self.own_runs:
            raise BadInput(f"You may read only these runs: {', '.join(self.own_runs) or 'none'}.")
        return self.ledger.views.run(self.ledger.runs.find(run))


def flag_schemas(request: type[TeamRequest]) -> dict[str, Any]:
    """Each flag as a JSON schema, with `goal` for the argument. One that repeats is a list of its words."""
    found = {}
    for name, flag in request.flags().items():
        annotation = request.model_fields[name].annotation
        shape: dict[str, Any] = {"type": JSON_TYPES.get(next(iter(get_args(annotation)), annotation), "string")}  # type: ignore[arg-type]
        if get_origin(annotation) in (list, dict):
            shape = {"type": "array", "items": {"type": "string"}}
        found["goal" if flag.positional else name] = shape | {"description": f"{flag.metavar} {flag.help}".strip()}
    return found


def fields_of(request: type[TeamRequest], written: Mapping[str, Any]) -> dict[str, Any]:
    """The request's fields, from values that fit `flag_schemas`."""
    flags, fields = request.flags(), {}
    names = {"goal" if flag.positional else name: name for name, flag in flags.items()}
    for key, value in written.items():
        if value is False or value in (None, "", []):
            continue
        if key not in names:
            raise BadInput(f"This team takes no `{key}`. It takes: {', '.join(names)}.")
        parse = flags[names[key]].parse
        fields[names[key]] = parse(value) if parse else value
    return fields

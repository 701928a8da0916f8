"""Where each cell stands, worked out from the ledger alone, so that any node can be entered afresh."""

from dataclasses import dataclass
from typing import Any

from signoff.runtime.context import TeamContext
from signoff.state.contract import digest
from signoff.state.documents import Source
from signoff.state.tasks import UNFINISHED, Task, TaskRecord
from signoff.teams.research.corrections import Settled, key
from signoff.teams.research.formats.layout import line
from signoff.teams.research.merge import to_cell
from signoff.teams.research.request import Request
from signoff.teams.research.sources import library
from signoff.teams.research.state import Cell, CellTask, Outline, Query, Reading, Shelf

EVERYTHING = "All sources"
"""The subject when none is named."""


@dataclass
class Standing:
    cell: Cell
    sources: list[Source]
    author: str | None = None
    """The task of its first round, once that has ended."""
    due: Task | None = None
    """The round that must run next."""


class GridProgress:
    def __init__(self, ctx: TeamContext) -> None:
        self.ctx, self.request, self.records = ctx, ctx.request(Request), ctx.tasks()
        self.shelf = Shelf.model_validate(self.output("sources"))
        self.outline = Outline.model_validate(self.output("outline"))

    def output(self, task: str) -> Any:
        """Empty if the task was never planned, or is not verified."""
        return (self.ctx.output(self.records[task]) if task in self.records else None) or {}

    def standings(self) -> list[Standing]:
        """With what people have accepted and corrected."""
        standings, lasting = self.readings(), self.ctx.lasting()
        sources = self.sources_by_cell() if lasting else {}
        for standing in standings:
            if settled := lasting.get(key(cell := standing.cell)):
                standing.cell = Settled.model_validate(settled).over(cell, sources[cell.subject, cell.question])
        return standings

    def readings(self) -> list[Standing]:
        """As the readers left them."""
        shared = self._shared()
        return [self._standing(query, shared) for query in self._queries()]

    def sources_by_cell(self) -> dict[tuple[str, str], list[Source]]:
        shared = self._shared()
        return {(query.subject, query.question): self._sources(query, shared) for query in self._queries()}

    def _shared(self) -> list[str]:
        claimed = {file for own in self.outline.subjects.values() for file in own}
        return [file for file in self._files(self.request.sources) if file not in claimed]

    def _sources(self, query: Query, shared: list[str]) -> list[Source]:
        return [self._source(file) for file in dict.fromkeys([*query.sources, *shared])]

    def _queries(self) -> list[Query]:
        """The grid file's rows, then every other subject by every question."""
        rows, questions = self.request.rows, self._questions()
        cells = {(row.subject, row.question): row.sources for row in rows}
        in_grid = {row.subject for row in rows}
        for subject, own in self._subjects().items():
            from_grid = [] if subject in in_grid else [row.question for row in rows]
            for question in from_grid + questions:
                cells.setdefault((subject, question), own)
        return [
            Query(subject=subject, question=question, sources=self._files(own))
            for (subject, question), own in cells.items()
        ]

    def _subjects(self) -> dict[str, list[str]]:
        """Each with its own sources. Those that `--subject` gives take the place of the planner's or the grid's."""
        subjects = {name: list(own) for name, own in self.outline.subjects.items()}
        for row in self.request.rows:
            subjects.setdefault(row.subject, []).extend(row.sources)
        for name, own in self.request.subjects.items():
            subjects[name] = own or subjects.get(name, [])
        return subjects or {EVERYTHING: []}

    def _questions(self) -> list[str]:
        """Those for every subject. The free question is asked as it stands only if there is no other."""
        request, planned = self.request, self.outline.questions
        if planned:
            return planned + [ask for ask in request.asks if ask != request.question]
        return request.asks if request.asks or request.rows else [request.question or ""]

    def _files(self, locations: list[str]) -> list[str]:
        return list(dict.fromkeys(file for each in locations for file in self.shelf.files.get(each, [each])))

    def _source(self, file: str) -> Source:
        why = self.records["sources"].error or "It is no longer among the sources."
        source = self.shelf.sources.get(file) or Source(location=file, problem=f"{file} was not read. {why}")
        return source.within(self.request.since, self.request.until)

    def _standing(self, query: Query, shared: list[str]) -> Standing:
        """Walk the cell's rounds until one is due, none is left, or the last one added nothing."""
        sources = self._sources(query, shared)
        assignment, store = self._assignment(query, sources, shared), library(self.ctx)
        unread = Reading(status="not_found") if sources else Reading(status="missing", notes=["It has no source."])
        standing = Standing(to_cell(assignment, sources, unread, store), sources)
        if not (assignment.sources or assignment.web):
            return standing
        for round in range(1, self.request.rounds + 1):
            task = _task(assignment, round)
            record = self.records.get(task.id)
            if not record or record.task != task or record.status in UNFINISHED:
                standing.due = task
                break
            standing.author = standing.author or task.id
            output = self.ctx.output(record)
            reading = Reading.model_validate(output) if output else Reading(status="missing", notes=[record.error])
            standing.sources = [*standing.sources, *reading.fetched]
            cell = to_cell(assignment, sources, reading, store)
            if round > 1 and _worth(cell) <= _worth(standing.cell):
                break
            standing.cell = cell
            if not (reading.objection or self._could_improve(assignment, cell, record)):
                break
            gap = " ".join([*cell.notes, reading.objection]).strip() or "It found nothing."
            assignment = assignment.model_copy(update={"gap": gap, "kept": cell.evidence})
        return standing

    def _assignment(self, query: Query, sources: list[Source], shared: list[str]) -> CellTask:
        model = self.ctx.options.model
        return CellTask(
            subject=query.subject,
            question=query.question,
            sources=[source for source in sources if not source.problem],
            shared=[] if query.subject == EVERYTHING else [file for file in shared if file not in query.sources],
            engine=model or ("words" if self.shelf.notice else "words and meaning"),
            conventions=self.outline.conventions,
            **self.request.model_dump(include={"web", "since", "until", "min_sources"}),
        )

    def _could_improve(self, task: CellTask, cell: Cell, last: TaskRecord) -> bool:
        """Whether another round is worth running. With no model, a second search would only repeat the first."""
        if last.status != "verified":
            return self.ctx.report(last).cause not in ("budget", "permanent")
        if cell.status in ("found", "conflict") or not self.ctx.options.model:
            return False
        all_quoted = cell.evidence and len({source.document for source in task.sources}) <= cell.independent_sources
        return task.web or not all_quoted


def _task(assignment: CellTask, round: int) -> Task:
    """Its id reads well. Where cutting or joining the names could give two cells one id, a hash tells them apart."""
    name = f"{assignment.subject}: {assignment.question}"
    short = line(name, 60)
    mark = "" if short == name and name.count(": ") == 1 else digest([assignment.subject, assignment.question])[:6]
    id = f"read[{short}{mark}]" + (f"#{round}" if round > 1 else "")
    return Task(id=id, agent="reader", goal=assignment.question, inputs=assignment.plain())


def _worth(cell: Cell) -> tuple[bool, int, bool]:
    """A later round's cell must beat the earlier one's by this, or it is dropped."""
    return cell.status in ("found", "conflict"), cell.independent_sources, cell.status != "missing"

"""A research run's cells: reading them while it works, correcting them, and the report in any format."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from signoff.ledger.store import Ledger
from signoff.state.errors import BadInput
from signoff.state.runs import RunRecord
from signoff.state.stages import Stage

if TYPE_CHECKING:
    from signoff.runtime.context import TeamContext

Cells = Sequence[Mapping[str, Any]]


def research_stage(ledger: Ledger, run: RunRecord, id: str | None) -> Stage:
    """The stage that was named, or the run's only research. A research run is its own stage."""
    own = run.kind == "research"
    stages = [Stage.of(run)] if own else [each for each in ledger.stages.current(run) if each.kind == "research"]
    if id and not (own and id == run.team):
        named = ledger.stages.find(run, id)
        stages = [each for each in stages if each.id == named.id]
    if not stages:
        raise BadInput(f"{f'Stage {id!r}' if id else f'Run {run.id}'} did no research, so it has no cells.")
    if len(stages) > 1:
        raise BadInput(f"Run {run.id} did research more than once. Add --stage {' or '.join(s.id for s in stages)}.")
    return stages[0]


def result(ledger: Ledger, run: RunRecord, stage: Stage) -> dict[str, Any] | None:
    delivery = ledger.stages.delivery(stage) if stage.id else ledger.runs.delivery(run)
    return delivery.result if delivery else None


def so_far(ctx: "TeamContext") -> list[dict[str, Any]]:
    """The cells of a stage that is at work. One that has not been read yet is `pending`, and has no status."""
    from signoff.teams.research.progress import GridProgress

    if not ctx.stage.request or "sources" not in (progress := GridProgress(ctx)).records:
        return []
    unread: dict[str, Any] = {"status": None, "notes": [], "pending": True}
    has_sources = progress.records["sources"].status == "verified"
    return [
        each.cell.plain() | ({} if has_sources and (each.author or not each.due or each.cell.review) else unread)
        for each in progress.standings()
    ]


def export(findings: dict[str, Any], suffix: str) -> bytes:
    from signoff.teams.research.formats.render import renderer
    from signoff.teams.research.state import Findings

    return renderer(suffix if PurePath(suffix).suffix else f"report.{suffix.lstrip('.')}")(
        Findings.model_validate(findings)
    )

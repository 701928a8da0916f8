"""The closing note: the supervisor's words, and under them what the ledger holds on each stage that they cite."""

from pathlib import Path

from signoff.nodes import publishing
from signoff.runtime.context import TeamContext
from signoff.runtime.stages import handoff_of
from signoff.state.runs import Delivery
from signoff.state.stages import Stage
from signoff.teams.do.parse import asks_for_a_note
from signoff.teams.do.request import Request
from signoff.tools.secrets import redact

MOST_FACTS, LONGEST_FACT = 5, 300
UNCHECKED = "A model wrote the closing note. The stages and quotes that it cites exist; its wording was not checked."


def closing(ctx: TeamContext, request: Request, text: str) -> Delivery:
    """With no model, there is a note only if `--out` or the goal asks for one that no team has written."""
    stages = [stage for stage in ctx.stages() if stage.delivery]
    out = request.given().get("out")
    out = None if any(stage.fields.get("out") == out for stage in stages) else out
    is_asked = any(map(asks_for_a_note, (request.goal, *request.then))) and all(s.kind != "team" for s in stages)
    cited = "\n".join(_reference(ctx, request, stage) for stage in stages) if text or out or is_asked else ""
    note = redact("\n\n".join(filter(None, [text.strip(), cited])))
    delivery = Delivery(result={"answer": note or None}, content=note, notes=[UNCHECKED] * bool(text))
    if out and note:
        if Path(out).suffix.lower() in (".md", ".markdown", ".txt", ""):
            delivery.actions.append(publishing.file(ctx, out, f"{note}\n".encode()))
        else:
            delivery.gaps.append(f"{out} was not written: no research ran, and the closing note is Markdown.")
    return delivery


def edited(ctx: TeamContext, delivery: Delivery, text: str) -> Delivery:
    actions = [publishing.file(ctx, action.target, f"{text.rstrip()}\n".encode()) for action in delivery.actions]
    return delivery.model_copy(update={"content": text, "actions": actions})


def _reference(ctx: TeamContext, request: Request, stage: Stage) -> str:
    if file := request.file(stage.fields):
        return f"- [{stage.id}] {file.about or file.name} ({stage.status})"
    handoff = handoff_of(ctx, stage)
    assert handoff and handoff.artifacts
    commits = [
        f"Commit {each.commit[:10]}, {'tested' if each.tested else 'not tested'}." for each in handoff.artifacts.commits
    ]
    facts = [" ".join(fact.split())[:LONGEST_FACT] for fact in [*commits, *handoff.established[-MOST_FACTS:]]]
    return "\n".join([f"- [{stage.id}] {stage.title} ({stage.status})", *(f"  - {fact}" for fact in facts)])

"""Merging the deliveries of stages into one: one branch for each repository, tested together, and each effect once."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from langgraph.runtime import Runtime

from signoff.agents.context import Context
from signoff.nodes import branches
from signoff.runtime.context import TeamContext
from signoff.runtime.stages import handoff_of
from signoff.runtime.team import Router, team_of
from signoff.state.contract import digest
from signoff.state.errors import BadInput, SignoffError
from signoff.state.graph import Artifacts, Commit, SupervisorState
from signoff.state.request import CodeRequest
from signoff.state.runs import Action, Delivery
from signoff.state.stages import OWN_HEADING, Stage


async def merge(state: SupervisorState, runtime: Runtime[Context]) -> dict[str, Any]:
    """The supervisor's sign-off for the stages that it routed to."""
    ctx = TeamContext.of(state, runtime)
    *before, last = ctx.ledger.stages.decisions(ctx.run.id)
    stages = ctx.stages()
    gaps = [
        f"{stage.id} ({stage.status}): {stage.error}"
        for at, stage in enumerate(stages)
        if not any(later.delivery for later in stages[at:] if _series(later) == _series(stage))
    ]
    done = [(stage.kind, stage.fields) for stage in stages if stage.delivery]
    refused = takewhile(lambda each: each.refused, reversed(before))
    for wanted in [each for each in refused if (each.route.to, each.route.fields) not in done][:1]:
        gaps.append(f"{wanted.route.name or wanted.route.to} was not started. {wanted.refused}")
    gaps += last.route.gaps
    delivered = [stage.id for stage in stages if stage.delivery]
    answered_alone = last.route.text and not stages
    if gaps and not (delivered or answered_alone or any(stage.status in ("rejected", "cancelled") for stage in stages)):
        raise SignoffError(" ".join(gaps))
    router = team_of(ctx)
    assert isinstance(router, Router)
    own = router.closing(ctx, last.route.text)
    own.gaps, own.authors = [*gaps, *own.gaps], delivered[-1:]
    return await deliver_merged(ctx, own)


async def deliver_merged(ctx: TeamContext, own: Delivery, established: Sequence[str] = ()) -> dict[str, Any]:
    """Hand back `own` together with the deliveries of the stages within this one."""
    if not (parts := _parts(ctx)):
        return ctx.deliver(own, established)
    merged = Delivery(
        result=dict(own.result),
        content=_page(parts, own),
        notes=[*own.notes, *(f"{_name(ctx, stage)}: {note}" for stage, each in parts for note in each.notes)],
        gaps=[*own.gaps, *(f"{_name(ctx, stage)}: {gap}" for stage, each in parts for gap in each.gaps)],
        approve=own.approve or any(each.approve for _, each in parts),
        flagged=own.flagged or any(each.flagged for _, each in parts),
        authors=own.authors,
    )
    handoffs = [handoff for stage, _ in parts if (handoff := handoff_of(ctx, stage))]
    artifacts = [handoff.artifacts for handoff in handoffs if handoff.artifacts]
    by_repo = defaultdict(list)
    for commit in (commit for each in artifacts for commit in each.commits):
        by_repo[commit.repo].append(commit)
    tips = [await _branch(ctx, commits, merged) for commits in by_repo.values()]
    repeated = {f"{_name(ctx, stage)}: {note}" for stage, _ in parts for note in merged.notes}
    merged.notes = [note for note in merged.notes if note not in repeated]
    _add_once(
        [action for _, each in parts for action in each.actions if action.kind not in branches.KINDS] + own.actions,
        merged,
    )
    return ctx.deliver(
        merged,
        [*established, *(fact for handoff in handoffs for fact in handoff.established)],
        [fact for handoff in handoffs for fact in handoff.ruled_out],
        Artifacts(commits=tips, quotes=[quotes for each in artifacts for quotes in each.quotes]),
    )


async def edit(ctx: TeamContext, delivery: Delivery, text: str, stage_id: str | None = None) -> Delivery | None:
    """The delivery as a person edited it. Below the results of stages, only the run's own part may change.

    With `stage_id` it is that stage's delivery, and its team must keep the edit when it delivers again.
    """
    if stage_id:
        within = ctx.within(ctx.ledger.stages.find(ctx.run, stage_id))
        its = ctx.ledger.stages.delivery(within.stage)
        if not (edited := its and await team_of(within).edit(within, its, text)) or not edited.lasting:
            raise BadInput(f"The result of stage '{stage_id}' cannot be edited. Send it back with `reject --redo`.")
        return edited
    if not (parts := _parts(ctx)):
        return await team_of(ctx).edit(ctx, delivery, text)
    theirs = [action for _, each in parts for action in each.actions]
    actions = [action for action in delivery.actions if action.kind not in branches.KINDS and action not in theirs]
    stages, heading, text = text.replace("\r\n", "\n").partition(f"\n{OWN_HEADING}\n")
    if not (heading and actions) or stages.split() != _page(parts).split():
        raise BadInput(
            f"An edit can change only what is published from under '{OWN_HEADING}'. To have a stage's work changed: "
            f"signoff reject {ctx.run.id} --redo --stage {parts[-1][0].id} --why TEXT"
        )
    fenced = re.fullmatch(r"(?s)(`{3,})(json|text)\n(.*)\n\1", text.strip())
    own = delivery.model_copy(update={"actions": actions, "format": fenced[2] if fenced else "markdown"})
    if not (edited := await team_of(ctx).edit(ctx, own, fenced[3] if fenced else text.strip())):
        return None
    kept = [action for action in delivery.actions if action not in actions]
    return delivery.model_copy(update={"content": _page(parts, edited), "actions": [*kept, *edited.actions]})


def _parts(ctx: TeamContext) -> list[tuple[Stage, Delivery]]:
    return [(stage, delivery) for stage in ctx.stages() if (delivery := ctx.ledger.stages.delivery(stage))]


async def _branch(ctx: TeamContext, commits: list[Commit], merged: Delivery) -> Commit:
    """Add one branch with all these commits of one repository to the delivery, and what the tests say of it."""
    folder = f"merged-{digest(commits[0].repo)[:8]}"
    from signoff.nodes import repository  # slow to import

    tip, conflicts = await repository.stack(commits, ctx.run_folder / folder)
    if named := _last_branch_given(ctx, tip.repo):
        tip.branch, tip.named = named, True
    merged.gaps += [f"The branch is without the commits of '{stage}'. {why}" for stage, why in conflicts.items()]
    notes, gaps = await repository.test_together(ctx, tip, [each for each in commits if each.stage not in conflicts])
    merged.gaps += gaps
    await branches.offer(ctx, merged, tip.model_copy(), folder, notes)
    merged.result.setdefault("branches", []).append(tip.model_dump(include={"repo", "branch", "commit", "tested"}))
    return tip


def _last_branch_given(ctx: TeamContext, repo: str) -> str | None:
    """Also by a stage that failed or found nothing to change, and so has no commit to carry the name."""
    for stage in reversed(ctx.ledger.stages.current(ctx.run)):
        if stage.request and stage.id.startswith(ctx.stage.prefix) and stage.status != "cancelled":
            request = ctx.shared(stage.request, ctx.context.teams.request(stage.kind))
            if isinstance(request, CodeRequest) and request.repo == repo and request.branch:
                return request.branch
    return None


def _add_once(actions: list[Action], merged: Delivery) -> None:
    """The same effect is made once. Of two different contents for one file, the later is written."""
    once: dict[str, Action] = {}
    for action in actions:
        key = action.target if action.kind == "file" else action.digest
        if once.get(key, action).content != action.content:
            merged.gaps.append(f"Two results were meant for {action.target}. Only the later one is written.")
        once[key] = action
    merged.actions += once.values()


def _series(stage: Stage) -> str:
    """`debug#2` is another go at what `debug` was for."""
    return stage.id.partition("#")[0]


def _name(ctx: TeamContext, stage: Stage) -> str:
    return stage.id.removeprefix(ctx.stage.prefix)


def _label(stage: Stage) -> str:
    return f"`{stage.id}`" if _series(stage) == stage.team else f"`{stage.id}` ({stage.team})"


def _page(parts: list[tuple[Stage, Delivery]], own: Delivery | None = None) -> str:
    """Each stage's result, and then what was made of them."""
    sections = [f"# Stage {_label(stage)}\n\n{_markdown(delivery)}" for stage, delivery in parts]
    return "\n\n".join([*sections, *([f"{OWN_HEADING}\n\n{_markdown(own)}"] if own and own.content else [])])


def _markdown(delivery: Delivery) -> str:
    if delivery.format == "markdown" or not delivery.content:
        return delivery.content
    fence = "```"
    while fence in delivery.content:
        fence += "`"
    return f"{fence}{delivery.format}\n{delivery.content.rstrip()}\n{fence}"

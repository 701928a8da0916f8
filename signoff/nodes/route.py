"""The supervisor's decision: which team works next, or a question, the sign-off or the end.

Each route is recorded before it is taken. So the node may run again, or on a new thread: it walks the recorded routes
to the first whose work is not done, and asks the router only beyond the last.
"""

from typing import Any

from langgraph.graph import END
from langgraph.runtime import Runtime
from langgraph.types import Command

from signoff.agents.context import Context
from signoff.nodes.handoff import progress, tell
from signoff.runtime import stages
from signoff.runtime.context import TeamContext
from signoff.runtime.team import Router, team_of
from signoff.state.contract import digest
from signoff.state.errors import BadInput, nearest
from signoff.state.graph import Handoff, SupervisorState
from signoff.state.runs import Ask, Pause, RunStatus
from signoff.state.stages import ASK, FIXED, ROUTED, SIGN_OFF, Decision, Outcome, Route, Stage
from signoff.tools.secrets import redact

YES = "yes"
MOST_STAGES = 8
MOST_QUESTIONS = 4
MOST_REFUSALS = 3
"""In a row. The supervisor then signs off with what it has."""


async def supervisor(state: SupervisorState, runtime: Runtime[Context]) -> Command[str]:
    ctx = TeamContext.of(state, runtime)
    with ctx.current() as run:
        status = _ending(ctx) if state.get("offered") else None
        if status:
            ctx.ledger.runs.end(run.id, status)
    goto, stage = (END, None) if status else ("propose", None) if run.delivery else await _next(ctx)
    update: dict[str, Any] = progress(ctx) | {"offered": goto in ("propose", "merge"), "signals": run.signals}
    if stage:
        received = ctx.within(stage).handoffs
        sent_back = [pause.text for pause in ctx.within(stage).sent_back if pause.state == "redo"]
        handoff = Handoff(
            sender="supervisor",
            to=stage.id or stage.kind,
            goal=stage.title,
            established=[fact for each in received for fact in each.established],
            ruled_out=[*(fact for each in received for fact in each.ruled_out), *sent_back],
        )
        update |= {"active": stage.id, "handoff": tell(ctx.within(stage), handoff)}
    return Command(goto=goto, update=update)


def _ending(ctx: TeamContext) -> RunStatus | None:
    delivery = ctx.ledger.runs.delivery(ctx.run)
    pause = ctx.result_pause()
    if delivery is None or (pause and pause.state in ("edited", "open")):
        return None
    if pause and pause.state == "rejected":
        return "rejected"
    effects = ctx.ledger.effects.all(ctx.run.id)
    dropped = any(e.state == "dropped" and e.sends and e.action in delivery.actions for e in effects)
    return "partial" if delivery.gaps or dropped else "done"


async def _next(ctx: TeamContext) -> tuple[str, Stage | None]:
    """The node to go to, and the stage if that is a team."""
    router, ledger, run = team_of(ctx), ctx.ledger, ctx.run
    if not isinstance(router, Router):
        ledger.stages.decide(run.id, 0, Decision(route=Route(to=run.kind, why=FIXED)))
        return run.kind, ctx.stage
    history: list[Outcome] = []
    while True:
        recorded = ledger.stages.decisions(run.id)[len(history) :]
        decision = recorded[0] if recorded else await _decide(ctx, router, history)
        route = decision.route
        if decision.refused:
            history.append(Outcome(decision))
        elif route.to == SIGN_OFF:
            if decision.basis == _basis(ctx):
                return "merge", None
            with ctx.current():
                ledger.stages.reconsider(run.id)
        elif (pause := _ask(ctx, route, len(history))) and pause.state != "answered":
            return "ask" if pause.state == "open" else END, None
        elif pause and (route.to == ASK or pause.text != YES):
            history.append(Outcome(decision, answer=pause.text))
        else:
            before = [each.stage for each in history if each.stage and each.stage.id in (route.needs or ())]
            stage = await stages.enter(ctx, decision.stage, route, [each.handoff for each in before if each.handoff])
            if stage.status == "running":
                return stage.kind, stage
            history.append(Outcome(decision, stage, stages.handoff_of(ctx, stage)))


def _ask(ctx: TeamContext, route: Route, number: int) -> Pause | None:
    """The route's question, if it has one. Rejecting it ends the run."""
    if route.to != ASK and not route.confirm:
        return None
    summary, choices = (route.text, route.choices) if route.to == ASK else (route.confirm, [YES, "no"])
    with ctx.current():
        ask = Ask(kind="question", slot=f"route:{number}", summary=summary, choices=choices)
        if (pause := ctx.ledger.pauses.ask(ctx.run, ask)).state == "rejected":
            ctx.ledger.runs.end(ctx.run.id, "rejected")
    return pause


def _basis(ctx: TeamContext) -> str:
    return digest([[(stage.id, stage.status, stage.delivery) for stage in ctx.stages()], len(ctx.sent_back)])


async def _decide(ctx: TeamContext, router: Router[Any], history: list[Outcome]) -> Decision:
    if sum(bool(each.decision.refused) for each in history[-MOST_REFUSALS:]) == MOST_REFUSALS:
        why = f"{MOST_REFUSALS} routes in a row were refused."
        route = Route(to=SIGN_OFF, why=why, gaps=[f"The supervisor was stopped before it called the job done. {why}"])
    else:
        route = await router.route(ctx, history)
    route = route.model_copy(update={"why": redact(route.why)})
    decision = Decision(route=route, refused=redact(await objection(ctx, route, history) or ""))
    if route.to == SIGN_OFF:
        decision.basis = _basis(ctx)
    elif route.to != ASK and not decision.refused:
        earlier = [each.stage for each in history if each.stage]
        name = route.name or route.to
        count = sum(stage.id.partition("#")[0] == name for stage in earlier)
        decision.stage = f"{name}#{count + 1}" if count else name
        decision.route.needs = [stage.id for stage in earlier] if route.needs is None else route.needs
    with ctx.current():
        ctx.ledger.stages.decide(ctx.run.id, len(history), decision)
    return decision


async def objection(ctx: TeamContext, route: Route, history: list[Outcome]) -> str | None:
    """Why the supervisor would refuse this route, in words fit to send back to a model."""
    if route.to == SIGN_OFF:
        return None
    if (route.to == ASK or route.confirm) and sum(each.answer is not None for each in history) >= MOST_QUESTIONS:
        return f"The person has been asked {MOST_QUESTIONS} questions, which is the limit."
    if route.to == ASK:
        return None if route.text.strip() else "The question is empty."
    teams = [kind for kind in ctx.context.teams.TEAMS if kind != ROUTED]
    if route.to not in teams:
        return f"There is no team '{route.to}'. {nearest(route.to, teams)}"
    earlier = {each.stage.id: each for each in history if each.stage}
    if len(earlier) >= MOST_STAGES:
        return f"The run has had {MOST_STAGES} stages, which is the limit."
    if unknown := next((id for id in route.needs or () if id not in earlier), None):
        return f"There is no earlier stage '{unknown}'. {nearest(unknown, earlier)}"
    for id, each in reversed(earlier.items()):
        if (each.decision.route.to, each.decision.route.fields) == (route.to, route.fields):
            return f"Stage '{id}' has had this very input. Change the input, or go on to something else."
        if each.handoff and each.handoff.artifacts and each.handoff.artifacts.commits:
            break  # the stages before this one saw other code
    try:
        await stages.requested(ctx.context.teams, ctx.options, route)
    except BadInput as error:
        return str(error)
    return None

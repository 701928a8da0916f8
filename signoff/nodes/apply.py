"""Carrying out an approved delivery, one idempotent effect at a time."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from langgraph.runtime import Runtime

from signoff.agents.context import Context
from signoff.agents.effects import Suspend, carry_out
from signoff.runtime.context import TeamContext
from signoff.state.display import address
from signoff.state.errors import BadInput, Denied, NotSent
from signoff.state.graph import RunState
from signoff.state.runs import Action, Effect
from signoff.tools import git, publish, secrets

Send = Callable[[], Awaitable[object]]
Look = Callable[[], Awaitable[bool]]


async def apply(state: RunState, runtime: Runtime[Context]) -> dict[str, int]:
    ctx = TeamContext.of(state, runtime)
    for effect in intend(ctx):
        with suppress(Suspend, Denied):  # one in doubt waits for a person, and one that was dropped is a gap
            await carry_out(ctx.ledger, ctx.run, effect, *_means(ctx, effect))
    return {"signals": ctx.run.signals}


async def in_doubt(state: RunState, runtime: Runtime[Context]) -> bool:
    return any(effect.state == "submitted" for effect in intend(TeamContext.of(state, runtime)))


def intend(ctx: TeamContext) -> list[Effect]:
    """The records of the delivery's effects."""
    with ctx.current() as run:
        delivery = ctx.ledger.runs.delivery(run)
        return [ctx.ledger.effects.intend(run, None, "result", a) for a in (delivery.actions if delivery else ())]


def describe(action: Action) -> str:
    if action.kind == "file":
        return f"write {action.target}"
    if action.kind == "branch":
        return f"create the branch {action.target} in {action.params['repo']}"
    return f"send the result to {action.shown}"


def _means(ctx: TeamContext, effect: Effect) -> tuple[Send, Look | None]:
    """How to make the effect, and how to see whether it has been made."""
    action, content = effect.action, ctx.ledger.artifacts.get(effect.action.content)
    if action.kind == "file":
        path = Path(action.target)
        return partial(publish.write_file, path, content), partial(publish.holds, path, content)
    if action.kind == "branch":
        branch = Path(action.params["repo"]), action.target, action.params["commit"]
        return partial(_branch, ctx, action, *branch), partial(git.has_branch, *branch)
    return partial(_post, action, content, effect.key), None


async def _post(action: Action, body: bytes, key: str) -> int:
    try:
        url = secrets.reveal(action.target, action.params.get("secrets", {}))
    except BadInput as error:
        raise NotSent(str(error)) from None
    if address(url) != action.shown:
        raise NotSent(f"The secret input now leads to {address(url)}, but {action.shown} was approved.")
    return await publish.post(url, body, key)


async def _branch(ctx: TeamContext, action: Action, repo: Path, name: str, commit: str) -> None:
    try:
        if (base := action.params.get("base")) and (moved := await git.moved(repo, base)):
            ctx.note(moved)
            with ctx.current() as run:  # it may have moved since the person was asked
                if delivery := ctx.ledger.runs.delivery(run):
                    delivery.result["base_moved"] = moved
                    ctx.ledger.runs.deliver(run.id, delivery)
        await git.create_branch(repo, name, commit, ctx.run_folder / action.params["scratch"])
    except BadInput as error:
        raise NotSent(str(error)) from None

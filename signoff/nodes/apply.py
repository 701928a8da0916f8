"""Carrying out an approved delivery, one idempotent effect at a time."""

import json
import os
import shlex
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from langgraph.runtime import Runtime

from signoff.agents.approvals import recheck
from signoff.agents.context import Context
from signoff.agents.effects import Suspend, carry_out
from signoff.runtime.context import TeamContext
from signoff.state.contract import digest
from signoff.state.display import address
from signoff.state.errors import BadInput, Denied, Fenced, NotSent, SignoffError
from signoff.state.graph import RunState
from signoff.state.runs import Action, Effect, Pause
from signoff.tools import git, publish, secrets
from signoff.tools.documents.staleness import stale_sources
from signoff.tools.files import fingerprints
from signoff.tools.git import pull_requests

Send = Callable[[], Awaitable[object]]
Look = Callable[[], Awaitable[bool]]
WRITER_WAIT = 30


async def apply(state: RunState, runtime: Runtime[Context]) -> dict[str, int]:
    ctx = TeamContext.of(state, runtime)
    while pause := _standing_approval(ctx):
        try:
            await _publish(ctx)
            break
        except SignoffError:
            if _standing_approval(ctx) == pause:  # or else a target changed at the last moment, and it is asked again
                raise
    return {"signals": ctx.run.signals}


async def _publish(ctx: TeamContext) -> None:
    for delivery in filter(None, map(ctx.ledger.stages.delivery, [ctx.stage, *ctx.ledger.stages.current(ctx.run)])):
        for text in stale_sources(delivery.result, ctx.run.created, ctx.ledger.events.of_kind(ctx.run.id, "quoted")):
            ctx.ledger.events.add(ctx.run.id, "notice", text=text)
    for effect in intend(ctx):
        with suppress(Suspend, Denied):  # one in doubt waits for a person, and one that was dropped is a gap
            await carry_out(ctx.ledger, ctx.run, effect, *_means(ctx, effect))


def _standing_approval(ctx: TeamContext) -> Pause | None:
    """The result's approval. If a file that is still to be written is not as it was shown, this asks again."""
    with ctx.current() as run:
        if not (pause := ctx.result_pause()) or pause.state != "approved":
            return None
        due = [e for e in intend(ctx) if e.action.kind == "file" and e.state not in ("confirmed", "dropped")]
        now = fingerprints(effect.action.target for effect in due)
        due = [effect for effect in due if now.get(effect.action.target) != effect.action.content]
        # With no fingerprints on record, only the item's own note tells that the person knew of a file.
        told = {note.partition(" exists and")[0] for note in pause.ask.notes}
        watched = {e.action.target: None if e.action.target in told else "" for e in due}
        pause = recheck(ctx.ledger, run, pause, watched, "replaces it, and keeps a copy")
        for effect in due:
            if pause.state == "open" and effect.state != "intended":
                ctx.ledger.effects.move(run.id, effect, "intended")
        return pause if pause.state == "approved" else None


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
    if action.kind == "pull_request":
        into = action.params["into"] or "its default branch"
        return f"push it to {action.params['url']} and open a pull request into {into}"
    return f"send the result to {action.shown}"


def _means(ctx: TeamContext, effect: Effect) -> tuple[Send, Look | None]:
    """How to make the effect, and how to see whether it has been made."""
    action, content = effect.action, ctx.ledger.artifacts.get(effect.action.content)
    if action.kind == "file":
        path = Path(action.target)
        return partial(_write, ctx, path, content), partial(publish.holds, path, content)
    if action.kind == "branch":
        branch = Path(action.params["repo"]), action.target, action.params["commit"]
        return partial(_branch, ctx, action, *branch), partial(git.has_branch, *branch)
    if action.kind == "pull_request":
        return partial(_pull_request, ctx, action, content), partial(_is_opened, ctx, action)
    return partial(_post, action, content, effect.key), None


async def _write(ctx: TeamContext, path: Path, content: bytes) -> None:
    """Runs take turns here, so that of two with the same target the second sees what the first wrote."""
    with ctx.ledger.db.in_turn("publishing", WRITER_WAIT):
        if (real := os.path.realpath(path)) != str(path):
            raise NotSent(f"{path} now leads to {real}, which was not approved. Remove the link.")
        if fingerprints([real]).get(real) not in (None, digest(content)):
            if not _standing_approval(ctx):
                raise Fenced(f"{path} has changed.")
            copy = await publish.keep_copy(path, ctx.run_folder / "replaced")
            text = f"The earlier {path} is kept. To get it back: {shlex.join(['cp', str(copy), real])}"
            ctx.ledger.events.add(ctx.run.id, "notice", text=text)
        await publish.write_file(path, content)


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
        await git.create_branch(repo, name, commit, ctx.run_folder / action.params["scratch"])
    except (BadInput, git.GitError) as error:  # the ref is written last, and in one step
        raise NotSent(str(error)) from None


async def _pull_request(ctx: TeamContext, action: Action, text: bytes) -> str:
    repo, remote = Path(action.params["repo"]), action.params["remote"]
    if (url := await pull_requests.address(repo, remote)) != action.params["url"]:
        raise NotSent(f"The remote {remote} now leads to {url}, but {action.params['url']} was approved.")
    await pull_requests.push(repo, remote, action.target, action.params["commit"])
    opened = await pull_requests.create(repo, action.target, action.params["into"], **json.loads(text))
    ctx.ledger.events.add(ctx.run.id, "notice", text=f"Pull request: {opened}")
    return opened


async def _is_opened(ctx: TeamContext, action: Action) -> bool:
    if opened := await pull_requests.find(Path(action.params["repo"]), action.target, action.params["commit"]):
        ctx.ledger.events.add(ctx.run.id, "notice", text=f"Pull request: {opened}")
    return bool(opened)

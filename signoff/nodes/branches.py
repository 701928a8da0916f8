"""The branch that a coding team offers: its actions, its pull request, and its rebase when the base moves."""

from collections.abc import Sequence
from pathlib import Path

from signoff.nodes import publishing
from signoff.runtime.context import TeamContext
from signoff.state.display import clipped, listed
from signoff.state.errors import BadInput, SignoffError
from signoff.state.graph import Commit
from signoff.state.runs import Action, Delivery
from signoff.tools import git, secrets
from signoff.tools.git import pull_requests
from signoff.tools.git.command import fields
from signoff.tools.git.scratch import UNCOMMITTED
from signoff.tools.secrets import redact

KINDS = ("branch", "pull_request")
LONGEST_TEXT = 30_000


async def offer(ctx: TeamContext, delivery: Delivery, tip: Commit, folder: str, checks: Sequence[str]) -> None:
    """Add the branch to the delivery. `folder` holds its scratch repository, and `checks` say how it was tested."""
    scratch, repo = git.Scratch(ctx.run_folder / folder), Path(tip.repo)
    title, body = await _pull_request(scratch, tip, ctx.stage.title, [*checks, *delivery.gaps])
    delivery.result["pull_request"] = text = {"title": title, "body": body}
    delivery.actions.append(publishing.branch(ctx, repo, tip.branch, tip.commit, folder, base=tip.head))
    tip.notes = [*checks]
    if (start := await _work_starts(scratch, tip)) != tip.head:
        files = listed(await scratch.changed(tip.head, start), 8)
        tip.notes.append(f"Below the change, the branch has a commit with your uncommitted work: {files}.")
    if tip.pr and not ctx.stage.id:  # a run opens one, for the work of all its stages
        remote, into = await pull_requests.destination(repo, tip.follows)
        url = await pull_requests.address(repo, remote)
        params = {"repo": tip.repo, "commit": tip.commit, "remote": remote, "url": url, "into": into}
        delivery.actions.append(Action(kind="pull_request", target=tip.branch, content=ctx.put(text), params=params))
        if count := await pull_requests.unpushed(repo, remote, tip.head):
            tip.notes.append(f"The push also sends commits of yours that {remote} is not known to have: {count}.")
        uncommitted = (await scratch.diff(tip.head, start, binary=False)).decode(errors="replace")
        for what in dict.fromkeys(secrets.find(uncommitted)):
            delivery.flagged = True
            tip.notes.append(f"Looks like a secret: {what} in your uncommitted work, which is pushed.")
        tip.notes.append(f"The pull request will read: {title}\n\n{body}")
    delivery.notes[:0] = tip.notes
    delivery.commits.append(tip)


async def _pull_request(scratch: git.Scratch, tip: Commit, goal: str, checks: Sequence[str]) -> tuple[str, str]:
    """Its title and text."""
    log = await scratch.git("log", "-z", "--reverse", "--format=%B", f"{tip.head}..{tip.commit}")
    messages = [text.partition("\n") for text in log.decode(errors="replace").split("\0") if text]
    if len(messages) == 1:
        title, about = messages[0][0], messages[0][2].rpartition("\nTask: ")[0] or messages[0][2]
    else:
        title, about = clipped(goal, 72), "\n".join(f"- {subject}" for subject, _, _ in messages)
    facts = [check.partition("\n")[0].replace(f"{tip.repo}/", "") for check in checks]
    parts = [about.strip()[: LONGEST_TEXT // 2], "## Checks" * bool(facts), "\n".join(f"- {fact}" for fact in facts)]
    return redact(title), redact("\n\n".join(filter(None, parts)))[:LONGEST_TEXT]


async def _work_starts(scratch: git.Scratch, tip: Commit) -> str:
    """The commit of the user's uncommitted work if the branch has one, and else their own last commit."""
    log = fields(await scratch.git("log", "-z", "--reverse", "--format=%H %s", f"{tip.head}..{tip.commit}"))
    return next((entry.split()[0] for entry in log[:1] if entry.endswith(f" {UNCOMMITTED}")), tip.head)


def has_moved(ctx: TeamContext) -> bool:
    """Whether a base has moved since the person was told, while no effect has been made yet."""
    delivery = ctx.ledger.runs.delivery(ctx.ledger.runs.get(ctx.run.id))
    if not delivery or any(
        each.sends and each.action in delivery.actions for each in ctx.ledger.effects.all(ctx.run.id)
    ):
        return False
    return any(map(git.moved_to, delivery.commits))


async def catch_up(ctx: TeamContext) -> None:
    """Offer each branch on its base as that is now, if it applies and passes there. If not, say so."""
    delivery = ctx.ledger.runs.delivery(ctx.ledger.runs.get(ctx.run.id))
    if not (delivery and has_moved(ctx)):
        return
    for tip in tuple(delivery.commits):
        if now := git.moved_to(tip):
            await _move(ctx, delivery, tip, now)
    with ctx.current() as run:
        ctx.ledger.effects.drop_unsent(run.id)
        ctx.ledger.runs.deliver(run.id, delivery)


async def _move(ctx: TeamContext, delivery: Delivery, tip: Commit, now: str) -> None:
    actions = [each for each in delivery.actions if each.kind in KINDS and each.params["repo"] == tip.repo]
    folder, result = actions[0].params["scratch"], delivery.result
    scratch = await git.Scratch.create(Path(tip.repo), ctx.run_folder / folder)
    moved = f"The base has moved: {tip.base_name} was at {tip.head[:10]}, and is now at {now[:10]}."
    ctx.note(f"{moved} Rebasing, and testing again.")
    delivery.notes = [note for note in delivery.notes if note != result.get("base_moved")]
    try:
        rebased, checks, gaps = await _rebased(ctx, scratch, tip, now)
    except SignoffError as error:
        tip.seen = now
        way_out = f"The branch stays where it was tested. To do the work again there: signoff revise {ctx.run.id}"
        result["base_moved"] = redact(f"{moved} The work cannot be offered on it. {error}\n{way_out}")
    else:
        delivery.actions = [each for each in delivery.actions if each not in actions]
        delivery.notes = [note for note in delivery.notes if note not in tip.notes]
        delivery.gaps += [gap for gap in gaps if gap not in delivery.gaps]
        delivery.commits.remove(tip)
        await offer(ctx, delivery, rebased, folder, checks)
        start = await _work_starts(scratch, rebased)
        diff = await scratch.exact_diff(start, rebased.commit)
        result |= {
            name: value for name, value in {"base": start, "diff": diff, "patch": diff}.items() if name in result
        }
        for each in result.get("branches", ()):
            each["commit"] = rebased.commit if each["repo"] == tip.repo else each["commit"]
        result["base_moved"] = f"{moved} The work is rebased onto it{', and was tested again' * bool(tip.tests)}."
    delivery.notes.insert(0, result["base_moved"])


async def _rebased(
    ctx: TeamContext, scratch: git.Scratch, tip: Commit, now: str
) -> tuple[Commit, list[str], list[str]]:
    """The tip on `now`, with notes and gaps from its checks. Raises if it is any worse there."""
    from signoff.nodes import repository  # a run that makes no commits does not pay for its imports

    await scratch.start_from(now)
    if (commit := await repository.picked(scratch, tip, now)) == now:
        raise BadInput("It holds these changes already.")
    checks, gaps = [] if tip.tests else ["Not tested, because no --test command was given."], list[str]()
    for test in tip.tests:
        runs, found = await repository.retest(ctx, scratch, tip.repo, test, now, commit)
        undone = [failure.id for failure in runs.after.failures if failure.id in tip.fixed]
        if runs.broken or undone or (tip.tested and not found.tested):
            raise BadInput(f"Rebased, {found.command} {found.doubt or 'fails'}: {runs.after.explain(600).rstrip()}")
        checks += found.notes()
        gaps += found.gaps() if found.tested else ()
    return tip.model_copy(update={"head": now, "commit": commit, "seen": ""}), checks, gaps

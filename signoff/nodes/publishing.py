"""The actions that a team can put in its delivery."""

from pathlib import Path
from typing import Any

from signoff.runtime.context import TeamContext
from signoff.state.display import address
from signoff.state.runs import Action
from signoff.tools import secrets


def file(ctx: TeamContext, path: Path | str, data: bytes) -> Action:
    return Action(kind="file", target=str(path), content=ctx.put(data))


def webhook(
    ctx: TeamContext,
    url: str,
    result: dict[str, Any],
    idempotent: bool = False,
    stand_ins: dict[str, str] | None = None,
) -> Action:
    """`stand_ins` are those of the run's secret inputs. The approval binds to the address that they lead to now."""
    used = {token: variable for token, variable in (stand_ins or {}).items() if token in url}
    params = {"secrets": used, "address": address(secrets.reveal(url, used))} if used else {}
    body = {"run": ctx.run.id, "team": ctx.stage.team, "result": result}
    return Action(kind="webhook", target=url, content=ctx.put(body), params=params, idempotent=idempotent)


def branch(ctx: TeamContext, repo: Path | str, name: str, commit: str, scratch: str, base: str | None = None) -> Action:
    """`scratch` is the repository that holds the commit, relative to the stage's folder. `base` is where HEAD was."""
    params = {"repo": str(repo), "commit": commit, "scratch": scratch, "base": base}
    return Action(kind="branch", target=name, content=ctx.put(commit), params=params)

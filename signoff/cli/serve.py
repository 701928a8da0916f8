"""The command that runs the web inbox and the A2A server."""

from dataclasses import replace
from typing import Annotated

import typer

from signoff.cli import flags
from signoff.cli.granting import PublicUrl, Roots, Teams, allowed, grant, granted, say
from signoff.state.errors import needs_extra


def serve(
    ctx: typer.Context,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8765,
    public_url: PublicUrl = None,
    root: Roots = None,
    team: Teams = None,
    allow: Annotated[list[str] | None, grant("--allow", "RIGHT", "approve, execute or network. Repeatable.")] = None,
    command: Annotated[list[str] | None, grant("--command", "CMD", "One that a form may name. Repeatable.")] = None,
    caller: Annotated[list[str] | None, grant("--caller", "NAME", "An A2A caller, with a token. Repeatable.")] = None,
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    max_calls: flags.MaxCalls = None,
    max_tokens: flags.MaxTokens = None,
    max_cost: flags.MaxCost = None,
    deadline: flags.Deadline = None,
    allow_write: flags.AllowWrite = None,
    allow_network: flags.AllowNetwork = None,
    pass_env: flags.PassEnv = None,
    no_sandbox: flags.NoSandbox = None,
    approver: flags.Approver = None,
    other_approver: flags.OtherApprover = None,
) -> None:
    """Open the web inbox, where people start, review and approve runs, and offer the teams to other agents over A2A.

    The model, the limits, the approvers and the sandbox's flags are for each run that a form or an agent starts.
    """
    from signoff.api.client import Client
    from signoff.cli.session import wait_for

    with needs_extra("serve"):
        from signoff.serve.site import run_site

    grants = granted(ctx, allowed(allow, ("approve", "execute", "network")))
    grants = replace(grants, commands=tuple(command or ()))
    try:
        wait_for(run_site(Client(), port, public_url, grants, say, caller or ()))
    except KeyboardInterrupt:
        say("Stopped. Whatever waits is kept.")

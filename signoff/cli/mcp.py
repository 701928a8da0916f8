"""The command that offers signoff to other agents over MCP."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from signoff.cli import flags
from signoff.cli.granting import PublicUrl, Roots, Teams, allowed, grant, granted, say
from signoff.state.errors import BadInput, needs_extra

RIGHTS = ("read", "write", "approve", "execute", "network")
DEFAULT_PORT = 8766


def mcp(
    ctx: typer.Context,
    http: Annotated[bool, typer.Option("--http", help="Serve streamable HTTP, with a token. Default: stdio.")] = False,
    port: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=65535, help=f"For HTTP. Default: {DEFAULT_PORT}. 0 takes any.")
    ] = None,
    public_url: PublicUrl = None,
    cases: Annotated[Path | None, typer.Option(metavar="DIR", help="The cases. Default: in the data folder.")] = None,
    audit: Annotated[Path | None, typer.Option(metavar="FILE", help="The log. Default: in the data folder.")] = None,
    allow: Annotated[
        list[str] | None, grant("--allow", "RIGHT", "write, approve, execute or network. Repeatable.")
    ] = None,
    no_read: Annotated[bool, grant("--no-read", None, "Withhold reading, which is otherwise granted.")] = False,
    all_runs: Annotated[bool, grant("--all-runs", None, "Show every run, not only those in the roots.")] = False,
    root: Roots = None,
    team: Teams = None,
    rate_limit: Annotated[int, grant("--rate-limit", "N", "Reads a minute, and as many changes.", min=1)] = 60,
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
) -> None:
    """Offer the teams, runs and cases to other agents as an MCP server. Without --allow, they can only read.

    The model, the limits and the sandbox's flags are for each run that they start.

    A caller sees the runs that were started through a server with the same roots and team files, the runs of those team
    files, and those whose files all lie in the roots. With neither flag, the server's folder is the root for this,
    unless it is your home folder or above. Your own `signoff do` runs are left out, since they may quote any other run.

    The token is $SIGNOFF_MCP_TOKEN, or else tokens/mcp in the data folder. The rate limit holds for all callers
    together. The audit log, mcp-audit.jsonl, has every call and wrong token, without secrets. A change that cannot be
    logged is refused.
    """
    from signoff.api.client import Client
    from signoff.cli.session import wait_for
    from signoff.tools.urls import is_web_address

    grants = replace(granted(ctx, _rights(allow, no_read, bool(team))), all_runs=all_runs)
    if public_url and not is_web_address(public_url):
        raise BadInput(f"--public-url takes an address such as https://example.com, not '{public_url}'.")
    with needs_extra("mcp"):
        from signoff.serve.mcp.audit import Audit
        from signoff.serve.mcp.gate import Settings
        from signoff.serve.mcp.transports import serve_http, serve_stdio

    client = Client()
    log = Audit((audit or client.home / "mcp-audit.jsonl").expanduser())
    settings = Settings(grants, (cases or client.home / "cases").expanduser(), log, rate_limit)
    with suppress(KeyboardInterrupt):
        if http or public_url or port is not None:
            port = DEFAULT_PORT if port is None else port
            wait_for(serve_http(client, settings, port, public_url, say))
        else:
            wait_for(serve_stdio(client, settings))


def _rights(allow: list[str] | None, no_read: bool, has_teams: bool) -> set[str]:
    rights = allowed(allow, RIGHTS) | {"read"}
    if "write" not in rights and (has_teams or rights & {"execute", "network"}):
        raise BadInput("--team, execute and network are about starting runs, so they also need --allow write.")
    if no_read and ("write" not in rights or "approve" in rights):
        raise BadInput("--no-read needs --allow write, and cannot go with approve: nobody approves unread work.")
    return rights - {"read"} if no_read else rights

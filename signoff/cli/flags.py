"""Arguments that several commands share."""

from typing import Annotated, Any

import typer

Run = Annotated[str, typer.Argument(metavar="RUN", help="An id, a unique prefix of one, or `last`.")]
Stage = Annotated[str | None, typer.Option("--stage", metavar="ID", help="Only this stage, of a run that has several.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, and never ask.")]


def _flag(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="Model and limits")


Model = Annotated[str | None, _flag("--model", "PROVIDER:NAME", "Or `none`. Default: $SIGNOFF_MODEL, or signoff.toml.")]
BaseUrl = Annotated[str | None, _flag("--base-url", "URL", "An OpenAI-compatible endpoint.")]
MaxCalls = Annotated[int | None, _flag("--max-calls", "N", "Model requests, retries included.")]
MaxTokens = Annotated[int | None, _flag("--max-tokens", "N", "Tokens, in and out.")]
MaxCost = Annotated[float | None, _flag("--max-cost", "USD", "Spending on models.")]
Deadline = Annotated[float | None, _flag("--deadline", "SECONDS", "Time, not counting waits for you.")]


def _sandbox(name: str, metavar: str | None, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="The sandbox for code that agents write")


AllowWrite = Annotated[list[str] | None, _sandbox("--allow-write", "DIR", "Let it read and write here. Repeatable.")]
AllowNetwork = Annotated[bool | None, _sandbox("--allow-network", None, "Let it reach the network.")]
PassEnv = Annotated[list[str] | None, _sandbox("--pass-env", "NAME", "Give it this variable. Repeatable.")]
NoSandbox = Annotated[bool | None, _sandbox("--no-sandbox", None, "Run it with your own rights.")]
Approver = Annotated[
    list[str] | None, typer.Option("--approver", metavar="NAME", help="Only this person may approve. Repeatable.")
]
OtherApprover = Annotated[
    bool | None, typer.Option("--other-approver", help="Whoever starts a run may not approve it.")
]


def run_flags(
    ctx: typer.Context,
    model: Model = None,
    base_url: BaseUrl = None,
    mcp: Annotated[str | None, _flag("--mcp", "FILE", "MCP servers for the model's agents, as JSON.")] = None,
    max_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    max_tools: Annotated[int | None, _flag("--max-tools", "N", "Tool calls.")] = None,
    max_tasks: Annotated[int | None, _flag("--max-tasks", "N", "Tasks that other tasks spawn.")] = None,
    deadline: Deadline = None,
    concurrency: Annotated[int | None, _flag("--concurrency", "N", "Tasks at once. Default: 8.")] = None,
    allow_write: AllowWrite = None,
    allow_network: AllowNetwork = None,
    pass_env: PassEnv = None,
    no_sandbox: NoSandbox = None,
    approver: Approver = None,
    other_approver: OtherApprover = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Approve by policy, recorded as such.")] = False,
    json: Json = False,
) -> None:
    """Only its signature is used."""

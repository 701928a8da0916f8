"""Arguments that several commands share."""

from typing import Annotated, Any

import typer

Run = Annotated[str, typer.Argument(metavar="RUN", help="An id, a unique prefix of one, or `last`.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, and never ask.")]


def _flag(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="Model and limits")


def run_flags(
    ctx: typer.Context,
    model: Annotated[str | None, _flag("--model", "PROVIDER:NAME", "Default: $SIGNOFF_MODEL, or none.")] = None,
    base_url: Annotated[str | None, _flag("--base-url", "URL", "An OpenAI-compatible endpoint.")] = None,
    mcp: Annotated[str | None, _flag("--mcp", "FILE", "MCP servers for the model's agents, as JSON.")] = None,
    max_calls: Annotated[int | None, _flag("--max-calls", "N", "Model requests, retries included.")] = None,
    max_tokens: Annotated[int | None, _flag("--max-tokens", "N", "Tokens, in and out.")] = None,
    max_cost: Annotated[float | None, _flag("--max-cost", "USD", "Spending on models.")] = None,
    max_tools: Annotated[int | None, _flag("--max-tools", "N", "Tool calls.")] = None,
    max_tasks: Annotated[int | None, _flag("--max-tasks", "N", "Tasks that other tasks spawn.")] = None,
    deadline: Annotated[float | None, _flag("--deadline", "SECONDS", "Time, not counting waits for you.")] = None,
    concurrency: Annotated[int | None, _flag("--concurrency", "N", "Tasks at once. Default: 8.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Approve by policy, recorded as such.")] = False,
    json: Json = False,
) -> None:
    """Only its signature is used."""

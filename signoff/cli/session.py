"""Following a run from the terminal: drive it, show it, ask inline, and exit with its code."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, Literal, NoReturn, TypeVar

import typer

from signoff.api.client import Client, Fields
from signoff.cli import draw, progress, prompts
from signoff.cli.screen import aside, complain, err, is_interactive, out, print_json
from signoff.state.errors import BadInput, Elsewhere
from signoff.state.sandbox import NoSandbox
from signoff.state.views import RunView

T = TypeVar("T")

EXIT = {"done": 0, "rejected": 0, "running": 0, "waiting": 3, "partial": 4}
"""Any other status exits with 1."""
INTERRUPTED = 130

Target = tuple[Literal["revise", "fork"], str, str | None]


def launch(kind: str, fields: Fields, options: Fields, json: bool, target: Target | None) -> NoReturn:
    client = Client()

    def start(options: Fields) -> str:
        with aside():
            if target is None:
                return wait_for(client.create(kind, fields, options))
            return wait_for(
                (client.revise if target[0] == "revise" else client.fork)(target[1], fields, options, target[2])
            )

    try:
        id = start(options)
    except NoSandbox as error:
        if json or not is_interactive() or not prompts.agrees(f"{error.reason} Run it with your own rights?"):
            raise
        id = start({**options, "no_sandbox": True})
    raise typer.Exit(follow(client, id, json))


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run to the end. Ctrl-C, SIGTERM and a closed terminal all cancel it, so that its children are stopped."""
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
        if signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:  # not under nohup
            signal.signal(getattr(signal, name), lambda *_: signal.raise_signal(signal.SIGINT))
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # as a shell leaves it for a background job
        signal.signal(signal.SIGINT, signal.default_int_handler)
    return asyncio.run(work)


def follow(client: Client, id: str, json: bool, *, seen: bool = False) -> int:
    """The exit code. `seen` means that the person has read the result, so it is not printed again."""
    while True:
        try:
            ours = _drive(client, id)
        except KeyboardInterrupt:
            err.print(f"\nStopped, and nothing is lost. To go on: signoff resume {id}", soft_wrap=True)
            if json:
                print_json(client.get(id).plain())
            return INTERRUPTED
        run = client.get(id)
        if run.nothing_to_do:
            return _refuse(client, run, json)
        if json or not (ours and run.status == "waiting" and is_interactive()):
            report(run, json, seen=seen)
            return EXIT.get(run.status, 1) if ours else 0
        out.print(draw.headline(run))
        if not ask(client, run):
            out.print(
                "It waits for you, from any folder:", *(draw.how_to_settle(run, i) for i in run.pending), sep="\n"
            )
            return EXIT["waiting"]
        seen = seen or not run.pending[0].task


def _drive(client: Client, id: str) -> bool:
    """Whether this process drove the run. If not, it says who will."""
    try:
        with aside():
            if wait_for(progress.drive(client, id)):
                return True
        why = f"Another process drives run {id}, and goes on with it."
    except Elsewhere as error:
        why = str(error)
    err.print(why, soft_wrap=True)
    return False


def _refuse(client: Client, run: RunView, json: bool) -> int:
    """Bad input that showed only once the run had begun. As with any other, a new run is not left behind."""
    if json:
        print_json(run.plain())
    complain(run.error)
    if run.revision == 1 and not client.ledger.runs.get(run.run).chat:
        wait_for(client.delete([run.run]))
    return 2


def ask(client: Client, run: RunView, note: str = "") -> bool:
    """Show the pending items and ask about each, until one is settled. False if none was.

    `note` goes with an approval.
    """
    research = [stage for stage in run.stages if "cells" in stage.result]
    cells = research[0].result["cells"] if len(research) == 1 else ()
    for item in run.pending:
        prompts.forget_typing()
        out.print(draw.pending(item))
        while True:
            try:
                if not (decision := prompts.decision(item, () if item.task else cells, run.offers_edit(item))):
                    break
                verdict, text = decision
                if isinstance(text, str):
                    text = note if verdict == "approved" else text
                    wait_for(client.decide(run.run, verdict, text, id=item.id, digest=item.digest))
                else:
                    wait_for(client.correct(run.run, text, digest=item.digest))
                return True
            except BadInput as error:
                complain(error)
                if item not in client.get(run.run).pending:
                    return True
    return False


def report(run: RunView, json: bool, *, seen: bool = False, most: int = 20) -> None:
    if json:
        return print_json(run.plain())
    for part in draw.outcome(run, None if seen or run.pending else draw.result(run), most):
        out.print(part, soft_wrap=not out.is_terminal)
    for item in run.pending:
        out.print(draw.pending(item), draw.how_to_settle(run, item), soft_wrap=not out.is_terminal)
    return None

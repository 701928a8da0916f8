"""One task, done by an agent in a process of its own. A wait for a person ends the process, and not the session."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import acp
from acp.client.connection import ClientSideConnection
from acp.schema import Implementation, McpServerStdio, TextContentBlock

from signoff.agents.acp.client import Client, Session
from signoff.agents.acp.launch import SERVER, Launch, launch
from signoff.agents.acp.tool_server import LONGEST_MESSAGE, serve
from signoff.agents.assignment import report_in
from signoff.agents.coder_command import read_reply
from signoff.agents.draft import Draft
from signoff.agents.toolbox import Toolbox
from signoff.state.coding import OUT_OF_SCOPE, Coder, Notes
from signoff.state.display import listed
from signoff.state.errors import BadInput, Denied, OverBudget, SignoffError
from signoff.tools import process
from signoff.tools.git.command import UNSET
from signoff.tools.secrets import redact, without_keys

START_SECONDS, STOP_SECONDS = 90, 5
NUDGES = 2
NOT_LOGGED_IN = -32000

RULES = f"""\
# How to work
You are in a private checkout, and nobody can answer questions. Follow the repository's AGENTS.md or CLAUDE.md. Run \
commands and tests with the tools of the `{SERVER}` MCP server, which need no permission. Anything outside the \
checkout stops the work until a person approves it. Never delete, skip or weaken a test. Do not commit: the files as \
you leave them are your change. End with a short message on what you changed and why, fit for a commit's body."""
REFUSED = "Only that call was refused. You may write {}. Finish the task without it, or say why you cannot."
GO_ON = "You were interrupted. Your edits so far are in the checkout. Check them, and finish the task."


async def edit(draft: Draft, coder: Coder, prompt: str) -> tuple[Notes, Any]:
    """Have the agent change the draft. Returns its report and its `output`."""
    job, session = draft.job, Session.model_validate(draft.journal.extra.get("session", {}))
    news = _news(draft, session)
    job.reserve({"calls": 1})
    client = Client("", draft, session, asyncio.get_running_loop().create_future())
    async with serve(Toolbox(job, await draft.tools()), client.stop) as tools:
        agent = launch(coder.command, tools, 2 * draft.coding.timeout, job.remaining().get("cost"))
        client.name, agent.env = agent.name, agent.env | coder.env
        async with AsyncExitStack() as running:
            with _set_aside(draft.worktree.path, agent.settings):
                connection = await running.enter_async_context(_connected(agent, client))
                resumed = await asyncio.wait_for(_open(connection, agent, client, tools), START_SECONDS)
            text = without_keys("\n\n".join(filter(None, [news] if resumed else [prompt, RULES, news])))
            job.log("context", command=agent.words, prompt=text)
            ending = await _turn(connection, client, text)
            for _ in range(NUDGES):
                if client.refused and not client.stopped.done():  # some agents take a refusal for an order to stop
                    job.reserve({"calls": 1})
                    ending = await _turn(connection, client, REFUSED.format(listed(list(draft.paths), 20)))
    if client.stopped.done() and not (ending == "end_turn" and isinstance(client.stopped.result(), OverBudget)):
        await client.save()
        raise client.stopped.result()
    await draft.save()
    said = client.words.replace(f"{draft.worktree.path}{os.sep}", "").strip()
    if ending != "end_turn":
        return Notes(status="failed", summary=f"{agent.name} stopped early ({ending}). {said}".strip()), None
    if draft.undone:  # it does not know, so its change is not what it meant
        stray = f"{OUT_OF_SCOPE} ({listed(list(draft.paths))}): {listed(sorted({*draft.undone}))}."
        return Notes(status="failed", summary=stray), None
    return read_reply(said) if report_in(said) else (Notes(summary=said), redact(said))


def _news(draft: Draft, session: Session) -> str:
    """What an agent that goes on must be told. Raises Suspend while a person has yet to decide."""
    if not session.asked:
        return GO_ON if session.id else ""
    try:
        draft.job.pause(session.asked)
        verdict = "A person has now approved it. Make exactly that call again."
    except Denied as denial:
        verdict = f"Do not ask for it again. {denial}"
    return f"You asked for this permission:\n{session.asked.content}\n{verdict}\n\n{GO_ON}"


@asynccontextmanager
async def _connected(agent: Launch, client: Client) -> AsyncIterator[ClientSideConnection]:
    """The agent's process, which ends with the block, its children too. Its failures become our errors."""
    folder = client.draft.worktree.path
    with process.marked() as mark, tempfile.TemporaryFile() as errors:
        env = {**process.environment(), **UNSET, "PWD": str(folder), **agent.env, **mark}
        started = acp.spawn_agent_process(
            cast(acp.Client, client),
            shutil.which(agent.words[0]) or agent.words[0],
            *agent.words[1:],
            env={name: value for name, value in env.items() if value is not None},
            cwd=folder,
            transport_kwargs={"stderr": errors.fileno(), "limit": LONGEST_MESSAGE},
            observers=[client.observe],
        )
        try:
            async with started as (connection, _):
                yield connection
        except acp.RequestError as error:
            problem = redact(f"{error} {error.data or ''}".strip())[:1000]
            if error.code == NOT_LOGGED_IN:
                way = f"Run `{agent.name}` once and log in, or set its API key, then `signoff revise`"
                raise BadInput(f"{agent.name} is not logged in ({problem}). {way}.") from None
            raise SignoffError(f"{agent.name} failed: {problem}") from None
        except OSError as error:  # which a lost connection and a timeout are too
            errors.seek(max(errors.seek(0, os.SEEK_END) - 900, 0))
            printed = redact(errors.read().decode(errors="replace")).strip() or str(error)
            what = "ended before it had finished" if client.listening else "did not open a session"
            raise SignoffError(f"{agent.name} {what}. {printed}".strip()) from None


@contextmanager
def _set_aside(root: Path, names: Sequence[str]) -> Iterator[None]:
    with tempfile.TemporaryDirectory(dir=root.parent) as folder:
        moved = {
            root / name: (root / name).rename(Path(folder, name)) for name in names if os.path.lexists(root / name)
        }
        try:
            yield
        finally:
            for path, kept in moved.items():
                kept.replace(path)


async def _open(connection: ClientSideConnection, agent: Launch, client: Client, tools: list[str]) -> bool:
    """Open a session, and say whether it is the one from before."""
    session, resumed = client.session, False
    server = McpServerStdio(name=SERVER, command=tools[0], args=tools[1:], env=[])
    where: dict[str, Any] = {"cwd": str(client.draft.worktree.path), "mcp_servers": [server], **agent.session}
    hello = await connection.initialize(acp.PROTOCOL_VERSION, client_info=Implementation(name=SERVER, version="1"))
    if session.id and hello.agent_capabilities and hello.agent_capabilities.load_session:
        with suppress(acp.RequestError):  # it has forgotten it, so it is told the task again
            await connection.load_session(session_id=session.id, **where)
            resumed = True
    if not (resumed and session.id):
        session.id, session.reported = (await connection.new_session(**where)).session_id, {}
    if agent.mode:
        with suppress(acp.RequestError):  # a version that has no modes
            await connection.set_session_mode(session_id=session.id, mode_id=agent.mode)
    with suppress(acp.RequestError):  # or Codex has a title written, by a model that none of our settings reach
        await connection.set_session_title(session_id=session.id, title=f"signoff {client.draft.job.run.id}")
    return resumed


async def _turn(connection: ClientSideConnection, client: Client, text: str) -> str:
    """Why the agent's turn ended."""
    id, client.session.asked, client.listening = client.session.id, None, True
    client.refused, client.words, client.turn_tokens = False, "", 0
    assert id
    await client.save()
    turn = asyncio.ensure_future(connection.prompt(session_id=id, prompt=[TextContentBlock(type="text", text=text)]))
    try:
        either: list[asyncio.Future[Any]] = [turn, client.stopped]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not client.stopped.done():
            return turn.result().stop_reason
        with suppress(OSError, acp.RequestError):
            await connection.cancel(session_id=id)
            return (await asyncio.wait_for(turn, STOP_SECONDS)).stop_reason  # it may yet report its cost
        return "cancelled"
    finally:
        turn.cancel()
        client.charge_the_turn()
        client.log_words()

"""The steps that need a model: a reply, and the summary of a long thread. Both are charged to the chat."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langgraph.runtime import Runtime

from signoff.agents.job import Job, Suspend
from signoff.agents.model.errors import ContextFull, ModelFailed
from signoff.chat import memory, prompts
from signoff.chat.context import ChatContext, transcript
from signoff.chat.state import SUPERVISOR, ChatState, Line
from signoff.state.errors import BadInput, OverBudget
from signoff.state.tasks import Task
from signoff.teams.do import results

STEPS = 12
RUNS_SHOWN = 12
FAILURES = (ModelFailed, OverBudget, BadInput)


async def speak(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    """Starting a run suspends the model's conversation. This step then runs again, and the call has its outcome."""
    from signoff.chat.tools import Turn

    ctx = runtime.context
    turn = Turn(ctx, state)
    try:
        reply = await _converse(
            ctx,
            f"reply-{state['turn']}-{state.get('folded', 0)}",
            instructions=prompts.CHAT,
            prompt=_briefing(ctx, state),
            tools=turn.tools(),
            on_text=turn.write,
        )
    except Suspend:
        return turn.next()
    except FAILURES as error:
        if isinstance(error, ContextFull) and (shorter := _without_past(ctx, state)):
            return shorter | {"next": "speak"}
        ctx.say(Line(kind="error", text=f"{error} Slash commands still work: /help"))
    else:
        ctx.say(Line(kind="reply", text=reply))
    return {"next": "remember"}


async def remember(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    """Fold the old part of a long thread into its summary. Code, not the model, sees that no evidence id is lost."""
    ctx, folded, old = runtime.context, state.get("folded", 0), state.get("summary", "")
    lines = _unfolded(ctx, state)
    if not (count := memory.to_fold(lines)):
        return {}
    summary, past = memory.outline(old, lines[:count]), f"{old}\n{memory.as_text(lines[:count])}".strip()
    if ctx.record.options.model:
        try:
            summary = await _converse(ctx, f"summary-{folded + count}", instructions=prompts.SUMMARY, prompt=past)
        except FAILURES as error:
            ctx.say(Line(kind="note", text=f"The thread's start was outlined, not summarised. {error}"))
    return _fold(state, lines[:count], summary)


def _unfolded(ctx: ChatContext, state: ChatState) -> list[Line]:
    """The lines that the summary does not yet stand for."""
    return transcript(ctx.ledger, ctx.chat)[state.get("folded", 0) :]


def _without_past(ctx: ChatContext, state: ChatState) -> ChatState | None:
    """For a model with a small context: all that came before the person's last message, as an outline."""
    lines = _unfolded(ctx, state)
    past = lines[: max((index for index, line in enumerate(lines) if line.kind == "person"), default=0)]
    return _fold(state, past, memory.outline(state.get("summary", ""), past)) if past else None


def _fold(state: ChatState, lines: list[Line], summary: str) -> ChatState:
    sources = [state.get("summary", ""), *(line.text for line in lines)]
    summary = memory.with_evidence(summary[: memory.WINDOW // 4], sources)
    return {"summary": summary, "folded": state.get("folded", 0) + len(lines)}


async def _converse(ctx: ChatContext, name: str, **arguments: Any) -> str:
    from signoff.agents.model.conversation import converse

    with _job(ctx) as job:
        return str(await converse(job, name=name, max_steps=STEPS, **arguments))


@contextmanager
def _job(ctx: ChatContext) -> Iterator[Job]:
    """The chat's one task, which waits between its turns and never ends."""
    ledger, record, task = ctx.ledger, ctx.record, Task(id="chat", agent=SUPERVISOR)
    ledger.tasks.plan(record.id, [task])
    lease = ledger.attempts.start(record.id, record.revision, task.id, task.agent, time.time())
    try:
        yield Job(ctx.context, record, ledger.tasks.get(record.id, task.id), task, {}, lease, None)
    finally:
        ledger.attempts.finish(lease, "waiting", "suspended", suspended=1)


def _briefing(ctx: ChatContext, state: ChatState) -> str:
    """What changes between turns comes last, so that a provider can cache all before it."""
    runs = ctx.views(state.get("runs", [])[-RUNS_SHOWN:])
    sections = {
        "The project's folder": str(ctx.folder),
        "Its team files": "\n".join(team.model_dump_json() for team in ctx.project.team_files()),
        "Summary of the conversation's start": state.get("summary", ""),
        "The conversation. Reply to the person's last message": memory.as_text(_unfolded(ctx, state)),
        "This chat's runs, as they stand now, the latest last": "\n".join(map(results.standing, runs)),
    }
    return "\n\n".join(f"## {title}\n{text}" for title, text in sections.items() if text)

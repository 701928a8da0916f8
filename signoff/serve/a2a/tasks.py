"""A run, as an A2A task. Nothing is stored for it but the caller's messages, in the run's own log."""

from typing import Any

from a2a import types as wire
from a2a.helpers import new_data_part
from google.protobuf.json_format import MessageToDict, ParseDict

from signoff.api.client import Client
from signoff.state.display import address
from signoff.state.runs import LIVE
from signoff.state.views import PendingView, RunSummary, RunView, tally
from signoff.tools.secrets import without_keys

State = wire.TaskState
STATES = {
    "running": State.TASK_STATE_WORKING,
    "interrupted": State.TASK_STATE_WORKING,
    "waiting": State.TASK_STATE_INPUT_REQUIRED,
    "done": State.TASK_STATE_COMPLETED,
    "partial": State.TASK_STATE_COMPLETED,
    "failed": State.TASK_STATE_FAILED,
    "rejected": State.TASK_STATE_REJECTED,
    "cancelled": State.TASK_STATE_CANCELED,
}
MEDIA = {"markdown": "text/markdown", "diff": "text/x-diff", "json": "text/plain", "text": "text/plain"}


def remember(client: Client, run: str, message: wire.Message) -> None:
    """Add a caller's message to the task's history, once. The first one fixes the task's context."""
    with client.ledger.transaction(run):
        known = history(client, run)
        if all(earlier.message_id != message.message_id for earlier in known):
            context = known[0].context_id if known else message.context_id or run
            stored = MessageToDict(message)
            stored |= {"parts": _without_secrets(stored.get("parts", [])), "taskId": run, "contextId": context}
            client.ledger.events.add(run, "a2a message", **stored)


def _without_secrets(value: Any) -> Any:
    """The run has been created by now, so its secret inputs are known."""
    if isinstance(value, dict):
        return {key: address(str(item)) if key == "webhook" else _without_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(item) for item in value]
    return without_keys(value) if isinstance(value, str) else value


def history(client: Client, run: str) -> list[wire.Message]:
    return [ParseDict(event.data, wire.Message()) for event in client.ledger.events.of_kind(run, "a2a message")]


def head(client: Client, run: RunSummary) -> wire.Task:
    """The task without its status message and its result."""
    messages = history(client, run.run)
    task = wire.Task(id=run.run, context_id=messages[0].context_id if messages else run.run, history=messages)
    task.metadata.update({"team": run.team, "status": run.status, "revision": run.revision})
    task.status.state = State.TASK_STATE_INPUT_REQUIRED if run.pending else STATES[run.status]
    task.status.timestamp.FromMicroseconds(int(max([run.updated, *(item.since for item in run.pending)]) * 1e6))
    return task


def as_task(client: Client, id: str, *, may_approve: bool) -> wire.Task:
    run = client.get(id)
    task = head(client, run)
    task.status.message.CopyFrom(_status_message(run, task.context_id, may_approve))
    if run.content or (run.result and not run.pending):
        artifact = task.artifacts.add(artifact_id="result", name=run.title)
        artifact.parts.add(text=run.content, media_type=MEDIA[run.format])
        artifact.parts.append(new_data_part(run.result, "application/json"))
    return task


def _status_message(run: RunView, context: str, may_approve: bool) -> wire.Message:
    """Its id stays the same for as long as it says the same."""
    verified = sum(task.status == "verified" for task in run.tasks)
    status = "running" if run.status == "interrupted" else run.status
    name = "-".join(item.id for item in run.pending) or f"{status}-{verified}-{len(run.tasks)}"
    message = wire.Message(
        message_id=f"{run.run}-{name}", task_id=run.run, context_id=context, role=wire.Role.ROLE_AGENT
    )
    data: dict[str, Any] = {"gaps": run.gaps}
    if run.pending:
        lines = [_request(item, may_approve) for item in run.pending]
        data = {"pending": [item.plain() for item in run.pending]}
    elif run.status in LIVE:
        lines = [f"{verified} of {len(run.tasks)} tasks have completed."]
    else:
        lines = [f"The run ended as {run.status}. {run.error}".strip(), *(f"Gap: {gap}" for gap in run.gaps)]
        lines += [*run.notes, f"Tasks: {', '.join(tally(run.tasks)) or 'none'}."]
    message.parts.add(text="\n".join(lines))
    if any(data.values()):
        message.parts.append(new_data_part(data, "application/json"))
    return message


def _request(item: PendingView, may_approve: bool) -> str:
    choices = f" Answer with one of: {', '.join(item.choices)}." if item.choices else ""
    if item.kind == "question" and (may_approve or not item.limit):
        return item.summary + choices
    if not may_approve:
        return f"Waiting for this server's operator: {item.summary}. Subscribe to the task, or look again later."
    if item.kind == "reconcile":
        return f"{item.summary}.{choices}"
    how = f'To agree, send the data part {{"verdict": "approved", "digest": "{item.digest}"}}.'
    return "\n".join([*item.notes, f"{item.summary}? {how}"])

"""The methods of A2A, as operations on runs."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from a2a import types as wire
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler, validate_request_params
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.utils import errors
from a2a.utils import task as paging
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE, TERMINAL_TASK_STATES
from pydantic import ValidationError
from starlette.applications import Starlette

from signoff.serve.a2a.card import Skill, card
from signoff.serve.a2a.tasks import as_task, head, history, remember
from signoff.serve.background import Background
from signoff.serve.grants import Grants
from signoff.state.contract import Contract, digest
from signoff.state.errors import BadInput, SignoffError, explain, nearest
from signoff.state.runs import Verdict
from signoff.tools.a2a.parts import data_in, text_in

POLL = 0.2
TURN_ENDS = TERMINAL_TASK_STATES | {wire.TaskState.TASK_STATE_INPUT_REQUIRED}


class Reply(Contract):
    """The data part of a message to a task that waits."""

    verdict: Verdict = "answered"
    id: str | None = None
    digest: str | None = None
    text: str | None = None


class Agent(RequestHandler):
    """The server as one caller sees it. `caller` is empty for the holder of the server's own token."""

    def __init__(self, background: Background, grants: Grants, skills: dict[str, Skill], caller: str = "") -> None:
        self.background, self.grants, self.skills = background, grants, skills
        self.client = background.client.acting_as(f"a2a:{caller}") if caller else background.client
        self.name = f"the A2A caller {caller}" if caller else "an A2A caller"
        self.key = f"a2a@{caller}:" if caller else "a2a:"
        """Starts the key of each of the caller's runs."""

    def app(self, url: str) -> Starlette:
        routes = [
            *create_agent_card_routes(card(url, self.skills)),
            *create_jsonrpc_routes(self, "/a2a"),
            *create_rest_routes(self, path_prefix="/a2a/rest"),
        ]
        return Starlette(routes=routes)

    def resume(self) -> None:
        """Take up the caller's runs that a restart cut off. The server before may not yet have let go of them."""
        for run in self.client.ledger.runs.keyed(self.key):
            if run.status == "running":
                self.background.drive(run.id, patient=True)

    @validate_request_params
    async def on_message_send(self, params: wire.SendMessageRequest, context: ServerCallContext) -> wire.Task:
        task = await self._receive(params)
        while not params.configuration.return_immediately and task.status.state not in TURN_ENDS:
            task = await self._next(task)
        return paging.apply_history_length(task, params.configuration)

    @validate_request_params
    async def on_message_send_stream(
        self, params: wire.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        task = await self._receive(params)
        yield paging.apply_history_length(task, params.configuration)
        async for update in self._updates(task, TURN_ENDS):
            yield update

    @validate_request_params
    async def on_subscribe_to_task(
        self, params: wire.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        task = self._own(params.id)
        if task.status.state in TERMINAL_TASK_STATES:
            raise errors.UnsupportedOperationError(f"Task {task.id} has ended. GetTask has its result.")
        yield task
        async for update in self._updates(task, TERMINAL_TASK_STATES):
            yield update

    @validate_request_params
    async def on_get_task(self, params: wire.GetTaskRequest, context: ServerCallContext) -> wire.Task:
        paging.validate_history_length(params)
        return paging.apply_history_length(self._own(params.id), params)

    @validate_request_params
    async def on_cancel_task(self, params: wire.CancelTaskRequest, context: ServerCallContext) -> wire.Task:
        if self._own(params.id).status.state in TERMINAL_TASK_STATES:
            raise errors.TaskNotCancelableError(f"Task {params.id} has ended.")
        with _refusals(errors.TaskNotCancelableError):
            return self._task(await self.client.cancel(params.id))

    @validate_request_params
    async def on_list_tasks(self, params: wire.ListTasksRequest, context: ServerCallContext) -> wire.ListTasksResponse:
        size = params.page_size if params.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
        paging.validate_page_size(size)
        paging.validate_history_length(params)
        after = paging.decode_list_tasks_cursor(params.page_token) if params.page_token else None
        if params.page_token and not after:
            raise errors.InvalidParamsError("The page token is not one that this server gave out.")
        found = await asyncio.to_thread(self._matching, params)
        left = [cursor for cursor in found if not after or cursor.sort_key() < after.sort_key()]
        page = [paging.apply_history_length(self._task(cursor.task_id), params) for cursor in left[:size]]
        if not params.include_artifacts:
            for task in page:
                task.ClearField("artifacts")
        token = paging.encode_list_tasks_cursor(left[size - 1]) if len(left) > size else ""
        return wire.ListTasksResponse(tasks=page, next_page_token=token, page_size=size, total_size=len(found))

    async def _no_push(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push

    async def on_get_extended_agent_card(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError("The public card is the whole card.")

    def _task(self, id: str) -> wire.Task:
        return as_task(self.client, id, may_approve=self.grants.allows("approve"))

    def _own(self, id: str) -> wire.Task:
        """A caller sees only the runs that it started."""
        first = next(iter(history(self.client, id)), None)
        started = first and self.client.ledger.runs.by_key(self.key + digest(first.message_id))
        if not (started and started.id == id):
            raise errors.TaskNotFoundError
        return self._task(id)

    def _matching(self, params: wire.ListTasksRequest) -> list[paging.ListTasksCursor]:
        """The latest first. No result is read for it."""
        ledger, since = self.client.ledger, params.status_timestamp_after.ToNanoseconds()
        tasks = (head(self.client, ledger.views.summary(run)) for run in ledger.runs.keyed(self.key))
        cursors = [
            paging.ListTasksCursor(task.status.timestamp.ToNanoseconds(), task.id)
            for task in tasks
            if task.history
            and params.context_id in ("", task.context_id)
            and params.status in (wire.TaskState.TASK_STATE_UNSPECIFIED, task.status.state)
            and task.status.timestamp.ToNanoseconds() >= since
        ]
        return sorted(cursors, key=paging.ListTasksCursor.sort_key, reverse=True)

    async def _next(self, task: wire.Task) -> wire.Task:
        await asyncio.sleep(POLL)
        if task.id in self.background.errors and (run := self.background.get(task.id)).status == "interrupted":
            raise errors.InternalError(f"Task {task.id} stopped: {run.error}\nTo go on, send the same message again.")
        return await asyncio.to_thread(self._own, task.id)

    async def _updates(self, task: wire.Task, until: frozenset[Any]) -> AsyncGenerator[Event]:
        ids: dict[str, Any] = {"task_id": task.id, "context_id": task.context_id}
        while task.status.state not in until:
            old, task = task, await self._next(task)
            for artifact in task.artifacts:
                if artifact not in old.artifacts:
                    yield wire.TaskArtifactUpdateEvent(artifact=artifact, last_chunk=True, **ids)
            if task.status.message.message_id != old.status.message.message_id:
                yield wire.TaskStatusUpdateEvent(status=task.status, metadata=task.metadata, **ids)

    async def _receive(self, params: wire.SendMessageRequest) -> wire.Task:
        message = params.message
        paging.validate_history_length(params.configuration)
        if params.configuration.HasField("task_push_notification_config"):
            raise errors.PushNotificationNotSupportedError
        if any(part.WhichOneof("content") in ("raw", "url") for part in message.parts):
            raise errors.ContentTypeNotSupportedError(
                "Send text and data parts. Name a file by its path on the server."
            )
        with _refusals(errors.InvalidParamsError):
            run = await (self._decide(message) if message.task_id else self._start(message))
            remember(self.client, run, message)
        self.background.drive(run)
        return self._task(run)

    async def _start(self, message: wire.Message) -> str:
        key = self.key + digest(message.message_id)
        if known := self.client.ledger.runs.by_key(key):
            return known.id
        fields = _data(message)
        named = fields.pop("skill", None) or dict(message.metadata.items()).get("skill")
        if not (skill := self.skills.get(str(named or next(iter(self.skills))))):
            raise BadInput(f"There is no skill '{named}'. {nearest(named, self.skills)}")
        if not isinstance(options := fields.pop("options", {}), dict):
            raise BadInput('`options` is an object, such as {"max_calls": 20}.')
        request = skill.request(text_in(message.parts), fields)
        return await self.grants.start(self.client, skill.kind, request, options, key)

    async def _decide(self, message: wire.Message) -> str:
        task = self._own(message.task_id)
        if message.context_id not in ("", task.context_id):
            raise BadInput(f"Task {task.id} belongs to the context {task.context_id}.")
        by = f"{self.name} (message {digest(message.message_id)[:12]})"  # stored with the decision, so never lost
        if any(pause.decider == by for pause in self.client.ledger.pauses.all(task.id)):
            return task.id
        if task.status.state in TERMINAL_TASK_STATES:
            raise errors.UnsupportedOperationError(f"Task {task.id} has ended. Leave out taskId to start another.")
        reply = Reply.model_validate(_data(message))
        kinds = [item.kind for item in self.client.get(task.id).pending]
        if kinds and "question" not in kinds:
            self.grants.check_decision(kinds[0])  # the plainest reason, whatever else is wrong with the reply
        _, item = self.client.pending(task.id, reply.verdict, reply.id, reply.digest)
        self.grants.check_decision("approval" if item.limit else item.kind)
        if item.kind == "approval" and not reply.digest:
            raise BadInput("A verdict needs the `digest` of the item that it is about. The task's status has it.")
        text = text_in(message.parts) if reply.text is None else reply.text
        return await self.client.decide(task.id, reply.verdict, text, id=item.id, digest=item.digest, by=by)


def _data(message: wire.Message) -> dict[str, Any]:
    parts = data_in(message.parts)
    if not all(isinstance(part, dict) for part in parts):
        raise BadInput("A data part must be a JSON object.")
    return {name: value for part in parts for name, value in part.items()}


@contextmanager
def _refusals(kind: type[errors.A2AError]) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise kind(str(error)) from None
    except ValidationError as error:
        raise kind(explain(error)) from None
    except SignoffError as error:  # such as a full disk, or a remote member that is down
        raise errors.InternalError(str(error)) from None

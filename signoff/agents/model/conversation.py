"""`converse`: the one way that a worker talks to a model.

A conversation is a LangChain agent on a checkpoint thread of its own, so after a crash or a wait it goes on from its
last step.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, overload

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    AnyMessage,
    HumanMessage,
    ToolMessage,
    messages_from_dict,
    messages_to_dict,
)
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from signoff.agents.job import Job
from signoff.agents.mcp import mcp_tools
from signoff.agents.model.answers import ANSWER_TOOL, AnswerFormat, Schema
from signoff.agents.model.client import Client, adopt, connect
from signoff.agents.model.meter import Meter
from signoff.agents.model.rules import Check, Conversation, Middleware, agent_graph
from signoff.agents.model.spec import base_url_for, has_foreign_key
from signoff.agents.threads import Listener, Namespace, Thread
from signoff.agents.toolbox import Toolbox, ToolLike, tool
from signoff.state.errors import BadInput
from signoff.state.mcp import McpServer
from signoff.tools.secrets import without_keys

M = TypeVar("M", bound=BaseModel)


@dataclass
class History:
    """A conversation's messages as JSON, for a later one to go on from.

    With the same instructions and tools, the later one's requests begin as the earlier ones did, and are cached.
    """

    messages: list[dict[str, Any]] = field(default_factory=list)

    def keep(self, messages: Sequence[AnyMessage]) -> None:
        """Servers require a result for each call, and the last turn's calls have none."""
        last = max((at for at, each in enumerate(messages) if isinstance(each, AIMessage)), default=0)
        answered = {each.tool_call_id for each in messages[last:] if isinstance(each, ToolMessage)}
        results = [
            ToolMessage("Received." if call["name"] == ANSWER_TOOL else "Not run.", tool_call_id=call["id"])
            for call in getattr(messages[last], "tool_calls", [])
            if call["id"] not in answered
        ]
        self.messages = to_jsonable_python(messages_to_dict([*messages, *results]), fallback=str)


@overload
async def converse(job: Job, *, answer: type[M], **options: Any) -> M: ...
@overload
async def converse(job: Job, *, answer: Schema | None = None, **options: Any) -> Any: ...
async def converse(  # type: ignore[misc]
    job: Job,
    *,
    name: str,
    instructions: str,
    prompt: str,
    tools: Iterable[ToolLike] = (),
    mcp: Sequence[str] | bool = False,
    servers: Mapping[str, McpServer] | None = None,
    answer: type[BaseModel] | Schema | None = None,
    check: Check | None = None,
    model: str | BaseChatModel | None = None,
    max_steps: int = 20,
    middleware: Sequence[Middleware] = (),
    on_text: Callable[[str], object] | None = None,
    history: History | None = None,
) -> Any:
    """The model's answer: an instance of `answer`, a value that fits its JSON schema, or else text.

    `name` tells the job's conversations apart. One that has finished is not held again. `check` may return a complaint,
    which goes back to the model. `on_text` gets the model's words as they arrive. `mcp` adds the tools of MCP
    servers: see `mcp_tools`. `middleware` is LangChain's, as for `create_agent`. The conversation goes on from
    `history`, and is left in it, even when it ends with no acceptable answer.
    """
    client = client_for(job, model)
    shape = None if answer is None else AnswerFormat(answer)
    own = [tool(each) for each in tools]
    async with mcp_tools(job, mcp, servers or {}, {each.name for each in own}) as served:
        toolbox = Toolbox(job, own + served)
        talk = Conversation(job, client, without_keys(instructions), toolbox, shape, check, max_steps, middleware)
        return await _run_agent(talk, name, prompt, on_text, history)


async def _run_agent(
    talk: Conversation, name: str, prompt: str, on_text: Callable[[str], object] | None, history: History | None
) -> Any:
    def opening() -> dict[str, Any]:
        talk.job.log("context", name=name, instructions=talk.system, prompt=prompt, tools=talk.offered)
        earlier = messages_from_dict(history.messages) if history else []
        return {"messages": [*earlier, HumanMessage(without_keys(prompt))]}

    def pass_on(namespace: Namespace, mode: str, data: tuple[Any, Any]) -> None:
        if on_text and isinstance(data[0], AIMessageChunk) and data[0].text:
            on_text(data[0].text)

    graph = agent_graph(talk.middleware)
    graph = graph.with_config(run_name=name, recursion_limit=len(graph.nodes) * (talk.max_steps + 2))
    values = await Thread(talk.job, graph, name).finish(
        opening,
        context=talk,
        listeners=[Listener(["messages"], pass_on)] if on_text else [],
        callbacks=[Meter(talk.job, talk.client.spec)] if talk.middleware else [],
        own_waits=True,
    )
    if history:
        history.keep(values["messages"])
    return talk.outcome(values)


def client_for(job: Job, own: str | BaseChatModel | None) -> Client:
    if not (model := own or job.options.model):
        raise BadInput(f"Task '{job.task.id}' needs a model. Add --model PROVIDER:NAME, or set SIGNOFF_MODEL.")
    if not isinstance(model, str):
        return adopt(model)
    return connect(model, base_url_for(model, job.options), keyless=has_foreign_key(model, job.options))

"""`converse`: the one way that a worker talks to a model.

A conversation is a LangChain agent on a checkpoint thread of its own, so after a crash or a wait it goes on from its
last step.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, overload

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk, HumanMessage
from langchain_core.runnables import RunnableConfig
from pydantic import BaseModel

from signoff.agents.job import Job, Suspend
from signoff.agents.mcp import mcp_tools
from signoff.agents.model.answers import AnswerFormat, Schema
from signoff.agents.model.client import Client, adopt, connect
from signoff.agents.model.rules import Check, Rules
from signoff.agents.model.spec import base_url_for
from signoff.agents.toolbox import Toolbox, ToolLike, tool
from signoff.state.errors import BadInput
from signoff.state.mcp import McpServer
from signoff.tools.secrets import without_keys

M = TypeVar("M", bound=BaseModel)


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
    on_text: Callable[[str], object] | None = None,
) -> Any:
    """The model's answer: an instance of `answer`, a value that fits its JSON schema, or else text.

    `name` tells the job's conversations apart. One that has finished is not held again. `check` may return a complaint,
    which goes back to the model. `on_text` gets the model's words as they arrive. `mcp` adds the tools of MCP
    servers: see `mcp_tools`.
    """
    client = _client(job, model)
    shape = None if answer is None else AnswerFormat(answer)
    own = [tool(each) for each in tools]
    async with mcp_tools(job, mcp, servers or {}, {each.name for each in own}) as served:
        rules = Rules(job, client, without_keys(instructions), Toolbox(job, own + served), shape, check, max_steps)
        return await _run_agent(rules, name, prompt, on_text)


async def _run_agent(rules: Rules, name: str, prompt: str, on_text: Callable[[str], object] | None) -> Any:
    job = rules.job
    agent = create_agent(rules.client.model, middleware=[rules], checkpointer=job.context.checkpointer, name=name)
    nodes = 3 * rules.max_steps + 5  # a step is the model, its judgement and its tools
    config: RunnableConfig = {"configurable": {"thread_id": job.thread(name)}, "recursion_limit": nodes}

    state = await agent.aget_state(config)
    if state.values.get("steps") and not state.tasks:  # it has finished before
        return rules.outcome(state.values)
    start: Any = None  # goes on from the last checkpoint
    if not state.created_at:
        start = {"messages": [HumanMessage(without_keys(prompt))]}
        job.log("context", name=name, instructions=rules.system, prompt=prompt, tools=rules.offered)
    parts = agent.astream(start, config, stream_mode="messages" if on_text else [], durability="sync", version="v2")
    async for part in parts:
        message = part["data"][0] if part["type"] == "messages" else None
        if on_text and isinstance(message, AIMessageChunk) and message.text:
            on_text(message.text)
    state = await agent.aget_state(config)
    if state.interrupts:
        raise Suspend
    return rules.outcome(state.values)


def _client(job: Job, own: str | BaseChatModel | None) -> Client:
    if not (model := own or job.options.model):
        raise BadInput(f"Task '{job.task.id}' needs a model. Add --model PROVIDER:NAME, or set SIGNOFF_MODEL.")
    return connect(model, base_url_for(model, job.options)) if isinstance(model, str) else adopt(model)

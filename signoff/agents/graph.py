"""A user's compiled LangGraph graph as an agent."""

from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import convert_to_messages
from langchain_core.outputs import LLMResult
from langgraph.types import Command

from signoff.agents.assignment import Assignment, report_of
from signoff.agents.job import Job
from signoff.agents.model.spec import ModelSpec, parse_model
from signoff.state.contract import pretty
from signoff.state.tasks import Report, Resource

MAX_STEPS = 200
LEAST: dict[Resource, float] = {"tokens": 1, "cost": 1e-6}
"""Held during a request, so that none starts on a spent budget. Its size is the graph's to decide."""


async def run_graph(job: Job, graph: Any, assignment: Assignment) -> Report:
    """The graph gets a thread of its own, so it goes on after a crash. Each of its interrupts asks a person."""
    graph = graph.copy(update={"checkpointer": job.context.checkpointer})
    config = {"configurable": {"thread_id": job.thread("graph")}, "recursion_limit": MAX_STEPS}
    state = await graph.aget_state(config)
    while state.tasks or not state.created_at:
        given = _resumption(job, state) if state.created_at else _first_input(graph, assignment)
        await graph.ainvoke(given, config | {"callbacks": [_Meter(job)]}, durability="sync")
        state = await graph.aget_state(config)
    return report_of(_output(graph, state.values))


def _first_input(graph: Any, assignment: Assignment) -> dict[str, Any]:
    offered = dict(assignment) | assignment.needs | assignment.inputs | {"messages": [("user", assignment.prompt())]}
    return {name: value for name, value in offered.items() if name in graph.channels}


def _resumption(job: Job, state: Any) -> Command[Any] | None:
    answers = {each.id: job.ask(pretty(each.value), key=each.id) for each in state.interrupts}
    return Command(resume=answers) if answers else None


def _output(graph: Any, state: dict[str, Any]) -> Any:
    values = {name: value for name, value in state.items() if name in graph.output_channels}
    for name in ("output", "structured_response"):
        if name in values:
            return values[name]
    if values.get("messages"):
        return str(convert_to_messages(values["messages"])[-1].text)
    return values


class _Meter(BaseCallbackHandler):
    """Charges the run's budget for the model and tool calls that a user's graph makes.

    It is not async, because a plain `invoke` only logs what an async handler raises, and sends the request.
    """

    raise_error = run_inline = True

    def __init__(self, job: Job) -> None:
        self.job = job
        self.models: dict[UUID, ModelSpec] = {}

    def on_chat_model_start(
        self, *args: Any, run_id: UUID, metadata: dict[str, Any] | None = None, **keywords: Any
    ) -> None:
        model = self.models[run_id] = self._model(metadata or {})
        if "cost" in self.job.remaining():
            model.require_price()
        self.job.reserve({"calls": 1, **LEAST})

    def on_tool_start(self, *args: Any, **keywords: Any) -> None:
        self.job.reserve({"tools": 1})

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **keywords: Any) -> None:
        if not (model := self.models.pop(run_id, None)):
            return
        message = getattr(response.generations[0][0], "message", None)
        usage = getattr(message, "usage_metadata", None) or {}
        read, written = usage.get("input_tokens", 0), usage.get("output_tokens", 0)
        cached = usage.get("input_token_details", {}).get("cache_read") or 0
        cost = model.cost(read, written, cache_read=min(cached, read)) or 0
        self.job.settle({"tokens": read + written - LEAST["tokens"], "cost": cost - LEAST["cost"]})

    def _model(self, metadata: dict[str, Any]) -> ModelSpec:
        """The run's model may carry a price that the user gave."""
        name = metadata.get("ls_model_name", "")
        if self.job.options.model and (own := parse_model(self.job.options.model)).name == name:
            return own
        return ModelSpec(metadata.get("ls_provider", ""), name)

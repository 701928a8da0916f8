"""A user's compiled LangGraph graph as an agent. It runs unchanged, and behaves as it does alone."""

import dataclasses
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from typing import Any, get_args, get_type_hints

from langchain_core.messages import convert_to_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel
from pydantic import BaseModel

from signoff.agents.assignment import Assignment, report_of
from signoff.agents.job import Job
from signoff.agents.model.meter import Meter
from signoff.agents.threads import Graph, Listener, Namespace, Thread
from signoff.state.tasks import Report

_LIBRARIES = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))


async def run_graph(job: Job, graph: Graph, assignment: Assignment, package: str = "") -> Report:
    """Its pauses ask a person, its calls are charged, and its nodes are traced. `package` is where it came from."""

    def log_node(namespace: Namespace, mode: str, update: dict[str, Any]) -> None:
        for node in (name for name in update if not name.startswith("__")):
            job.log("node", name="/".join([*(part.partition(":")[0] for part in namespace), node]))

    thread = Thread(job, graph, "graph", types=_data_types(graph, package))
    values = await thread.finish(
        lambda: _first_input(graph, assignment), listeners=[Listener(["updates"], log_node)], callbacks=[Meter(job)]
    )
    return report_of(_output(graph, values))


def _first_input(graph: Graph, assignment: Assignment) -> dict[str, Any]:
    """A state graph gets the keys that its state names. An `@entrypoint` names none, and gets all."""
    offered = dict(assignment) | assignment.needs | assignment.inputs | {"messages": [("user", assignment.prompt())]}
    takes_all = graph.input_channels == "__start__" and not isinstance(graph, CompiledStateGraph)
    return {name: value for name, value in offered.items() if takes_all or name in graph.channels}


def _output(graph: Graph, state: Any) -> Any:
    if isinstance(graph.output_channels, str):
        return state
    values = {name: value for name, value in state.items() if name in graph.output_channels}
    for name in ("output", "structured_response"):
        if name in values:
            return values[name]
    if values.get("messages"):
        return str(convert_to_messages(values["messages"])[-1].text)
    return values


def _data_types(graph: Graph, package: str) -> set[tuple[str, str]]:
    """The classes that the graph's checkpoints may hold: data classes that its state declares or its author wrote.

    Each is loaded already, so a checkpoint cannot make this process import anything, or call a function.
    """
    graphs = [graph, *(inner for _, inner in graph.get_subgraphs(recurse=True) if isinstance(inner, Pregel))]
    channels = [channel for each in graphs for channel in each.channels.values()]
    waiting = [*_own_classes(package), *(getattr(channel, "ValueType", None) for channel in channels)]
    seen: dict[int, Any] = {}
    while waiting:
        if id(hint := waiting.pop()) not in seen:
            seen[id(hint)] = hint
            waiting += get_args(hint)
            if isinstance(hint, type):
                with suppress(Exception):  # a hint may name what only a type checker imports
                    waiting += get_type_hints(hint).values()
    return {(hint.__module__, hint.__name__) for hint in seen.values() if _is_data(hint)}


def _own_classes(package: str) -> Iterator[type]:
    for name, module in list(sys.modules.items()):
        members, top = getattr(module, "__dict__", {}), name.partition(".")[0]
        is_library = str(members.get("__file__") or _LIBRARIES[0]).startswith(_LIBRARIES) or top == "signoff"
        if not is_library or top in ("__main__", package):
            yield from (each for each in list(members.values()) if _is_data(each) and each.__module__ == name)


def _is_data(hint: Any) -> bool:
    if not issubclass(type(hint), type):
        return False
    is_named_tuple = issubclass(hint, tuple) and hasattr(hint, "_asdict")
    return issubclass(hint, BaseModel | Enum) or dataclasses.is_dataclass(hint) or is_named_tuple

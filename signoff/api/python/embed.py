"""Signoff as a LangGraph graph, for a user's own graph and for Studio.

The host's checkpoints hold only the run's id and what was shown. The supervisor works on the run's own thread, under
the run's lock, so a terminal or an inbox can take a turn at any time, and a replayed checkpoint repeats nothing.
"""

from collections.abc import Callable, Coroutine
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Literal, Unpack

from langchain_core.runnables import RunnableConfig, RunnableLambda
from langgraph.config import get_stream_writer
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer, interrupt
from pydantic import ValidationError
from typing_extensions import TypedDict  # pydantic makes Studio's form from it, and refuses typing's before 3.12

from signoff.agents.threads import Graph
from signoff.api import teams
from signoff.api.client import Client
from signoff.api.decisions import settles
from signoff.api.python.blocking import Verb
from signoff.api.python.keywords import Location, Options, kind_of, request_of
from signoff.api.python.turns import decide_shown, drive_to_pause
from signoff.graphs import registry, supervisor
from signoff.nodes.wiring import expanded
from signoff.runtime import relay
from signoff.state.contract import Contract
from signoff.state.errors import BadInput, explain
from signoff.state.runs import Event, Verdict
from signoff.state.sandbox import SandboxOptions
from signoff.state.teamfile import Team
from signoff.state.views import PendingView

WORDS = {"approve": "approved", "reject": "rejected"}
"""A bare reply may be the command's name, in place of its verdict."""


class Input(TypedDict, total=False):
    team: str
    """The name of a built-in team, or the path of a team file."""
    request: dict[str, Any]
    """The keywords of a built-in team, or the inputs of a user's."""
    options: dict[str, Any]
    resume: str | None
    """The id of a run to go on with, in place of a new one."""


class Output(TypedDict, total=False):
    run: str
    status: str
    result: dict[str, Any]
    content: str
    gaps: list[str]
    error: str
    refused: str
    """Why the last reply changed nothing."""


class State(Input, Output, total=False):
    """What `get_state` shows. The keys beyond `Output` never reach a host's state, which may have its own."""

    stages: list[dict[str, Any]]
    """The teams that have worked: `id`, `team`, `status` and `why`."""
    tasks: dict[str, str]
    """Each task's status, by its id."""
    budget: dict[str, Any]
    pending: list[dict[str, Any]]
    reply: Any


class Reply(Contract):
    verdict: Verdict | Literal["refresh"]
    text: Any = ""
    id: str | None = None


def graph(
    team: Team | Location | None = None, *, checkpointer: Checkpointer = None, **options: Unpack[Options]
) -> CompiledStateGraph[State, None, Input, Output]:
    """A compiled graph whose input starts a run, and whose interrupts are the run's pauses.

    `team` and `options` hold for every run, whatever the input says. Use it as a node of a graph that has a
    checkpointer, or give it one.

    The input has `team` (a name or a file), `request` (its keywords) and `options`, or else `resume` (the id of a run
    to go on with). The output has `run`, `status`, `result`, `content`, `gaps` and `error`, as on a `Run`, and
    `refused`, which says why the last reply changed nothing. `get_state` also shows `stages`, `tasks`, `budget` and
    `pending`.

    A pause is an interrupt with the value `{"run", "pending"}`. Reply "approve", "reject", an answer, or `{"verdict",
    "text", "id"}`. The verdicts are `approved`, `rejected`, `redo`, `edited` and `answered`. After a decision made
    elsewhere, reply `{"verdict": "refresh"}`. A stale or doubled reply repeats no effect.

    In the drawing, a `for_each`, a `repeat`, a `plan` and a list of more than 200 tasks are one node each. In the
    stream, a task's node ends when the task has, so its agent's steps can arrive first. The agents of a team that is a
    task stream without their phase, as in `…:find:fixer:model`. The run's events are in the `custom` stream, and they
    are all that arrives from an agent on another machine.
    """

    async def start(state: State, config: RunnableConfig) -> State:
        with closing(Client()) as client:
            if known := state.get("resume"):
                return {"run": client.retry(known), "resume": None, "refused": ""}
            kind, fields = request_of(team or state.get("team"), state.get("request") or {})
            if widened := sorted((state.get("options") or {}).keys() & SandboxOptions.model_fields.keys()):
                raise BadInput(f"A graph's input cannot widen the sandbox. Give {widened[0]} to signoff.graph().")
            settings = (state.get("options") or {}) | options
            key = f"graph:{config['configurable']['checkpoint_ns']}"  # the same when this node runs again
            return {"run": await client.create(kind, fields, settings, key), "refused": ""}

    with expanded(registry, loaded := _loaded(team)):
        inner: Any = supervisor.build([kind_of(team)] if team else registry.TEAMS).compile(name="supervisor")

    async def awork(state: State, config: RunnableConfig) -> State:
        return await _work(inner, loaded, state, config)

    def work(state: State, config: RunnableConfig) -> State:
        return Verb(_work)(inner, loaded, state, config)

    wiring = StateGraph(State, input_schema=Input, output_schema=Output)
    wiring.add_node("start", _either_way(start))
    wiring.add_node("work", RunnableLambda(work, afunc=awork))
    wiring.add_node(ask)
    wiring.add_node("decide", _either_way(decide))
    wiring.add_edge(START, "start")
    wiring.add_edge("start", "work")
    wiring.add_conditional_edges("work", lambda state: "ask" if state["pending"] else END, ["ask", END])
    wiring.add_edge("ask", "decide")
    wiring.add_edge("decide", "work")
    return wiring.compile(checkpointer, name="signoff")


def studio() -> CompiledStateGraph[State, None, Input, Output]:
    """For langgraph.json, which passes its own arguments to a factory that takes any."""
    return graph()


def _loaded(team: Team | Location | None) -> Team | None:
    """A file that is at fault is refused when a run starts, by which time it may have been mended."""
    with suppress(BadInput, OSError):
        if team and kind_of(team) == "team":
            return teams.load(team if isinstance(team, Team) else Path(team))
    return None


async def _work(inner: Graph, team: Team | None, state: State, config: RunnableConfig) -> State:
    """Drive the run to its next pause or its end. Its events go to the `custom` stream."""
    id, write = state["run"], get_stream_writer()

    def tell(events: list[Event]) -> None:
        for event in events:
            write({"run": id, **event.plain()})

    with closing(Client()) as client:
        with expanded(registry, team):
            async with relay.to_host(config, inner):
                await drive_to_pause(client, id, tell)
        run = client.get(id)
    ending: State = {"status": run.status, "gaps": run.gaps, "error": run.error}
    ending["stages"] = [stage.model_dump(include={"id", "team", "status", "why"}) for stage in run.stages]
    ending["tasks"] = {task.id: task.status for task in run.tasks}
    ending["budget"] = {resource: spend.plain() for resource, spend in run.budget.items()}
    return ending | {"result": run.result, "content": run.content, "pending": [item.plain() for item in run.pending]}


def ask(state: State) -> State:
    """Nothing here may raise: LangGraph would replay the same reply for ever."""
    refused = {"refused": state["refused"]} if state["refused"] else {}
    return {"reply": interrupt({"run": state["run"], "pending": state["pending"], **refused})}


async def decide(state: State) -> State:
    """Record the reply in the ledger, bound to the items of the interrupt that it answers."""
    shown = [PendingView.model_validate(item) for item in state["pending"]]
    try:
        reply = _reply(state["reply"], shown)
        if reply.verdict != "refresh":
            with closing(Client()) as client:
                await decide_shown(client, state["run"], shown, reply.verdict, reply.text, reply.id)
    except BadInput as error:
        return {"reply": None, "refused": str(error)}
    return {"reply": None, "refused": ""}


def _reply(value: Any, shown: list[PendingView]) -> Reply:
    """A bare word is a verdict if an approval is pending. Any other value that names no verdict is the answer."""
    if isinstance(value, str) and any(item.kind == "approval" for item in shown):
        word = value.strip().lower()
        value = {"verdict": WORDS.get(word, word)}
    elif not (isinstance(value, dict) and "verdict" in value) and any(settles("answered", item) for item in shown):
        value = {"verdict": "answered", "text": value}
    try:
        return Reply.model_validate(value)
    except ValidationError as error:
        raise BadInput(f'{explain(error)} Reply "approve", or {{"verdict": "redo", "text": "why"}}.') from None


def _either_way(node: Callable[..., Coroutine[Any, Any, State]]) -> RunnableLambda[State, State]:
    """So that `invoke` works as well as `ainvoke`."""
    return RunnableLambda(Verb(node), afunc=node, name=node.__name__)

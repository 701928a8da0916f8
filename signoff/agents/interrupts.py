"""A graph's interrupts and breakpoints, put to a person as pending items, and what it is then resumed with."""

import json
from typing import Any

from langgraph.pregel import Pregel
from langgraph.types import Interrupt, StateSnapshot
from pydantic_core import to_jsonable_python

from signoff.agents.approvals import approval
from signoff.agents.job import Job, Suspend
from signoff.state import answers
from signoff.state.contract import digest, pretty
from signoff.state.errors import Denied
from signoff.state.runs import Ask

LEDGER_WAIT = "waiting"
"""The value of a model agent's own interrupt. It is never resumed: the step runs again, and asks the ledger."""
TYPED = "For a yes or a no, answer true or false. JSON reaches the graph as that value, and any other word as text."


def resume_values(job: Job, interrupts: list[Interrupt]) -> dict[str, Any]:
    """The answer to each, by its id. All are asked at once, and this raises Suspend until all are settled."""
    values = {}
    for each in interrupts:
        try:
            values[each.id] = _settle(job, each)
        except Suspend:
            continue
    if len(values) < len(interrupts):
        raise Suspend
    return values


def plain(value: Any) -> Any:
    """Any value of a graph's, as JSON."""
    return to_jsonable_python(value, fallback=str, inf_nan_mode="null", bytes_mode="base64")


def _settle(job: Job, interrupt: Interrupt) -> Any:
    value = plain(interrupt.value)
    schema = interrupt.response_schema if isinstance(interrupt.response_schema, dict) else {}
    match value:  # the two shapes of HumanInTheLoopMiddleware's request
        case {"action_requests": [_, *_] as calls, "review_configs": [*configs]}:
            allowed = {config["action_name"]: config["allowed_decisions"] for config in configs}
            choices = [allowed[call["name"]] for call in calls]
            return _review(job, interrupt.id, calls, choices, None)
        case {"type": "tool_approval", "name": _, "args": _}:
            kinds = schema.get("discriminator", {}).get("mapping") or [schema["properties"]["type"]["const"]]
            return _review(job, interrupt.id, [value], [list(kinds)], schema)
    question = pretty(value)
    ask = Ask(
        kind="question",
        slot=f"question:{job.lease.task}:{digest([question, interrupt.id])[:12]}",
        summary=question,
        notes=[f"The answer must fit this JSON schema: {json.dumps(schema)}" if schema else TYPED],
        answer_schema=schema,
    )
    return answers.read(job.pause(ask).text, schema)


def _review(
    job: Job, id: str, calls: list[dict[str, Any]], allowed: list[list[str]], per_call: dict[str, Any] | None
) -> Any:
    """Tool calls wait as one approval. A verdict holds for all of them, and an answer can give each its own."""
    common = set.intersection(*map(set, allowed))
    keys = [f"{number}. {call['name']}" for number, call in enumerate(calls, 1)]
    shown = calls[0]["args"] if len(calls) == 1 else {key: call["args"] for key, call in zip(keys, calls, strict=True)}
    schema = per_call or _decisions_schema(allowed)
    notes = [call["description"].partition("\n\nTool: ")[0] for call in calls if call.get("description")]
    if "approve" not in common:
        notes.append(f"The answer must fit this JSON schema: {json.dumps(schema)}")
    ask = Ask(
        kind="approval" if "approve" in common else "question",
        slot=f"interrupt:{job.lease.task}:{id}",
        summary=f"Let {job.task.agent} call {', '.join(call['name'] for call in calls)}",
        content=pretty(shown),
        format="json",
        notes=[*dict.fromkeys(notes)],
        binds=keys,
        answer_schema=schema,
        edit_schema=_edit_schema(keys, calls, allowed),
    )
    decisions: list[dict[str, Any]]
    try:
        pause = job.pause(approval(ask, {}))
    except Denied as refusal:
        if "reject" not in common:
            raise
        decisions = [{"type": "reject", "message": str(refusal)}] * len(calls)
    else:
        if pause.state == "answered":
            return answers.read(pause.text, schema)
        approved = json.loads(pause.ask.content) if pause.ask.content != ask.content else shown
        arguments = [approved] if len(calls) == 1 else [approved[key] for key in keys]
        decisions = [
            {"type": "approve"}
            if args == call["args"]
            else {"type": "edit", "edited_action": {"name": call["name"], "args": args}}
            for call, args in zip(calls, arguments, strict=True)
        ]
    return decisions[0] if per_call else {"decisions": decisions}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _decisions_schema(allowed: list[list[str]]) -> dict[str, Any]:
    needs = {
        "edit": _object(edited_action=_object(name={"type": "string"}, args={"type": "object"})),
        "respond": _object(message={"type": "string"}),
    }
    rules = [{"if": _object(type={"const": kind}), "then": then} for kind, then in needs.items()]
    each = [_object(type={"enum": kinds}) | {"allOf": rules} for kinds in allowed]
    return _object(decisions={"type": "array", "prefixItems": each, "minItems": len(each), "maxItems": len(each)})


def _edit_schema(keys: list[str], calls: list[dict[str, Any]], allowed: list[list[str]]) -> dict[str, Any] | bool:
    if not any("edit" in kinds for kinds in allowed):
        return False
    each = [{"type": "object"} if "edit" in kinds else {"const": call["args"]} for call, kinds in zip(calls, allowed)]  # noqa: B905
    return True if len(each) == 1 else _object(**dict(zip(keys, each, strict=True))) | {"additionalProperties": False}


async def pass_breakpoints(job: Job, graph: Pregel[Any, Any, Any, Any], state: StateSnapshot, *, halted: bool) -> None:
    """Return once a person has approved each `interrupt_before` and `interrupt_after` at which the graph stands.

    LangGraph passes a breakpoint whenever a thread is resumed, after a crash too, so they are worked out from the
    state. A graph that `halted` with none to be seen did so in a graph that one of its nodes or tools calls.
    """
    found = await _breakpoints(graph, state)
    for where, at in found:
        _approve(job, f"{_checkpoint(at)}:{where}", where, at)
    unseen = 0
    while job.ledger.pauses.latest(job.run.id, _slot(job, f"{_checkpoint(state)}:{unseen}")):
        unseen += 1
    for number in range(unseen + (halted and not found)):
        _approve(job, f"{_checkpoint(state)}:{number}", f"from a breakpoint within {', '.join(state.next)}", state)


async def _breakpoints(graph: Any, state: StateSnapshot) -> list[tuple[str, StateSnapshot]]:
    places = []
    if graph.interrupt_after_nodes and state.parent_config:
        before = await graph.aget_state(state.parent_config)
        places += [f"after {name}" for name in _named(before, graph.interrupt_after_nodes)]
    places += [f"to {name}" for name in _named(state, graph.interrupt_before_nodes)]
    found = [(" and ".join(places), state)] if places else []
    subgraphs = dict(graph.get_subgraphs())
    for task in state.tasks:
        inner = subgraphs.get(task.name)
        if isinstance(task.state, StateSnapshot) and task.state.created_at and isinstance(inner, Pregel):
            found += await _breakpoints(inner.copy({"checkpointer": graph.checkpointer}), task.state)
    return found


def _named(state: StateSnapshot, nodes: Any) -> list[str]:
    names = dict.fromkeys(task.name for task in state.tasks if task.name != "__start__")
    return [name for name in names if nodes == "*" or name in nodes]


def _checkpoint(state: StateSnapshot) -> str:
    return str(state.config["configurable"]["checkpoint_id"])


def _slot(job: Job, key: str) -> str:
    return f"breakpoint:{job.lease.task}:{digest(key)[:16]}"


def _approve(job: Job, key: str, where: str, state: StateSnapshot) -> None:
    slot = _slot(job, key)
    if asked := job.ledger.pauses.latest(job.run.id, slot):
        content = asked.ask.content  # by now the state may hold the results of the step's first nodes
    else:
        content = pretty(plain(state.values))
    ask = Ask(
        kind="approval",
        slot=slot,
        summary=f"Let {job.task.agent} go on {where}",
        content=content,
        format="json",
        edit_schema=False,
    )
    job.pause(approval(ask, {}))

"""The end of the run. It proposes no action, so nobody is asked."""

from typing import Any

from langgraph.runtime import Runtime

from signoff.agents.context import Context
from signoff.runtime.context import TeamContext
from signoff.state.contract import pretty
from signoff.state.graph import RunState
from signoff.state.runs import Delivery


async def merge(state: RunState, runtime: Runtime[Context]) -> dict[str, Any]:
    ctx = TeamContext.of(state, runtime)
    [record] = ctx.tasks().values()
    result = ctx.output(record) or {}
    return ctx.deliver(Delivery(result=result, content=pretty(result), gaps=[record.error] if record.error else []))
